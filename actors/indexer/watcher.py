"""Keeps a vault's index current."""

from collections.abc import Callable
from pathlib import Path

from watchdog.events import FileSystemEvent

from actors.indexer import store
from actors.indexer.sync import Report, sync, tidy
from actors.indexer.vault import SETTINGS, is_hidden, is_markdown
from actors.upkeep import watcher
from actors.upkeep.errors import Trouble
from actors.upkeep.worker import Worker


class Watcher(watcher.Watcher):
    """It calls `tell` with each report, and with each trouble once."""

    def __init__(
        self,
        database: Path,
        root: Path,
        tell: Callable[[Report | Trouble], object],
        new_worker: Callable[[], Worker] = Worker,
    ) -> None:
        super().__init__(database, root, tell, new_worker)
        self._report = tell

    def run(self) -> None:
        with store.explained(self._database):
            super().run()

    def place_of(self, path: str, event: FileSystemEvent) -> str | None:
        if path in (SETTINGS, SETTINGS.partition("/")[0]):
            return ""
        # Windows reports a deleted folder as a file, so a deletion counts whatever its name.
        may_matter = event.is_directory or is_markdown(path) or event.event_type == "deleted"
        return path if may_matter and not is_hidden(path) else None

    def update(self, worker: Worker, touched: set[str] | None) -> None:
        self._report(worker.call(sync, self._database, self._root, touched=touched))
        worker.call(tidy, self._database, self._root)
