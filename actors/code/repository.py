"""Reads a repository's index. What has been worked out is kept until the index changes."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from actors.code import store
from actors.code.graph import Graph
from actors.code.history import History
from actors.code.location import folder_of
from actors.textsearch.query import any_of
from actors.textsearch.search import Masks, Searcher
from actors.upkeep.database import Followed
from actors.upkeep.memory import hand_back_memory


class Index(Graph):
    """The graph, and a search of its definitions' text."""

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        self._searcher = Searcher(db, str)
        self.rarity = cache(self._searcher.rarity)

    @cached_property
    def _masks(self) -> dict[bool, Masks]:
        tests = self._searcher.having(store.TEST_LABEL)
        return {is_test: self._searcher.restrict(None, tests, negated=not is_test) for is_test in (True, False)}

    def search(self, words: list[str], about: int, *, tests: bool) -> dict[int, float]:
        """BM25 by id. Equals are kept or left out together, as their order depends on when they were indexed."""
        query = any_of(words)
        hits = self._searcher.search(query, 3 * about, self._masks[tests]).hits if words else []
        least = hits[min(about, len(hits)) - 1][1] if hits else 0
        if len(hits) == 3 * about and hits[-1][1] == least:
            if hits[0][1] > least:
                return {id: score for id, score in hits if score > least}
            equals = [id for id, score in self._searcher.search(query, 5000, self._masks[tests]).hits if score == least]
            return {each.id: least for each in sorted(self.by_ids(equals), key=lambda each: each.place)[:about]}
        return {id: score for id, score in hits if score >= least}


@dataclass
class View:
    root: Path
    index: Index
    history: History


class Repository:
    """For one thread at a time. It can be used again after `close`."""

    def __init__(self, root: Path) -> None:
        self.root, self._folder = root, folder_of(root)
        self._code = Followed(self._folder / store.CODE, store.open_to_read, Index)
        self._history = Followed(self._folder / store.HISTORY, store.open_to_read, History)

    @contextmanager
    def view(self) -> Iterator[View]:
        with store.explained(self._folder), self._code.state() as index, self._history.state() as history:
            yield View(self.root, index, history)

    def close(self) -> None:
        self._code.close()
        self._history.close()

    def rest(self) -> None:
        if self._code.is_open:
            self.close()
            hand_back_memory()
