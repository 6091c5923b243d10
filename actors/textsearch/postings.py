"""The inverted index as it is stored: immutable segments, each with a list of its deleted documents.

A document's id is its segment's id shifted left by 16 bits, plus its place in the segment; ids are never reused.
A posting is a place and a one-byte code for (how often the term occurs, how long the document is). A term that is
common in a segment is stored as *lanes* instead, one code for every place, so that it can be scored without a loop.
Word positions are not stored. Each document has a Bloom filter of its neighbouring terms, a byte for each term, which
rules out nearly all the documents that have a phrase's words but not the phrase.
The caller owns the connection and its transactions.
"""

import sqlite3
from array import array
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple
from zlib import crc32

FORMAT = 1
PLACE_BITS = 16
SEGMENT_CAPACITY = 1 << PLACE_BITS
_MOST_PAIRS = 8  # of a phrase; more rule out next to nothing
# A code is 1 + (index into COUNTS) * len(LENGTHS) + (index into LENGTHS); 0 stands for "absent".
COUNTS = (1, 2, 3, 4, 5, 6, 8, 11, 16, 28)
LENGTHS = tuple(12 * 1.25**step for step in range(25))

SCHEMA = """
CREATE TABLE segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, buckets INTEGER NOT NULL, size INTEGER NOT NULL,
    live_length INTEGER NOT NULL, deleted BLOB NOT NULL, lengths BLOB NOT NULL);
CREATE TABLE spellings (
    shelf INTEGER NOT NULL, segment INTEGER NOT NULL, words BLOB NOT NULL, PRIMARY KEY (shelf, segment));
CREATE TABLE postings (
    id INTEGER PRIMARY KEY, terms BLOB NOT NULL, offsets BLOB NOT NULL, places BLOB NOT NULL, codes BLOB NOT NULL);
CREATE TABLE neighbours (id INTEGER PRIMARY KEY, filter BLOB NOT NULL);
CREATE TABLE lanes (segment INTEGER NOT NULL, term BLOB NOT NULL, codes BLOB NOT NULL, PRIMARY KEY (segment, term));
"""


class BuiltSegment(NamedTuple):
    lengths: bytes  # of each document, as 32-bit numbers
    shelves: dict[int, bytes]  # see `spelling`
    buckets: list[tuple[bytes, bytes, bytes, bytes]]  # rows of `postings`; a term's bucket follows from its hash
    lanes: list[tuple[bytes, bytes]]
    neighbours: list[bytes]  # of each document


class Segment(NamedTuple):
    id: int
    buckets: int
    size: int
    live_length: int
    deleted: frozenset[int]


class Postings(NamedTuple):
    """One term in one segment. `places` is None for lanes."""

    places: Sequence[int] | None
    codes: bytes


def add_segment(db: sqlite3.Connection, built: BuiltSegment) -> int:
    """Stores a segment and returns the id of its first document. The others follow in order."""
    lengths = array("I", built.lengths)
    (segment,) = db.execute(
        "INSERT INTO segments VALUES (NULL, ?, ?, ?, x'', ?) RETURNING id",
        (len(built.buckets), len(lengths), sum(lengths), built.lengths),
    ).fetchone()
    first: int = segment << PLACE_BITS
    db.executemany("INSERT INTO spellings VALUES (?, ?, ?)", ((n, segment, w) for n, w in built.shelves.items()))
    db.executemany("INSERT INTO postings VALUES (?, ?, ?, ?, ?)", ((n, *b) for n, b in enumerate(built.buckets, first)))
    db.executemany("INSERT INTO lanes VALUES (?, ?, ?)", ((segment, *lane) for lane in built.lanes))
    db.executemany("INSERT INTO neighbours VALUES (?, ?)", enumerate(built.neighbours, first))
    return first


def delete_documents(db: sqlite3.Connection, ids: Iterable[int]) -> None:
    """Marks live documents as deleted, and drops each segment that is left with none."""
    for segment, group in groupby(sorted(ids), lambda document: document >> PLACE_BITS):
        places = array("H", (document % SEGMENT_CAPACITY for document in group))
        deleted, packed = db.execute("SELECT deleted, lengths FROM segments WHERE id = ?", (segment,)).fetchone()
        lengths = array("I", packed)
        if len(array("H", deleted)) + len(places) < len(lengths):
            db.execute(
                "UPDATE segments SET deleted = ?, live_length = live_length - ? WHERE id = ?",
                (deleted + places.tobytes(), sum(lengths[place] for place in places), segment),
            )
        else:
            db.execute("DELETE FROM segments WHERE id = ?", (segment,))
            db.execute("DELETE FROM spellings WHERE segment = ?", (segment,))
            db.execute("DELETE FROM lanes WHERE segment = ?", (segment,))
            db.execute("DELETE FROM postings WHERE id BETWEEN ? AND ?", id_span(segment))
            db.execute("DELETE FROM neighbours WHERE id BETWEEN ? AND ?", id_span(segment))


