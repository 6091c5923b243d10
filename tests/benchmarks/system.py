"""Start-up, restart, idle CPU, memory, and a call over a WebSocket: python -m tests.benchmarks.system"""

import json
import os
import signal
import statistics
import tempfile
import time
from pathlib import Path

import psutil
from websockets.sync.client import connect

from tests.benchmarks.common import Caller, table, timed
from tests.support.restim import SimulatedRestim
from tests.support.system import System, wait_for

NO_PROVIDERS = {"ollama_url": "", "lm_studio_url": ""}
DOCS = Path(__file__).parents[2] / "docs"
PARTS = {"notes": {"vault": DOCS}, "code": {"repos": [DOCS.parent / "bus"]}, "brain": {}, "agent": NO_PROVIDERS}
KILLED = ("indexer", "engine.primary", "gateway", "hub")
MCP_HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def processes_of(system):
    launcher = psutil.Process(system.launcher.pid)
    return [launcher, *launcher.children(recursive=True)]


def memory(system):
    held = [each.memory_full_info().pss / 1e6 for each in processes_of(system)]
    return f"{sum(held):.0f} MB in {len(held)} processes; the largest {max(held):.0f} MB"


def idle_percent(system, seconds=15):
    def used():  # The scheduler's own count: clock ticks are too coarse for a process that sleeps.
        threads = [thread for process in running for thread in Path(f"/proc/{process.pid}/task").iterdir()]
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    wait_for(lambda: not any(child.children() for child in processes_of(system)[0].children()), 90, 0.5)  # Indexing.
    time.sleep(2)
    running = processes_of(system)
    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds * 100


def seconds_to_start(system):
    system.stop()
    began = time.perf_counter()
    system.start()
    return time.perf_counter() - began


def seconds_to_replace(system, name):
    pid, began = system.pid(name), time.perf_counter()
    os.kill(pid, signal.SIGKILL)
    system.wait_until_replaced(name, pid)
    return time.perf_counter() - began


def websocket_ms(system):
    with connect(system.url().replace("http", "ws") + "/ws/bus", proxy=None) as socket:
        return statistics.median(timed(lambda: socket.send('{"id": 1, "op": "get_status"}') or socket.recv(), 500))


def call_a_tool(system):
    tool = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_status", "arguments": {}}}
    Caller(system.url())("POST", "/mcp", json.dumps(tool), MCP_HEADERS)


def rows(folder, restim):
    with System(folder / "without", PARTS) as system:
        yield "Idle CPU without the device", f"{idle_percent(system):.1f} % of a core"
    with System(folder / "all", PARTS | {"restim": {"instances": [restim.instance()]}}) as system:
        ready_s = statistics.median(seconds_to_start(system) for _ in range(5))
        yield "Idle CPU with a device connected", f"{idle_percent(system):.1f} % of a core"
        yield "Memory (PSS) at rest", memory(system)
        call_a_tool(system)
        yield "Memory once MCP is in use", memory(system)
        yield "`get_status` over a WebSocket, p50", f"{websocket_ms(system):.1f} ms"
        yield "From start to ready, median of five", f"{ready_s:.1f} s"
        back = (f"{name} {seconds_to_replace(system, name):.1f} s" for name in KILLED)
        yield "A killed process serves again after", ", ".join(back)


def main():
    with tempfile.TemporaryDirectory() as folder, SimulatedRestim() as restim:
        table(["The system", "Result"], list(rows(Path(folder), restim)))


if __name__ == "__main__":
    main()
