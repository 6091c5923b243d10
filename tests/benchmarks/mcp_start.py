"""The first MCP request, and what loading the SDK costs a stop: `python -m tests.benchmarks.mcp_start`."""

import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.benchmarks.common import Caller, table, timed
from tests.support.restim import device_system

CALL = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_status"}})
HEADERS = {"Accept": "application/json", "Content-Type": "application/json"}


def after_a_restart(system, *, used_before):
    """The first request's milliseconds, those of the stops sent meanwhile, and the gateway's megabytes before it."""
    if not used_before:
        (system.home / "mcp.used").unlink(missing_ok=True)
    psutil.Process(old := system.pid("gateway")).kill()
    gateway = psutil.Process(system.wait_until_replaced("gateway", old)["pid"])
    time.sleep(2)
    mcp, rest, megabytes = Caller(system.url()), Caller(system.url()), gateway.memory_info().rss / 1e6
    rest("POST", "/api/emergency-stop")  # Opens the connection.
    stops = []
    with ThreadPoolExecutor() as pool:
        first = pool.submit(timed, lambda: mcp("POST", "/mcp", CALL, HEADERS), 1)
        while not (stops and first.done()):
            time.sleep(0.01)
            stops += timed(lambda: rest("POST", "/api/emergency-stop"), 1)
    return first.result()[0], stops, megabytes


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder, device_system(folder) as system:
        for name, used_before in [("never used", False), ("used before", True)]:
            first, stops, sizes = zip(
                *(after_a_restart(system, used_before=used_before) for _ in range(5)), strict=True
            )
            every = [ms for run in stops for ms in run]
            figures = [statistics.median(first), statistics.median(every), max(every), statistics.median(sizes)]
            rows.append([name, *(f"{figure:.1f}" for figure in figures)])
    table(["MCP in this home", "First request, ms", "Stop meanwhile, p50", "Stop, worst", "Gateway before, MB"], rows)


if __name__ == "__main__":
    main()
