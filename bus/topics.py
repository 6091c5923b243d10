"""The hub's pub/sub: subscriptions, and each publisher's last value with its age."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from bus import wire
from bus.errors import BusError, Code
from bus.listener import Peer

_MAX_LAST_VALUES = 10_000
_MAX_SUBSCRIPTIONS = 10_000


@dataclass(slots=True)
class _Value:
    topic: str
    sender: str
    number: int
    published_at: float
    body: bytes

    def is_under(self, prefix: str) -> bool:
        return not prefix or self.topic == prefix or self.topic.startswith(prefix + ".")

    def event(self, subscription: int) -> wire.Message:
        age_ms = (time.monotonic() - self.published_at) * 1000
        fields = {"topic": self.topic, "from": self.sender, "n": self.number, "age_ms": age_ms, "body": self.body}
        return {"type": "event", "id": subscription, **fields}


class Topics:
    def __init__(self, send: Callable[[Peer, wire.Message], bool]) -> None:
        self._send = send
        self._last: dict[tuple[str, str], _Value] = {}
        self._prefixes: dict[tuple[Peer, int], str] = {}

    def publish(self, topic: str, sender: str, body: bytes) -> None:
        previous = self._last.get((topic, sender))
        if previous is None and len(self._last) >= _MAX_LAST_VALUES:
            raise BusError(Code.TOO_LARGE, f"The hub keeps at most {_MAX_LAST_VALUES} topics.")
        number = previous.number + 1 if previous else 0
        value = self._last[topic, sender] = _Value(topic, sender, number, time.monotonic(), body)
        for (peer, id), prefix in list(self._prefixes.items()):
            # A send can find an actor gone, and the news of that must not be followed by this older value.
            if value.is_under(prefix) and self._last[topic, sender] is value:
                self._send(peer, value.event(id))

    def subscribe(self, peer: Peer, id: int, prefix: str) -> None:
        if len(self._prefixes) >= _MAX_SUBSCRIPTIONS:
            raise BusError(Code.BUSY, f"The hub keeps at most {_MAX_SUBSCRIPTIONS} subscriptions. Cancel some.")
        self._prefixes[peer, id] = prefix
        for value in list(self._last.values()):
            if value.is_under(prefix):
                self._send(peer, value.event(id))

    def unsubscribe(self, peer: Peer, id: int) -> None:
        self._prefixes.pop((peer, id), None)

    def forget(self, peer: Peer) -> None:
        self._prefixes = {key: prefix for key, prefix in self._prefixes.items() if key[0] is not peer}
