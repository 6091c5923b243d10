"""Asks the models, in work that outlives the request that began it."""

import asyncio
import contextvars
import time
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from actors.brain.api.tasks import TierHealth
from actors.brain.prompts import Task
from actors.llm.api import Models, Prompt, Readiness
from bus import BusError, log

_T = TypeVar("_T")
_TRUSTED_S = 5


class Jobs(Generic[_T]):
    """One job for each key. A caller that leaves does not stop it."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._running: dict[str, asyncio.Task[_T | None]] = {}

    def __len__(self) -> int:
        return len(self._running)

    async def result(self, key: str, work: Callable[[], Coroutine[Any, Any, _T]], wait_s: float | None) -> _T | None:
        """None if it failed, is not done in time, or found too many others running."""
        if key not in self._running:
            if len(self._running) >= self._most:
                return None
            # A context of its own, or it would inherit the caller's deadline.
            self._running[key] = asyncio.create_task(self._run(key, work), context=contextvars.Context())
        done, _ = await asyncio.wait([self._running[key]], timeout=wait_s)
        return done.pop().result() if done else None

    async def _run(self, key: str, work: Callable[[], Coroutine[Any, Any, _T]]) -> _T | None:
        try:
            return await work()
        except BusError as error:
            log.info("went without a model", code=error.code)
            log.debug("the model's failure", reason=error.message)  # A server may quote the prompt, or the key.
            return None
        finally:
            del self._running[key]

    def cancel(self) -> None:
        for task in self._running.values():
            task.cancel()


class Tiers:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._trusted_until: dict[int, float] = {}
        self._recent_s: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=20))

    def identity(self, tier: int) -> str:
        """For cache keys."""
        return self._models.identity(tier)

    async def readiness(self, tier: int, wait_s: float | None = None) -> Readiness:
        try:
            async with asyncio.timeout(wait_s):
                ready = await self._models.readiness(tier)
        except TimeoutError:
            ready = Readiness(model=self._models.name(tier), available=False, reason="The backend does not answer.")
        self._trusted_until[tier] = time.monotonic() + _TRUSTED_S * ready.available
        return ready

    async def is_ready(self, tier: int) -> bool:
        """Asked first, so that no worker is started for a model that is not there."""
        return self._trusted_until.get(tier, 0) > time.monotonic() or (await self.readiness(tier)).available

    async def ask(self, task: Task, prompt: Prompt) -> dict[str, Any] | None:
        """None if the answer is of no use."""
        began = time.monotonic()
        try:
            answer = await self._models.generate(task.tier, prompt)
        except BusError:
            self._trusted_until.pop(task.tier, None)
            raise
        if not answer.cached:
            self._recent_s[task.tier].append(time.monotonic() - began)
        return task.read(answer)

    async def health(self, tier: int, wait_s: float) -> TierHealth:
        ready, recent = await self.readiness(tier, wait_s), self._recent_s[tier]
        return TierHealth(
            status="ok" if ready.available else "unavailable",
            model=ready.model,
            avg_ms=round(1000 * sum(recent) / max(1, len(recent))),
            circuit_open=not ready.available,
            reason=ready.reason,
        )
