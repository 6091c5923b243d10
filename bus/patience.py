"""Standard library only."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

_T = TypeVar("_T")
_TRIES, _PAUSE_S = 50, 0.02


def patiently(use_file: Callable[[], _T]) -> _T:
    """Windows refuses to replace a file that anyone has open, and to open one that is being replaced."""
    for _ in range(_TRIES if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            return use_file()
        time.sleep(_PAUSE_S)
    return use_file()
