"""The `indexer` process: answers from the index while a watcher keeps it current."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from typing import Any, TypeVar

from actors.embed.api import NEAREST_SECTIONS, Question
from actors.indexer import api, store
from actors.indexer.finder import NO_MODEL, Finder, read_query
from actors.indexer.location import find_target, remember_database
from actors.indexer.reading import read_note, rendered
from actors.indexer.sync import Report, sync, tidy
from actors.indexer.vault import Problem
from actors.indexer.watcher import Watcher
from actors.settings.model import Settings
from actors.upkeep.errors import Trouble, as_bus_errors
from actors.upkeep.memory import hand_back_memory
from actors.upkeep.spare import SpareWorker
from actors.upkeep.worker import Worker
from bus import Actor, BusError, Code, Empty, Place, handles, log

_T = TypeVar("_T")
_FIRST_INDEX_WAIT_S = 25
_REST_AFTER_S = 5
_READING_S = 60  # from one note to the next, for a person who follows links
_MOST_PROBLEMS = 100
_MOST_RENDERED = 100_000  # tokens


class Indexer(Actor):
    def __init__(self, place: Place, settings: Settings) -> None:
        super().__init__(place)
        assert settings.notes
        self._has_model = settings.notes.embedding is not None
        # A database that no settings file names, such as the demo's, does not displace the user's own.
        self._is_one_off = bool(settings.notes.db and not settings.file)
        with as_bus_errors():
            self._database, self._vault = find_target(settings.notes.db, settings.notes.vault)
            store.refuse_foreign(self._database)
        self._new_worker = partial(Worker, for_engine=settings.restim is not None)
        self._renderer = SpareWorker(_READING_S)  # a full parser is slow and large
        self._finder = Finder(self._database)
        self._reader = ThreadPoolExecutor(1, "reader")  # a slow query must not hold up the heartbeat
        is_current = store.examine(self._database) == "current"
        self._had_index = is_current and store.vault_of(self._database) == self._vault
        self._usable = asyncio.Event()
        self._rest: asyncio.TimerHandle | None = None
        self._scanned = False
        self._trouble: str | None = None
        self._left_out: set[Problem] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        remember_database(self._database, replace=not self._is_one_off)
        if self._had_index:
            self._usable.set()
        watcher = Watcher(
            self._database, self._vault, lambda news: loop.call_soon_threadsafe(self._hear, news), self._new_worker
        )
        watching = loop.run_in_executor(None, watcher.run)
        watching.add_done_callback(lambda _: self.stop())  # if it fails, so do we, and are restarted
        try:
            yield
        finally:
            self._renderer.close()
            watcher.stop()
            with as_bus_errors():
                await watching

    @handles(api.SEARCH_NOTES)
    async def search(self, request: api.Search) -> list[api.Result]:
        nearest, pending = None, 0
        if request.hybrid:
            if not self._has_model:
                raise BusError(Code.UNAVAILABLE, NO_MODEL)
            with as_bus_errors():
                answer = await self.bus.call(NEAREST_SECTIONS, Question(text=read_query(request.q).text))
            nearest, pending = answer.sections, answer.pending
        found = await self._ask(self._finder.search, request.q, request.limit, request.budget, nearest, pending)
        return [api.Result(**result) for result in found]

    @handles(api.READ_NOTE)
    async def read(self, request: api.Read) -> api.Reading:
        return api.Reading(**await self._ask(read_note, self._finder, request.path, request.budget))

    @handles(api.RENDER_NOTE)
    async def render(self, request: api.Read) -> api.Rendering:
        budget = min(request.budget or _MOST_RENDERED, _MOST_RENDERED)
        reading = await self._ask(read_note, self._finder, request.path, budget)
        with as_bus_errors():
            body = await self._renderer.call(rendered, reading)
        return api.Rendering.model_validate({**reading, "body": body})

    @handles(api.INDEX_NOTES)
    async def index(self, request: api.Reindex) -> api.Report:
        with as_bus_errors(), closing(self._new_worker()) as worker:
            report = await asyncio.to_thread(lambda: worker.call(sync, self._database, self._vault, full=request.full))
            if report.changed:
                await asyncio.to_thread(worker.call, tidy, self._database, self._vault)
        self._hear(report)
        return _report(report)

    @handles(api.NOTES_STATUS)
    async def status(self, request: Empty) -> api.Status:
        notes = sections = done = total = 0
        with suppress(Trouble):
            notes, sections = await self._on_reader(self._finder.counts)
            done, total = await self._on_reader(self._finder.progress)
        return api.Status(
            vault=str(self._vault),
            db=str(self._database),
            notes=notes,
            sections=sections,
            current=self._scanned and not self._trouble,
            trouble=self._trouble,
            left_out=len(self._left_out),
            problems=_first_of(sorted(self._left_out)),
            done=done,
            total=total,
        )

    async def _ask(self, function: Callable[..., _T], *arguments: Any) -> _T:
        if not self._usable.is_set():  # "no results" from a half-built first index would mislead
            with suppress(TimeoutError):
                await asyncio.wait_for(self._usable.wait(), _FIRST_INDEX_WAIT_S)
        if not (self._scanned or self._had_index):
            raise BusError(Code.UNAVAILABLE, self._trouble or "The notes are being indexed. Try again shortly.")
        with as_bus_errors():
            return await self._on_reader(function, *arguments)

    async def _on_reader(self, function: Callable[..., _T], *arguments: Any) -> _T:
        loop = asyncio.get_running_loop()
        if self._rest:
            self._rest.cancel()
        self._rest = loop.call_later(_REST_AFTER_S, self._reader.submit, self._shrink)
        return await loop.run_in_executor(self._reader, function, *arguments)

    def _shrink(self) -> None:
        self._finder.close()
        hand_back_memory()

    def _hear(self, news: Report | Trouble) -> None:
        self._usable.set()
        if isinstance(news, Trouble):
            self._trouble = news.message
            log.warning("not indexing", reason=news.message)
            return
        if news.moved_aside:
            log.warning("moved Synaptic Link's index aside", to=str(news.moved_aside))
        for problem in _first_of([each for each in news.problems if each not in self._left_out]):
            log.warning("bad note", path=problem.path, reason=problem.reason)
        self._left_out = {
            *(each for each in self._left_out if news.scope is not None and not any(map(each.is_under, news.scope))),
            *(each for each in news.problems if each.leaves_out),
        }
        if news.changed or not self._scanned:
            log.info("indexed", added=news.added, updated=news.updated, deleted=news.deleted)
            self.bus.publish(api.NOTES_CHANGED, _report(news))
        self._scanned, self._trouble = True, None


def _first_of(problems: list[Problem]) -> list[api.Problem]:
    return [api.Problem(path=path, reason=reason) for path, reason in problems[:_MOST_PROBLEMS]]


def _report(report: Report) -> api.Report:
    return api.Report.model_validate(report._asdict() | {"problems": _first_of(report.problems)})
