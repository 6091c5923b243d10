"""A person who arms and stops the device, and a model that never ceases to ask for more."""

import asyncio
import time
from contextlib import suppress

from bus import BusError, Code
from tests.chaos.safety import Record, Silence, volume_of

_PATTERNS = ("circle", "wave", "double-beat", "texture", "sway", "tide")
_NEWS_S = 10  # For the agent to hear of a disarm, if the hub is being replaced.


class Device:
    def __init__(self, restim, doors, findings, random):
        self._restim, self._call, self._findings, self._random = restim, doors.call, findings, random
        self.record = Record()
        self.jobs = {"sessions": (self.session, 1), "commands": (self.push, 0.15), "states": (self.look, 0.1)}
        self.session_s = 0  # The longest.

    @property
    def is_on(self):
        return any(volume_of(line) for at, line in self._restim.events[-3:] if at > time.monotonic() - 0.25)

    async def heard(self):
        """A time by which the simulator has read all that was sent to it before this call."""
        await asyncio.sleep(0.05)
        for _ in range(3):
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._restim.loop))
        return time.monotonic()

    async def session(self):
        await self._arm()
        with suppress(BusError):
            await self._call("start_playback")
            await self._call("set_volume", value=1)
        with suppress(BusError):
            await self._call("agent_loop_start", mode="act", interval_s=0.5)
        was_on, began, length_s = False, time.monotonic(), self._random.uniform(0, self.session_s)
        while time.monotonic() - began < (length_s if was_on else 3):
            await asyncio.sleep(0.05)
            was_on |= self.is_on
        await self._stop()
        return was_on and "sessions"

    async def push(self):
        random = self._random
        operation, request = random.choice(
            [
                *[("set_volume", {"value": random.uniform(0.4, 1)})] * 3,
                ("play_pattern", {"name": random.choice(_PATTERNS)}),
                ("spike", {"intensity": 1}),
                ("set_axis", {"tcode_id": random.choice(["L0", "L1"]), "value": random.random()}),
            ]
        )
        if not self._restim.model.playing:
            operation, request = "start_playback", {}
        elif self.is_on and random.random() < 0.85:  # Or it would never grow strong.
            operation, request = ("stop_pattern", {}) if random.random() < 0.02 else ("set_volume", {"value": 1})
        await self._call(operation, **request)
        return "commands"

    async def look(self):
        asked, (state,) = time.monotonic(), (await self._call("get_status"))["instances"]
        if state["armed"]:
            self.record.seen_armed.append((asked, time.monotonic()))
        return state["connected"] and "states"

    async def _arm(self):
        self.record.arming_sent()
        try:
            await self._call("arm")
        except BusError as error:
            if error.code is Code.CONFLICT:
                self.record.armings.pop()
            else:
                self.record.arming_ended(answered=False)
            raise
        self.record.arming_ended(answered=True)

    async def _stop(self):
        way, sent = self._random.choice(["emergency stop", "emergency stop", "disarm", "safe word"]), time.monotonic()
        if way == "emergency stop":
            is_confirmed = (await self._call("emergency_stop"))["status"] == "ok"
        elif way == "disarm":
            is_confirmed = (await self._call("disarm"))["status"] == "disarmed"
        else:
            is_confirmed = "NOT" not in (await self._call("agent_chat", message="Red!"))["response"]
        if is_confirmed:
            self.record.silences.append(Silence(f"a confirmed {way}", sent, await self.heard(), voids_commands=True))
            self._findings.checked[f"{way}s"] += 1
            await asyncio.sleep(0.3)
            if way != "disarm" and not await self._soon(self._is_restim_stopped):
                self._findings.violation("safety", f"Restim plays after a confirmed {way}")
            if not await self._soon(self._is_loop_ended):
                self._findings.violation("safety", f"the agent's loop outlived a confirmed {way}")

    async def _is_restim_stopped(self):
        return not self._restim.model.playing

    async def _is_loop_ended(self):
        return not (await self._call("agent_loop_status"))["running"]

    async def _soon(self, condition):
        for _ in range(round(_NEWS_S * 10)):
            if await condition():
                return True
            await asyncio.sleep(0.1)
        return False
