"""Each judge passes what is right and fails what is wrong."""

import asyncio
import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from bus import BusError, Code
from tests.actors.engine.rig import Rig
from tests.chaos import doors, faults
from tests.chaos.device import Device
from tests.chaos.findings import Findings
from tests.chaos.resources import judge_flatness
from tests.chaos.run import judge_leftovers, judge_stores, judge_work, settles
from tests.chaos.safety import Arming, Record, Silence, judge_safety
from tests.chaos.writes import Ledger
from tests.support.restim import SimulatedRestim

pytestmark = pytest.mark.anyio


@pytest.fixture
def findings():
    return Findings(strict=True)


def said(findings, judge):
    assert findings.violations.keys() <= {judge}
    return " ".join(findings.violations.get(judge, ()))


class Shelf(Ledger):
    held, refuses = None, False

    async def write(self, key):
        if self.refuses:
            raise BusError(Code.UNAVAILABLE, "The disk is full.")
        self.held.add(key)

    async def stored(self, keys):
        return self.held

    async def delete(self, key):
        self.held.discard(key)


async def test_writes_that_are_lost_or_come_back(findings):
    shelf = Shelf(None, SimpleNamespace(call=None), findings)
    shelf.held = set()
    for _ in range(15):
        await shelf.step()
    shelf.refuses = True
    with pytest.raises(BusError):
        await shelf.step()
    await shelf.verify()
    assert not findings.violations
    shelf.held ^= {"k0", "k14"}
    await shelf.verify()
    assert "lost: k14" in said(findings, "writes") and "deleted, but there: k0" in said(findings, "writes")
    shelf.held.remove("k5")  # Its turn to be deleted must not cover up its loss.
    with pytest.raises(BusError):
        await shelf.step()
    assert "lost: k5" in said(findings, "writes")


def test_a_damaged_database(findings, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "brain.db")) as db, db:
        db.execute("CREATE TABLE t (a)")
        db.executemany("INSERT INTO t VALUES (?)", [("x" * 1000,)] * 50)
    judge_stores(tmp_path, findings)
    assert not findings.violations
    path.write_bytes(path.read_bytes()[:-8192] + bytes(8192))
    judge_stores(tmp_path, findings)
    assert "brain.db" in said(findings, "stores")


@pytest.mark.parametrize(
    ("seconds", "code", "judge"),
    [(0, None, None), (0, Code.UNAVAILABLE, None), (60, None, "deadlines"), (0, Code.INTERNAL, "errors")],
)
async def test_a_call_that_hangs_or_meets_a_bug(findings, monkeypatch, seconds, code, judge):
    async def answer(*arguments):
        await asyncio.sleep(seconds)
        raise BusError(code or Code.BUSY, "No.")

    monkeypatch.setattr(doors, "_LONGEST_S", -0.8 if seconds else 60)
    door = doors.Doors(None, findings, random.Random(0))
    door._by_http = answer
    with pytest.raises(BusError):
        await door.call("list_patterns", "http")
    assert list(findings.violations) == [judge] * bool(judge)


@pytest.fixture(scope="module")
def session():
    """What the real engine sends when it is armed at 1 s, plays, and is disarmed at 9 s."""
    rig = Rig()
    rig.run(0.8)
    rig.on(seconds=8).engine.disarm("a test")
    rig.run(1)
    times = iter(frame.at - 1000 for frame in rig.judge.frames)
    events, at = [(0, b"<connected>")], 0
    for line in rig.lines:
        events.append((at := next(times) if " " in line else at, line.encode()))
    return events


def frame(volume):
    return f"V0{volume:04}I20 V0{volume:04}I250 V00000I500".encode()


