"""Answers a parsed query from the stored postings."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import islice, pairwise
from typing import NamedTuple

from actors.textsearch import ranking, spelling
from actors.textsearch.postings import (
    PLACE_BITS,
    SEGMENT_CAPACITY,
    Postings,
    read_postings,
    read_segments,
    read_shelf,
    with_neighbours,
)
from actors.textsearch.query import Query
from actors.textsearch.stemmer import stem
from actors.textsearch.words import fold, is_unspaced, phrase_pattern, query_terms

MOST_TERMS = 48  # of a longer query, the rarest count
MOST_FALLBACKS = 6  # words of one query
_FIRST_BATCH, _LARGEST_BATCH = 16, 2048
Hit = tuple[int, float]  # a document's id and its BM25 score
Masks = dict[int, int]  # a set of documents, as a mask for each segment


class _Term(NamedTuple):
    postings: dict[int, Postings]
    frequency: int


class _Phrase:
    def __init__(self, words: list[str]) -> None:
        self._words = words
        # Unspaced runs are filed as pairs already, and not in the order of the text.
        self.pairs = [(stem(a), stem(b)) for a, b in pairwise(words) if not (is_unspaced(a) or is_unspaced(b))]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:  # compiling takes as long as a whole search
        return phrase_pattern(self._words)

    def is_in(self, folded: str) -> bool:
        return bool(self._pattern.search(folded))


class StandIn(NamedTuple):
    typed: str
    how: str  # "part" or "spelling"
    words: list[str]


class Ranking(NamedTuple):
    hits: list[Hit]  # best first
    words: list[str]  # what to highlight
    stand_ins: list[StandIn]


class Searcher:
    """Searches one state of the index. Use it inside a read transaction, and make a new one after any write.

    `text_of` gives a document's text by its id, to check phrases against.
    """

    def __init__(self, db: sqlite3.Connection, text_of: Callable[[int], str]) -> None:
        self._db, self._text_of = db, text_of
        self._segments = read_segments(db)
        self.documents = sum(segment.size - len(segment.deleted) for segment in self._segments.values())
        length = sum(segment.live_length for segment in self._segments.values())
        self._saturations = ranking.saturations(max(length, 1) / max(self.documents, 1))
        self._shelves = cache(partial(read_shelf, db))

    def search(self, query: Query, limit: int, within: Masks | None = None) -> Ranking:
        """The best documents for any of the query's words. A query without words lists what is `within`."""
        words = query.ranked_words()
        if not words:
            listed = self._verified(query, self._listed(self._narrowed(query, within)) if within is not None else ())
            return Ranking(list(islice(listed, limit)), [], [])
        if _is_one_compound(query):
            exact = self.search(query._replace(loose=[], phrases=query.loose), limit, within)
            if exact.hits:
                return exact
        terms: dict[str, _Term] = {}
        stand_ins: list[StandIn] = []
        attempts = iter(range(MOST_FALLBACKS, 0, -1))
        for word in words:
            own = {key: self._term(key) for key in query_terms(word)}
            if any(term.frequency for term in own.values()):
                terms |= own
            elif any(word in phrase for phrase in query.phrases):
                return Ranking([], [], [])
            elif next(attempts, 0) and (found := self._stand_in(word)):
                stand_ins.append(found[0])
                terms[word] = found[1]
        ranked = self._ranked([term for term in terms.values() if term.frequency], self._narrowed(query, within))
        hits = list(islice(self._verified(query, ranked), limit))
        return Ranking(hits, words + [word for stand_in in stand_ins for word in stand_in.words], stand_ins)

    def admitted(self, query: Query, ids: Iterable[int], within: Masks | None = None) -> Iterator[int]:
        """Of documents found some other way, the live ones that the query's phrases and exclusions allow."""
        masks = self._narrowed(query, within)
        lanes = self._lanes(self.everything() if masks is None else masks)

        def is_held(document: int) -> bool:
            segment, place = divmod(document, SEGMENT_CAPACITY)
            return segment in lanes and lanes[segment][place] > 0 and place not in self._segments[segment].deleted

        return (document for document, _ in self._verified(query, ((one, 0.0) for one in ids if is_held(one))))

    def rarity(self, term: str) -> float:
        """0 for a term that is nowhere."""
        frequency = self._term(term).frequency
        return ranking.rarity(frequency, self.documents) if frequency else 0

    def everything(self) -> Masks:
        return {segment.id: (1 << 8 * segment.size) - 1 for segment in self._segments.values()}

    def having(self, term: str) -> Masks:
        """The documents that have a label or a term."""
        found = read_postings(self._db, self._segments.values(), term)
        return {segment: ranking.as_mask(postings, self._segments[segment].size) for segment, postings in found.items()}

    def spanning(self, spans: Iterable[tuple[int, int]]) -> Masks:
        """The documents in some runs of ids, each given as (first, count)."""
        lanes = {segment.id: bytearray(segment.size) for segment in self._segments.values()}
        for first, count in spans:
            place = first % SEGMENT_CAPACITY
            lanes[first >> PLACE_BITS][place : place + count] = b"\xff" * count
        return {segment: int.from_bytes(own, "little") for segment, own in lanes.items()}

    def restrict(self, masks: Masks | None, other: Masks, negated: bool = False) -> Masks:
        """What is in `masks` (None is everything) and in `other`, or, if `negated`, not in it."""
        masks = self.everything() if masks is None else masks
        kept = {key: mask & (~other.get(key, 0) if negated else other.get(key, 0)) for key, mask in masks.items()}
        return {key: mask for key, mask in kept.items() if mask}

    def members(self, masks: Masks) -> Iterator[int]:
        return (document for document, _ in self._listed(masks))

    def _lanes(self, masks: Masks) -> dict[int, bytes]:
        return {segment: mask.to_bytes(self._segments[segment].size, "little") for segment, mask in masks.items()}

    def _listed(self, masks: Masks | None) -> Iterator[Hit]:
        parts = [(self._segments[key], Postings(None, lanes)) for key, lanes in self._lanes(masks or {}).items()]
        return ((document, 0.0) for document, _ in ranking.best_first(parts))

    def _term(self, key: str) -> _Term:
        return self._counted(read_postings(self._db, self._segments.values(), key))

    def _counted(self, found: dict[int, Postings]) -> _Term:
        return _Term(found, sum(ranking.live_frequency(own, self._segments[key]) for key, own in found.items()))

    def _stand_in(self, word: str) -> tuple[StandIn, _Term] | None:
        if is_unspaced(word):
            return None
        for how, find in (("part", spelling.containing), ("spelling", spelling.near)):
            keys = {other: stem(other) for other in find(self._shelves, word)}
            terms = {key: term for key in sorted(set(keys.values())) if (term := self._term(key)).frequency}
            if terms:
                merged = {
                    segment.id: ranking.union(own, segment.size)
                    for segment in self._segments.values()
                    if (own := [term.postings[segment.id] for term in terms.values() if segment.id in term.postings])
                }
                return StandIn(word, how, [other for other, key in keys.items() if key in terms]), self._counted(merged)
        return None

    def _narrowed(self, query: Query, masks: Masks | None) -> Masks | None:
        """Applies what postings can tell about phrases and exclusions. `_verified` checks the order of words."""
        for key in _terms_of(word for phrase in query.phrases for word in phrase)[:MOST_TERMS]:
            if not (masks := self.restrict(masks, self.having(key))):
                break
        for keys in map(_terms_of, query.excluded):
            if len(keys) == 1:
                masks = self.restrict(masks, self.having(keys[0]), negated=True)
        return masks

    def _verified(self, query: Query, hits: Iterable[Hit]) -> Iterator[Hit]:
        """In growing batches: a rare phrase of common words has thousands of candidates, and a common one needs few."""
        wanted = list(map(_Phrase, query.phrases))
        unwanted = [_Phrase(phrase) for phrase in query.excluded if len(_terms_of(phrase)) > 1]
        remaining, size = iter(hits), _FIRST_BATCH
        if not (wanted or unwanted):
            yield from remaining
        while batch := dict(islice(remaining, size)):
            likely, size = set(batch), min(2 * size, _LARGEST_BATCH)
            for phrase in wanted:
                likely = with_neighbours(self._db, phrase.pairs, likely)
            suspects = [(phrase, with_neighbours(self._db, phrase.pairs, likely)) for phrase in unwanted]
            for document in filter(likely.__contains__, batch):
                barred = [phrase for phrase, may_hold in suspects if document in may_hold]
                text = fold(self._text_of(document)) if wanted or barred else ""
                if all(each.is_in(text) for each in wanted) and not any(each.is_in(text) for each in barred):
                    yield document, batch[document]

    def _ranked(self, terms: Sequence[_Term], masks: Masks | None) -> Iterator[Hit]:
        terms = sorted(terms, key=lambda term: term.frequency)[:MOST_TERMS]
        weights = [ranking.rarity(term.frequency, self.documents) for term in terms]
        tables = [self._saturations.translate(ranking.scaling(points)) for points in ranking.share_points(weights)]
        scored = []
        for key, segment in self._segments.items():
            own = [
                (term.postings[key], table) for term, table in zip(terms, tables, strict=True) if key in term.postings
            ]
            if own and (masks is None or key in masks):
                scored.append((segment, ranking.add_points(own, segment.size, None if masks is None else masks[key])))
        unit = sum(weights) * (ranking.K1 + 1) / ranking.POINTS
        return ((document, points * unit) for document, points in ranking.best_first(scored))


def _terms_of(words: Iterable[str]) -> list[str]:
    return [term for word in words for term in query_terms(word)]


def _is_one_compound(query: Query) -> bool:
    """A lone URL, date or hyphenated name is looked for whole before its pieces are."""
    return len(query.loose) == 1 and not query.phrases and len(_terms_of(query.loose[0])) > 1
