"""`synapse simulate`."""

import argparse
import asyncio
import sys
import time
from pathlib import Path

from actors.engine.calibration import DEFAULTS, parse_ini
from actors.simulator.feeds import SENSORS, Feeds, path_of
from actors.simulator.model import RestimModel
from actors.simulator.server import HOST, Ports, Simulator
from bus import BusError, Code
from bus.loop import on_stop_signal, run
from gateway.cli import COMMANDS


def _show(model: RestimModel) -> None:
    now = time.monotonic()
    alpha, beta = model.axes["POSITION_ALPHA"].at(now), model.axes["POSITION_BETA"].at(now)
    meter = ("#" * round(model.volume(now) * 20)).ljust(20)
    state = "playing" if model.playing else "stopped"
    line = f"{state}  V0 [{meter}] {model.volume(now):.3f}  output {model.output(now):.3f}  at {alpha:+.2f} {beta:+.2f}"
    print(f"\r{line}", end="", file=sys.stderr, flush=True)


def simulate(arguments: list[str]) -> int:
    def trace(now: float, line: bytes) -> None:
        if options.trace:
            print(f"{now:.6f} {line.decode(errors='backslashreplace')}", flush=True)

    async def main() -> None:
        stopping = asyncio.Event()
        on_stop_signal(stopping.set)
        async with simulator.running():
            print(
                f"Simulating Restim on {HOST}: TCode {ports.tcode}, REST {ports.rest}, WebSocket {ports.websocket}",
                flush=True,
            )
            urls = ", ".join(map(path_of, SENSORS))
            print(f"Sensors under ws://{HOST}:{ports.websocket}: {urls}", file=sys.stderr)
            feeding = asyncio.create_task(feeds.run())
            while not stopping.is_set():
                if simulator.exited.done():
                    raise BusError(Code.INVALID, f"Restim would have exited here: {simulator.exited.result()}.")
                if sys.stderr.isatty() and not options.trace:
                    _show(model)
                await asyncio.sleep(0.1)
            feeding.cancel()

    parser = argparse.ArgumentParser("synapse simulate", description=COMMANDS["simulate"][2])
    parser.add_argument("--tcode-port", type=int, default=Ports.tcode, metavar="N", help="TCP and UDP; 0 takes any")
    parser.add_argument("--rest-port", type=int, default=Ports.rest, metavar="N", help="default: %(default)s")
    parser.add_argument("--websocket-port", type=int, default=Ports.websocket, metavar="N", help="for the sensors")
    parser.add_argument("--ini", type=Path, metavar="FILE", help="a restim.ini to take ids and limits from")
    parser.add_argument("--master", type=float, default=0.1, help="the volume in Restim's window, 0..1")
    parser.add_argument("--playing", action="store_true", help="begin as if Start had been pressed")
    parser.add_argument("--bpm", type=float, default=65, help="the simulated heart rate at rest, 20..255")
    parser.add_argument("--trace", action="store_true", help="print each line received, with its time")
    options = parser.parse_args(arguments)
    ports = Ports(options.websocket_port, options.tcode_port, options.rest_port)
    if not 0 <= options.master <= 1 or not all(0 <= port <= 65535 for port in vars(ports).values()):
        parser.error("--master is 0..1, and a port is 0..65535")
    if not 20 <= options.bpm <= 255:
        parser.error("--bpm is 20..255")
    model = RestimModel(
        parse_ini(options.ini.read_text("utf-8-sig", "replace")) if options.ini else DEFAULTS, options.master
    )
    if options.playing:
        model.start(time.monotonic())
    simulator = Simulator(model, ports, trace)
    feeds = Feeds(simulator, options.bpm)
    run(main())
    return 0
