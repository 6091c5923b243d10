"""MCP on stdio. The client started this process, so the repository that it has open is admitted."""

from collections.abc import Awaitable, Callable
from pathlib import Path

import mcp_types as types
from mcp.server.stdio import stdio_server

from actors.code.api import GET_CONTEXT
from actors.code.location import git_root
from bus.api import CATALOGUE
from gateway.mcp_roots import roots_of
from gateway.mcp_server import Context, McpServer
from gateway.switchboard import Switchboard


class McpOnStdio(McpServer):
    """`join` has the system running, and serving that repository if one is given."""

    def __init__(
        self, switchboard: Switchboard, toolsets: str, repo: Path | None, join: Callable[[Path | None], Awaitable[None]]
    ) -> None:
        super().__init__(switchboard, toolsets)
        self._repo, self._join = repo, join
        self._opened = {repo} if repo else set()

    async def run(self) -> None:
        async with stdio_server() as (reader, writer):
            await self.serve(reader, writer)

    async def prepare(self) -> None:
        if not self.switchboard.bus.up:  # It was stopped while this client stayed open.
            await self._join(self._repo or next(iter(self._opened), None))

    async def repo_for(self, roots: list[Path]) -> Path | None:
        return await self._open(roots) or await super().repo_for(roots) or self._repo

    async def list_tools(self, context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        if GET_CONTEXT.name not in self.switchboard.specs:
            await self._open(await roots_of(context))
        return await super().list_tools(context, params)

    async def _open(self, roots: list[Path]) -> Path | None:
        repo = next(filter(None, map(git_root, roots)), None)
        if repo and repo not in self._opened:
            await self._join(repo)
            await self.switchboard.bus.last(CATALOGUE)  # Once this is back, so is the news of the code tools.
            self._opened.add(repo)
        return repo
