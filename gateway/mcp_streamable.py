"""MCP's streamable HTTP at `/mcp`, with no state between requests, so that a client outlives a gateway restart.

Before 2026-07-28, a client cancels and answers questions in requests of their own. The SDK joins those to their call
only in a stateful session, so that is done here, by a session id that the client repeats and nobody stores.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, REQUEST_CANCELLED
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from bus import BusError, Effect
from gateway.json_text import json_text, parse_object
from gateway.mcp_roots import ROOTS, ROOTS_WAIT_S, lacks_repo
from gateway.mcp_server import McpServer
from gateway.replies import json_response

_HAS_ROOTS = ".roots"  # Ends the session id of a client that has them.
_EVENT_STREAM = "text/event-stream"


class Streamable:
    """The SDK's own Host checks stay off: the guard in front covers every path."""

    def __init__(self, server: McpServer) -> None:
        self._switchboard = server.switchboard
        self._as_json, self._as_events = (
            StreamableHTTPSessionManager(server.sdk, stateless=True, json_response=json, json_cancel_on_disconnect=True)
            for json in (True, False)
        )
        self._calls: dict[tuple[str, str], anyio.CancelScope] = {}  # By session and request id.
        self._questions: dict[str, asyncio.Future[Any]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._as_json.run(), self._as_events.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        body, session = await request.body(), request.headers.get(MCP_SESSION_ID_HEADER, "")
        exchange, message = _Exchange(body, receive, send), {}
        with suppress(BusError):  # The SDK says what is wrong with it.
            message = parse_object(body)
        match message:
            case {"method": "tools/call", "id": id, "params": {"name": str()} as params}:
                await self._call(request, session, id, params, exchange)
                return
            case {"method": "initialize", "params": {"capabilities": dict(capabilities)}}:
                named = secrets.token_hex(16) + (_HAS_ROOTS if capabilities.get("roots") is not None else "")
                exchange.headers.append((MCP_SESSION_ID_HEADER.encode(), named.encode()))
            case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                if call := self._calls.get((session, str(id))):
                    call.cancel()
            case {"id": str(id)} if "method" not in message and (question := self._questions.pop(id, None)):
                question.set_result(message.get("result"))
        await self._as_json.handle_request(scope, exchange.receive, exchange.send)

    async def _call(
        self, request: Request, session: str, id: object, params: dict[str, Any], exchange: "_Exchange"
    ) -> None:
        spec = self._switchboard.specs.get(params["name"])
        meta, arguments = (each if isinstance(each := params.get(key), dict) else {} for key in ("_meta", "arguments"))
        can_stream = _EVENT_STREAM in request.headers.get("accept", "")
        wants_progress = can_stream and meta.get("progressToken") is not None
        wants_roots = can_stream and session.endswith(_HAS_ROOTS) and spec and lacks_repo(spec, arguments)
        if spec and spec.effect is Effect.STOP:  # Nothing may cancel it, not even before its handler has begun.
            exchange.hides_hang_up, session, wants_progress = True, "", False
        manager = self._as_events if wants_progress or wants_roots else self._as_json
        with anyio.CancelScope() as call:
            if session:  # Without one, the id could be another client's.
                self._calls[session, str(id)] = call
            try:
                roots = {ROOTS: await self._ask_for_roots(exchange)} if wants_roots else {}
                await manager.handle_request({**request.scope, **roots}, exchange.receive, exchange.send)
            finally:
                self._calls.pop((session, str(id)), None)
        if call.cancelled_caught:
            error = {"code": REQUEST_CANCELLED, "message": "Request cancelled"}
            await exchange.end(request.scope, {"jsonrpc": "2.0", "id": id, "error": error})

    async def _ask_for_roots(self, exchange: "_Exchange") -> object:
        id = secrets.token_hex(16)
        answer = self._questions[id] = asyncio.get_running_loop().create_future()
        try:
            await exchange.send_event({"jsonrpc": "2.0", "id": id, "method": "roots/list"})
            await asyncio.wait([answer], timeout=ROOTS_WAIT_S)
            return answer.result() if answer.done() else None
        finally:
            self._questions.pop(id, None)


class _Exchange:
    """A request whose body has been read, and its response, which we may begin or end in the SDK's place."""

    def __init__(self, body: bytes, receive: Receive, send: Send) -> None:
        self._unread: list[Message] = [{"type": "http.request", "body": body}]
        self._receive, self._send = receive, send
        self._begun = self._ended = False
        self.hides_hang_up = False
        self.headers: list[tuple[bytes, bytes]] = []

    async def receive(self) -> Message:
        if self._unread:
            return self._unread.pop()
        return await (asyncio.Future[Message]() if self.hides_hang_up else self._receive())

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.body":
            self._ended = not message.get("more_body")
            await self._send(message)
        elif not self._begun:
            self._begun = True
            await self._send({**message, "headers": [*message["headers"], *self.headers]})

    async def send_event(self, message: dict[str, Any], *, last: bool = False) -> None:
        headers = [(b"content-type", _EVENT_STREAM.encode()), (b"cache-control", b"no-cache")]
        await self.send({"type": "http.response.start", "status": 200, "headers": headers})
        event = f"event: message\r\ndata: {json_text(message)}\r\n\r\n".encode()
        await self.send({"type": "http.response.body", "body": event, "more_body": not last})

    async def end(self, scope: Scope, message: dict[str, Any]) -> None:
        if not self._begun:
            await json_response(message)(scope, self.receive, self.send)
        elif not self._ended:
            await self.send_event(message, last=True)
