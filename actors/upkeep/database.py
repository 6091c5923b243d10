"""What our SQLite files have in common. Standard library only."""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, Literal, TypeVar

_T = TypeVar("_T")


def open_database(file: Path, *, writable: bool = False, wait_s: float = 120) -> sqlite3.Connection:
    """It must exist. Nothing begins a transaction unasked, and any thread may use it."""
    uri = f"{file.as_uri()}?mode={'rw' if writable else 'ro'}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=wait_s, check_same_thread=False)


def look_into(file: Path) -> sqlite3.Connection:
    """For a short read that leaves no trace. Even read-only, SQLite would make a WAL's files where there are none."""
    if any(os.path.exists(os.path.realpath(file) + ending) for ending in ("-wal", "-journal")):
        return open_database(file)
    return sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)


@contextmanager
def transaction(db: sqlite3.Connection, mode: Literal["DEFERRED", "IMMEDIATE"] = "IMMEDIATE") -> Iterator[None]:
    db.execute(f"BEGIN {mode}")
    with db:
        yield


def lacks_room(error: Exception) -> bool:
    """With no room for its shared memory, SQLite says only "disk I/O error", even to a reader."""
    return getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


def explanation(error: Exception, advice: str = "") -> str:
    """The end of a message."""
    return "the disk is full. Free some space." if lacks_room(error) else f"{error}. {advice}".rstrip()


def is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_sound(file: Path) -> bool:
    """It reads every page."""
    db = look_into(file)
    try:
        return bool(db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return False
    finally:
        db.close()


def signatures(db: sqlite3.Connection, table: str, scopes: Collection[str] | None) -> dict[str, str]:
    """By path: of the files at or under those places, or of all."""
    every = f"SELECT path, signature FROM {table}"
    if scopes is None:
        return dict(db.execute(every))
    under = f"{every} WHERE path = :at OR path >= :at || '/' AND path < :at || '0'"
    return dict(row for at in scopes for row in db.execute(under, {"at": at.encode(errors="replace").decode()}))


class Followed(Generic[_T]):
    """What `read` makes of a database, kept until that is changed or replaced. For one thread at a time."""

    def __init__(
        self, file: Path, connect: Callable[[Path], sqlite3.Connection], read: Callable[[sqlite3.Connection], _T]
    ) -> None:
        self._file, self._connect, self._read = file, connect, read
        self._db: sqlite3.Connection | None = None
        self._inode = 0
        self._seen: tuple[int, _T] | None = None

    @contextmanager
    def state(self) -> Iterator[_T]:
        """One committed state, whatever is written meanwhile."""
        try:
            inode = os.stat(self._file).st_ino
        except FileNotFoundError:
            inode = 0
        if not self._db or inode != self._inode:
            self.close()
            self._db, self._inode = self._connect(self._file), inode
        with transaction(self._db, "DEFERRED"):
            (version,) = self._db.execute("PRAGMA data_version").fetchone()
            if not self._seen or self._seen[0] != version:
                self._seen = version, self._read(self._db)
            yield self._seen[1]

    @property
    def is_open(self) -> bool:
        return self._db is not None

    def close(self) -> None:
        """It opens again when it is next used."""
        if self._db:
            self._db.close()
        self._db = self._seen = None
