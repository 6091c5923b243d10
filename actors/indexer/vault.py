"""The files of a vault: which of them are notes, and their text. Nothing here writes."""

import json
import os
import re
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from actors.indexer.limits import LARGEST_NOTE
from actors.upkeep.errors import Trouble

SETTINGS = ".obsidian/app.json"
GARBLED = "indexed, but some characters are unreadable; save it as UTF-8"


class Problem(NamedTuple):
    path: str
    reason: str

    @property
    def leaves_out(self) -> bool:
        return self.reason != GARBLED

    def is_under(self, place: str) -> bool:
        return f"{self.path}/".startswith(f"{_printable(place)}/")


class Scan(NamedTuple):
    notes: dict[str, str]  # a signature for each path
    problems: list[Problem]
    unlisted: list[str]  # folders that could not be listed, so nothing is known of what they hold


def name_key(name: str) -> str:
    """How Obsidian compares names, tags and links: whatever their case and Unicode form."""
    return name.lower() if name.isascii() else normalize("NFC", name).casefold()


def signature(status: os.stat_result) -> str:
    """Changes whenever a file does. The change time catches tools that restore the modification time."""
    # On Windows `stat` gives the time of creation there, and `fstat` another, so no note would ever match.
    changed = 0 if sys.platform == "win32" else status.st_ctime_ns
    return f"{status.st_size} {status.st_mtime_ns} {changed}"


def size_in(signature: str) -> int:
    return int(signature.partition(" ")[0])


def is_hidden(path: str) -> bool:
    return path.startswith(".") or "/." in path


def is_markdown(path: str) -> bool:
    return path[-3:].lower() == ".md"


class Vault:
    """Paths are relative to `root` and use `/`. Links are not followed, so no path leads out, round or twice in."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = os.path.join(root, "")
        self._exclusions = _read_exclusions(root / SETTINGS)

    def admits(self, path: str) -> bool:
        """Whether a file at this path counts as a note."""
        if not is_markdown(path) or is_hidden(path) or path.startswith("_draft_", path.rfind("/") + 1):
            return False
        return not (self._exclusions and self._excludes(path))

    def scan(self, scope: str = "") -> Scan:
        """The notes at or under `scope`."""
        found = Scan({}, [], [])
        folder, _, name = scope.rpartition("/")
        if scope and os.path.realpath(self.root / folder) != str(Path(os.path.realpath(self.root), folder)):
            return found
        # One file, too, is found by listing its folder: where case is ignored, its old name would still open.
        pending = [(folder and folder + "/", name)]
        while pending:
            folder, only = pending.pop()
            for entry in self._listing(folder, found):
                if entry.name[0] == "." or (only and entry.name != only):
                    continue
                path = folder + entry.name
                try:
                    if entry.is_file(follow_symlinks=False):
                        if self.admits(path):
                            path.encode()
                            found.notes[path] = signature(entry.stat())
                    elif entry.is_dir(follow_symlinks=False) and not _is_junction(entry):
                        pending.append((path + "/", ""))
                    elif (self.admits(path) or os.path.isdir(entry)) and self.inside(entry.path) is None:
                        found.problems.append(Problem(path, "links to outside the vault, so it is left out"))
                except UnicodeEncodeError:
                    found.problems.append(Problem(path, "its name is not UTF-8; rename it"))
                except FileNotFoundError:
                    pass  # deleted since it was listed
                except OSError as error:
                    found.problems.append(Problem(path, error.strerror or str(error)))
        return found._replace(problems=[Problem(_printable(path), reason) for path, reason in found.problems])

    def inside(self, path: str) -> str | None:
        """Where a path really leads, relative to the root; None if that is outside."""
        real, root = Path(os.path.realpath(self.root / path)), os.path.realpath(self.root)
        return real.relative_to(root).as_posix() if real.is_relative_to(root) else None

    def read(self, path: str) -> tuple[str, str]:
        """A note's text, with `\\n` for line breaks, and its signature."""
        try:
            # The flags keep out a link or a pipe put there since the scan.
            flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
            with open(self._prefix + path, "rb", 0, opener=lambda name, mode: os.open(name, mode | flags)) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    raise Trouble("it is not a regular file")
                if status.st_size > LARGEST_NOTE:
                    raise Trouble(f"it is larger than {LARGEST_NOTE // 10**6} MB; split it")
                text = file.readall().decode("utf-8-sig", "replace")
        except OSError as error:
            raise Trouble(error.strerror or str(error)) from None
        if "\0" in text:
            if "\ufffd" in text or 10 * text.count("\0") > len(text):
                raise Trouble("it is binary or UTF-16; save it as UTF-8")
            text = text.replace("\0", "")  # a stray one, as some exports leave
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, signature(status)

    def _excludes(self, path: str) -> bool:
        path = normalize("NFC", path)
        return any(pattern.search(path) for pattern in self._exclusions)

    def _listing(self, folder: str, found: Scan) -> Iterator[os.DirEntry[str]]:
        try:
            with os.scandir(self._prefix + folder) as entries:
                yield from entries
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            found.unlisted.append(folder)
            found.problems.append(Problem(folder or ".", error.strerror or str(error)))


def _is_junction(entry: os.DirEntry[str]) -> bool:
    """The usual link to a folder on Windows, which does not count as a symbolic one."""
    if sys.platform == "win32":
        return entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    else:
        return False


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _read_exclusions(settings: Path) -> list[re.Pattern[str]]:
    """Obsidian's "Excluded files": each is `/a regular expression/` or the start of a path, in any case."""
    try:
        rules = json.loads(settings.read_bytes().strip() or b"{}").get("userIgnoreFilters") or []
        if not isinstance(rules, list):
            raise TypeError("userIgnoreFilters is not a list")
        return [
            re.compile(rule[1:-1] if len(rule) > 2 and rule[0] == rule[-1] == "/" else "^" + re.escape(rule), re.I)
            for rule in (normalize("NFC", rule.strip()) for rule in rules)
            if rule
        ]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, TypeError, AttributeError, re.error, RecursionError, OverflowError) as error:
        # Carrying on would hand an agent the very notes that were meant to be hidden.
        raise Trouble(f"Cannot tell which notes are excluded: {settings}: {error}. Repair that file.") from None
