"""Writing a file so that a crash leaves the old one or the new one, never half of either."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_TRIES_ON_WINDOWS = 50


def _replace(draft: str, path: Path) -> None:
    """Windows refuses while anyone has either file open, as a watcher or a virus scanner does for a moment."""
    for _ in range(_TRIES_ON_WINDOWS if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            os.replace(draft, path)
            return
        time.sleep(0.02)
    os.replace(draft, path)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The file ends up readable by its owner alone. A link is written through, not replaced."""
    path = path.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        _replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
