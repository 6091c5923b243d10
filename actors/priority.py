"""Bulk work gives way to the device's engine, and to whatever a user waits for. Standard library only."""

import os
import sys
from contextlib import suppress

_NICENESS = 10


def step_back(*, for_engine: bool) -> None:
    """Call it in the thread or child process that does the work. On Linux it holds for that thread and those it starts.

    Niceness alone still keeps a waking engine off its core for up to 4 ms. The idle policy never does, but gets next
    to nothing while other programs are busy, so it is only for an engine that cannot have real-time priority.
    """
    if sys.platform == "win32":
        import psutil

        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(max(0, _NICENESS - os.nice(0)))
        if sys.platform == "linux" and for_engine:
            policy = os.SCHED_OTHER if _take_real_time() else os.SCHED_IDLE  # Allowed here, it is allowed there.
            os.sched_setscheduler(0, policy, os.sched_param(0))


def step_forward() -> None:
    """For the engine, before it starts threads. Linux allows it to root, and to a user with an `rtprio` limit."""
    if sys.platform == "win32":
        import ctypes

        import psutil

        psutil.Process().nice(psutil.HIGH_PRIORITY_CLASS)
        ctypes.WinDLL("winmm").timeBeginPeriod(1)  # Or each wait is rounded up to 15.6 ms, most of a frame.
    else:
        _take_real_time()


def _take_real_time() -> bool:
    if sys.platform == "linux":
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
            return True
    return False
