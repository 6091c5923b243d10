"""What the last commits say: which definitions change often, together, or for a task like this one."""

import json
import sqlite3
from collections import Counter, defaultdict
from typing import NamedTuple

from actors.textsearch.postings import SEGMENT_CAPACITY
from actors.textsearch.query import any_of
from actors.textsearch.search import Searcher

Key = tuple[str, str]  # a path and a definition's bare name; the name is empty for the file as a whole
_HALF_LIFE, _SHORT_HALF_LIFE = 60, 4  # in commits
_MOST_SIMILAR = 20
SWEEPING = 20  # a commit that changes more definitions says little of any pair
_DOUBT = 2


class Commit(NamedTuple):
    id: str
    time: int
    changes: list[Key]


class Partner(NamedTuple):
    key: Key
    together: int
    changes: int  # of the definition that was asked about


class History:
    def __init__(self, db: sqlite3.Connection) -> None:
        rows = db.execute("SELECT id, time, changes FROM commits ORDER BY rowid")
        self.commits = [Commit(id, time, list(map(tuple, json.loads(changes)))) for id, time, changes in rows]
        self._searcher = Searcher(db, str)
        self._ages: dict[Key, list[int]] = defaultdict(list)
        self.heat: dict[Key, float] = defaultdict(float)
        self.latest: dict[Key, float] = defaultdict(float)
        for age, commit in enumerate(self.commits):
            weight = _weight(commit)
            heat, latest = (weight * 0.5 ** (age / life) for life in (_HALF_LIFE, _SHORT_HALF_LIFE))
            for key in commit.changes:
                self._ages[key].append(age)
                self.heat[key] += heat
                self.latest[key] += latest
        self.hottest = sorted((key for key in self.heat if key[1]), key=lambda key: -self.heat[key] - self.latest[key])

    def votes(self, words: list[str]) -> dict[Key, float]:
        """What was changed by the commits whose messages are most like these words."""
        hits = self._searcher.search(any_of(words), _MOST_SIMILAR).hits
        votes: dict[Key, float] = defaultdict(float)
        for document, score in hits:
            commit = self.commits[document % SEGMENT_CAPACITY]
            for key in commit.changes:
                votes[key] += _weight(commit) * (score / hits[0][1]) ** 2
        return votes

    def partners(self, key: Key) -> list[Partner]:
        """Definitions that changed with this one at least twice, and in a fair share of its commits. Surest first."""
        commits = [each for age in self._ages.get(key, ()) if len((each := self.commits[age]).changes) <= SWEEPING]
        together = Counter(other for commit in commits for other in commit.changes if other[1] and other != key)
        least = max(2, (len(commits) + _DOUBT) / 4)
        return [Partner(other, count, len(commits)) for other, count in together.most_common(20) if count >= least]


def _weight(commit: Commit) -> float:
    return min(1, 8 / max(1, len(commit.changes)))
