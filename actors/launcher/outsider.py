"""A process that an outside supervisor starts and restarts. The launcher ends it only when it hangs or is outdated."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress

import psutil

from actors.launcher.tracked import Tracked
from actors.process import GRACE_S
from actors.runtime import is_running, last_words, pid_file

_LOOK_S = 0.25
_LOOKS_UNTIL_GONE = 40


class Outsider(Tracked):
    def __init__(self, name: str, changed: asyncio.Event, on_found: Callable[["Outsider"], None]) -> None:
        super().__init__(name, changed)
        self._on_found = on_found
        self._process: psutil.Process | None = None
        self._digest = 0

    def differs_from(self, digest: int) -> bool:
        """It read the settings file for itself, when it started."""
        return self._process is not None and self._digest != digest

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process and psutil.pid_exists(self._process.pid) else None

    def kill(self, reason: str) -> None:
        if self._process:
            self._killed_for = reason
            with suppress(psutil.Error):  # psutil also refuses if the id has passed to another process.
                self._process.kill()

    async def stop(self) -> None:
        """Its supervisor starts it again, and it then reads the settings anew."""
        await self.let_go()
        if self._process:
            with suppress(psutil.Error, TimeoutError):
                self._process.terminate()
                await asyncio.wait_for(self._ending(), GRACE_S)
            self.kill("did not stop")

    async def let_go(self) -> None:
        if self._supervision:
            self._supervision.cancel()

    async def _supervise(self) -> None:
        while True:
            for looks in itertools.count():
                if self._find():
                    break
                if looks >= _LOOKS_UNTIL_GONE:
                    self._last_error = (
                        last_words(self.name) or "its supervisor is not running it, or the settings file has a mistake"
                    )
                    self._become("gone")
                await asyncio.sleep(_LOOK_S)
            self._on_found(self)
            await self._ending()
            self._process, self._last_error = None, self._killed_for or last_words(self.name) or "it ended"
            self._restarts += 1
            self._become("restarting")

    def _find(self) -> bool:
        file = pid_file(self.name)
        with suppress(OSError, ValueError, psutil.Error):
            pid, self._digest = map(int, file.read_bytes().split())
            process = psutil.Process(pid)
            # The file outlives a process that was killed, and its id may be anyone's by now.
            if {"actor", self.name} <= set(process.cmdline()) and is_running(self.name):
                self._begin_run(file.stat().st_mtime)
                self._process = process
        return self._process is not None

    async def _ending(self) -> None:
        while self.pid:
            await asyncio.sleep(_LOOK_S)
