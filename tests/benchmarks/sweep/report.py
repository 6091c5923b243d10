"""Tables from the figures at the usual size and at ten times that."""

from statistics import median

from tests.benchmarks.common import table
from tests.benchmarks.sweep.samples import PARTS

DOORS = ("bus", "HTTP", "MCP", "CLI")
_WORST = 8


def _ms(value):
    return f"{value:.0f}" if value >= 10 else f"{value:.1f}"


def _pair(usual, large):
    return f"{_ms(usual)} / {_ms(large)}"


def _cells(usual, large, columns):
    return [_pair(usual.ms[each], large.ms[each]) if each in usual.ms else "" for each in columns]


def _own(figure):
    """Its time with the least in the way."""
    return figure.ms.get("bus") or figure.ms["running"]


def by_part(pairs):
    def row(part, own):
        cells = []
        for door in DOORS:
            times = [(usual.ms[door], large.ms[door]) for usual, large in own.values() if door in usual.ms]
            cells.append(_pair(*map(median, zip(*times, strict=True))) if times else "")
        slowest = max(own, key=lambda name: _own(own[name][1]))
        return [part.capitalize(), len(own), *cells, f"`{slowest}` {_cells(*own[slowest], ['bus'])[0]}"]

    parts = {part: {n: p for n, p in pairs.items() if p[0].part == part and "bus" in p[0].ms} for part in PARTS}
    rows = [row(part, own) for part, own in parts.items() if own]
    table(["Part", "Operations", "Bus", *DOORS[1:], "Slowest, on the bus"], rows)


def operations(pairs):
    rows = [[f"`{name}`", *_cells(*pair, DOORS)] for name, pair in pairs.items() if "bus" in pair[0].ms]
    table(["Operation", "Bus", *DOORS[1:]], rows)


def commands(pairs):
    columns = ("running", "alone")
    rows = [
        ["`{}`{}{}".format(*name.partition(",")), *_cells(*pair, columns)]
        for name, pair in pairs.items()
        if "running" in pair[0].ms
    ]
    table(["Command", "With Synapse running", "Without"], rows)


def gaps(pairs):
    """A job may grow as its reply does, or tenfold if it has to look at all the data."""

    def unneeded(usual, large):
        needed = 10 if usual.scans else max(1, large.reply_bytes / usual.reply_bytes)
        return _own(large) - _own(usual) * needed

    def worst(times):
        return [f"`{name}` {_ms(ms)}" for name, ms in sorted(times.items(), key=lambda each: -each[1])[:_WORST]]

    def overhead(doors):
        return {
            f"{name}, {door}": large.ms[door] - large.ms["bus"]
            for name, (_, large) in pairs.items()
            for door in doors
            if door in large.ms
        }

    columns = {
        "Growth beyond the job's": worst({name: unneeded(*pair) for name, pair in pairs.items()}),
        "HTTP or MCP, over the bus": worst(overhead(["HTTP", "MCP"])),
        "`synapse call`, over the bus": worst(overhead(["CLI"])),
        "Slowest operation": worst({name: large.ms["bus"] for name, (_, large) in pairs.items() if "bus" in large.ms}),
    }
    table(list(columns), [[own[n] if n < len(own) else "" for own in columns.values()] for n in range(_WORST)])
