"""The asyncio client: calls with deadlines, streamed replies, and subscriptions that outlive a hub restart.

Plain data needs no pydantic, which takes longer to import than all the rest, so `bus.declare` is imported on use.
"""

from __future__ import annotations

import asyncio
import itertools
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import zmq

from bus import wire
from bus.call import current_call
from bus.connection import HUB, ConnectionFile, Role
from bus.errors import BusError, Code
from bus.link import Link
from bus.logs import log

if TYPE_CHECKING:
    from bus.declare import Operation, ReplyT, RequestT, Topic

ValueT = TypeVar("ValueT")
_WINDOW = 64  # Chunks in flight before the actor has to wait for us.


def new_request_id() -> str:
    return f"{random.getrandbits(64):016x}"


def _unpack(kind: type[ValueT], body: bytes) -> ValueT:
    value: ValueT = wire.unpack_body(body)
    if kind is Any:
        return value
    from bus.declare import validated

    return validated(kind, value)


@dataclass(frozen=True, slots=True)
class Event(Generic[ValueT]):
    topic: str
    sender: str
    value: ValueT
    published_at: float  # On this process's monotonic clock.

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.published_at


def deliver_event(message: wire.Message, kind: type[ValueT], on_event: Callable[[Event[ValueT]], object]) -> None:
    try:
        value = _unpack(kind, message["body"])
    except BusError as error:
        log.warning("malformed event", topic=message["topic"], sender=message["from"], reason=error.message)
    else:
        on_event(Event(message["topic"], message["from"], value, time.monotonic() - message["age_ms"] / 1000))


