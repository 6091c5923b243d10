"""The memory that all doors together may fill with open requests and with replies that wait for their reader."""

from typing import ClassVar

from bus import BusError, Code
from gateway.json_text import count_values

MAX_HELD_BYTES = 64 << 20
SMALL_BYTES = 128 << 10  # Never turned away for lack of room: a stop is this small, and so is a safe word.
_BYTES_A_VALUE = 64


def weight(request: bytes) -> int:
    """The room that this JSON text takes once it is read."""
    return len(request) + _BYTES_A_VALUE * count_values(request)


class Room:
    """One request's or reply's share, until it is closed."""

    _held_by_all: ClassVar[int] = 0

    def __init__(self) -> None:
        self._held = 0

    def grow_to(self, size: int, *, refusable: bool) -> None:
        if (more := size - self._held) > 0:
            if refusable and Room._held_by_all + more > MAX_HELD_BYTES:
                raise BusError(Code.BUSY, "Too many large requests or unread replies are open. Try again shortly.")
            Room._held_by_all += more
            self._held = size

    def close(self) -> None:
        Room._held_by_all -= self._held
