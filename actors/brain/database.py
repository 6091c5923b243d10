"""The database of a running brain: reads on the loop, writes in order on one thread."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from actors.brain import store
from actors.brain.store import Db
from actors.upkeep.database import transaction

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Database:
    def __init__(self, path: Path, reader: Db, writer: Db, thread: ThreadPoolExecutor) -> None:
        self.path, self.reader, self._writer, self._thread = path, reader, writer, thread

    async def write(self, change: Callable[Concatenate[Db, _P], _T], /, *args: _P.args, **options: _P.kwargs) -> _T:
        """On disk when this returns. A caller that is cancelled meanwhile does not stop it."""

        def commit() -> _T:
            with store.explained(self.path), transaction(self._writer):
                return change(self._writer, *args, **options)

        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(commit)))

    async def scan(self, query: Callable[Concatenate[Db, _P], _T], /, *args: _P.args, **options: _P.kwargs) -> _T:
        """A read that grows with the database, and so may not hold up the loop."""

        def read() -> _T:
            with store.explained(self.path), closing(store.connect(self.path)) as db:
                return query(db, *args, **options)

        return await asyncio.to_thread(read)


@asynccontextmanager
async def opened(path: Path) -> AsyncIterator[Database]:
    with store.writer(path) as writer, closing(store.connect(path)) as reader, ThreadPoolExecutor(1) as thread:
        yield Database(path, reader, writer, thread)
