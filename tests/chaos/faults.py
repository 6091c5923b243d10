"""Kills, freezes and a full disk. Only descendants of this run's own launcher are ever signalled."""

import asyncio
import itertools
import random as randomness
import time
from contextlib import suppress

import httpx
import psutil

from bus import BusError
from tests.chaos.doors import Spans
from tests.chaos.safety import Silence

RECOVERY_S = 2
PATIENCE_S = 120
ENGINE = "engine.primary"
_SHORT_S, _LONG_S = (0.05, 1.5), (4, 6)  # A process that is silent for 3 s is killed.
_STALL_DISARMS_S, _LOST_BUTTON_SILENCES_S = 0.7, 3  # The promises' 0.5 s, and 2 s with a fade, and some room.
_SAYS_HELLO = {"messages": [{"role": "user", "content": "Hello."}], "max_tokens": 1, "cache": False}
# It serves again when a real call gets a real answer.
_PROOF = {
    "hub": ("list_actors", {}),
    "gateway": None,
    ENGINE: ("engine.state", {}),
    "device": ("get_status", {}),
    "indexer": ("search_notes", {"q": "oolong"}),
    "embed": ("nearest_sections", {"text": "oolong"}),
    "code": ("find_symbol", {"symbol": "brew_tea"}),
    "brain": ("get_sdlc", {}),
    "llm.0": ("llm.0.generate", _SAYS_HELLO),
    "llm.embed": ("llm.embed", {"texts": ["oolong"]}),
    "models": ("list_models", {}),
    "library": ("list_patterns", {}),
    "profiles": ("list_profiles", {}),
    "recorder": ("list_sessions", {}),
    "sensors": ("get_sensors", {}),
    "sensor.heart_rate": ("ping", {}),
    "agent": ("agent_history", {}),
}
VICTIMS = tuple(_PROOF)
CORE = ("hub", "gateway", ENGINE)
_NEEDS_ROOM = ("indexer", "embed", "code", "brain")  # SQLite cannot open a database on a full disk.
_LEANS_ON = {"embed": ("indexer",), "device": (ENGINE,)}


async def pause(seconds, unless):
    """False if the event `unless` cut it short."""
    with suppress(TimeoutError):
        await asyncio.wait_for(unless.wait(), seconds)
    return not unless.is_set()


def _dealt(random, cards):
    """At random, but each card once before any comes again."""
    while True:
        yield from random.sample(cards, len(cards))


