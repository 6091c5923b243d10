"""A repository's two files, one for its code and one for its history. Both can be made again from the repository."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from actors.textsearch import postings
from actors.upkeep.database import explanation, is_sound, lacks_room, open_database
from actors.upkeep.errors import Trouble

FORMAT = 300 + postings.FORMAT  # the hundreds count changes to the tables below and to what is extracted
CODE, HISTORY = "code.db", "history.db"
TEST_LABEL = "!test"

_SCHEMAS = {
    CODE: """
CREATE TABLE files (path TEXT PRIMARY KEY, signature TEXT NOT NULL, first INTEGER NOT NULL, count INTEGER NOT NULL)
    WITHOUT ROWID;
CREATE TABLE sources (path TEXT PRIMARY KEY, source BLOB NOT NULL);
CREATE TABLE symbols (
    id INTEGER PRIMARY KEY,  -- that of its document in the postings; a file's follow one another
    path TEXT, kind TEXT, name TEXT, owner TEXT, line INTEGER, start INTEGER, end INTEGER, is_test INTEGER,
    signature TEXT, summary TEXT, bases TEXT);
CREATE INDEX symbols_by_name ON symbols (name COLLATE NOCASE);
CREATE TABLE calls (symbol INTEGER, name TEXT, receiver TEXT, line INTEGER, PRIMARY KEY (symbol, name, receiver))
    WITHOUT ROWID;
CREATE INDEX calls_by_name ON calls (name);
CREATE TABLE imports (
    path TEXT, alias TEXT, module TEXT, name TEXT, line INTEGER, PRIMARY KEY (path, alias, module, name))
    WITHOUT ROWID;
CREATE INDEX renamed_imports ON imports (name) WHERE alias != name;
""",
    HISTORY: """
-- In the order of their documents in the postings, newest first.
CREATE TABLE commits (id TEXT PRIMARY KEY, time INTEGER, message TEXT, changes TEXT);
""",
}


class Symbol(NamedTuple):
    id: int
    path: str
    kind: str
    name: str
    owner: str
    line: int
    start: int
    end: int
    is_test: bool
    signature: str
    summary: str
    bases: str

    @property
    def qualified(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def place(self) -> tuple[str, int, str]:
        """An order that does not depend on when it was indexed."""
        return self.path, self.start, self.kind


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        advice = "If it is damaged, run `synapse code index --full`."
        raise Trouble(f"Cannot use the index in {folder}: {explanation(error, advice)}", "unavailable") from error


def is_current(file: Path) -> bool:
    """True only once a first pass has been committed, and in today's format."""
    try:
        with closing(open_database(file)) as db:
            return bool(db.execute("PRAGMA user_version").fetchone()[0] == FORMAT)
    except sqlite3.DatabaseError as error:
        if lacks_room(error):  # or a sound index would be replaced
            raise
        return False


def open_to_read(file: Path) -> sqlite3.Connection:
    if not is_current(file):
        raise Trouble("The repository is being indexed. Try again shortly.", "unavailable")
    return open_database(file)


def open_to_write(file: Path, *, afresh: bool = False) -> sqlite3.Connection:
    """Hold the write lock. A transaction is open; whatever was not current has been replaced.

    A sound file is emptied inside that transaction, so that readers keep their answers during a rebuild.
    """
    if is_new := not is_current(file) or (afresh and not is_sound(file)):
        for ending in ("-wal", "-shm", ""):
            Path(f"{file}{ending}").unlink(missing_ok=True)
        file.touch(0o600)  # SQLite gives the WAL the same mode
    db = open_database(file, writable=True)
    script = """PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
        PRAGMA journal_size_limit = 1000000; BEGIN IMMEDIATE;"""
    if is_new or afresh:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        script += "".join(f"DROP TABLE {name};" for (name,) in tables)
        script += f"PRAGMA user_version = {FORMAT}; {_SCHEMAS[file.name]} {postings.SCHEMA}"
    db.executescript(script)
    return db


def remove_files(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    spans = []
    for path in paths:
        for first, count in db.execute("DELETE FROM files WHERE path = ? RETURNING first, count", (path,)).fetchall():
            spans.append((first, first + count))
            db.execute("DELETE FROM sources WHERE path = ?", (path,))
            db.execute("DELETE FROM imports WHERE path = ?", (path,))
    db.executemany("DELETE FROM symbols WHERE id >= ? AND id < ?", spans)
    db.executemany("DELETE FROM calls WHERE symbol >= ? AND symbol < ?", spans)
    postings.delete_documents(db, (symbol for span in spans for symbol in range(*span)))
