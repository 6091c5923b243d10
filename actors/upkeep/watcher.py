"""Keeps an index current. File events only say where to look; what is on disk decides."""

import os
import select
import shutil
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from actors.upkeep.errors import Trouble
from actors.upkeep.folders import identity
from actors.upkeep.locks import watching
from actors.upkeep.worker import Worker

_QUIET = 0.02  # seconds without an event, after which a save is taken to be over
_LONGEST_WAIT = 0.25
_TICK = 1.0
_KEEP_WORKER = 20.0
_RESCAN = 600.0  # for what raises no event, such as another machine's edit on a network drive
_RETRY = 5.0
_SOME_ROOM = 1 << 20
_MOST_TOUCHED = 100  # beyond this a whole scan is as quick, and events may have been dropped
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent, events.FileModifiedEvent, events.FileDeletedEvent, events.FileMovedEvent,
    events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent,
]  # fmt: skip


@contextmanager
def _mount_changes() -> Iterator[Callable[[], bool]]:
    """On Linux, a disk that is unmounted and mounted again looks the same, but has silently lost its watches."""
    if sys.platform != "linux":
        yield lambda: False
    else:
        with open("/proc/self/mounts") as mounts:
            changes = select.poll()
            changes.register(mounts, select.POLLPRI)
            yield lambda: bool(changes.poll(0))


class Watcher(events.FileSystemEventHandler, ABC):
    """`run` blocks until `stop`. It calls `tell` with each trouble once.

    `root` must be a real path, without links: macOS reports no other.
    """

    def __init__(
        self,
        database: Path,
        root: Path,
        tell: Callable[[Trouble], object],
        new_worker: Callable[[], Worker] = Worker,
    ) -> None:
        self._new_worker = new_worker
        self._database, self._root, self._tell = database, root, tell
        self._mutex, self._stirred, self._stopping = threading.Lock(), threading.Event(), threading.Event()
        self._touched: set[str] = set()
        self._watches_stale = False
        self._observer: BaseObserver | None = None
        self._worker: Worker | None = None
        self._identity: str | None = None
        self._trouble, self._backoff = "", _RETRY
        self._next_scan = self._last_job = 0.0
        self._room_at_failure: int | None = None  # Of the last update, if it failed.

    @abstractmethod
    def place_of(self, path: str, event: events.FileSystemEvent) -> str | None:
        """Where to look after an event at this path: "" for everywhere, None for nowhere."""

    @abstractmethod
    def update(self, worker: Worker, touched: set[str] | None) -> None:
        """Brings the index up to date with those places, or with all."""

    def run(self) -> None:
        lock = watching(self._database)
        while not lock.is_locked and not self._stopping.is_set():
            try:
                lock.acquire(blocking=False)
            except Timeout:
                self._complain(Trouble("Another Synapse keeps this index current. Waiting to take over."))
                self._stopping.wait(_TICK)
        try:
            with _mount_changes() as mounts_changed:
                while not self._stopping.is_set():
                    self._step(mounts_changed())
                    self._wait()
        finally:
            self._unwatch()
            self._dismiss_worker()
            lock.release()

    def stop(self) -> None:
        self._stopping.set()
        self._stirred.set()
        if worker := self._worker:
            worker.kill()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for name in filter(None, (event.src_path, event.dest_path)):
            # By count, since macOS reports the root in the disk's own case and Unicode form.
            path = "/".join(Path(os.fsdecode(name)).parts[len(self._root.parts) :])
            if (place := self.place_of(path, event) if path else "") is None:
                continue
            with self._mutex:
                self._touched.add(place if len(self._touched) < _MOST_TOUCHED else "")
                self._watches_stale |= event.is_directory
            self._stirred.set()

    def _wait(self) -> None:
        if self._stirred.wait(_TICK):
            deadline = time.monotonic() + _LONGEST_WAIT
            self._stirred.clear()
            while self._stirred.wait(_QUIET) and time.monotonic() < deadline:
                self._stirred.clear()

    def _step(self, mounts_changed: bool) -> None:
        with self._mutex:
            touched, self._touched = self._touched, set()
            stale, self._watches_stale = self._watches_stale, False
        here = identity(self._root)
        deaf = self._observer and not all(emitter.is_alive() for emitter in self._observer.emitters)
        if here != self._identity or mounts_changed or deaf or time.monotonic() >= self._next_scan:
            self._identity, self._next_scan = here, time.monotonic() + _RESCAN
            touched.add("")
        # What the failed update was to look at is still to be done, and need not wait once the disk has room.
        if self._room_at_failure is not None and (touched or self._room() > 2 * self._room_at_failure + _SOME_ROOM):
            touched.add("")
        if not touched:
            if time.monotonic() > self._last_job + _KEEP_WORKER:
                self._dismiss_worker()
            return
        worker = self._worker = self._worker or self._new_worker()
        # A folder that was moved in has no watch yet. Whatever happens between two watches, the scan then sees.
        if stale or "" in touched:
            touched.add("")
            self._watch()
        try:
            if not self._stopping.is_set():
                self.update(worker, None if "" in touched else touched)
                self._trouble = self._trouble if self._observer is None else ""
                self._backoff, self._room_at_failure = _RETRY, None
        except Trouble as error:
            self._room_at_failure = self._room()
            self._dismiss_worker()
            self._next_scan = time.monotonic() + self._backoff
            self._backoff = min(2 * self._backoff, _RESCAN)
            self._complain(error)
        self._last_job = time.monotonic()

    def _room(self) -> int:
        with suppress(OSError):
            return shutil.disk_usage(self._database.parent).free
        return 0

    def _watch(self) -> None:
        self._unwatch()
        observer = Observer()
        try:
            observer.schedule(self, str(self._root), recursive=True, event_filter=_CHANGES)
            observer.start()
            self._observer = observer
        except OSError as error:
            self._next_scan = time.monotonic() + _RETRY
            if self._identity:
                self._complain(Trouble(f"Cannot watch {self._root} ({error}); scanning it every {_RETRY:.0f} s."))

    def _unwatch(self) -> None:
        if observer := self._observer:
            self._observer = None
            with suppress(OSError):  # its watches went with the disk
                observer.stop()
                observer.join()

    def _dismiss_worker(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.close()

    def _complain(self, error: Trouble) -> None:
        if str(error) != self._trouble and not self._stopping.is_set():
            self._trouble = str(error)
            self._tell(error)
