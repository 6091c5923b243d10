"""Whether a GGUF file is whole, judged from its table of contents. The `gguf` package takes seconds for it."""

import math
import mmap
import struct
from functools import lru_cache
from pathlib import Path
from typing import Any

_VERSIONS, _LATER_VERSIONS = (2, 3), range(4, 100)
_UINT32, _STRING, _ARRAY = 4, 8, 9
_VALUE_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_MOST_DIMENSIONS = 4
_CUT_SHORT, _DAMAGED = "is cut short", "is damaged"
# By tensor type: how many weights a block holds, and its size. A newer type is checked only up to its start.
BLOCKS = {
    0: (1, 4), 1: (1, 2), 2: (32, 18), 3: (32, 20), 6: (32, 22), 7: (32, 24), 8: (32, 34), 10: (256, 84),
    11: (256, 110), 12: (256, 144), 13: (256, 176), 14: (256, 210), 16: (256, 66), 17: (256, 74), 18: (256, 98),
    19: (256, 50), 20: (32, 18), 21: (256, 110), 22: (256, 82), 23: (256, 136), 29: (256, 56), 30: (1, 2),
    34: (256, 54), 35: (256, 66), 39: (32, 17),
}  # fmt: skip


class _Header:
    def __init__(self, content: mmap.mmap) -> None:
        self._content, self.at = content, 0

    def take(self, form: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{form}", self._content, self.at)
        self.at += struct.calcsize(f"<{form}")
        return values

    def name(self) -> bytes:
        if not 0 < (length := self.take("Q")[0]) < 65_536:
            raise ValueError
        name: bytes = self.take(f"{length}s")[0]
        return name

    def skip(self, kind: int) -> None:
        kind, count = self.take("IQ") if kind == _ARRAY else (kind, 1)
        if kind != _STRING:
            self.at += count * _VALUE_BYTES[kind]
            return
        if count > 1 << 22:  # No vocabulary comes near, and zeros would pass for empty strings to the file's end.
            raise ValueError
        at, content, length_at = self.at, self._content, struct.Struct("<Q").unpack_from
        for _ in range(count):
            at += 8 + length_at(content, at)[0]
        self.at = at


def _promised_bytes(header: _Header) -> int:
    _, version, tensors, keys = header.take("IIQQ")
    if version in _LATER_VERSIONS:
        return 0  # Left to llama.cpp to judge.
    if version not in _VERSIONS or not tensors:
        raise ValueError
    alignment, end = 32, 0
    for _ in range(keys):
        name, (kind,) = header.name(), header.take("I")
        if name == b"general.alignment" and kind == _UINT32:
            (alignment,) = header.take("I")
        else:
            header.skip(kind)
    for _ in range(tensors):
        header.name()
        if (dimensions := header.take("I")[0]) > _MOST_DIMENSIONS:
            raise ValueError
        *shape, kind, offset = header.take(f"{dimensions}QIQ")
        weights, size = BLOCKS.get(kind, (1, 0))
        end = max(end, offset + math.prod(shape) // weights * size)
    return header.at + -header.at % alignment + end


@lru_cache(16)
def _fault(path: Path, size: int, changed_at: int) -> str:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            return "is not a GGUF model"
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            try:
                promised = _promised_bytes(_Header(content))
            except (struct.error, OverflowError):
                return f"{_CUT_SHORT} or damaged"
            except (ValueError, KeyError, ZeroDivisionError):
                return _DAMAGED
    return f"{_CUT_SHORT}, at {size:,} of {promised:,} bytes" if size < promised else ""


def fault_of(path: Path) -> str:
    """What is wrong with it, if anything. Altered weights cannot be seen, as the format has no checksum."""
    facts = path.stat()
    return _fault(path, facts.st_size, facts.st_mtime_ns)
