"""A home's running system as seen from outside: its connection file, its locks and its last errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from actors.home import home, make_home
from bus import BusError, Code, ConnectionFile

LAUNCHER = "launcher"


def connection_file() -> ConnectionFile:
    return ConnectionFile(home() / "connection.json")


def _run_file(name: str) -> Path:
    folder = make_home() / "run"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / name


def error_file(process: str) -> Path:
    """Where a process leaves the reason that it died of."""
    return _run_file(f"{process}.error")


def last_words(process: str) -> str:
    try:
        return error_file(process).read_text("utf-8")
    except FileNotFoundError:
        return ""


def pid_file(process: str) -> Path:
    """Of a process that the launcher did not start: its id, and the digest of its settings."""
    return _run_file(f"{process}.pid")


def supervised_mark() -> Path:
    """There if a supervisor ran this home last, so that no MCP client starts what was stopped on purpose."""
    return _run_file("supervised")


@contextmanager
def only_copy(process: str, wait_s: float = 0.3) -> Iterator[None]:
    """Hold that process's lock. The system frees it however the holder dies."""
    from filelock import FileLock, Timeout  # Slow to import, and most commands take no lock.

    lock = FileLock(_run_file(f"{process}.lock"))
    try:
        lock.acquire(timeout=wait_s, poll_interval=0.02)
    except Timeout:
        what = "Synapse" if process == LAUNCHER else process
        advice = "Stop it with `synapse down`, or set another SYNAPSE_HOME."
        raise BusError(Code.CONFLICT, f"{what} is already running in {home()}. {advice}") from None
    try:
        yield
    finally:
        lock.release()


def is_running(process: str, wait_s: float = 0) -> bool:
    """Whether it still runs after waiting that long for it to end."""
    try:
        with only_copy(process, wait_s):
            return False
    except BusError:
        return True
