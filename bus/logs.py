"""One logfmt line per event on stderr, naming the actor and the request.

The message of an exception or of a library may quote what a user wrote, so only the level `debug` shows those.
"""

import atexit
import linecache
import logging
import os
import queue
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from bus.call import current_call

# Where `rich` is installed, structlog loads it for a renderer that we do not use: 4 MB and 50 ms in every process.
sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
import structlog  # noqa: E402
from structlog.typing import EventDict, FilteringBoundLogger  # noqa: E402

if sys.modules["rich"] is None:
    del sys.modules["rich"]

_MAX_WAITING_LINES = 10_000


class _Writer:
    """Writes from a thread, so that a paused terminal or a full disk cannot stall a work loop."""

    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write_all, name="log", daemon=True)
        self._thread.start()
        atexit.register(self._finish)

    def msg(self, line: str) -> None:
        if self._lines.qsize() < _MAX_WAITING_LINES:
            self._lines.put(line)

    debug = info = warning = error = critical = msg

    def _write_all(self) -> None:
        for line in iter(self._lines.get, None):
            with suppress(OSError):
                os.write(2, f"{line}\n".encode(errors="backslashreplace"))

    def _finish(self) -> None:
        self._lines.put(None)
        self._thread.join(1)


def _add_origin(actor: str, _logger: object, _method: str, event: EventDict) -> EventDict:
    event.setdefault("actor", actor)
    if call := current_call.get(None):
        event.setdefault("request_id", call.request_id)
    return event


def describe(error: BaseException) -> str:
    """Its type, and whatever else of it cannot hold a user's words."""
    if isinstance(error, OSError):
        detail = f"{error.strerror or ''} {error.filename or ''}".strip()
    elif isinstance(error, ImportError | NameError | AttributeError):
        detail = str(error)
    else:
        detail = getattr(error, "sqlite_errorname", "")
    return type(error).__name__ + (f": {detail}" if detail else "")


def _discreet_traceback(error: BaseException | None, seen: set[int]) -> Iterator[str]:
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        yield from _discreet_traceback(error.__cause__ or error.__context__, seen)
        for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
            yield from _discreet_traceback(member, seen)
        yield from traceback.format_tb(error.__traceback__)
        yield describe(error) + "\n"


class _FromLibraries(logging.Handler):
    def __init__(self, discreet: bool) -> None:
        super().__init__()
        self._discreet = discreet

    def emit(self, record: logging.LogRecord) -> None:
        said = linecache.getline(record.pathname, record.lineno).strip() if self._discreet else record.getMessage()
        report = log.error if record.levelno >= logging.ERROR else log.warning
        report(said, library=record.name, at=f"{record.filename}:{record.lineno}", exc_info=record.exc_info)


def configure_logs(actor: str, level: str = "info") -> None:
    writer, discreet = _Writer(), level != "debug"
    discreetly = structlog.processors.ExceptionRenderer(lambda info: "".join(_discreet_traceback(info[1], set())))
    structlog.configure(
        processors=[
            partial(_add_origin, actor),
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            discreetly if discreet else structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=["time", "level", "actor", "event"], bool_as_flag=False),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda: writer,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_FromLibraries(discreet)], level=logging.WARNING)
    warnings.showwarning = lambda message, kind, file, line, *_: log.warning(
        kind.__name__ if discreet else f"{kind.__name__}: {message}", at=f"{file}:{line}"
    )
    if discreet and not os.isatty(2):  # Someone at a terminal may see why their own command crashed.
        sys.excepthook = lambda kind, error, trace: sys.stderr.writelines(_discreet_traceback(error, set()))
    threading.excepthook = lambda failure: log.error("a thread failed", exc_info=failure.exc_value)
    sys.unraisablehook = lambda failure: log.error("a clean-up failed", exc_info=failure.exc_value)


log: FilteringBoundLogger = structlog.get_logger()
