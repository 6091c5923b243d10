"""Runs functions in a child process, for a second core and so that an indexer stays small between edits.

Unlike those of `multiprocessing`, this child imports nothing of its parent's and dies with it, even mid-job.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, ParamSpec, TypeVar

from actors.children import OWN_GROUP, take_stdin
from actors.priority import step_back
from actors.upkeep.errors import Trouble

_P = ParamSpec("_P")
_R = TypeVar("_R")
_FOR_ENGINE = "--for-engine"


def tune_for_indexing() -> None:
    """For a process that does nothing else."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or importing numpy sets a thread spinning on every core
    gc.set_threshold(200_000)  # indexing makes millions of objects and no cycles


class Worker:
    def __init__(self, *, for_engine: bool = False) -> None:
        """`for_engine` is as for `step_back`."""
        command = [sys.executable, "-P", "-m", "actors.upkeep.worker", *([_FOR_ENGINE] if for_engine else [])]
        # In a group of its own, Ctrl-C reaches only the parent.
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0, creationflags=OWN_GROUP
        )

    def call(self, function: Callable[_P, _R], *args: _P.args, **kwargs: _P.kwargs) -> _R:
        assert self._child.stdin and self._child.stdout
        try:
            pickle.dump((function, args, kwargs), self._child.stdin)
            self._child.stdin.flush()
            error, result = pickle.load(self._child.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise Trouble("An indexing process was stopped. Try again.", "unavailable") from None
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def kill(self) -> None:
        """May be called from any thread. A call under way fails."""
        self._child.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._child:
            pass


def _serve() -> None:
    jobs: SimpleQueue[Any] = SimpleQueue()
    from_parent = take_stdin()

    def receive() -> None:
        try:
            while True:
                jobs.put(pickle.load(from_parent))
        finally:
            os._exit(0)

    tune_for_indexing()
    step_back(for_engine=_FOR_ENGINE in sys.argv)
    Thread(target=receive, daemon=True).start()
    while True:
        function, args, kwargs = jobs.get()
        try:
            reply: tuple[Exception | None, Any] = None, function(*args, **kwargs)
        except Exception as error:
            reply = error, None
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
