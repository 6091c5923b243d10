"""What the commands that need no running system share. Standard library only, as they start on every turn."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import wraps

from actors.upkeep.errors import Trouble

_Command = Callable[[list[str]], int]
CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "\ufffd")


def command(run: Callable[[list[str]], None]) -> _Command:
    @wraps(run)
    def wrapped(argv: list[str]) -> int:
        try:
            run(argv)
        except Trouble as error:
            say(f"synapse: {error}")
            return 1
        return 0

    return wrapped


def with_text(parser: argparse.ArgumentParser, argv: list[str], name: str) -> tuple[argparse.Namespace, str]:
    """The options, and all the other arguments as one text."""
    parser.add_argument("--help", action="help", help="show this help")
    arguments, rest = parser.parse_known_args(["--help"] if argv == ["-h"] else argv)
    if "--" in rest:
        rest.remove("--")
    elif unknown := [word for word in rest if word.startswith("--") and " " not in word and len(rest) > 1]:
        parser.error(f"unknown option {unknown[0]}; to search for it, put -- before it")
    if not rest:
        parser.error(f"{name} is missing")
    return arguments, " ".join(rest)


def progress_line(doing: str, things: str) -> Callable[[int, int], None]:
    """One line redrawn on a terminal. Elsewhere a line every ten seconds, so that a long wait is not silent."""
    last = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal last
        line = f"{doing} {done:,} of {total:,} {things}" if done < total else ""
        if sys.stderr.isatty():
            bar = f"[{'#' * (20 * done // total):<20}] " if line else ""
            # Spaces, as the older Windows console shows the code for erasing a line instead of obeying it.
            print(f"\r{bar + line:<79}\r", end="", file=sys.stderr, flush=True)
        elif line and time.monotonic() > last + 10:
            last = time.monotonic()
            say(line)

    return show


def say(line: str) -> None:
    print(line.translate(CONTROLS).replace("\n", " "), file=sys.stderr, flush=True)