class Faults:
    def __init__(self, system, disk, doors, device, findings, seed):
        self._system, self._disk, self._doors, self._device, self._findings = system, disk, doors, device, findings
        self._seed = seed
        self._out = {name: Spans() for name in (*VICTIMS, "launcher", "disk")}
        self.ended_by_us = set()  # Pids.
        self.over = asyncio.Event()
        self.spared = ()  # These are only frozen briefly.

    async def on_the_core(self, pause_s, first=()):
        """Each waits a while for output, so that there is something to silence."""
        random = randomness.Random(f"{self._seed} core")
        cards = [*itertools.product(("kill", "short freeze", "long freeze"), CORE)]
        deck = _dealt(random, [*cards, ("short freeze", "launcher"), ("long freeze", "launcher")])
        for number, (fault, name) in enumerate(itertools.chain(random.sample(first, len(first)), deck)):
            await asyncio.sleep(random.uniform(0, 2 * pause_s))
            for _ in range(100):
                if self._device.is_on or (self.over.is_set() and number >= len(first)):
                    break
                await asyncio.sleep(0.05)
            if self.over.is_set() and number >= len(first):
                return
            share = random.random()
            for _ in range(PATIENCE_S):  # It may be restarting.
                if await self._strike(fault, name, share):
                    break
                await asyncio.sleep(0.5)

    async def on_the_others(self, pause_s, names):
        random = randomness.Random(f"{self._seed} {names}")
        deck = _dealt(random, [*itertools.product(("kill", "kill", "short freeze", "long freeze"), names)])
        while await pause(random.uniform(0, 2 * pause_s), self.over):
            await self._strike(*next(deck), random.random())

    async def on_the_disk(self, pause_s, over):
        random = randomness.Random(f"{self._seed} disk")
        while await pause(random.uniform(0.5, 1.5) * pause_s, over):
            ends, leaving = time.monotonic() + random.uniform(0.2, 0.4) * pause_s + 2, random.choice([0, 0, 20_000])
            self._count("full disk")
            self._out["disk"].begin()
            try:
                while time.monotonic() < ends:
                    await asyncio.to_thread(self._disk.fill, leaving)
                    await asyncio.sleep(0.05)
            finally:
                self._disk.free()
                self._out["disk"].end()
                self._findings.trace("the disk is freed")

    def _count(self, fault, name=""):
        self._findings.faults[fault] += 1
        self._findings.trace(f"{fault} {name}")

    async def _strike(self, fault, name, share):
        if not (process := await self._process(name)):
            return False
        fault = "short freeze" if name in self.spared else fault
        self._count(fault, name)
        self._out[name].begin()
        with suppress(psutil.NoSuchProcess):
            if fault == "kill":
                await self._kill(name, process)
            else:
                least, most = _SHORT_S if fault == "short freeze" else _LONG_S
                await self._freeze(name, process, least + share * (most - least))
        self._out[name].end()
        return True

    async def _process(self, name):
        launcher = psutil.Process(self._system.launcher.pid)
        if name == "launcher":
            return launcher
        with suppress(BusError):
            actors = (await self._doors.bus.call_named("list_actors", {}, timeout_s=5))["actors"]
            pid = next(each["pid"] if each["state"] == "ready" else None for each in actors if each["name"] == name)
            return next((child for child in launcher.children(recursive=True) if child.pid == pid), None)

    async def _kill(self, name, process):
        self.ended_by_us.add(process.pid)
        killed_at = time.monotonic()
        process.kill()
        while _is_there(process):
            await asyncio.sleep(0.005)
        if name == ENGINE:
            self._device.record.silences.append(Silence("the engine's death", killed_at, await self._device.heard()))
        if not await self.serves_in_time(name):
            return
        took_s = time.monotonic() - killed_at
        needs = {"hub", "launcher", *_LEANS_ON.get(name, ()), *["disk"] * (name in _NEEDS_ROOM)} - {name}
        if not any(self._out[each].seconds_since(killed_at) for each in needs):
            self._findings.recoveries[name].append(took_s)
            if took_s > RECOVERY_S:
                self._findings.miss("recovery", f"{name} served {took_s:.2f} s after it was killed")

    async def _freeze(self, name, process, seconds):
        if seconds > _SHORT_S[1]:
            self.ended_by_us.add(process.pid)
        frozen = self._doors.gateway_frozen if name == "gateway" else Spans()
        process.suspend()
        frozen.begin()
        try:
            while _is_there(process) and process.status() != psutil.STATUS_STOPPED:
                await asyncio.sleep(0.002)
            began = time.monotonic()
            if name in ("hub", "gateway") and seconds > _LOST_BUTTON_SILENCES_S:
                await asyncio.sleep(_LOST_BUTTON_SILENCES_S)
                silence = Silence(f"the {name} was frozen", began + 1, await self._device.heard())
                self._device.record.silences.append(silence)
            elif name == ENGINE and seconds > _STALL_DISARMS_S:
                self._device.record.silences.append(Silence("the engine was frozen", began, await self._device.heard()))
            while time.monotonic() - began < seconds and _is_there(process):
                await asyncio.sleep(0.02)
        finally:
            frozen.end()
            with suppress(psutil.NoSuchProcess):
                process.resume()
        if name != "launcher":
            await self.serves_in_time(name)

    async def serves_in_time(self, name):
        gives_up = time.monotonic() + PATIENCE_S
        async with httpx.AsyncClient(base_url=self._system.url(), trust_env=False, verify=False) as http:
            while time.monotonic() < gives_up:
                try:
                    if await self._serves(name, http):
                        return True
                    reason = "it is not connected"
                except (BusError, httpx.HTTPError) as error:
                    reason = str(error)
                await asyncio.sleep(0.025)
        self._findings.violation("healing", f"{name} does not serve after {PATIENCE_S} s: {reason}")
        return False

    async def _serves(self, name, http):
        if name == "gateway":
            return (await http.get("/api/config")).raise_for_status()
        operation, request = _PROOF[name]
        reply = await self._doors.bus.call_named(operation, request, to=None if name == "hub" else name)
        return name != ENGINE or reply["connected"]


def _is_there(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