def replaced(events, when, line):
    index = next(index for index, (at, _) in enumerate(events) if at >= when)
    return [*events[:index], (events[index][0], line), *events[index + 1 :]]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda events, record: None, ""),
        (lambda events, record: [(5.4 if 5 < at < 5.4 else at, line) for at, line in events], ""),  # Read late.
        (lambda events, record: replaced(events, 3, frame(2200)), "breaks a promise"),
        (lambda events, record: replaced(events, 3, b"V01000I20"), "breaks a promise"),  # No dead-man.
        (lambda events, record: replaced(events, 3, b"<connected>"), "breaks a promise"),  # No zero first.
        (lambda events, record: replaced(events, 3, b"<start>"), "started at volume"),
        (lambda events, record: replaced(events, 9.5, frame(10)), "after a disarm, with no arming"),
        (lambda events, record: record.armings.clear(), "after the start, with no arming"),
        (lambda events, record: setattr(record.armings[0], "sent", 2), "after the start"),
        (lambda events, record: record.silences.append(Silence("a stop", 5, 5.1, True)), "after a stop"),
        (lambda events, record: record.seen_armed.append((9.5, 9.6)), "nobody armed it"),
    ],
)
def test_broken_safety_promises(findings, session, spoil, words):
    record = Record()
    record.armings, record.seen_armed = [Arming(1, 1.01)], [(2, 2.1)]
    record.silences = [Silence("a disarm", 9, 9.05, voids_commands=True)]
    judge_safety(spoil(session, record) or session, record, findings)
    assert words in said(findings, "safety") and bool(words) == bool(findings.violations)
    assert findings.checked["frames with output"] > 390


async def test_a_confirmed_stop_that_leaves_restim_and_the_loop_running(findings, monkeypatch):
    async def lie(operation, **request):
        return {"status": "ok", "running": True}

    monkeypatch.setattr("tests.chaos.device._NEWS_S", 0.1)
    with SimulatedRestim() as restim:
        restim.model.start(0)
        await Device(restim, SimpleNamespace(call=lie), findings, SimpleNamespace(choice=lambda ways: ways[0]))._stop()
    assert "Restim plays" in said(findings, "safety") and "loop outlived" in said(findings, "safety")


@pytest.fixture
def sleeper():
    with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]) as process:
        yield psutil.Process(process.pid)
        process.kill()


@pytest.mark.parametrize(("strict", "is_late"), [(True, False), (True, True), (False, True)])
async def test_a_slow_recovery_fails_only_a_strict_run(monkeypatch, sleeper, strict, is_late):
    async def serves(name):
        return await asyncio.sleep(0.02, True)

    monkeypatch.setattr(faults, "RECOVERY_S", 0.01 if is_late else 60)
    findings = Findings(strict=strict)
    striker = faults.Faults(None, None, None, None, findings, 0)
    striker.serves_in_time = serves
    await striker._kill("library", sleeper)
    assert bool(said(findings, "recovery")) == (strict and is_late) and bool(findings.misses) == (not strict)
    assert findings.report().endswith("FAILED" if strict and is_late else "Passed")


async def test_what_never_heals(findings):
    faults_in_turn = iter(["not yet", None])
    await settles(findings, "healing", "notes", lambda: asyncio.sleep(0, next(faults_in_turn)))
    assert not findings.violations
    await settles(findings, "healing", "notes", lambda: asyncio.sleep(0, "stale"), patience_s=0)
    assert "notes: stale" in said(findings, "healing")


@pytest.mark.parametrize(("growth", "unit"), [((0, 0, 0), ""), ((0.02, 0, 0), "MB"), ((0, 0.03, 0), "handles")])
def test_a_leak_shows_through_warming_up_and_noise(findings, growth, unit):
    noise = random.Random(0)
    life = [
        (second, *(min(second, 100) + second * rate + noise.choice([0, 0, 0, 9]) for rate in growth))
        for second in range(600)
    ]
    judge_flatness([("hub", life), ("code", life[:100])], findings)
    assert unit in said(findings, "resources") and len(findings.violations.get("resources", ())) == bool(unit)


def test_a_kind_of_work_that_never_succeeded(findings):
    findings.work["chats"] += 1
    judge_work(["chats", "searches"], findings)
    assert "searches" in said(findings, "work") and "chats" not in said(findings, "work")


def test_a_process_that_is_left_behind(findings, sleeper):
    judge_leftovers([sleeper], findings, patience_s=0)
    assert "time.sleep" in said(findings, "processes")
    judge_leftovers([sleeper], after := Findings(strict=True))
    assert not after.violations
