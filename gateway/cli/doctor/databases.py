"""Whether a SQLite file is sound."""

import sqlite3
from pathlib import Path

from actors.upkeep.database import is_sound
from gateway.cli.doctor.finding import Findings, problem, unwritable


def database(path: Path, cure: str) -> Findings:
    """Nothing, if it is sound or yet to be made."""
    if faults := [*unwritable(path)] or [*unwritable(path.parent)]:
        yield from faults
        return
    try:
        # Twice, since a writer that begins during a look can make it seem damaged.
        if path.exists() and not (is_sound(path) or is_sound(path)):
            yield problem(f"{path} is damaged.", cure)
    except sqlite3.DatabaseError as error:
        yield problem(f"SQLite cannot open {path}: {error}.", "Keep it on a local disk, as a file of yours.")
