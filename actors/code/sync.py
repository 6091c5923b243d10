"""Brings a repository's index up to date. Readers see the old state or the new one, and nothing between."""

import os
import sqlite3
import stat
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

from actors.code import git, store
from actors.code.location import make_folder
from actors.code.mining import mine
from actors.code.selection import LARGEST_FILE, is_source
from actors.textsearch.postings import id_span, read_segments, segments_to_rebuild
from actors.upkeep.batches import Progress, in_batches
from actors.upkeep.database import signatures
from actors.upkeep.errors import Trouble
from actors.upkeep.locks import writing

if TYPE_CHECKING:
    from actors.code.batch import Batch

MOST_FILES = 200_000
_WORTH_A_PROCESS = 1 << 20  # bytes of source
_LARGEST_BATCH = 3 << 20
_MOST_PROCESSES = 6
_FULL_SEGMENT = 100_000  # terms
_CLOCK_STEP_NS = 20_000_000


class Report(NamedTuple):
    indexed: int  # files, now
    unchanged: int
    deleted: int
    new_history: bool


class _File(NamedTuple):
    signature: str
    size: int


def sync(
    root: Path, *, full: bool = False, touched: Collection[str] | None = None, progress: Progress | None = None
) -> Report:
    """With `touched`, only those files and folders are looked at."""
    if not root.is_dir():
        raise Trouble(f"{root} is not a folder. Check the path, or mount it.", "not_found")
    folder = make_folder(root)
    with store.explained(folder), writing(folder / store.CODE), ThreadPoolExecutor(1) as beside:
        mining = beside.submit(mine, root, folder, afresh=full)
        touched = touched if not full and store.is_current(folder / store.CODE) else None
        with closing(store.open_to_write(folder / store.CODE, afresh=full)) as db, db:
            found, known = _scan(root, folder, touched), signatures(db, "files", touched)
            forced = set(touched or ())  # a coarse clock can hide a second save
            due = {
                path: file
                for path, file in found.items()
                if not file.signature or known.get(path) != file.signature or path in forced
            }
            gone = known.keys() - found.keys()
            store.remove_files(db, gone)
            _index(db, root, due, progress)
        return Report(len(due), len(found) - len(due), len(gone), mining.result())


def tidy(root: Path) -> None:
    """Merges the small segments that edits leave. Answers do not change."""
    folder = make_folder(root)
    with store.explained(folder), writing(folder / store.CODE):
        if not store.is_current(folder / store.CODE):
            return
        with closing(store.open_to_write(folder / store.CODE)) as db, db:
            spans = map(id_span, segments_to_rebuild(read_segments(db).values(), _FULL_SEGMENT))
            query = "SELECT path FROM files WHERE count AND first BETWEEN ? AND ?"
            _index(db, root, _examine(root, [path for span in spans for (path,) in db.execute(query, span)]), None)


def _scan(root: Path, folder: Path, touched: Collection[str] | None) -> dict[str, _File]:
    paths = sorted(filter(is_source, git.list_files(root, folder, touched or ())))
    if len(paths) > MOST_FILES:
        raise Trouble(f"{root} has over {MOST_FILES:,} source files. Give a folder inside it as the repository.")
    return _examine(root, paths)


def _examine(root: Path, paths: list[str]) -> dict[str, _File]:
    """A link is not followed: it could lead out of the repository."""
    is_own = cache(lambda folder: os.path.realpath(root / folder) == str(root / folder))
    files, settled = {}, time.time_ns() - _CLOCK_STEP_NS
    for path in paths:
        with suppress(OSError):
            seen = os.lstat(f"{root}/{path}")
            if stat.S_ISREG(seen.st_mode) and seen.st_size <= LARGEST_FILE and is_own(path.rpartition("/")[0]):
                signature = f"{seen.st_size} {seen.st_mtime_ns} {seen.st_ctime_ns}"
                # A file written just now may be written again without its times changing.
                files[path] = _File(signature if seen.st_ctime_ns < settled else "", seen.st_size)
    return files


def _index(db: sqlite3.Connection, root: Path, files: dict[str, _File], progress: Progress | None) -> None:
    if not files:
        return
    store.remove_files(db, files)
    done = 0
    for batch in _built(root, files):
        batch.store(db)
        done += len(batch.files)
        if progress:
            progress(done, len(files))


def _built(root: Path, files: dict[str, _File]) -> Iterator["Batch"]:
    """Small jobs are done here, and large ones by helpers while this process stores what they have finished."""
    from actors.code.batch import build_batches  # imported late: a scan that finds no change needs no parser
    from actors.upkeep.worker import Worker

    total = sum(file.size for file in files.values())
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES, 1 + total // _WORTH_A_PROCESS)
    target = total // (processes * max(-(-total // (_LARGEST_BATCH * processes)), min(processes, 3))) + 1
    sizes = {path: file.size for path, file in files.items()}
    jobs = [[(path, files[path].signature) for path in paths] for paths in in_batches(sizes, target)]
    if processes == 1:
        for job in jobs:
            yield from build_batches(root, job)
        return
    idle: SimpleQueue[Worker] = SimpleQueue()

    def build(job: list[tuple[str, str]]) -> list["Batch"]:
        helper = idle.get()
        try:
            return helper.call(build_batches, root, job)
        finally:
            idle.put(helper)

    with ThreadPoolExecutor(processes) as threads, ExitStack() as helpers:
        for _ in range(processes):
            idle.put(helpers.enter_context(closing(Worker())))
        for finished in as_completed(threads.submit(build, job) for job in jobs):
            yield from finished.result()