def id_span(segment: int) -> tuple[int, int]:
    """The lowest and highest id that a segment's documents can have."""
    return segment << PLACE_BITS, (segment + 1 << PLACE_BITS) - 1


def read_segments(db: sqlite3.Connection) -> dict[int, Segment]:
    rows = db.execute("SELECT id, buckets, size, live_length, deleted FROM segments ORDER BY id")
    return {row[0]: Segment._make((*row[:4], frozenset(array("H", row[4])))) for row in rows}


def read_shelf(db: sqlite3.Connection, shelf: int) -> list[bytes]:
    return [words for (words,) in db.execute("SELECT words FROM spellings WHERE shelf = ?", (shelf,))]


def read_postings(db: sqlite3.Connection, segments: Iterable[Segment], term: str) -> dict[int, Postings]:
    """A term's postings in each segment that has it, deleted documents included."""
    key = term.encode(errors="replace")
    hashed, line = crc32(key), b"\n" + key + b"\n"
    found = {}
    for segment in segments:
        row = db.execute(
            "SELECT terms, offsets, places, codes FROM postings WHERE id = ? AND instr(terms, ?)",
            ((segment.id << PLACE_BITS) + hashed % segment.buckets, line),
        ).fetchone()
        if row is None:
            continue
        terms, offsets, places, codes = row
        slot = terms.count(b"\n", 0, terms.find(line))
        start, end = memoryview(offsets).cast("I")[slot : slot + 2]
        if start < end:
            found[segment.id] = Postings(memoryview(places).cast("H")[start:end], codes[start:end])
        else:
            lanes = db.execute("SELECT codes FROM lanes WHERE segment = ? AND term = ?", (segment.id, key))
            found[segment.id] = Postings(None, lanes.fetchone()[0])
    return found


def pair_slot(left: Any, right: Any) -> tuple[Any, Any]:
    """For the CRCs of two neighbouring terms: their byte in a filter, before wrapping round, and their bits in it.

    Takes two integers, or two numpy arrays of unsigned ones.
    """
    mixed = (left * 0x2545F491 + right) & 0xFFFFFFFF
    spread = (mixed * 0x5BD1E995 & 0xFFFFFFFF) >> 26
    return mixed, 1 << (spread >> 3) | 1 << (spread & 7)


@cache
def _bytes_with(bits: int) -> bytes:
    return bytes(byte for byte in range(256) if byte & bits == bits)


def with_neighbours(db: sqlite3.Connection, pairs: Sequence[tuple[str, str]], ids: Iterable[int]) -> set[int]:
    """The documents, less most of those in which one of the pairs of terms is nowhere side by side."""
    if not pairs:
        return set(ids)
    slots = [pair_slot(crc32(left.encode()), crc32(right.encode())) for left, right in pairs[:_MOST_PAIRS]]
    tests = " AND ".join(["instr(?, substr(filter, ? % length(filter) + 1, 1))"] * len(slots))
    rows = db.execute(
        f"SELECT value FROM json_each(?) CROSS JOIN neighbours ON neighbours.id = value WHERE {tests}",
        [str(sorted(ids)), *(each for slot, bits in slots for each in (_bytes_with(bits), slot))],
    )
    return {document for (document,) in rows}


def segments_to_rebuild(segments: Iterable[Segment], full_length: int) -> list[int]:
    """Segments whose live documents should be indexed again as one, so that searches stay fast after many edits.

    These are the half-deleted ones, and small ones once four are of like size. A document is thus rewritten a
    logarithmic number of times, and never once its segment holds `full_length` terms.
    """
    wasteful, tiers = [], dict[int, list[int]]()
    for segment in segments:
        if 2 * len(segment.deleted) > segment.size:
            wasteful.append(segment.id)
        elif segment.live_length < full_length:
            tiers.setdefault((segment.live_length // 2000).bit_length() // 2, []).append(segment.id)
    return wasteful + [segment for tier in tiers.values() if len(tier) >= 4 for segment in tier]
