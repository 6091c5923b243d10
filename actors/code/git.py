"""Runs git so that it writes nothing, fetches nothing, and starts no program that a repository names."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from actors.upkeep.errors import Trouble

_GUARDS = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none", "LC_ALL": "C"}
_SETTINGS = ("core.fsmonitor=false", "core.quotePath=false", "core.longpaths=true")  # The last is for Windows.
_NOT_OURS = [f":(exclude,attr:linguist-{mark}{true})" for mark in ("generated", "vendored") for true in ("", "=true")]


class GitFailed(Trouble):
    pass


@contextmanager
def reading(root: Path, *arguments: str, given: bytes = b"") -> Iterator[IO[bytes]]:
    # Inside a hook, GIT_DIR and its kin would point every call at another repository.
    kept = {key: value for key, value in os.environ.items() if not key.startswith("GIT_") or "CONFIG" in key}
    command = ["git", "-C", str(root), *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as errors:
        source.write(given)
        source.seek(0)
        try:
            git = subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE, stderr=errors, env=kept | _GUARDS)
        except FileNotFoundError:
            raise Trouble("Indexing code needs git. Install it, and put it on PATH.", "unavailable") from None
        with git:
            assert git.stdout
            yield git.stdout
        if git.returncode:
            errors.seek(0)
            raise GitFailed(f"git cannot read {root}: {errors.read(600).decode(errors='replace').strip()}")


def run(root: Path, *arguments: str) -> bytes:
    with reading(root, *arguments) as output:
        return output.read()


def is_tracked(root: Path) -> bool:
    """Whether it is a repository, or a folder that one tracks."""
    if (root / ".git").exists():
        return True
    return any((above / ".git").exists() for above in root.parents) and bool(run(root, "ls-files"))


def list_files(root: Path, scratch: Path, within: Iterable[str] = ()) -> set[str]:
    """What git tracks or would track, less other repositories inside and what `.gitattributes` disowns."""
    place = []
    if not is_tracked(root):  # an empty repository of ours lets git read a plain folder's .gitignore
        if not (blank := scratch / "blank.git").exists():
            run(scratch, "init", "--bare", "--template=", str(blank))
        place = [f"--git-dir={blank}", f"--work-tree={root}"]
    wanted = [f":(literal){path}" for path in within] or ["."]
    listed = run(
        root, *place, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *wanted, *_NOT_OURS
    )
    return set(listed.decode(errors="replace").split("\0")[:-1])
