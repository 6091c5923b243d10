"""Keeps a worker for a while after its job. Starting one takes far longer than a small job does."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from actors.upkeep.worker import Worker

_R = TypeVar("_R")


class SpareWorker:
    """Jobs that overlap have a worker each. One that fails or is cancelled takes its worker with it."""

    def __init__(self, keep_s: float) -> None:
        self._keep_s = keep_s
        self._idle: tuple[Worker, asyncio.TimerHandle] | None = None

    async def call(self, function: Callable[..., _R], *arguments: object) -> _R:
        worker = self._take() or Worker()
        try:
            result = await asyncio.to_thread(worker.call, function, *arguments)
        except BaseException:
            worker.close()
            raise
        self.close()
        self._idle = worker, asyncio.get_running_loop().call_later(self._keep_s, self.close)
        return result

    def close(self) -> None:
        if worker := self._take():
            worker.close()

    def _take(self) -> Worker | None:
        if not self._idle:
            return None
        (worker, timer), self._idle = self._idle, None
        timer.cancel()
        return worker
