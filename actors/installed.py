"""This copy of Synapse: which it is, and how to add an extra to it. Standard library only."""

import re
import shlex
import sys
import zlib
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_PACKAGES = ("bus", "actors", "gateway")
DISTRIBUTION = "synapse-runtime"


def build() -> str:
    """A checksum of the source. Unlike the version, it tells two commits apart."""
    checksum = 0
    for file in sorted(file for package in _PACKAGES for file in (_ROOT / package).rglob("*.py")):
        checksum = zlib.crc32(file.read_bytes(), checksum)
    return f"{checksum:08x}"


def shell_line(*words: object) -> str:
    """A command for the user to type."""
    if sys.platform == "win32":  # Not `list2cmdline`, which leaves the > of a requirement for the shell to act on.
        return " ".join(word if re.fullmatch(r"[\w:./\\-]+", word) else f'"{word}"' for word in map(str, words))
    else:
        return shlex.join(map(str, words))


@cache
def how_to_add(extra: str) -> str:
    """The command, for whichever tool installed us. The checkout may be gone, and our name is on no index."""
    from importlib.metadata import distribution

    ours = distribution(DISTRIBUTION)
    declared = (each.replace('"', "'").partition(";") for each in ours.requires or ())
    wanted = [requirement.strip() for requirement, _, marker in declared if f"extra == '{extra}'" in marker]
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return shell_line("pipx", "inject", Path(sys.prefix).name, *wanted)
    if (ours.read_text("INSTALLER") or "").strip() == "uv":  # Its environments have no pip.
        return shell_line("uv", "pip", "install", "--python", sys.executable, *wanted)
    return shell_line(sys.executable, "-m", "pip", "install", *wanted)
