"""Loads the MCP SDK only where MCP is used. It adds 30 MB to the gateway, and half a second to its start."""

import asyncio
import gc
import importlib
import sys
import time
from contextlib import suppress
from types import ModuleType

from starlette.types import ASGIApp, Receive, Scope, Send

from actors.home import home
from gateway.switchboard import Switchboard

SSE_MESSAGES = "/messages"
_LAST_USED = "mcp.used"  # An empty file in the home, whose time is that of the last run's first request.
_REMEMBERED_S = 14 * 86_400
_AFTER_START_S = 1  # By then the other processes have started.


def is_mcp_path(path: str) -> bool:
    return path.rstrip("/") in ("/mcp", "/sse", SSE_MESSAGES)


def used_lately() -> bool:
    try:
        return time.time() - (home() / _LAST_USED).stat().st_mtime < _REMEMBERED_S
    except OSError:
        return False


def _note_use() -> None:
    with suppress(OSError):
        (home() / _LAST_USED).touch()


def _import_beside_the_loop() -> ModuleType:
    """A stop would wait 5 ms for each turn at the interpreter, and 30 ms for a collection."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)
    gc.disable()
    try:
        return importlib.import_module("gateway.mcp_http")
    finally:
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(usual)


class McpDoor:
    """With `expected`, it loads ahead of the first request if this home has had one lately."""

    def __init__(self, switchboard: Switchboard, *, expected: bool) -> None:
        self._switchboard, self._expected = switchboard, expected
        self._wanted, self._loaded = asyncio.Event(), asyncio.Event()
        self._app: ASGIApp

    async def run(self) -> None:
        """Until cancelled."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_AFTER_START_S if self._expected and used_lately() else None):
                await self._wanted.wait()
        module = await asyncio.to_thread(_import_beside_the_loop)
        self._app = app = module.McpOverHttp(self._switchboard)
        async with app.streamable.running():
            self._loaded.set()
            await self._wanted.wait()
            await asyncio.to_thread(_note_use)
            await asyncio.Future()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._wanted.set()
        await self._loaded.wait()
        await self._app(scope, receive, send)
