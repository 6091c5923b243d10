"""Indexes some notes as one segment, in one transaction. This is the only way that notes get into the index."""

import sqlite3
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from actors.indexer import store
from actors.indexer.labels import file_name, link_label, name_label, tag_labels
from actors.indexer.limits import LONGEST_TITLE, MOST_SECTIONS, MOST_TAGGINGS
from actors.indexer.markdown import parse_note
from actors.indexer.vault import GARBLED, Problem, Vault, name_key
from actors.textsearch.postings import SEGMENT_CAPACITY, add_segment
from actors.upkeep.database import transaction
from actors.upkeep.errors import Trouble

_HEADING_WEIGHT = 2
_NAME_WEIGHT = 3  # in a note's first section; in the others its title counts once


class Outcome(NamedTuple):
    problems: list[Problem]
    skipped: list[str]


class _Row(NamedTuple):
    """Text waits as UTF-8: one emoji makes a `str` four times the size."""

    line: int
    heading: str
    front_matter: bytes
    text: bytes
    context: bytes  # what the section is found by, besides its text
    labels: list[str]


class _Parsed(NamedTuple):
    path: str
    signature: str
    title: str
    tags: str
    sections: list[_Row]


def index_batch(database: Path, vault: Vault, paths: list[str]) -> Outcome:
    """A note that can no longer be read leaves the index."""
    outcome, notes, room = Outcome([], []), list[_Parsed](), SEGMENT_CAPACITY
    with closing(store.connect(database, writable=True)) as db:
        for path in paths:
            try:
                note = _parse(vault, path, outcome.problems)
            except Trouble as error:
                outcome.problems.append(Problem(path, str(error)))
                outcome.skipped.append(path)
                continue
            if len(note.sections) > room:
                _write(db, notes)
                notes, room = [], SEGMENT_CAPACITY
            notes.append(note)
            room -= len(note.sections)
        if notes:
            _write(db, notes)
        if outcome.skipped:
            with transaction(db):
                store.remove_notes(db, outcome.skipped)
    return outcome


def refusal(vault: Vault, path: str) -> Problem | None:
    """Why indexing would leave this note out. Nothing is written."""
    try:
        _parse(vault, path, [])
    except Trouble as error:
        return Problem(path, str(error))
    return None


def _parse(vault: Vault, path: str, problems: list[Problem]) -> _Parsed:
    text, signature = vault.read(path)
    if "\ufffd" in text:
        problems.append(Problem(path, GARBLED))
    front, tags, sections = parse_note(text)
    if len(sections) > MOST_SECTIONS:
        raise Trouble(f"it has more than {MOST_SECTIONS:,} headings; split it")
    name = normalize("NFC", file_name(path))
    title = front.title[:LONGEST_TITLE] or name
    # An empty start, or a heading that only repeats the title, would be a result with nothing to show.
    while len(sections) > 1 and not sections[0].text and sections[0].heading in ("", title):
        sections[1].links.extend(sections[0].links)
        del sections[0]
    names, shared = dict.fromkeys([title, name, *front.aliases]), list(tag_labels(tags)) if tags else []
    if len(shared) * len(sections) > MOST_TAGGINGS:
        raise Trouble(f"it has {len(shared):,} tags in {len(sections):,} sections; split it")
    # Names and front matter are filed with the first section, and tags with each.
    context, labels = f"{' '.join(names)}\n" * _NAME_WEIGHT + front.values, shared + list(map(name_label, names))
    rows, front_matter = [], front.text.encode()
    for heading, _, line, body, links in sections:
        if links:
            labels = labels + [link_label(link, path) for link in links if link]
        context += f"\n{heading}" * _HEADING_WEIGHT + "\n"
        rows.append(_Row(line, heading, front_matter, body.encode(), context.encode(), labels))
        context, labels, front_matter = title, shared, b""
    return _Parsed(path, signature, title, " ".join(tags), rows)


def _write(db: sqlite3.Connection, notes: list[_Parsed]) -> None:
    from actors.textsearch.build import build_segment  # numpy takes longer to import than a whole scan

    built = build_segment((row.context + row.text, row.labels) for note in notes for row in note.sections)
    with transaction(db):
        store.remove_notes(db, (note.path for note in notes))
        ids = accumulate((len(note.sections) for note in notes), initial=add_segment(db, built))
        numbered = list(zip(ids, notes, strict=False))
        db.executemany(
            "INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((first, len(n.sections), n.path, name_key(n.path), n.title, n.tags, n.signature) for first, n in numbered),
        )
        db.executemany(
            "INSERT INTO sections VALUES (?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT))",
            ((own, first, *row[:4]) for first, note in numbered for own, row in enumerate(note.sections, first)),
        )
