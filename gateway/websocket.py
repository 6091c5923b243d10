"""WebSockets: `/ws/bus` carries calls, streamed replies and topics as JSON; the others are declared by operations."""

import asyncio
from collections.abc import Coroutine
from contextlib import closing, suppress
from typing import Any, Literal

from starlette.websockets import WebSocket, WebSocketDisconnect

from bus import BusError, Code, Effect, Event, Model
from bus.declare import validated
from gateway.json_text import json_text, parse_object
from gateway.room import SMALL_BYTES, Room, weight
from gateway.switchboard import Switchboard

MAX_OPEN = 256
_TRY_AGAIN_LATER = 1013


class _Request(Model):
    type: Literal["call", "subscribe", "cancel"] = "call"
    id: int | str
    op: str = ""
    body: dict[str, Any] | None = None
    to: str | None = None
    topic: str = ""


class BusSocket:
    def __init__(self, socket: WebSocket, switchboard: Switchboard) -> None:
        self._socket, self._switchboard = socket, switchboard
        self._open: dict[int | str, asyncio.Task[None]] = {}
        self._relaying = asyncio.Lock()
        self._unread = 0

    async def serve(self) -> None:
        await self._socket.accept()
        try:
            while (message := await self._socket.receive())["type"] == "websocket.receive":
                await self._take(message.get("bytes") or (message.get("text") or "").encode())
        finally:
            for task in self._open.values():
                task.cancel()

    async def _take(self, text: bytes) -> None:
        fields: dict[str, Any] = {}
        try:
            size = weight(text)
            request = validated(_Request, fields := parse_object(text))
            if request.type == "cancel":
                if task := self._open.pop(request.id, None):
                    task.cancel()
            elif self._goes_first(request):  # Never refused, and not ended by a hang-up.
                await self._answer(request.id, self._call(request))
            elif request.id in self._open:
                raise BusError(Code.INVALID, "This `id` is still open. Use a new one.")
            elif len(self._open) >= MAX_OPEN:
                raise BusError(Code.BUSY, f"{MAX_OPEN} calls and subscriptions are open. Wait, or cancel some.")
            else:
                (room := Room()).grow_to(size, refusable=size > SMALL_BYTES)
                self._open[request.id] = asyncio.create_task(self._carry_out(request))
                self._open[request.id].add_done_callback(lambda _: room.close())
        except BusError as error:
            id = fields.get("id")
            await self._send_error(id if isinstance(id, int) or (isinstance(id, str) and id.isascii()) else None, error)

    def _goes_first(self, request: _Request) -> bool:
        """A gentle stop can take seconds, so it holds up this socket only when no more may be open."""
        is_crowded_out = len(self._open) >= MAX_OPEN and self._effect_of(request) is Effect.STOP
        return is_crowded_out or self._switchboard.is_a_stop(request.op, request.body or {})

    def _effect_of(self, request: _Request) -> Effect | None:
        return spec.effect if (spec := self._switchboard.specs.get(request.op)) else None

    async def _carry_out(self, request: _Request) -> None:
        await self._answer(request.id, self._call(request) if request.type == "call" else self._relay(request))
        del self._open[request.id]

    async def _answer(self, id: int | str, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except BusError as error:
            await self._send_error(id, error.with_traceback(None))  # Its frames may hold a reply that found no room.

    async def _call(self, request: _Request) -> None:
        async def on_chunk(chunk: object) -> None:
            await self._send("chunk", request.id, body=chunk)

        reply = await self._switchboard.call(request.op, request.body or {}, to=request.to, on_chunk=on_chunk)
        is_behind = self._unread > SMALL_BYTES and self._effect_of(request) is Effect.READ  # A read can be asked again.
        await self._send("reply", request.id, refusable=is_behind, body=reply)

    async def _relay(self, request: _Request) -> None:
        # Only the newest value of each publisher waits, so a stalled tab costs nothing.
        newest: dict[tuple[str, str], Event[Any]] = {}
        arrived = asyncio.Event()

        def keep(event: Event[Any]) -> None:
            newest[event.topic, event.sender] = event
            arrived.set()

        async with self._switchboard.relay.following(request.topic, keep):
            await self._send("reply", request.id, body={})
            while await arrived.wait():
                arrived.clear()
                for key in list(newest):
                    async with self._relaying:  # Or each subscription would wait with its own copy of the text.
                        event = newest.pop(key)
                        fields: dict[str, Any] = {"topic": event.topic, "from": event.sender, "body": event.value}
                        await self._send("event", request.id, age_ms=round(event.age_s * 1000), **fields)

    async def _send_error(self, id: object, error: BusError) -> None:
        await self._send("error", id, code=error.code, message=error.message)

    async def _send(self, kind: str, id: object, refusable: bool = False, **fields: Any) -> None:
        text = json_text({"type": kind, "id": id, **fields})
        with closing(Room()) as room:
            room.grow_to(len(text), refusable=refusable)
            self._unread += len(text)
            try:
                with suppress(WebSocketDisconnect, RuntimeError):  # `serve` sees the hang-up, and ends the work.
                    await self._socket.send_text(text)
            finally:
                self._unread -= len(text)


async def serve_socket(socket: WebSocket, switchboard: Switchboard) -> None:
    path = socket.scope["path"]
    if path == "/ws/bus":
        await BusSocket(socket, switchboard).serve()
    elif spec := next((spec for spec in switchboard.specs.values() if f"WS {path}" in spec.routes), None):
        await _stream(socket, switchboard, spec.name)
    else:
        await socket.close()


async def _stream(socket: WebSocket, switchboard: Switchboard, operation: str) -> None:
    """Each chunk of the operation is one message. It closes when the actor goes, so silence is never taken for calm."""

    async def relay() -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            with suppress(BusError):
                await switchboard.call(operation, {}, on_chunk=lambda chunk: socket.send_text(json_text(chunk)))
            await socket.close(_TRY_AGAIN_LATER)

    await socket.accept()
    relaying = asyncio.create_task(relay())
    try:
        while (await socket.receive())["type"] == "websocket.receive":
            pass
    finally:
        relaying.cancel()
