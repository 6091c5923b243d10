"""uvicorn, with bounds on what clients can make it hold. A new connection is never refused: it may carry a stop."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import ClassVar

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from bus import BusError, Code
from gateway.guard import MAX_BODY_BYTES
from gateway.replies import error_response

MAX_HEAD_BYTES = 64 << 10
MAX_CONNECTIONS = 768
MAX_WEBSOCKETS = 128
MAX_PIPELINED = 256
MAX_UNREAD_BYTES = 64 << 20
_MAX_CONNECTIONS_ON_WINDOWS = 320  # Its selector loop takes 512 sockets.
_FILES_NEEDED = 4096
_HEAD_TOO_LARGE = f"The URL and headers are over {MAX_HEAD_BYTES >> 10} KiB. Use the body."


class _Connection(HttpToolsProtocol):
    _quietest_first: ClassVar[dict["_Connection", None]] = {}
    _most = _MAX_CONNECTIONS_ON_WINDOWS if sys.platform == "win32" else MAX_CONNECTIONS
    _head_bytes = 0
    _reads_on = True

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self._quietest_first) >= self._most:
            idle = (each for each in self._quietest_first if not each.cycle or each.cycle.response_complete)
            quietest = next(idle, next(iter(self._quietest_first)))
            del self._quietest_first[quietest]
            quietest.transport.abort()
        self._quietest_first[self] = None

    def connection_lost(self, exc: Exception | None) -> None:
        self._quietest_first.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self._reads_on:
            return
        self._quietest_first[self] = self._quietest_first.pop(self, None)
        self._head_bytes += len(data)  # Until the parser reaches a body.
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(Code.TOO_LARGE, _HEAD_TOO_LARGE)

    def on_headers_complete(self) -> None:
        # A head can end within the very read that takes it past the limit.
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) >= MAX_HEAD_BYTES:
            self._refuse(Code.TOO_LARGE, _HEAD_TOO_LARGE)
            raise ValueError(_HEAD_TOO_LARGE)  # It stops the parser.
        self._head_bytes = 0
        if self._reads_on and len(self.pipeline) >= MAX_PIPELINED:  # uvicorn would queue them without end.
            self._reads_on = self.cycle.keep_alive = False
        if self._reads_on:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._reads_on:
            super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def handle_websocket_upgrade(self) -> None:
        if sum(not isinstance(each, _Connection) for each in self.connections) >= MAX_WEBSOCKETS:
            self._refuse(Code.BUSY, f"{MAX_WEBSOCKETS} WebSockets are open. Close some.")
        else:
            del self._quietest_first[self]
            super().handle_websocket_upgrade()

    def _refuse(self, code: Code, message: str) -> None:
        if not self.transport.is_closing():
            response = error_response(BusError(code, message), "", {"Connection": "close"})
            status = f"HTTP/1.1 {response.status_code} {HTTPStatus(response.status_code).phrase}".encode()
            self.transport.write(b"\r\n".join([status, *map(b": ".join, response.raw_headers), b"", response.body]))
            self.transport.close()


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        if sys.platform != "win32":
            import resource

            # macOS starts at 256, and a process that is out of descriptors accepts nobody.
            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            if 0 <= soft < _FILES_NEEDED:
                resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _FILES_NEEDED else _FILES_NEEDED, hard))
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=_Connection,
            lifespan="off",
            log_config=None,
            access_log=False,  # A URL can hold a key or a search.
            proxy_headers=False,
            server_header=False,
            ws_max_size=MAX_BODY_BYTES,
            ws_per_message_deflate=False,  # One read of compressed messages could unfold to a thousand times its size.
            timeout_keep_alive=60,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # They belong to the actor.

    async def on_tick(self, counter: int) -> bool:
        """Ten times a second, hangs up on those who are furthest behind with their reading."""
        transports = (each.transport for each in self.server_state.connections)
        unread = {transport: size for transport in transports if (size := transport.get_write_buffer_size())}
        while sum(unread.values()) > MAX_UNREAD_BYTES:
            del unread[furthest := max(unread, key=unread.__getitem__)]
            furthest.abort()
        return await super().on_tick(counter)
