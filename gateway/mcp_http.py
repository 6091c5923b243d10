"""MCP over HTTP: streamable at `/mcp`, and the older SSE transport at `/sse`."""

from mcp.server.sse import SseServerTransport
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from bus import BusError, Code
from gateway.mcp_door import SSE_MESSAGES
from gateway.mcp_server import McpServer
from gateway.mcp_streamable import Streamable
from gateway.replies import error_response
from gateway.switchboard import Switchboard


class McpOverHttp:
    def __init__(self, switchboard: Switchboard) -> None:
        self._switchboard = switchboard
        self.streamable = Streamable(McpServer(switchboard))
        self._sse = SseServerTransport(SSE_MESSAGES + "/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].rstrip("/")
        if path == "/mcp":
            await self.streamable(scope, receive, send)
        elif (scope["method"], path) == ("POST", SSE_MESSAGES):
            await self._sse.handle_post_message(scope, receive, send)
        elif (scope["method"], path) == ("GET", "/sse"):
            server = McpServer(self._switchboard, ",".join(Request(scope).query_params.getlist("toolsets")))
            async with self._sse.connect_sse(scope, receive, send) as (reader, writer):
                await server.serve(reader, writer)
        else:
            error = BusError(Code.NOT_FOUND, "MCP is at POST /mcp, and at GET /sse for older clients.")
            await error_response(error, scope["path"])(scope, receive, send)
