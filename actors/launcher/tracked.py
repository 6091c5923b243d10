"""What the launcher knows of one process, whoever starts it."""

import asyncio
import sys
import time
from abc import ABC, abstractmethod
from contextlib import suppress

import psutil

from actors.launcher.api import ActorStatus, State

_CPU_TO_ANSWER_S = 0.5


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
        self._cpu_when_missed_s: float | None = None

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
        self.absent_checks, self._cpu_when_missed_s = 0, None
        if self.state != "ready":
            self._ready_at = time.monotonic()
            self._become("ready")

    def is_starved(self) -> bool:
        """Whether it waits for a core, and has had too little of one to answer. Only Linux tells of each thread."""
        if sys.platform == "linux" and (pid := self.pid):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                used_s = sum(process.cpu_times()[:2])
                if self._cpu_when_missed_s is None:
                    self._cpu_when_missed_s = used_s
                states = (psutil.Process(thread.id).status() for thread in process.threads())
                return used_s - self._cpu_when_missed_s < _CPU_TO_ANSWER_S and psutil.STATUS_RUNNING in states
        return False

    def _begin_run(self, at: float) -> None:
        self._cpu_when_missed_s = None
        self.started_at, self.absent_checks, self._ready_at, self._killed_for = at, 0, None, None

    def _become(self, state: State) -> None:
        self.state = state
        self._changed.set()
