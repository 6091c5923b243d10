"""What the launcher knows of one process, whoever starts it."""

import asyncio
import time
from abc import ABC, abstractmethod
from contextlib import suppress

import psutil

from actors.launcher.api import ActorStatus, State


class Tracked(ABC):
    def __init__(self, name: str, changed: asyncio.Event) -> None:
        self.name, self._changed = name, changed
        self.state: State = "idle"
        self.started_at = 0.0
        self.absent_checks = self._restarts = 0
        self._supervision: asyncio.Task[None] | None = None
        self._last_error: str | None = None
        self._killed_for: str | None = None
        self._ready_at: float | None = None

    @property
    @abstractmethod
    def pid(self) -> int | None:
        """While it is alive."""

    @abstractmethod
    def kill(self, reason: str) -> None: ...

    @abstractmethod
    async def stop(self) -> None: ...

    @abstractmethod
    async def _supervise(self) -> None: ...

    async def let_go(self) -> None:
        """The launcher is about to end."""
        await self.stop()

    def status(self) -> ActorStatus:
        pid = self.pid
        state = "restarting" if self.state == "ready" and not pid else self.state  # Its end is not handled yet.
        status = ActorStatus(name=self.name, pid=pid, state=state, restarts=self._restarts, last_error=self._last_error)
        with suppress(psutil.Error):
            status.memory_mb = round(psutil.Process(pid).memory_info().rss / 1e6, 1) if pid else None
        return status

    def start(self, tasks: asyncio.TaskGroup) -> None:
        if self._supervision is None:
            self._become("starting")
            self._supervision = tasks.create_task(self._supervise())

    def mark_ready(self) -> None:
        self.absent_checks = 0
        if self.state != "ready":
            self._ready_at = time.monotonic()
            self._become("ready")

    def _begin_run(self, at: float) -> None:
        self.started_at, self.absent_checks, self._ready_at, self._killed_for = at, 0, None, None

    def _become(self, state: State) -> None:
        self.state = state
        self._changed.set()
