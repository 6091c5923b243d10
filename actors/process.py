"""Runs one row of the table, for the launcher or for an outside supervisor."""

import _thread
import ctypes
import os
import pickle
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from actors.children import take_stdin
from actors.runtime import connection_file, error_file, only_copy, pid_file
from actors.settings.model import Settings
from actors.table import Row, processes
from bus import BusError, Code, Place, log
from bus.errors import first_cause
from bus.logs import configure_logs, describe

GRACE_S = 3
_PR_SET_PDEATHSIG = 1


def row_of(name: str, settings: Settings) -> Row:
    table = processes(settings)
    if name not in table:
        raise BusError(Code.NOT_FOUND, f"These settings run no process named {name}. They run: {', '.join(table)}.")
    return table[name]


def _run(row: Row, place: Place, settings: Settings, on_loaded: Callable[[], None] = lambda: None) -> None:
    configure_logs(place.name, settings.logging.level)
    os.umask(0o077)  # What we store is for its owner alone.
    build = pkgutil.resolve_name(row.runs)
    on_loaded()
    build(place, settings).run()


@contextmanager
def _leaving_last_words(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error = first_cause(error)
        words = str(error) if isinstance(error, BusError) else describe(error)
        try:
            error_file(name).write_text(words, "utf-8", "backslashreplace")
        except OSError:  # The disk may be full.
            log.error("cannot run", reason=words)
        if isinstance(error, BusError):
            raise error from None
        log.error("crashed", exc_info=error)
        sys.exit(1)


def run_for_supervisor(row: Row, place: Place, settings: Settings) -> None:
    """Hold `only_copy` around it."""
    with _leaving_last_words(place.name):
        error_file(place.name).unlink(missing_ok=True)
        with suppress(OSError):  # On a full disk, it is better to serve unwatched.
            pid_file(place.name).write_text(f"{os.getpid()} {row.digest(settings)}", "ascii")
        _run(row, place, settings)


def _end_with_launcher(pipe: BinaryIO) -> None:
    """The launcher closes our stdin to stop us, and the system does so when it dies."""
    while os.read(pipe.fileno(), 4096):
        pass
    _thread.interrupt_main(signal.SIGTERM)
    time.sleep(GRACE_S)
    os._exit(1)


def run_for_launcher(name: str, on_loaded: Callable[[], None]) -> int:
    if sys.platform != "win32":
        # Ctrl-C then reaches only the launcher, which stops things in order. A session of our own would
        # do that too, but Linux shares the processor between sessions whatever their niceness.
        os.setpgid(0, 0)
    if sys.platform == "linux":  # Reaches a frozen process too, which no thread of ours could.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    pipe = take_stdin()
    try:
        settings = pickle.load(pipe)  # Already validated, and never on a command line, as it holds keys.
    except (EOFError, pickle.UnpicklingError):
        return 1
    threading.Thread(target=_end_with_launcher, args=[pipe], name="launcher watch", daemon=True).start()
    row = row_of(name, settings)
    try:
        with _leaving_last_words(name), only_copy(name):
            _run(row, Place(name, connection_file(), row.role), settings, on_loaded)
    except BusError:  # The launcher logs it.
        return 1
    return 0
