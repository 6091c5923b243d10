"""The index file: its tables, and how it is opened, created and changed."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Literal

from actors.textsearch import postings
from actors.upkeep.database import explanation, is_damage, look_into, open_database
from actors.upkeep.errors import Trouble

APPLICATION_ID = int.from_bytes(b"SynN")
FORMAT = 100 + postings.FORMAT  # the hundreds count changes to the tables below and to how notes are parsed

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,  -- that of its first section; the others follow in order
    section_count INTEGER NOT NULL, path TEXT NOT NULL UNIQUE, path_key TEXT NOT NULL, title TEXT NOT NULL,
    tags TEXT NOT NULL, signature TEXT NOT NULL);
CREATE TABLE sections (
    id INTEGER PRIMARY KEY, note INTEGER NOT NULL REFERENCES notes, line INTEGER NOT NULL, heading TEXT NOT NULL,
    front_matter TEXT NOT NULL, text TEXT NOT NULL);
-- What the embedding worker reads.
CREATE VIEW passages AS
    SELECT sections.id, title || char(10) || heading || char(10) || iif(text = '', front_matter, text) AS text
    FROM sections JOIN notes ON notes.id = note;
"""
Kind = Literal["absent", "current", "outdated", "synaptic-link", "foreign"]


def examine(database: Path) -> Kind:
    """What is at this path. Looking changes nothing and leaves no file beside it."""
    if not database.exists() or (database.is_file() and not database.stat().st_size):
        return "absent"
    if not database.is_file():
        return "foreign"
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?immutable=1", uri=True)) as db:
            db.execute("PRAGMA writable_schema = ON")  # lets the header of a truncated file be read
            if db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
                return "current" if db.execute("PRAGMA user_version").fetchone()[0] == FORMAT else "outdated"
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    except sqlite3.DatabaseError:
        return "foreign"
    own = {name for name in tables if not name.startswith(("notes_fts_", "sqlite_"))}
    return "synaptic-link" if own == {"notes_fts", "file_meta"} else "foreign"


def refuse_foreign(database: Path) -> Kind:
    if (kind := examine(database)) == "foreign":
        raise Trouble(f"{database} is not a notes index that can be opened, and is left alone. Give another --db.")
    return kind


def vault_of(database: Path) -> Path | None:
    """Every format keeps this, so that a rebuild after an upgrade needs no arguments."""
    with suppress(sqlite3.DatabaseError, OSError, KeyError):
        if examine(database) in ("current", "outdated"):
            with closing(look_into(database)) as db:
                return Path(read_meta(db)["vault"])
    return None


def connect(database: Path, *, writable: bool = False) -> sqlite3.Connection:
    match refuse_foreign(database):
        case "absent":
            raise Trouble(f"No index at {database} yet. Run `synapse index --vault PATH`.", "unavailable")
        case "outdated" | "synaptic-link":
            raise Trouble(f"{database} is in another format. Run `synapse index` to rebuild it.", "unavailable")
    db = open_database(database, writable=writable)
    if writable:
        db.execute("PRAGMA synchronous = NORMAL")  # with WAL, a power cut loses the last change at worst
        db.execute("PRAGMA journal_size_limit = 1000000")
    return db


def prepare(database: Path, *, afresh: bool = False) -> Path | None:
    """Makes sure that a current index is there. Returns where Synaptic Link's went, if one was in the way."""
    kind, aside = refuse_foreign(database), None
    if kind == "current" and not afresh:
        return None
    if kind == "synaptic-link":
        names = (f"{database.name}.synaptic-link{f'.{n}' if n else ''}" for n in count())
        aside = next(path for path in map(database.with_name, names) if not path.exists())
    for ending in ("-journal", "-wal", "-shm", ""):
        if (old := Path(f"{database}{ending}")).exists():
            old.rename(f"{aside}{ending}") if aside else old.unlink()
    draft = Path(f"{database}.new")
    draft.unlink(missing_ok=True)
    draft.touch(0o600)  # SQLite gives the WAL the same mode
    with closing(sqlite3.connect(draft)) as db:
        db.executescript(
            f"""PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY; BEGIN;
            PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};
            {_SCHEMA} {postings.SCHEMA}
            INSERT INTO meta VALUES ('instance', '{os.urandom(8).hex()}');
            COMMIT; PRAGMA journal_mode = WAL;"""
        )
    draft.replace(database)
    return aside


@contextmanager
def explained(database: Path) -> Iterator[None]:
    """Turns a failure of the disk or the file into advice."""
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise Trouble(f"Cannot use the index at {database}: {explanation(error)}", "unavailable") from error
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        raise Trouble(f"{database} is damaged. Run `synapse index --full`.", "unavailable") from error


def read_meta(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT key, value FROM meta"))


def record_progress(database: Path, done: int, total: int) -> None:
    with closing(connect(database, writable=True)) as db:
        db.execute("INSERT OR REPLACE INTO meta VALUES ('progress', ?)", (f"{done} {total}",))


def remove_notes(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    rows = (db.execute("DELETE FROM notes WHERE path = ? RETURNING id, section_count", (path,)) for path in paths)
    spans = [(first, first + sections) for row in rows for first, sections in row]
    db.executemany("DELETE FROM sections WHERE id >= ? AND id < ?", spans)
    postings.delete_documents(db, (section for span in spans for section in range(*span)))
