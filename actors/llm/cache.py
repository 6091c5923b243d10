"""Answers kept on disk, so that they outlive an idle worker. Only that worker opens its file."""

import hashlib
import sqlite3
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from actors.llm.api import Answer, Prompt
from bus import log

_FORMAT = 1
_MOST_ANSWERS = 100_000


def key_of(model_identity: str, prompt: Prompt) -> bytes:
    question = prompt.model_dump_json(exclude={"priority", "cache"})
    return hashlib.sha256(f"{_FORMAT}\0{model_identity}\0{question}".encode()).digest()


class Cache:
    """All of it can be made again, so a damaged file is replaced and a failed write is only logged."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _db(self) -> sqlite3.Connection:
        """Opened at its first use that succeeds, so that a worker also starts on a full disk."""
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            return self._open()
        except sqlite3.OperationalError:  # The disk's fault, not the file's.
            raise
        except sqlite3.DatabaseError:
            self._path.unlink()
            return self._open()

    def _open(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._path, isolation_level=None)
        try:
            db.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA user_version = {_FORMAT};"
                "CREATE TABLE IF NOT EXISTS answers (id INTEGER PRIMARY KEY, key BLOB UNIQUE, answer TEXT)"
            )
        except sqlite3.Error:
            db.close()  # Windows cannot delete an open file.
            raise
        return db

    def get(self, key: bytes) -> Answer | None:
        with suppress(sqlite3.Error, OSError, ValueError):
            for (answer,) in self._db.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchall():
                return Answer.model_validate_json(answer).model_copy(update={"cached": True})
        return None

    def put(self, key: bytes, answer: Answer) -> None:
        try:
            id = self._db.execute("REPLACE INTO answers VALUES (NULL, ?, ?)", (key, answer.model_dump_json())).lastrowid
            self._db.execute("DELETE FROM answers WHERE id <= ? - ?", (id, _MOST_ANSWERS))
        except (sqlite3.Error, OSError) as error:
            log.warning("answer not cached", reason=str(error))

    def close(self) -> None:
        if db := vars(self).pop("_db", None):
            db.close()