class Client:
    """Make one inside a running loop. It connects in the background; `connected` waits for that."""

    def __init__(self, file: ConnectionFile, role: Role, server: str = HUB) -> None:
        self._server = server
        self._loop = asyncio.get_running_loop()
        self._ids = itertools.count(1)
        self._waiting: dict[int, Callable[[wire.Message], object]] = {}
        self._subscriptions: dict[int, tuple[str, Any, Callable[[Event[Any]], object]]] = {}
        self._up = asyncio.Event()
        self._pump_is_due = False
        self._link = Link(file, role, self._on_message, self._on_up, self._on_down, server)
        self._descriptor: int = self._link.socket.get(zmq.FD)  # type: ignore[assignment]
        self._loop.add_reader(self._descriptor, self._pump)
        self._beat()

    @property
    def up(self) -> bool:
        return self._link.up

    async def connected(self, timeout_s: float | None = None) -> bool:
        if not self.up:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await self._up.wait()
        return self.up

    async def call(
        self,
        operation: Operation[RequestT, ReplyT],
        request: RequestT,
        *,
        to: str | None = None,
        timeout_s: float | None = None,
        on_chunk: Callable[[Any], Awaitable[object]] | None = None,
    ) -> ReplyT:
        """The reply, or a `BusError`. Cancelling the task cancels the handler. Nothing is ever sent twice."""
        from bus.declare import pack

        body = pack(operation.request, request)
        message = self._call_message(operation.name, body, to, timeout_s or operation.timeout_s, None)
        return _unpack(operation.reply, await self._exchange(message, on_chunk, operation.chunk))

    async def call_named(
        self,
        name: str,
        arguments: object,
        *,
        to: str | None = None,
        timeout_s: float = 10,
        on_chunk: Callable[[Any], Awaitable[object]] | None = None,
        request_id: str | None = None,
    ) -> Any:
        """`call` for a door that has plain data and no declaration. The actor validates."""
        message = self._call_message(name, wire.pack_body(arguments), to, timeout_s, request_id)
        return wire.unpack_body(await self._exchange(message, on_chunk, Any))

    async def subscribe(self, topic: Topic[ValueT] | str, on_event: Callable[[Event[ValueT]], object]) -> int:
        """Hear a topic, or all under a prefix, last values first. If the hub is up, returns once it is live."""
        id = next(self._ids)
        name, kind = (topic, Any) if isinstance(topic, str) else (topic.name, topic.value)
        self._subscriptions[id] = (name, kind, on_event)
        try:
            await self._exchange({"type": "subscribe", "id": id, "topic": name, "ms": 10_000})
        except BaseException as error:
            if not (isinstance(error, BusError) and error.code is Code.UNAVAILABLE):
                self.unsubscribe(id)
                raise
        return id

    def unsubscribe(self, id: int) -> None:
        if self._subscriptions.pop(id, None):
            self._send({"type": "cancel", "id": id})

    async def last(self, topic: Topic[ValueT] | str) -> list[Event[ValueT]]:
        """Each publisher's last value."""
        events: list[Event[ValueT]] = []
        self.unsubscribe(await self.subscribe(topic, events.append))
        return events

    def close(self) -> None:
        self._next_beat.cancel()
        self._loop.remove_reader(self._descriptor)
        self._link.close()
        self._on_down()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call_message(
        self, name: str, body: bytes, to: str | None, timeout_s: float, request_id: str | None
    ) -> wire.Message:
        message = {"type": "call", "id": next(self._ids), "op": name, "body": body}
        if cause := current_call.get(None):
            timeout_s = min(timeout_s, cause.deadline - time.monotonic())
            message["request_id"], message["at"] = cause.request_id, cause.sent_at
        else:
            message["request_id"], message["at"] = request_id or new_request_id(), time.time()
        if timeout_s <= 0:
            raise BusError(Code.DEADLINE, f"No time was left to call {name}.")
        message["ms"] = timeout_s * 1000
        if to:
            message["to"] = to
        return message

    async def _exchange(
        self, message: wire.Message, on_chunk: Callable[[Any], Awaitable[object]] | None = None, chunk_kind: Any = None
    ) -> bytes:
        if not self._link.up:
            raise BusError(Code.UNAVAILABLE, f"{self._server} is not running. See `synapse status`.")
        id = message["id"]
        answer: Awaitable[wire.Message]
        if on_chunk and chunk_kind:
            message["window"] = _WINDOW
            inbox: asyncio.Queue[wire.Message] = asyncio.Queue()
            self._waiting[id] = inbox.put_nowait
            answer = self._read_stream(inbox, on_chunk, chunk_kind)
        else:
            answer = future = self._loop.create_future()
            self._waiting[id] = lambda final: None if future.done() else future.set_result(final)
        self._send(message)
        timer = self._loop.call_later(message["ms"] / 1000, self._time_out, message)
        try:
            final = await answer
        finally:
            timer.cancel()
            if self._waiting.pop(id, None):  # We left before the answer came.
                self._send({"type": "cancel", "id": id})
        if final["type"] == "error":
            raise wire.error_from(final)
        body: bytes = final["body"]
        return body

    async def _read_stream(
        self, inbox: asyncio.Queue[wire.Message], on_chunk: Callable[[Any], Awaitable[object]], chunk_kind: Any
    ) -> wire.Message:
        received = 0
        while (message := await inbox.get())["type"] == "chunk":
            if message["n"] != received:
                raise BusError(Code.UNAVAILABLE, "Part of the streamed reply was lost. Call again.")
            await on_chunk(_unpack(chunk_kind, message["body"]))
            received += 1
            if received % (_WINDOW // 2) == 0:
                self._send({"type": "credit", "id": message["id"], "n": _WINDOW // 2})
        return message

    def _time_out(self, message: wire.Message) -> None:
        self._send({"type": "cancel", "id": message["id"]})
        late = f"{message.get('op', message['type'])} did not finish within {message['ms'] / 1000:.3g} s."
        self._on_message(wire.error_message(message["id"], BusError(Code.DEADLINE, late)))

    def _send(self, message: wire.Message) -> None:
        if self._link.socket.closed:
            return
        self._link.send(message)
        self._pump_soon()  # ZeroMQ's descriptor signals edges, and a send can swallow one.

    def _pump_soon(self) -> None:
        if not self._pump_is_due:
            self._pump_is_due = True
            self._loop.call_soon(self._pump)

    def _pump(self) -> None:
        self._pump_is_due = more = True  # What a handler sends now needs no further pump.
        try:
            more = not self._link.socket.closed and self._link.pump()
        finally:
            self._pump_is_due = False
            if more:
                self._pump_soon()

    def _beat(self) -> None:
        self._next_beat = self._loop.call_later(self._link.beat(), self._beat)
        self._pump()

    def _on_message(self, message: wire.Message) -> None:
        kind = message["type"]
        if kind == "event":
            if subscription := self._subscriptions.get(message["id"]):
                deliver_event(message, *subscription[1:])
        elif kind == "chunk":
            if deliver := self._waiting.get(message["id"]):
                deliver(message)
        elif kind in ("reply", "error") and (deliver := self._waiting.pop(message["id"], None)):
            deliver(message)

    def _on_up(self) -> None:
        for id, (topic, _, _) in self._subscriptions.items():
            self._send({"type": "subscribe", "id": id, "topic": topic})
        self._up.set()

    def _on_down(self) -> None:
        self._up.clear()
        reason = f"The connection to {self._server} was lost, so the call may or may not have been carried out."
        for id in list(self._waiting):
            self._on_message(wire.error_message(id, BusError(Code.UNAVAILABLE, reason)))
