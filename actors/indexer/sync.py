"""Brings the index into line with the vault."""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from actors.indexer import store
from actors.indexer.vault import Problem, Scan, Vault, size_in
from actors.textsearch.postings import id_span, read_segments, segments_to_rebuild
from actors.upkeep.batches import Progress, in_batches
from actors.upkeep.database import is_damage, is_sound, signatures, transaction
from actors.upkeep.errors import Trouble
from actors.upkeep.folders import identity
from actors.upkeep.locks import writing

_BATCH_BYTES = 13_000_000  # bounds memory; fewer, larger segments search faster
_OVERHEAD = 300  # even an empty note takes memory
_FULL_SEGMENT = 400_000  # terms
_WORTH_A_PROCESS = 1_000_000
_MOST_PROCESSES = 2  # each needs about 130 MB
_WORTH_PROGRESS = 100  # notes


class Report(NamedTuple):
    added: int
    updated: int
    unchanged: int
    deleted: int
    problems: list[Problem]
    moved_aside: Path | None = None
    scope: Collection[str] | None = None  # the places that were looked at, unless that was the whole vault

    @property
    def changed(self) -> bool:
        return bool(self.added or self.updated or self.deleted)


def sync(
    database: Path,
    root: Path,
    *,
    full: bool = False,
    touched: Collection[str] | None = None,
    progress: Progress | None = None,
) -> Report:
    """Looks at the whole vault, or only at the `touched` files and folders. `full` indexes every note again."""
    if identity(root) is None:
        raise Trouble(f"The vault {root} is not a folder. Check the path, or mount it.", "unavailable")
    vault = Vault(root)
    with _exclusively(database):
        aside = store.prepare(database)
        try:
            if full and not is_sound(database):
                store.prepare(database, afresh=True)
            report = _sync(database, vault, full, touched, progress)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            store.prepare(database, afresh=True)
            report = _sync(database, vault, full, touched, progress)
    return report._replace(moved_aside=aside)


def tidy(database: Path, root: Path) -> None:
    """Merges the small segments that edits leave, and hands free space back. Results do not change."""
    with _exclusively(database), closing(store.connect(database, writable=True)) as db:
        sizes = {
            path: size_in(signature) + _OVERHEAD
            for segment in segments_to_rebuild(read_segments(db).values(), _FULL_SEGMENT)
            for path, signature in db.execute(
                "SELECT path, signature FROM notes WHERE id BETWEEN ? AND ?", id_span(segment)
            )
        }
        if sizes and identity(root) == store.read_meta(db)["identity"]:
            _index(database, Vault(root), sizes, None)
        if db.execute("PRAGMA freelist_count").fetchone()[0] > 100:
            db.executescript("PRAGMA incremental_vacuum")


@contextmanager
def _exclusively(database: Path) -> Iterator[None]:
    with store.explained(database):
        store.refuse_foreign(database)  # before a lock file is put beside it
        with writing(database):
            yield


def _sync(
    database: Path, vault: Vault, full: bool, touched: Collection[str] | None, progress: Progress | None
) -> Report:
    with closing(store.connect(database, writable=True)) as db:
        meta, here = store.read_meta(db), {"vault": str(vault.root), "identity": identity(vault.root)}
        same_vault = meta.get("vault") == here["vault"]
        same_folder = same_vault and meta["identity"] == here["identity"]
        touched = touched if same_folder else None
        scan, known = _scan(vault, touched), signatures(db, "notes", touched)
        # What is left when a disk is unmounted is another folder, and an empty one.
        emptied = known and same_vault and not (same_folder or scan.notes or full)
        if emptied or identity(vault.root) != here["identity"]:
            raise Trouble(
                f"The vault {vault.root} looks unmounted, so its index is kept. If it is really empty, use --full.",
                "unavailable",
            )
        if not same_folder:
            with transaction(db):
                if not same_vault:
                    store.remove_notes(db, known)
                    known = {}
                db.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", here.items())

        forced = set(touched or ())  # a coarse clock can hide a second save
        due = {
            path: size_in(signature) + _OVERHEAD
            for path, signature in scan.notes.items()
            if full or known.get(path) != signature or path in forced
        }
        gone = [path for path in known if path not in scan.notes and not path.startswith(tuple(scan.unlisted))]
        unchanged, problems, replaced = len(scan.notes) - len(due), scan.problems, due.keys() & known.keys()
        del scan, known  # at 100,000 notes these are a tenth of the memory
        is_large = len(due) > _WORTH_PROGRESS

        def advance(done: int, total: int) -> None:
            if is_large:
                store.record_progress(database, done, total)
            if progress:
                progress(done, total)

        skipped = set()
        advance(0, len(due))
        for outcome in _index(database, vault, due, advance):
            problems += outcome[0]
            skipped.update(outcome[1])
        if is_large or "progress" in meta:  # a killed run leaves its own
            db.execute("DELETE FROM meta WHERE key = 'progress'")
        if gone:
            with transaction(db):
                store.remove_notes(db, gone)
    updated = len(replaced - skipped)
    added, deleted = len(due) - len(skipped) - updated, len(gone) + len(replaced & skipped)
    return Report(added, updated, unchanged, deleted, problems, scope=touched)


def _scan(vault: Vault, touched: Collection[str] | None) -> Scan:
    if touched is None:
        return vault.scan()
    whole = Scan({}, [], [])
    for notes, problems, unlisted in map(vault.scan, touched):
        whole.notes.update(notes)
        whole.problems.extend(problems)
        whole.unlisted.extend(unlisted)
    return whole


def _index(
    database: Path, vault: Vault, sizes: dict[str, int], progress: Progress | None
) -> list[tuple[list[Problem], list[str]]]:
    """Shares batches out between this process and, if there is enough to do, helpers."""
    if not sizes:
        return []
    # Imported late: a scan that finds no change needs none of these.
    from concurrent.futures import ThreadPoolExecutor

    from actors.indexer.batch import index_batch
    from actors.upkeep.worker import Worker

    total = sum(sizes.values())
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES, 1 + total // _WORTH_A_PROCESS)
    rounds = -(-total // (_BATCH_BYTES * processes)) or 1
    batches = iter(in_batches(sizes, total // (rounds * processes) + 1))
    outcomes: list[tuple[list[Problem], list[str]]] = []
    finished: list[int] = []

    def work(helper: Worker | None) -> None:
        for paths in batches:
            outcomes.append(
                helper.call(index_batch, database, vault, paths) if helper else index_batch(database, vault, paths)
            )
            finished.append(len(paths))
            if progress:
                progress(sum(finished), len(sizes))

    with ThreadPoolExecutor() as threads, ExitStack() as helpers:
        jobs = [threads.submit(work, helpers.enter_context(closing(Worker()))) for _ in range(processes - 1)]
        work(None)
        for job in jobs:
            job.result()
    return outcomes
