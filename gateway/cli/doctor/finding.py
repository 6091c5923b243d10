"""What a check says. A problem keeps a part that is on from working; a warning does not."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from actors.installed import shell_line
from actors.upkeep.errors import Trouble
from bus.errors import BusError

OTHER_PYTHON = "Install Synapse on a Python with SQLite 3.35 or later, such as one from `uv python install`."
_MOST_ALIKE = 5
_NEXT_SENTENCE = re.compile(r"(?<=\.) (?=[A-Z`])")


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "problem"]
    message: str
    fix: str | None = None


Findings = Iterator[Finding]


def ok(message: str) -> Finding:
    return Finding("", "ok", message)


def warning(message: str, fix: str) -> Finding:
    return Finding("", "warning", message, fix)


def problem(message: str, fix: str) -> Finding:
    return Finding("", "problem", message, fix)


def problem_in(error: object, usual_fix: str) -> Finding:
    """Our errors give the cause in their first sentence, and mostly the fix after it."""
    cause, *fix = _NEXT_SENTENCE.split(str(error), maxsplit=1)
    return problem(cause, fix[0] if fix else usual_fix)


def does_not_load(cause: str) -> Finding:
    fix = OTHER_PYTHON if "_sqlite3" in cause else "Install Synapse again; docs/install.md says how."
    return problem(f"A library that Synapse needs does not load: {cause}.", fix)


def as_warning(finding: Finding) -> Finding:
    return replace(finding, status="warning")


def typed(*words: object) -> str:
    return f"`{shell_line(*words)}`"


def first_few(findings: Iterable[Finding]) -> Findings:
    rest = iter(findings)
    yield from islice(rest, _MOST_ALIKE)
    if more := sum(1 for _ in rest):
        yield warning(f"There are {more} more like these.", "Mend these, then run this again.")


def unwritable(path: Path) -> Findings:
    """Of a file or folder that Synapse writes to, and makes if it is missing."""
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    if not os.path.exists(nearest):
        yield problem(f"{nearest} is a link that leads nowhere.", "Mount its disk, or remove the link.")
    elif nearest != path and not nearest.is_dir():
        yield problem(f"{path} cannot be made, as {nearest} is a file.", "Move that file, or choose another place.")
    elif not os.access(nearest, os.R_OK | os.W_OK | (os.X_OK if nearest.is_dir() else 0)):
        fix = "Give your user access to it"
        if sys.platform != "win32":
            if nearest.stat().st_uid == os.getuid():
                fix = f"Run {typed('chmod', 'u+rwX', nearest)}"
            elif nearest.is_relative_to(Path.home()):  # As `sudo synapse` leaves it. Elsewhere it may be the system's.
                fix = f"Run {typed('sudo', 'chown', '-R', os.getuid(), nearest)}"
        yield problem(f"You cannot write to {nearest}.", f"{fix}, or choose another place.")


def checked(name: str, findings: Findings) -> Findings:
    """A check that cannot go on has found something too, and the others still run."""
    try:
        for each in findings:
            yield replace(each, check=name)
    except (BusError, Trouble) as error:
        yield replace(problem_in(error, "Correct that, then run this again."), check=name)
    except OSError as error:
        cause = f"{error.filename} cannot be read: {error.strerror}." if error.filename else f"{error}."
        yield Finding(name, "problem", cause, "Check that it is there, and that your user may read it.")
