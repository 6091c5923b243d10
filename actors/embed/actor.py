"""The `embed` process. It loads its model and embeds in the background, and is ready at once."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from actors.embed import api
from actors.embed.models import load_model
from actors.embed.vectors import Vectors
from actors.indexer.api import NOTES_STATUS
from actors.priority import step_back
from actors.settings.model import Settings
from bus import Actor, BusError, Code, Empty, Place, handles, log

_T = TypeVar("_T")
_POLL_S = 0.25
_RETRY_S = 10
_RELIST_S = 5  # how long a backlog may keep a newly saved note waiting
_LOAD_WAIT_S = 20


class Embedder(Actor):
    def __init__(self, place: Place, settings: Settings) -> None:
        super().__init__(place)
        assert settings.notes and settings.notes.embedding
        self._settings = settings.notes.embedding
        self._progress = api.Progress(model=self._settings.model, embedded=0, sections=0)
        self._database = Path()
        self._vectors: Vectors | None = None
        self._tried = asyncio.Event()
        self._background = ThreadPoolExecutor(1, initializer=partial(step_back, for_engine=settings.restim is not None))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.alongside(self._work()):
            yield

    @handles(api.NEAREST_SECTIONS)
    async def nearest(self, request: api.Question) -> api.Nearest:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tried.wait(), _LOAD_WAIT_S)
        if not self._vectors:
            raise BusError(Code.UNAVAILABLE, self._progress.trouble or "The embedding model is still loading.")
        sections = await asyncio.to_thread(self._vectors.nearest, request.text)
        pending = self._progress.sections - self._progress.embedded
        return api.Nearest(db=str(self._database), sections=sections, pending=pending)

    @handles(api.EMBEDDING_STATUS)
    def status(self, request: Empty) -> api.Progress:
        return self._progress

    async def _work(self) -> None:
        await self._wait_for_index()
        while True:
            try:
                if not self._vectors:
                    model = await self._in_background(load_model, self._settings)
                    self._vectors = await self._in_background(Vectors, self._database, self._settings, model)
                await self._follow(self._vectors)
            except (BusError, sqlite3.Error, OSError) as error:
                if str(error) != self._progress.trouble:
                    log.warning("not embedding", reason=str(error))
                self._report(trouble=str(error))
                await asyncio.sleep(_RETRY_S)

    async def _wait_for_index(self) -> None:
        while True:
            with suppress(BusError):
                status = await self.bus.call(NOTES_STATUS, Empty())
                if status.current or status.notes:
                    self._database = Path(status.db)
                    return
            await asyncio.sleep(_POLL_S)

    async def _follow(self, vectors: Vectors) -> None:
        """Watches the file and not the indexer, because `synapse watch` may be its writer."""
        clock = asyncio.get_running_loop().time
        while True:
            if vectors.is_behind():
                started, steps = clock(), vectors.catch_up()
                while step := await self._in_background(next, steps, None):
                    self._report(embedded=step[0], sections=step[1], trouble=None)
                    if clock() > started + _RELIST_S and vectors.index_has_changed():
                        steps.close()
                self._tried.set()
            await asyncio.sleep(_POLL_S)

    def _in_background(self, function: Callable[..., _T], *arguments: Any) -> Awaitable[_T]:
        return asyncio.get_running_loop().run_in_executor(self._background, function, *arguments)

    def _report(self, **changes: object) -> None:
        self._progress = self._progress.model_copy(update=changes)
        self._tried.set()
        self.bus.publish(api.EMBEDDING_PROGRESS, self._progress)
