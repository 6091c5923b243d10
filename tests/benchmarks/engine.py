"""Frame timing and the emergency stop, at the far end of the wire: python -m tests.benchmarks.engine

Arrivals are stamped by the kernel (Linux), so a busy reader cannot blur them.
"""

import asyncio
import ctypes
import inspect
import itertools
import json
import os
import resource
import shutil
import socket
import struct
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from websockets.sync.client import connect

from bus import BusError, Client, ConnectionFile, Role
from bus.loop import run
from tests.benchmarks.common import Caller, background, percentile, table
from tests.support.models import tiny_model
from tests.support.restim import SimulatedRestim, post, state
from tests.support.system import System, wait_for

SECONDS, STOPS = 15, 200
SO_TIMESTAMPNS = 35
ME = ("-m", "tests.benchmarks.engine")


class Wire:
    """Takes one connection, and keeps (Unix time of arrival, bytes)."""

    def __init__(self):
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.port, self.arrivals = self._server.getsockname()[1], []
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        connection, _ = self._server.accept()
        with suppress(OSError, ValueError):
            while True:
                data, ((_, _, stamp),), _, _ = connection.recvmsg(65_536, 64)
                seconds, nanoseconds = struct.unpack("qq", stamp)
                self.arrivals.append((seconds + nanoseconds / 1e9, data))

    def timing(self, since, hertz):
        times = [at for at, _ in self.arrivals if at > since]
        gaps = [(later - earlier) * 1000 for earlier, later in itertools.pairwise(times)]
        errors = [abs(gap - 1000 / hertz) for gap in gaps]
        return [f"{len(gaps) / (times[-1] - times[0]):.2f}", f"{percentile(errors, 0.99):.2f}", f"{max(gaps):.1f}"]


async def sleep_after_work(port):
    """The plain way to write the loop, with next to no work."""
    _, writer = await asyncio.open_connection("127.0.0.1", int(port))
    print(flush=True)
    while True:
        writer.write(b"V05000I20\n")
        await writer.drain()
        await asyncio.sleep(0.02)


async def flood(file):
    async def caller():
        while True:
            with suppress(BusError):
                await bus.call_named("engine.state", {})

    bus = Client(ConnectionFile(Path(file)), Role.MODEL)
    await bus.connected()
    print(flush=True)
    await asyncio.gather(*(caller() for _ in range(500)))


@contextmanager
def playing(folder, hertz, **parts):
    wire = Wire()
    with SimulatedRestim() as restim:
        instance = restim.instance() | {"tcode_port": wire.port}
        with System(
            folder, {"restim": {"instances": [instance]}, "engine": {"update_rate_hz": hertz}, **parts}
        ) as system:
            wait_for(lambda: system.http.post("/api/arm").is_success)
            post(system, "/restim/start")
            post(system, "/volume", value=0.5)
            post(system, "/patterns/play", name="circle")
            yield system, wire


@contextmanager
def indexing_and_generating(system):
    def repeat(work):
        with httpx.Client(timeout=120, trust_env=False) as http:
            while not done.is_set():
                work(http)

    def ingest(http):
        code = f"# {next(numbers)}\n{source}"
        assert http.post(system.url("brain") + "/v1/ingest", json={"node_id": code[:9], "code": code}).json()[
            "llm_used"
        ]

    def index(http):
        with connect(system.url().replace("http", "ws") + "/ws/bus", proxy=None) as socket:
            socket.send(json.dumps({"id": 1, "op": "index_notes", "body": {"full": True}}))
            assert json.loads(socket.recv())["type"] == "reply"

    done, numbers, source = threading.Event(), itertools.count(), inspect.getsource(Wire)
    ingest(httpx.Client(timeout=120, trust_env=False))
    works = [ingest] * 4 + [index]
    threads = [threading.Thread(target=repeat, args=[work]) for work in works]
    for thread in threads:
        thread.start()
    yield
    done.set()
    for thread in threads:
        thread.join()


def timing_rows(label, system, wire, hertz, *, compare=False):
    with ExitStack() as stack:
        if compare:
            stack.enter_context(background(*ME, "plain", (plain := Wire()).port))
        since = time.time()
        time.sleep(SECONDS)
        rows = [[f"Engine, {label}", *wire.timing(since, hertz)]]
        assert state(system)["armed"]
        return rows + ([[f"Sleep-after-work asyncio, {label}", *plain.timing(since, hertz)]] if compare else [])


def give_up_real_time():
    """What we start from here on runs as it does for a user who may not have it."""
    drop_capability, sys_nice = 24, 23
    resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
    ctypes.CDLL(None).prctl(drop_capability, sys_nice)


def has_real_time(system):
    return os.sched_getscheduler(system.pid("engine.primary")) == os.SCHED_RR


def stop_row(label, system, wire):
    http, times = Caller(system.url()), []
    for number in range(STOPS):
        time.sleep(0.02 + number % 20 / 1000)  # At every phase of the tick.
        seen, began = len(wire.arrivals), time.time()
        assert json.loads(http("POST", "/api/emergency-stop"))["status"] == "ok"
        at = wait_for(lambda seen=seen: next((at for at, data in wire.arrivals[seen:] if b"V00000\n" in data), None))
        times.append((at - began) * 1000)
    return [label, f"{percentile(times, 0.5):.1f}", f"{percentile(times, 0.99):.1f}"]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for copy in range(150):
            shutil.copytree(
                Path(__file__).parents[2] / "docs", folder / "vault" / str(copy), ignore=shutil.ignore_patterns("*.png")
            )
        parts, timing = {"notes": {"vault": folder / "vault"}, "brain": {"gguf_path": tiny_model()}}, []
        with playing(folder / "allowed", 50, **parts) as (system, wire):
            if has_real_time(system):
                with indexing_and_generating(system):
                    timing += timing_rows("under load, real-time priority allowed", system, wire, 50, compare=True)
        give_up_real_time()
        with playing(folder / "busy", 50, **parts) as (system, wire), indexing_and_generating(system):
            assert not has_real_time(system)
            timing += timing_rows("under load", system, wire, 50, compare=True)
        with playing(folder / "fast", 100) as (system, wire):
            timing += timing_rows("100 Hz, idle", system, wire, 100)
        with playing(folder / "idle", 50) as (system, wire):
            timing += timing_rows("idle", system, wire, 50, compare=True)
            stops = [stop_row("Idle", system, wire)]
            with background(*ME, "flood", system.home / "connection.json"):
                stops.append(stop_row("With 500 callers flooding the hub and the engine", system, wire))
    table(["Loop", "Hz", "p99 interval error, ms", "Longest gap, ms"], timing)
    print()
    table([f"Emergency stop, from HTTP request to zero on the wire, {STOPS} times", "p50 ms", "p99 ms"], stops)


if __name__ == "__main__":
    main() if len(sys.argv) == 1 else asyncio.run(sleep_after_work(sys.argv[2])) if sys.argv[1] == "plain" else run(
        flood(sys.argv[2])
    )
