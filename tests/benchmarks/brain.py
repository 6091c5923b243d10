"""The brain over HTTP with many stored summaries, idle and while a model is generating.

python -m tests.benchmarks.brain [--summaries 100000] [--peer PATH_TO_THE_ORIGINAL_BRAIN]
"""

import argparse
import http.client
import inspect
import json
import random
import sqlite3
import subprocess
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import psutil

from actors.brain.store import timestamp
from tests.actors.brain.original_file import write_original
from tests.benchmarks.common import percentile, table
from tests.support.models import tiny_model
from tests.support.system import System, free_port, wait_for

SUMMARY = (
    "Validates the order against the stock, and retries twice if the warehouse is busy. It holds a lock meanwhile."
)


def name_of(number):
    return "New" if number % 50 == 0 else f"handleOrder{number}"


def file_of(number):
    return f"internal/area{number // 500}/part{number // 20}.go"


def id_of(number):
    return f"shop::{file_of(number)}::{name_of(number)}"


def fill(path, size, adrs=200):
    """In the original's format, so that both programs serve the same data."""
    now, dice = timestamp(time.time()), random.Random(0)
    pairs = {(name_of(dice.randrange(size)), name_of(dice.randrange(size))) for _ in range(size // 5)}
    with closing(sqlite3.connect(path)) as db, db:
        rows = ((id_of(n), name_of(n), SUMMARY, "[]", now) for n in range(size))
        db.executemany("INSERT INTO semantic_summaries VALUES (?, ?, ?, ?, ?)", rows)
        rows = ((f"{a}::{b}", a, b, dice.randint(1, 9), now) for a, b in sorted(pairs))
        db.executemany("INSERT INTO context_patterns VALUES (?, ?, ?, 'edit', ?4, ?4, 1, ?5)", rows)
        rows = ((f"n{n}", json.dumps([f"internal/area{n}/**/*.go"]), now) for n in range(adrs))
        db.executemany("INSERT INTO adrs VALUES (?, 'Own data', 'accepted', '', 'No sharing.', '', ?2, ?3, ?3)", rows)


def packet_request(dice, size):
    root = dice.randrange(size)
    snapshot = {
        "root_node_id": id_of(root),
        "root_name": name_of(root),
        "root_type": "function",
        "root_file": file_of(root),
        "callee_names": [name_of(dice.randrange(size)) for _ in range(10)],
        "caller_names": [name_of(dice.randrange(size)) for _ in range(10)],
        "applicable_rules": [{"rule_id": f"r{n}", "severity": "warning", "description": "No SQL."} for n in range(5)],
        "active_claims": [{"agent_id": f"a{n}", "scope": f"internal/area{n}", "scope_type": "dir"} for n in range(3)],
        "task_context": "fix the retry when the warehouse is busy",
    }
    return "POST", "/v1/context-packet", json.dumps({"phase": "development", "snapshot": snapshot}).encode()


def summary_request(dice, size):
    return "GET", f"/v1/summary/{quote(id_of(dice.randrange(size)), safe=':')}", None


def timed(port, make, size, seconds):
    dice, samples, ends = random.Random(1), [], time.monotonic() + seconds
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        while time.monotonic() < ends:
            request, began = make(dice, size), time.perf_counter()
            connection.request(*request)
            reply = connection.getresponse()
            assert reply.read() and reply.status == 200
            samples.append((time.perf_counter() - began) * 1000)
    return f"{percentile(samples, 0.5):.2f} / {percentile(samples, 0.99):.2f}"


def row(label, port, size):
    return label, timed(port, packet_request, size, 6), timed(port, summary_request, size, 6)


@contextmanager
def generating(system):
    code, done, written = inspect.getsource(argparse), threading.Event(), []

    def ingest(lane):
        for start in range(lane * 600, len(code), 2400):
            if done.is_set():
                return
            body = {"node_id": f"load{start}", "code": code[start : start + 600]}
            written.append(system.brain.post("/v1/ingest", json=body).json()["llm_used"])

    lanes = [threading.Thread(target=ingest, args=(lane,)) for lane in range(4)]
    for lane in lanes:
        lane.start()
    wait_for(lambda: any(written), 60)
    before = len(written)
    yield
    assert all(lane.is_alive() for lane in lanes), "the model ran out of work"
    print(f"The model finished {len(written) - before} ingests meanwhile.")
    done.set()
    for lane in lanes:
        lane.join()


def peer_row(peer, folder, size):
    port, config = free_port(), folder / "peer.json"
    keys = {"port": port, "db_path": str(folder / "peer.sqlite"), "ollama_url": f"http://127.0.0.1:{free_port()}"}
    config.write_text(json.dumps(keys))
    options = {"env": {"BRAIN_CONFIG": str(config), "HOME": str(folder)}, "stdout": subprocess.DEVNULL}
    subprocess.run([peer, "summaries"], check=True, **options)  # It makes its own tables and indexes.
    fill(folder / "peer.sqlite", size)
    with subprocess.Popen([peer, "serve"], stderr=subprocess.DEVNULL, **options) as process:
        try:
            wait_for(lambda: psutil.Process(process.pid).net_connections())
            return row("Synapses Intelligence, idle", port, size)
        finally:
            process.kill()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--summaries", type=int, default=100_000)
    parser.add_argument("--peer")
    options = parser.parse_args()
    size = options.summaries
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fill(write_original(folder / "brain.sqlite"), size)
        began = time.monotonic()
        with System(folder, {"brain": {"db_path": folder / "brain.sqlite", "gguf_path": tiny_model()}}) as system:
            print(f"Imported {size} summaries and was ready in {time.monotonic() - began:.1f} s.")
            system.stop()
            system.start()
            port = system.settings["brain"]["port"]
            rows = [row("Synapse, idle", port, size)]
            with generating(system):
                rows.append(row("Synapse, generating", port, size))
            print(f"The brain holds {psutil.Process(system.pid('brain')).memory_info().rss / 2**20:.0f} MB.")
        if options.peer:
            rows.append(peer_row(options.peer, folder, size))
    table(("p50 / p99 ms", "Packet", "Summary"), rows)


if __name__ == "__main__":
    main()
