"""The gateway's three ports: what each serves, and behind which key."""

import socket
from collections.abc import Callable
from dataclasses import dataclass

from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from actors.launcher.api import Door
from actors.settings.doors import is_loopback
from actors.settings.model import Settings
from gateway.guard import Guard
from gateway.mcp_door import is_mcp_path
from gateway.page import is_page_path, serve_page
from gateway.ports import Port, ports_of
from gateway.rest import Rest
from gateway.switchboard import Switchboard
from gateway.websocket import serve_socket

_NO_KEY = ("", "")


@dataclass(frozen=True)
class Plan:
    port: Port
    http: ASGIApp
    key_for: Callable[[str], tuple[str, str]]
    sockets: Switchboard | None = None  # Serves its WebSockets, if it has any.

    def guarded(self) -> ASGIApp:
        return Guard(self._serve, self.key_for, loopback=is_loopback(self.port.host))

    def bind(self) -> tuple[Door, socket.socket | None]:
        return self.port.bind()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self.http(scope, receive, send)
        elif self.sockets:
            await serve_socket(WebSocket(scope, receive, send), self.sockets)
        else:
            await send({"type": "websocket.close"})


def plan_doors(settings: Settings, person: Switchboard, mcp: ASGIApp) -> list[Plan]:
    api_key, mcp_key = ("api.auth_key", settings.api.auth_key), ("mcp.bearer_token", settings.mcp.bearer_token)
    rest = Rest(person, brain=False)

    def goes_to_mcp(path: str) -> bool:
        return settings.mcp.enabled and is_mcp_path(path)

    async def main_door(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        await (mcp if goes_to_mcp(path) else serve_page if is_page_path(path) else rest)(scope, receive, send)

    def main_key(path: str) -> tuple[str, str]:
        if is_page_path(path):  # It holds no data, and has to load in order to ask for the key.
            return _NO_KEY
        # Off loopback nothing goes without a key, so there MCP falls back on the API's.
        has_own_rule = settings.mcp.bearer_token or is_loopback(settings.api.host)
        return mcp_key if goes_to_mcp(path) and has_own_rule else api_key

    plans: dict[str, Callable[[Port], Plan]] = {
        "api": lambda port: Plan(port, main_door, main_key, person),
        "mcp": lambda port: Plan(port, mcp, lambda path: mcp_key),
        "brain": lambda port: Plan(port, Rest(person, brain=True), lambda path: _NO_KEY),
    }
    return [plans[port.name](port) for port in ports_of(settings)]
