"""Takes the figures at one size."""

import json
import time
from dataclasses import dataclass, field
from statistics import median

from tests.benchmarks.common import timed
from tests.benchmarks.sweep.commands import COMMANDS
from tests.benchmarks.sweep.doors import Bus, Cli, Http, Mcp
from tests.benchmarks.sweep.samples import SAMPLES, declared
from tests.benchmarks.sweep.world import world
from tests.support.restim import turn_on

_ENOUGH_S, _MOST_RUNS = 0.03, 31


@dataclass
class Figure:
    part: str
    scans: bool
    reply_bytes: int = 0
    ms: dict[str, float] = field(default_factory=dict)  # By interface.


def once(door, spec, bus, folder):
    sample = SAMPLES[spec.name]
    try:
        result = door.send(spec, sample.request | (sample.before(bus, folder) or {}), sample.to)
        sample.after(bus, folder)
    except Exception as error:
        error.add_note(f"In {spec.name}, through {door.name}")
        raise
    return result


def _median_of(run, least):
    times, began = [], time.monotonic()
    while len(times) < least or (time.monotonic() - began < _ENOUGH_S and len(times) < _MOST_RUNS):
        times.append(run())
    return median(times)


def _operation(part, spec, doors, folder):
    bus = doors[0]
    reply = once(bus, spec, bus, folder)[1]  # The first call may wake a worker or fill a cache.
    figure = Figure(part, SAMPLES[spec.name].scans, len(json.dumps(reply)))
    for door in doors:
        if door.offers(spec):
            least = 1 if door.name == "CLI" else 3
            figure.ms[door.name] = _median_of(lambda door=door: once(door, spec, bus, folder)[0], least)
    return figure


def _command(command, system, label, figure):
    def run():
        began = time.perf_counter()
        figure.reply_bytes = len(system.run(*command.line.split()).stdout)
        return (time.perf_counter() - began) * 1000

    figure.ms[label] = _median_of(run, 3)


def _ms_to_zero(system):
    turn_on(system, above=0)
    began = time.monotonic()
    system.run("estop")
    return (next(at for at, line in list(system.restim.events) if at > began and line == b"V00000") - began) * 1000


def measure(folder, scale, wanted, *, cli=True):
    """By operation or command line. `wanted` is asked with a part and that name."""
    figures = {}
    commands = {each.name: each for each in COMMANDS if wanted(each.part, each.line.split()[0])}
    with world(folder, scale) as system:
        with Bus.joined(system) as bus:
            doors = [bus, Http(system), Mcp(system), *([Cli(system)] if cli else [])]
            doors[2].send(declared()["read_guide"][1], {})  # It loads the SDK.
            for name, (part, spec) in declared().items():
                if name in SAMPLES and wanted(part, name):
                    figures[name] = _operation(part, spec, doors, folder)
        for name, command in commands.items():
            figures[name] = Figure(command.part, command.scans)
            _command(command, system, "running", figures[name])
        if "synapse estop" in commands:
            to_zero = median(_ms_to_zero(system) for _ in range(9))
            figures["synapse estop, until the zero is sent"] = Figure("device", False, 1, {"running": to_zero})
        figures["synapse down"] = Figure("system", False, 1, {"running": timed(lambda: system.run("down"), 1)[0]})
        for name, command in commands.items():
            if not command.needs_system:
                _command(command, system, "alone", figures[name])
    return figures
