"""One running recording: frames in, a save twice a second, and the funscripts at its end."""

import asyncio
import time
from contextlib import suppress
from contextvars import Context

from actors.engine.api import FRAMES, PREFIX, Frames
from actors.recorder.api import Session
from actors.recorder.journal import Header, Journal
from actors.recorder.take import Take
from bus import Client, Event, log

_SAVE_EVERY_S = 0.5
_IN_FLIGHT_S = 0.15  # Engines send their frames in batches of 0.1 s.


class Recording:
    def __init__(self, bus: Client, journal: Journal, header: Header, profile_name: str | None) -> None:
        self._bus, self.journal, self._header = bus, journal, header
        self.name, self.profile_name = journal.name, profile_name
        self._take, self._began = Take(), time.monotonic()
        self._stopping = asyncio.Event()
        self._save_fault: str | None = None
        self._task = asyncio.create_task(self._run(), context=Context())  # Not bound by the deadline of its call.

    def session(self) -> Session:
        return Session(
            name=self.name,
            instance_id=self._header.instance_id,
            started_at=self._header.started_at,
            duration_s=self._now() / 1000,
            recording=True,
            error=self._save_fault,
        )

    async def finish(self) -> Session:
        self._stopping.set()
        return await self._task

    def _now(self) -> int:
        return round((time.monotonic() - self._began) * 1000)

    def _on_frames(self, event: Event[Frames]) -> None:
        if event.sender == PREFIX + self._header.instance_id:
            now = self._now()
            began = time.time() - now / 1000  # Anew each time, as the wall clock may be set meanwhile.
            for sent_at, values in zip(event.value.times, event.value.values, strict=False):
                self._take.add(min(now, round((sent_at - began) * 1000)), values)

    async def _run(self) -> Session:
        subscription = await self._bus.subscribe(FRAMES, self._on_frames)
        while not self._stopping.is_set():
            await self._save()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), _SAVE_EVERY_S)
        await asyncio.sleep(_IN_FLIGHT_S)
        self._bus.unsubscribe(subscription)
        self.journal.note(self._now(), self._take)
        return await asyncio.to_thread(self.journal.finish, recovered=False)

    async def _save(self) -> None:
        self.journal.note(self._now(), self._take)
        try:
            await asyncio.to_thread(self.journal.save)
            self._save_fault = None
        except OSError as error:
            if not self._save_fault:
                log.error("a recording cannot be saved", reason=error.strerror)
            self._save_fault = f"It cannot be saved ({error.strerror}), and is kept in memory until it can."
