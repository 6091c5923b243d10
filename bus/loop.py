"""The event loop that every asyncio process runs on, and how a process is told to stop."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

_ResultT = TypeVar("_ResultT")


def run(main: Coroutine[Any, Any, _ResultT]) -> _ResultT:
    new_loop: Callable[[], asyncio.AbstractEventLoop]
    try:
        from uvloop import new_event_loop as new_loop
    except ImportError:  # On Windows, whose default loop cannot watch a ZeroMQ socket, or in a process without TLS.
        new_loop = asyncio.SelectorEventLoop
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(main)


def on_stop_signal(stop: Callable[[], object]) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):  # Windows has the last in place of the third.
        number = getattr(signal, name, None)
        # Under `nohup`, a hang-up is meant to be ignored.
        if number and not (name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN):
            signal.signal(number, lambda *_: stop())
