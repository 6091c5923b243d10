"""The brain's database: its tables, where it lies, and its one writer."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from actors.home import home
from actors.settings.brain_json import original_folder
from actors.upkeep.database import explanation, look_into, open_database
from bus import BusError, Code

APPLICATION_ID = int.from_bytes(b"SynB")
FORMAT = 1

_SCHEMA = """
CREATE TABLE summaries (
    node_id TEXT PRIMARY KEY, name TEXT NOT NULL, project TEXT NOT NULL, folder TEXT NOT NULL, file TEXT NOT NULL,
    summary TEXT NOT NULL, tags TEXT NOT NULL, llm_used INTEGER NOT NULL,
    digest TEXT NOT NULL,  -- of what was summarised
    model TEXT NOT NULL,  -- the one that last had its turn
    updated_at REAL NOT NULL);
CREATE INDEX summaries_by_name ON summaries (name, project, folder, file);
CREATE INDEX summaries_by_file ON summaries (file);
-- Entities whose summary still waits for a model.
CREATE TABLE backlog (node_id TEXT PRIMARY KEY, entity TEXT NOT NULL, tries INTEGER NOT NULL);
CREATE INDEX backlog_by_tries ON backlog (tries);
CREATE TABLE answers (key TEXT PRIMARY KEY, answer TEXT NOT NULL, expires_at REAL NOT NULL);
CREATE TABLE sdlc (
    project TEXT PRIMARY KEY, phase TEXT, mode TEXT, updated_at REAL NOT NULL, updated_by TEXT NOT NULL);
CREATE TABLE decisions (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, entity TEXT NOT NULL, agent_id TEXT NOT NULL, phase TEXT NOT NULL,
    "action" TEXT NOT NULL, related TEXT NOT NULL, outcome TEXT NOT NULL, notes TEXT NOT NULL,
    created_at REAL NOT NULL);
CREATE INDEX decisions_by_agent ON decisions (agent_id, created_at);
CREATE TABLE changes (
    entity TEXT, project TEXT, weight REAL NOT NULL, PRIMARY KEY (entity, project)) WITHOUT ROWID;
CREATE TABLE patterns (
    entity TEXT, project TEXT, co_change TEXT, reason TEXT NOT NULL, co_count INTEGER NOT NULL,
    support REAL NOT NULL, against REAL NOT NULL, PRIMARY KEY (entity, project, co_change)) WITHOUT ROWID;
CREATE INDEX patterns_by_support ON patterns (entity, support);
CREATE TABLE adrs (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, title TEXT NOT NULL, status TEXT NOT NULL, context TEXT NOT NULL,
    decision TEXT NOT NULL, consequences TEXT NOT NULL, linked_files TEXT NOT NULL, created_at REAL NOT NULL,
    updated_at REAL NOT NULL);
-- Outlives a reset, or the next start would bring everything back.
CREATE TABLE imports (path TEXT PRIMARY KEY);
"""
CONTENTS = {
    "summaries": "summaries",
    "backlog": "code excerpts that wait for a model",
    "answers": "cached insights, explanations and other answers",
    "sdlc": "phase and mode settings",
    "decisions": "logged decisions",
    "patterns": "co-change patterns",
    "changes": "change counts behind those patterns",
    "adrs": "ADRs",
}
Db = sqlite3.Connection


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise BusError(Code.UNAVAILABLE, f"Cannot use the database {path}: {explanation(error)}") from error


def kind_of(path: Path) -> Literal["absent", "ours", "original"]:
    """Looking changes nothing. Any other file is refused, and so left alone."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return "absent"
    with explained(path), closing(look_into(path)) as db:
        if db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
            if db.execute("PRAGMA user_version").fetchone()[0] != FORMAT:
                raise BusError(Code.CONFLICT, f"{path} was written by another version of Synapse. Use that version.")
            return "ours"
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    if tables and "semantic_summaries" not in tables:
        raise BusError(Code.CONFLICT, f"{path} is not a brain database, and is left alone. Change db_path.")
    return "original" if tables else "absent"


def locate(db_path: Path | None) -> tuple[Path, Path | None]:
    """Our database, and the original's if there is one. Ours never takes its place."""
    if db_path is None:
        ours, other = home() / "brain.db", original_folder() / "brain.sqlite"
    else:
        ours, other = db_path.with_name(f"{db_path.stem}.synapse.db"), db_path
        if not ours.exists() and kind_of(db_path) != "original":
            return db_path, None
    try:
        return ours, other if kind_of(other) == "original" else None
    except BusError:
        if not ours.exists():
            raise
        return ours, None  # What happens to the original's file later does not stop us.


def connect(path: Path, *, writable: bool = False) -> Db:
    db = open_database(path, writable=writable, wait_s=5)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA cache_size = -800")  # KiB. The system caches the file too.
    return db


@contextmanager
def writer(path: Path) -> Iterator[Db]:
    """The one connection that may write, for as long as its lock is held."""
    with explained(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(f"{path}.write-lock", mode=0o600, thread_local=False).acquire(timeout=2)
        except Timeout:
            raise BusError(Code.CONFLICT, f"Another brain is writing to {path}. Stop it, or change db_path.") from None
    with lock, closing(_open_or_create(path)) as db:
        yield db


def _open_or_create(path: Path) -> Db:
    with explained(path):
        if is_new := kind_of(path) == "absent":
            path.touch(0o600)  # SQLite gives the WAL the same mode.
            path.chmod(0o600)
        db = connect(path, writable=True)
        if is_new:
            db.executescript(
                f"BEGIN; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; {_SCHEMA} COMMIT"
            )
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8000000")
    return db


def count(db: Db, table: str) -> int:
    rows: int = db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
    return rows


def counts(db: Db) -> dict[str, int]:
    return {table: count(db, table) for table in CONTENTS}


def reset(db: Db) -> dict[str, int]:
    db.execute("PRAGMA secure_delete = ON")
    return {table: db.execute(f"DELETE FROM {table}").rowcount for table in CONTENTS}
