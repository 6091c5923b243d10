"""One bus subscription for each topic that WebSockets follow, so that a value is held once however many wait for it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from bus import BusError, Client, Code, Event

MAX_TOPICS = 512

_Follower = Callable[[Event[Any]], object]


class _Feed:
    def __init__(self, bus: Client, topic: str) -> None:
        self.followers: list[_Follower] = []
        self.last: dict[tuple[str, str], Event[Any]] = {}
        self.subscription = asyncio.create_task(bus.subscribe(topic, self._spread))

    def _spread(self, event: Event[Any]) -> None:
        self.last[event.topic, event.sender] = event
        for follower in self.followers:
            follower(event)


class Relay:
    def __init__(self, bus: Client) -> None:
        self._bus = bus
        self._feeds: dict[str, _Feed] = {}

    @asynccontextmanager
    async def following(self, topic: str, follower: _Follower) -> AsyncIterator[None]:
        """Last values first, as on the bus."""
        if topic not in self._feeds:
            if len(self._feeds) >= MAX_TOPICS:
                raise BusError(Code.BUSY, f"{MAX_TOPICS} different topics are followed. Cancel some.")
            self._feeds[topic] = _Feed(self._bus, topic)
        feed = self._feeds[topic]
        feed.followers.append(follower)
        try:
            for event in feed.last.values():
                follower(event)
            await asyncio.shield(feed.subscription)
            yield
        finally:
            feed.followers.remove(follower)
            if not feed.followers:
                del self._feeds[topic]
                feed.subscription.add_done_callback(self._unsubscribe)

    def _unsubscribe(self, subscription: asyncio.Task[int]) -> None:
        if not subscription.cancelled() and not subscription.exception():
            self._bus.unsubscribe(subscription.result())
