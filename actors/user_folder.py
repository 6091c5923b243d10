"""A folder of YAML files that a person edits by hand while we edit them too. What is on disk decides."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import yaml
from pydantic import AfterValidator, StringConstraints

from actors.files import write_atomically
from actors.yaml_file import MAX_BYTES, FileFault
from bus import BusError, Code

ContentT = TypeVar("ContentT")

FORMAT = 1  # A file without the key `format` has this one.
BACKUPS = ".backup"
_LOCK_WAIT_S = 3
_SETTLED_NS = 2 * 10**9  # File times are this coarse on some disks, so a younger file may change again unseen.
_YAML_NAME = re.compile(r"[^.].*\.ya?ml", re.IGNORECASE | re.ASCII | re.DOTALL).fullmatch
_UNSAFE = re.compile(r'[\0-\x1f\x7f/\\:*?"<>|]|^\.|\.$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)', re.IGNORECASE)


def _fits_any_disk(name: str) -> str:
    if _UNSAFE.search(name) or len(name.encode()) > 200:
        raise ValueError(
            "cannot be a file's name. Keep it short, with no dot at either end and none of / \\ : * ? \" < > |"
        )
    return name


FileName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), AfterValidator(_fits_any_disk)
]


def yaml_text(fields: dict[str, Any]) -> str:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(fields | {"format": FORMAT}, Dumper=dumper, sort_keys=False, allow_unicode=True, width=120)


def format_fault(given: object) -> str | None:
    return None if given in (None, str(FORMAT)) else f"should be {FORMAT}. A newer Synapse may have written this file"


class Folder(Generic[ContentT]):
    """`parse` is given a file's path and text, and is asked again only when that text changes."""

    def __init__(self, path: Path, parse: Callable[[Path, str], ContentT]) -> None:
        self.path, self._parse = path, parse
        self.files: dict[str, ContentT | FileFault] = {}  # By file name, sorted.
        self._seen: dict[str, tuple[object, str, ContentT | FileFault]] = {}  # Signature on disk, text and content.

    def scan(self) -> set[str]:
        """Bring `files` up to date, and name those that came, went or changed."""
        try:
            with os.scandir(self.path) as entries:
                found = {each.name: each for each in entries if _YAML_NAME(each.name)}
        except (FileNotFoundError, NotADirectoryError):
            found = {}
        except OSError as error:
            raise BusError(Code.UNAVAILABLE, f"{self.path} cannot be read: {error.strerror}.") from None
        before, self.files = self.files, {name: self._content(found[name]) for name in sorted(found)}
        gone = before.keys() - found.keys()
        for name in self._seen.keys() - found.keys():
            del self._seen[name]
        return gone | {
            name
            for name, new in self.files.items()
            if new is not (old := before.get(name)) and not (isinstance(new, FileFault) and str(new) == str(old))
        }

    def _content(self, entry: os.DirEntry[str]) -> ContentT | FileFault:
        seen = self._seen.get(entry.name)
        try:
            stat = entry.stat()
            signature = (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino)
            if seen and seen[0] == signature:
                return seen[2]
            if not entry.is_file() or stat.st_size > MAX_BYTES:
                cause = f"is not a file of at most {MAX_BYTES >> 20} MiB. Split or move it."
                return FileFault(Path(entry), None, cause)
            settled = time.time_ns() - stat.st_mtime_ns > _SETTLED_NS
            raw = Path(entry).read_bytes()
            text = raw.decode(json.detect_encoding(raw))
            content = seen[2] if seen and seen[1] == text else self._parse(Path(entry), text)
        except OSError as error:
            return FileFault(Path(entry), None, f"cannot be read: {error.strerror}.")
        except UnicodeError:
            return FileFault(Path(entry), None, "is not plain text in UTF-8. Save it as UTF-8.")
        except FileFault as fault:
            content = fault
        self._seen[entry.name] = (signature if settled else None, text, content)
        return content

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the folder's lock, since two homes may share it. Scan inside, then write."""
        from filelock import FileLock, Timeout  # Slow to import, and a check of the files takes no lock.

        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.path / ".lock", timeout=_LOCK_WAIT_S, mode=0o600):
                yield
        except Timeout:
            raise BusError(Code.BUSY, f"Another Synapse is writing to {self.path}. Try again.") from None
        except OSError as error:
            raise BusError(Code.UNAVAILABLE, f"Cannot write to {self.path}: {error.strerror}.") from None

    def free_name(self, stem: str) -> str:
        taken = {name.casefold() for name in self.files}
        names = (f"{stem}.yaml" if n == 1 else f"{stem}-{n}.yaml" for n in count(1))
        return next(name for name in names if name.casefold() not in taken)

    def write(self, name: str, text: str, parsed: ContentT | None = None) -> None:
        """`parsed` spares reading back what was just written."""
        if len(text.encode()) > MAX_BYTES:
            raise BusError(Code.TOO_LARGE, f"{name} would be over {MAX_BYTES >> 20} MiB. Remove something first.")
        write_atomically(self.path / name, text)
        if parsed is not None:
            self._seen[name] = (None, text, parsed)

    def back_up(self, name: str) -> None:
        """Keep the file as it is now, before a change that would lose some of what a person wrote."""
        content = (self.path / name).read_bytes()
        write_atomically(self.path / BACKUPS / name / f"{hashlib.sha256(content).hexdigest()[:12]}.yaml", content)

    def erase(self, name: str) -> None:
        """Remove the file and its backups."""
        (self.path / name).unlink()
        if (backups := self.path / BACKUPS / name).is_dir():
            shutil.rmtree(backups)
