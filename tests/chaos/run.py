"""One run: all work succeeds, the faults come, all work succeeds again, and the books are checked twice."""

import asyncio
import random as randomness
import time
from contextlib import suppress

import psutil

from bus import BusError
from tests.chaos.device import Device
from tests.chaos.doors import Doors
from tests.chaos.faults import CORE, PATIENCE_S, VICTIMS, Faults, pause
from tests.chaos.load import Load
from tests.chaos.resources import Resources, judge_flatness
from tests.chaos.safety import Silence, judge_safety
from tests.chaos.writes import damage_in, unfinished_recordings
from tests.support.system import is_alive

_OTHERS = [name for name in VICTIMS if name not in CORE]
_AT_LEAST = [*(("kill", name) for name in CORE), ("long freeze", "hub")]  # However short the run.
_LONG_RUN_S = 60


async def settles(findings, judge, what, fault, patience_s=PATIENCE_S):
    """`fault()` must come to find nothing wrong."""
    gives_up = time.monotonic() + (patience_s / 10 if judge in findings.violations else patience_s)
    next_word_at = time.monotonic() + 5
    while True:
        try:
            found = await fault()
        except BusError as error:
            found = error.message
        if not found:
            return
        if time.monotonic() > gives_up:
            findings.violation(judge, f"{what}: {found}")
            return
        if time.monotonic() > next_word_at:
            next_word_at = time.monotonic() + 10
            findings.trace(f"waiting for {what}: {found}")
        await asyncio.sleep(0.1)


def judge_work(kinds, findings):
    for kind in kinds:
        if not findings.work[kind]:
            findings.miss("work", f"no {kind} succeeded under the faults")


def judge_leftovers(processes, findings, patience_s=10):
    """They are our launcher's, so those that are left are ended here."""
    gives_up = time.monotonic() + patience_s
    while (left := [each for each in processes if each.is_running() and is_alive(each.pid)]) and (
        time.monotonic() < gives_up
    ):
        time.sleep(0.05)
    for process in left:
        with suppress(psutil.NoSuchProcess):
            findings.violation("processes", f"left behind: {' '.join(process.cmdline())}")
            process.kill()


def judge_stores(folder, findings):
    for name, damage in damage_in(folder):
        findings.checked["databases"] += 1
        if damage:
            findings.violation("stores", f"{name}: {damage}")


class Run:
    def __init__(self, system, disk, findings, seed):
        self._system, self._disk, self._findings, self._seed = system, disk, findings, seed
        self._doors = Doors(system, findings, randomness.Random(f"{seed} doors"))
        self._device = Device(system.restim, self._doors, findings, randomness.Random(f"{seed} device"))
        self._load = Load(system, self._doors, findings, seed)
        self._jobs = self._load.jobs | self._device.jobs
        self._faults = Faults(system, disk, self._doors, self._device, findings, seed)
        self._resources, self._pids = Resources(), {}

    async def play(self, seconds):
        findings = self._findings
        async with self._doors.opened():
            await self._all_work_succeeds("before the faults")
            if findings.violations:
                return
            await self._storm(seconds)
            await self._all_work_succeeds("after the faults")
            await self._check_the_books("after the faults")
            await self._crash_and_restart()
            await self._check_the_books("after a restart")
            await self._sample()
        await asyncio.to_thread(self._system.stop)
        judge_leftovers(self._resources.lives, findings)
        judge_stores(self._system.folder, findings)
        judge_safety(self._system.restim.events, self._device.record, findings)
        judge_work(self._jobs, findings)

    async def _all_work_succeeds(self, when):
        async def succeeds(kind):
            async def fault():
                return await self._jobs[kind][0]() != kind and "it achieves nothing"

            await settles(self._findings, "healing", f"{kind} {when}", fault)

        self._findings.trace(f"all work {when}")
        # Commands succeed only while it is armed, and a session has some of its own.
        await asyncio.gather(*map(succeeds, self._jobs.keys() - {"commands"}))

    async def _storm(self, seconds):
        """A long run spares the core in its second third and all in its last, so that leaks have time to show."""
        faults, began, is_long = self._faults, time.monotonic(), seconds >= _LONG_RUN_S
        self._device.session_s = 15 if is_long else 3
        calm, disk_is_spared = asyncio.Event(), asyncio.Event()
        # A full disk ends the indexing helpers, which are to have a long life too.
        asyncio.get_running_loop().call_later(seconds * 5 / 6, disk_is_spared.set)
        asyncio.get_running_loop().call_later(seconds, faults.over.set)

        async def work(kind):
            (step, pause_s), random = self._jobs[kind], randomness.Random(f"{self._seed} {kind}")
            while not calm.is_set():
                with suppress(BusError):
                    if await step() == kind:
                        self._findings.work[kind] += 1
                await pause(random.uniform(0, 2 * pause_s), calm)

        async def watch():
            while not calm.is_set():
                faults.spared = [(), CORE, VICTIMS][min(2, int(3 * (time.monotonic() - began) / seconds)) * is_long]
                await self._sample()
                await asyncio.sleep(1)

        async with asyncio.TaskGroup() as group:
            for each in (watch(), *map(work, self._jobs)):
                group.create_task(each)
            await asyncio.gather(
                faults.on_the_core(4 if is_long else 0.5, _AT_LEAST),
                *(faults.on_the_others(2 if is_long else 0.3, _OTHERS[half::2]) for half in (0, 1)),
                *([faults.on_the_disk(min(40, seconds / 3), disk_is_spared)] if self._disk else []),
            )
            calm.set()
        self._device.session_s = 0
        judge_flatness(
            [(self._resources.names[each], life) for each, life in self._resources.lives.items()], self._findings
        )

    async def _sample(self):
        with suppress(BusError):
            for actor in (await self._doors.bus.call_named("list_actors", {}, timeout_s=1))["actors"]:
                name, pid = actor["name"], actor["pid"]
                old = self._pids.get(name)
                if old not in (None, pid, *self._faults.ended_by_us):
                    self._findings.miss("healing", f"{name} ended unprovoked: {actor['last_error']}")
                self._pids[name] = pid if actor["state"] == "ready" else None
        self._resources.sample(self._system.launcher.pid, {pid: name for name, pid in self._pids.items()})

    async def _check_the_books(self, when):
        call, load = self._doors.call, self._load

        async def not_serving():
            actors = (await call("list_actors"))["actors"]
            return [(each["name"], each["last_error"]) for each in actors if each["state"] not in ("ready", "idle")]

        async def not_embedded():
            status = await call("embedding_status")
            return (status.get("trouble") or status["embedded"] != status["sections"]) and status

        checks = {
            "processes that do not serve": ("healing", not_serving),
            "edits that are not indexed": ("healing", load.sources.stale),
            "vectors": ("healing", not_embedded),
            "unfinished recordings": ("healing", lambda: unfinished_recordings(self._doors)),
            "pattern files": ("stores", lambda: call("check_patterns")),
            **{ledger.name: ("writes", ledger.verify) for ledger in load.ledgers},
        }
        self._findings.trace(f"the books {when}")
        for what, (judge, fault) in checks.items():
            await settles(self._findings, judge, f"{what} {when}", fault)

    async def _crash_and_restart(self):
        await self._sample()
        self._findings.trace("kill launcher")
        self._system.launcher.kill()
        killed_at = time.monotonic()
        await asyncio.to_thread(judge_leftovers, self._resources.lives, self._findings)
        self._device.record.silences.append(Silence("a restart", killed_at, await self._device.heard()))
        self._system.stop()
        self._pids = {}
        await asyncio.to_thread(self._system.start)
