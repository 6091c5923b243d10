"""Searches the index. It only reads, takes no lock, and sees each change as soon as it is committed."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NotRequired, TypedDict

from actors.indexer import store
from actors.indexer.labels import name_label, tag_label
from actors.indexer.limits import DEFAULT_LIMIT, LARGEST_LIMIT, LONGEST_QUERY, LONGEST_TITLE, MOST_RULES
from actors.indexer.names import Names
from actors.indexer.vault import name_key
from actors.textsearch.query import Filter, Query, parse_query
from actors.textsearch.ranking import fuse
from actors.textsearch.search import Hit, Masks, Searcher, StandIn
from actors.textsearch.snippet import Highlighter
from actors.textsearch.tokens import clip, count_tokens
from actors.upkeep.database import Followed
from actors.upkeep.errors import Trouble

FUSED = 100  # how deep into each ranking a hybrid search looks
NO_MODEL = (
    "Hybrid search needs a model. Set notes.embedding.model in the home's synapse.yaml or in --config, "
    "or set SYNAPSE_NOTES_EMBEDDING_MODEL; Xenova/all-MiniLM-L6-v2 is a good start."
)
_CLEAR_LEAD = 1.3
_FIELDS = ("tag", "path", "link")
_NO_OPERATOR = "NOT is read as a word. To leave one out, write -word."  # Synaptic Link took FTS5's syntax
_SECTION = """SELECT title, heading, path, line, text, front_matter
    FROM sections JOIN notes ON notes.id = note WHERE sections.id = ?"""


class Result(TypedDict):
    title: str
    section: str
    path: str
    snippet: str
    line: int
    score: float
    note: NotRequired[str]  # why it came, where that is not the words as typed


class Snapshot:
    """One committed state of the index."""

    def __init__(self, db: sqlite3.Connection) -> None:
        meta = store.read_meta(db)
        if "vault" not in meta:
            raise Trouble("The index is still empty. Run `synapse index --vault PATH`.", "unavailable")
        self.db, self.root = db, Path(meta["vault"])
        self.searcher = Searcher(db, self._text_of)
        self.names = Names(db, self.searcher)

    def _text_of(self, section: int) -> str:
        title, heading, path, _, text, front_matter = self.db.execute(_SECTION, (section,)).fetchone()
        return "\n".join((path.rpartition("/")[2], front_matter, title, heading, text))


class Finder:
    """For one thread at a time."""

    def __init__(self, database: Path) -> None:
        self.database = database
        self._index = Followed(database, store.connect, Snapshot)

    def close(self) -> None:
        self._index.close()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        with store.explained(self.database), self._index.state() as index:
            yield index

    def counts(self) -> tuple[int, int]:
        """Of notes and of sections."""
        with self.snapshot() as index:
            return index.db.execute("SELECT count(*) FROM notes").fetchone()[0], index.searcher.documents

    def progress(self) -> tuple[int, int]:
        """Notes done and to do in a large run that is under way, in whichever process."""
        with self.snapshot() as index:
            done, total = store.read_meta(index.db).get("progress", "0 0").split()
        return int(done), int(total)

    def search(
        self,
        text: str,
        limit: int = DEFAULT_LIMIT,
        budget: int | None = None,
        nearest: Sequence[int] | None = None,
        pending: int = 0,
    ) -> list[Result]:
        """`nearest` makes it a hybrid search: the ids of the sections closest in meaning, best first.

        `pending` is how many sections were too new to be among them.
        """
        query = read_query(text)
        if not 1 <= limit <= LARGEST_LIMIT:
            raise Trouble(f"The limit must be from 1 to {LARGEST_LIMIT}, not {limit}.")
        with self.snapshot() as index:
            within = None
            for rule in query.filters:
                within = index.searcher.restrict(within, _matching(index, rule), rule.negated)
            depth = max(limit, FUSED) if nearest else limit
            hits, words, stand_ins = index.searcher.search(query, depth, within)
            hits = _named_first(index.searcher, query, within, hits)[:depth]
            by_words = [section for section, _ in hits]
            if nearest:
                by_meaning = islice(index.searcher.admitted(query, nearest, within), depth)
                # A clear winner by words stays first, or a model that does not know the language would bury it.
                winner = by_words[:1] if len(hits) > 1 and hits[0][1] > _CLEAR_LEAD * hits[1][1] else []
                hits = fuse([by_words, list(by_meaning), winner, winner])[:limit]
            highlighter, prefix = Highlighter(words), os.path.join(index.root, "")
            explanation = " ".join([*map(_explain, stand_ins), *[_NO_OPERATOR] * (" NOT " in query.text)])
            results = []
            for section, score in hits:
                title, heading, path, line, body, front_matter = index.db.execute(_SECTION, (section,)).fetchone()
                result = Result(
                    title=title,
                    section=heading[:LONGEST_TITLE],
                    path=prefix + path.replace("/", os.sep),
                    snippet=highlighter.snippet(body, heading, front_matter, title),
                    line=line,
                    score=round(score, 4),
                )
                if nearest and section not in by_words:
                    result["note"] = "Found by meaning."
                elif explanation:
                    result["note"] = explanation
                results.append(result)
        if pending and results:
            remark = f"{pending:,} sections are not embedded yet, and are found by their words only."
            results[0]["note"] = f"{results[0].get('note', '')} {remark}".strip()
        return results if budget is None else _within_budget(results, budget)


def read_query(text: str) -> Query:
    if len(text) > LONGEST_QUERY:
        raise Trouble(f"The query is longer than {LONGEST_QUERY:,} characters. Shorten it.")
    query = parse_query(text.encode(errors="replace").decode(), _FIELDS)
    if len(query.filters) + len(query.phrases) + len(query.excluded) > MOST_RULES:
        raise Trouble(f"The query has more than {MOST_RULES} phrases, exclusions and filters. Use fewer.")
    return query


def _matching(index: Snapshot, rule: Filter) -> Masks:
    if rule.field == "tag":
        return index.searcher.having(tag_label(rule.value))
    if rule.field == "link":
        return index.searcher.spanning((section, 1) for section in index.names.linking_to(rule.value))
    part = name_key(rule.value.removeprefix(str(index.root)).replace("\\", "/").removeprefix("./").lstrip("/"))
    return index.searcher.spanning(
        index.db.execute("SELECT id, section_count FROM notes WHERE instr(path_key, ?)", (part,))
    )


def _named_first(searcher: Searcher, query: Query, within: Masks | None, hits: list[Hit]) -> list[Hit]:
    """Whoever types a note's whole name, title or alias means that note, however often others mention it."""
    named = hits and searcher.having(name_label(query.text))
    if not named:
        return hits
    scores = dict(hits)
    first = sorted(searcher.admitted(query, searcher.members(named), within), key=lambda own: -scores.get(own, 0))
    raised = dict.fromkeys(first, hits[0][1] * 2)
    return [*raised.items(), *(hit for hit in hits if hit[0] not in raised)]


def _explain(stand_in: StandIn) -> str:
    how = "words that contain it" if stand_in.how == "part" else "near spellings"
    shown = ", ".join(stand_in.words[:3]) + (", …" if len(stand_in.words) > 3 else "")
    return f'No note has the word "{stand_in.typed}"; searched for {how}: {shown}.'


def _within_budget(results: list[Result], budget: int) -> list[Result]:
    """The leading results whose JSON fits. The best one is shortened rather than dropped, so a hit is never hidden."""
    left = budget - 1
    for count, result in enumerate(results):
        left -= count_tokens(json.dumps(result, ensure_ascii=False) + ", ")
        if left < 0 and count:
            return results[:count]
        if left < 0:
            room = count_tokens(result["snippet"]) + left - 2
            if room < 0:
                raise Trouble(f"A budget of {budget} tokens is too small for one result. Give {budget - left}.")
            result["snippet"] = clip(result["snippet"], room) + "…"
            return [result]
    return results
