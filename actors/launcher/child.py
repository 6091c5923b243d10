"""A process of the launcher's own: started, restarted with backoff, stopped."""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

from actors.children import OWN_GROUP
from actors.launcher.tracked import Tracked
from actors.process import GRACE_S
from actors.runtime import error_file, last_words
from actors.settings.model import Settings
from actors.table import Row
from bus import log

_FIRST_DELAY_S = 0.05
_LONGEST_DELAY_S = 10
_HEALTHY_AFTER_S = 10  # A run this long forgives the failures before it.
_FAILURES_IN_A_LOOP = 4
# Or glibc keeps for good the memory of the largest message that a process ever handled.
_GIVE_MEMORY_BACK = {"MALLOC_MMAP_THRESHOLD_": str(1 << 20)}


def _attend(process: subprocess.Popen[bytes], first_input: bytes) -> asyncio.Future[int]:
    """Its exit status. In a thread, since the only loop that can watch ZeroMQ on Windows has no subprocesses."""

    def attend() -> None:
        assert process.stdin
        with suppress(OSError, ValueError):  # It has died, or is being stopped.
            process.stdin.write(first_input)
        status.set_result(process.wait())

    status: Future[int] = Future()
    threading.Thread(target=attend, daemon=True).start()
    return asyncio.wrap_future(status)


class Child(Tracked):
    def __init__(self, name: str, settings: Settings, row: Row, changed: asyncio.Event) -> None:
        super().__init__(name, changed)
        self._settings, self._row = settings, row
        self._process: subprocess.Popen[bytes] | None = None
        self._exit_status: asyncio.Future[int] | None = None
        self._failures = 0

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process and self._process.returncode is None else None

    def kill(self, reason: str) -> None:
        if self._process and self.pid:
            self._killed_for = reason
            with suppress(ProcessLookupError):
                self._process.kill()

    async def stop(self) -> None:
        if self._supervision:
            self._supervision.cancel()
        if self._process and self._process.stdin and self._exit_status:
            self._process.stdin.close()
            await asyncio.wait([self._exit_status], timeout=GRACE_S)
            self.kill("did not stop")
            await asyncio.shield(self._exit_status)

    async def _supervise(self) -> None:
        while True:
            ending = await self._run_once()
            if self._row.on_demand and self._process and self._process.returncode == 0:  # It gave its memory back.
                self._supervision = None
                self._become("idle")
                return
            self._last_error = ending
            was_healthy = self._ready_at is not None and time.monotonic() - self._ready_at > _HEALTHY_AFTER_S
            self._failures = 1 if was_healthy else self._failures + 1
            delay_s = min(_FIRST_DELAY_S * 2 ** min(self._failures - 1, 20), _LONGEST_DELAY_S)
            log.error("restarting", name=self.name, reason=self._last_error, delay_s=delay_s)
            self._become("crash_looping" if self._failures >= _FAILURES_IN_A_LOOP else "restarting")
            await asyncio.sleep(delay_s)
            self._restarts += 1

    async def _run_once(self) -> str:
        """Run it to its end, and say why it ended."""
        self._begin_run(time.time())
        error_file(self.name).unlink(missing_ok=True)
        # -P, or a `bus` folder in the working directory would be imported.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "actors.boot", self.name, *(["--lean"] if self._row.lean else [])],
            bufsize=0,
            creationflags=OWN_GROUP,
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            env=_GIVE_MEMORY_BACK | dict(os.environ) if self._row.lean else None,
        )
        assert self._process.stdin
        self._exit_status = _attend(self._process, pickle.dumps(self._settings))
        code = await asyncio.shield(self._exit_status)
        self._process.stdin.close()
        ending = f"killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return last_words(self.name) or self._killed_for or ending
