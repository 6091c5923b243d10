"""The vectors of one index under one model, in a file of their own so that keyword indexing never waits for them.

A vector is filed under a digest of its text, so it outlives any re-indexing that leaves the text as it was. Of the
index, only `meta.instance`, `sections.id` and the view `passages(id, text)` are read.
There, ids only grow and a row never changes.
"""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from actors.embed.models import Embed, Matrix
from actors.settings.notes import EmbeddingSettings
from actors.upkeep.database import explanation
from bus import BusError, Code

FORMAT = 1
NEAREST = 1000  # many, because filters are applied afterwards
_BATCH = 16
_BLOCK = 1024  # rows that are widened to floats at a time, so that they stay in the CPU's cache
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS source (instance TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS sections (id INTEGER PRIMARY KEY, digest BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS sections_by_digest ON sections (digest);
CREATE TABLE IF NOT EXISTS vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE, vector BLOB NOT NULL);  -- signed bytes
CREATE TABLE IF NOT EXISTS unused (digest BLOB PRIMARY KEY, since REAL NOT NULL) WITHOUT ROWID;
"""
# A vector is kept for a day after its text has gone: a rebuild or a branch switch should not cost hours.
_FORGET = """BEGIN;
DELETE FROM unused WHERE digest IN (SELECT digest FROM main.sections);
INSERT OR IGNORE INTO unused SELECT digest, julianday() FROM vectors
    WHERE digest NOT IN (SELECT digest FROM main.sections);
DELETE FROM vectors WHERE digest IN (SELECT digest FROM unused WHERE since < julianday() - 1);
DELETE FROM unused WHERE digest NOT IN (SELECT digest FROM vectors);
COMMIT;"""


def vectors_path(database: Path, settings: EmbeddingSettings) -> Path:
    """Named after all that a vector depends on, so that trying another model loses nothing and mixes nothing."""
    size = os.path.getsize(settings.model) if os.path.isfile(settings.model) else 0
    recipe = repr((FORMAT, settings.url, settings.model, size, settings.passage_prefix, settings.max_tokens))
    return Path(f"{database}.vectors-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}")


class Vectors:
    """One thread may `catch_up` while others ask for the `nearest`."""

    def __init__(self, database: Path, settings: EmbeddingSettings, embed: Embed) -> None:
        self._database, self._settings, self._embed = database, settings, embed
        self._index_uri = f"{database.as_uri()}?mode=ro"
        self.path = vectors_path(database, settings)
        with suppress(FileExistsError):
            self.path.touch(0o600, exist_ok=False)
        with self._explained():
            self._reader = self._connect()
            self._reader.executescript(_SCHEMA)
        self._index: tuple[int, sqlite3.Connection] | None = None  # by inode
        self._listed: tuple[int, int] | None = None
        self._finished = False
        self._reading = threading.Lock()
        self._ids = np.zeros(0, np.int64)
        self._blocks: list[tuple[np.ndarray, Matrix]] = []  # vectors, and their lengths

    def close(self) -> None:
        self._reader.close()
        if self._index:
            self._index[1].close()

    def index_has_changed(self) -> bool:
        """Since `catch_up` last began."""
        return self._index_version() != self._listed

    def is_behind(self) -> bool:
        return not self._finished or self.index_has_changed()

    def catch_up(self) -> Generator[tuple[int, int], None, None]:
        """Embeds what is new, yielding (sections embedded, all sections). Does nothing if another process is at it."""
        try:
            lock = FileLock(f"{self.path}.lock", mode=0o600, thread_local=False).acquire(blocking=False)
        except Timeout:
            return
        with lock, self._explained(), closing(self._connect()) as db:
            self._listed, self._finished = self._index_version(), False
            db.execute("ATTACH ? AS notes", (self._index_uri,))
            self._list_sections(db)
            (total,) = db.execute("SELECT count(*) FROM main.sections").fetchone()
            # Newest first: a note just saved should not wait behind the whole vault.
            missing = "SELECT id FROM main.sections WHERE digest NOT IN (SELECT digest FROM vectors) ORDER BY id DESC"
            pending = [section for (section,) in db.execute(missing)]
            yield total - len(pending), total
            for start in range(0, len(pending), _BATCH):
                self._embed_sections(db, pending[start : start + _BATCH])
                yield total - max(0, len(pending) - start - _BATCH), total
            db.executescript(_FORGET)
            self._finished = True

    def nearest(self, text: str) -> list[int]:
        if not text.strip():
            return []
        question = self._embed([f"{self._settings.query_prefix} {self._clipped(text)}".strip()])[0]
        with self._reading, self._explained():
            self._load(len(question))
            if not self._blocks:
                return []
            cosines = np.concatenate([rows.astype(np.float32) @ question / lengths for rows, lengths in self._blocks])
            best = np.argpartition(-cosines, min(NEAREST, len(cosines)) - 1)[:NEAREST]
            ranked = self._ids[best[np.argsort(-cosines[best], kind="stable")]].tolist()
            rows = self._reader.execute(
                """SELECT sections.id FROM json_each(?) AS ranked CROSS JOIN vectors ON vectors.id = ranked.value
                CROSS JOIN sections USING (digest) LIMIT ?""",
                (str(ranked), NEAREST),
            )
            return [section for (section,) in rows]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            cause = explanation(error, "If this lasts, stop Synapse and delete that file.")
            raise BusError(Code.UNAVAILABLE, f"Cannot use the vectors in {self.path}: {cause}") from error

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path.as_uri(), uri=True, timeout=30, check_same_thread=False)
        db.execute("PRAGMA synchronous = NORMAL")
        db.create_function("digest", 1, lambda text: _digest(self._clipped(text)))
        return db

    def _index_version(self) -> tuple[int, int]:
        inode = self._database.stat().st_ino
        if not self._index or self._index[0] != inode:
            if self._index:
                self._index[1].close()
            self._index = inode, sqlite3.connect(self._index_uri, uri=True, check_same_thread=False)
        return inode, self._index[1].execute("PRAGMA data_version").fetchone()[0]

    def _clipped(self, text: str) -> str:
        """No model sees more than this; an endpoint cannot be told to stop, so it gets less."""
        return text[: self._settings.max_tokens * (4 if self._settings.url else 8)]

    def _list_sections(self, db: sqlite3.Connection) -> None:
        instance = "SELECT value FROM notes.meta WHERE key = 'instance'"
        db.executescript(
            f"""BEGIN;
            DELETE FROM main.sections WHERE ({instance}) NOT IN source OR id NOT IN (SELECT id FROM notes.sections);
            DELETE FROM source;
            INSERT INTO source {instance};
            INSERT INTO main.sections SELECT id, digest(text) FROM notes.passages
                WHERE id > (SELECT ifnull(max(id), -1) FROM main.sections);
            COMMIT;"""
        )

    def _embed_sections(self, db: sqlite3.Connection, sections: list[int]) -> None:
        rows = db.execute(
            "SELECT text FROM notes.passages WHERE id IN (SELECT value FROM json_each(?))", (str(sections),)
        )
        texts = {_digest(text): text for text in (self._clipped(whole) for (whole,) in rows)}
        if texts:  # they may have left the index meanwhile
            matrix = self._embed([f"{self._settings.passage_prefix} {text}".strip() for text in texts.values()])
            scaled = np.rint(matrix * 127 / np.abs(matrix).max(axis=1, keepdims=True, initial=1e-9)).astype(np.int8)
            with db:
                db.executemany(
                    "INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?)", zip(texts, map(bytes, scaled), strict=True)
                )

    def _load(self, width: int) -> None:
        """Brings the vectors in memory up to date. Deleted ones stay until they are half, and match no section."""
        if self._blocks and len(self._ids) > 2 * self._reader.execute("SELECT count(*) FROM vectors").fetchone()[0]:
            self._ids, self._blocks = self._ids[:0], []
        newest = int(self._ids[-1]) if len(self._ids) else 0
        with closing(self._reader.execute("SELECT id, vector FROM vectors WHERE id > ? ORDER BY id", (newest,))) as new:
            while rows := new.fetchmany(_BLOCK):
                self._check_width(width, {len(vector) for _, vector in rows})
                block = np.frombuffer(b"".join(vector for _, vector in rows), np.int8).reshape(-1, width)
                if self._blocks and len(self._blocks[-1][0]) < _BLOCK:
                    block = np.concatenate([self._blocks.pop()[0], block])
                self._blocks.append((block, np.linalg.norm(block.astype(np.float32), axis=1).clip(1)))
                self._ids = np.append(self._ids, [number for number, _ in rows])
        self._check_width(width, {block.shape[1] for block, _ in self._blocks[:1]})

    def _check_width(self, width: int, stored: set[int]) -> None:
        if stored - {width}:
            advice = f"Stop Synapse and delete {self.path}."
            raise BusError(Code.CONFLICT, f"{self._settings.model} is no longer the model that it was. {advice}")


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]
