"""The sets of funscripts in a folder. A name that is asked for is compared with the listing, never put in a path."""

import io
import itertools
import os
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from actors.recorder.api import Session
from actors.recorder.funscript import EXTENSION
from actors.user_folder import FileName
from bus import BusError, Code, Model
from bus.declare import validated

META, JOURNAL = ".meta.json", ".recording.jsonl"


class _NewName(Model):
    name: FileName


class Meta(Session):
    version: int | None = None  # The original Synapse wrote none.

    def session(self, **changes: object) -> Session:
        return Session.model_validate(vars(self) | changes)


def folded(name: str) -> str:
    """Restim, Windows and macOS all ignore case."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


def split(file_name: str) -> tuple[str, str]:
    """A funscript's stem and axis, where Restim splits them."""
    stem, dot, suffix = file_name[: -len(EXTENSION)].rpartition(".")
    return (stem, suffix) if dot else (suffix, "")


@dataclass
class ScriptSet:
    name: str
    folder: Path
    script_names: list[str] = field(default_factory=list)
    meta_file: Path | None = None
    journal: Path | None = None

    @property
    def scripts(self) -> list[Path]:
        return [self.folder / name for name in self.script_names]

    def meta(self) -> Meta | None:
        if self.meta_file is None:
            return None
        try:
            meta = Meta.model_validate_json(self.meta_file.read_bytes().decode("utf-8-sig", "replace"))
            if meta.version in (None, 1):
                return meta
        except ValidationError:
            pass
        raise BusError(Code.INVALID, f"{self.meta_file.name} is damaged or from a newer Synapse. Mend or remove it.")

    def session(self) -> Session:
        """The name and the files are the folder's, so a recording can be renamed there."""
        on_disk = {"name": self.name, "files": self.script_names}
        if self.journal:
            return Session(name=self.name, error=f"It is unfinished. The next start recovers {self.journal.name}.")
        try:
            return (self.meta() or Meta(name=self.name)).session(**on_disk)
        except (BusError, OSError) as error:
            return Session(name=self.name, error=str(error)).model_copy(update=on_disk)

    def zipped(self) -> bytes:
        from zipfile import ZIP_DEFLATED, ZipFile  # Seldom needed, and it brings three compressors.

        if self.journal:
            raise BusError(Code.CONFLICT, f"{self.name} is not finished. Stop the recording first.")
        with ZipFile(content := io.BytesIO(), "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in filter(None, (*self.scripts, self.meta_file)):
                archive.write(path, path.name)
        return content.getvalue()

    def delete(self) -> None:
        if not (self.meta_file or self.journal):
            raise BusError(Code.REJECTED, f"Synapse did not record {self.name}. Delete its files yourself.")
        for path in filter(None, (*self.scripts, self.meta_file, self.journal)):
            path.unlink(missing_ok=True)


def _listing(folder: Path, holding: str) -> list[str]:
    """The files' names, sorted. Most of those that cannot hold that folded text are left out."""
    if not folder.exists():
        return []
    with os.scandir(folder) as entries:
        files = [each for each in entries if holding in each.name.lower() or not each.name.isascii()]
    names = sorted([each.name for each in files if each.is_file()])
    # Hidden files include macOS's `._x.funscript`, and a name that is not text cannot be sent.
    return [name for name in names if not name.startswith(".") and name == name.encode(errors="replace").decode()]


def sets_in(folder: Path, holding: str = "") -> dict[str, ScriptSet]:
    """By folded name. Only the sets whose names hold that text are sure to be there, and whole."""
    found: dict[str, ScriptSet] = {}

    def named(name: str) -> ScriptSet:
        return found.get(key := folded(name)) or found.setdefault(key, ScriptSet(name, folder))

    for file in _listing(folder, folded(holding)):
        if file.lower().endswith(EXTENSION):
            named(split(file)[0]).script_names.append(file)
        elif file.endswith(META):
            named(file.removesuffix(META)).meta_file = folder / file
        elif file.endswith(JOURNAL):
            named(file.removesuffix(JOURNAL)).journal = folder / file
    return found


def find(folder: Path, name: str) -> ScriptSet:
    if found := sets_in(folder, name).get(folded(name)):
        return found
    raise BusError(Code.NOT_FOUND, f"There is no recording {name[:60]!r}. list_sessions lists them.")


def find_beside(given: str) -> ScriptSet:
    """The set that one of its scripts, its media file, its stem or a folder named like it points to."""
    path = Path(given.strip().strip('"'))
    if path.parts[:1] == ("~",):
        path = path.expanduser()
    if not path.is_absolute() or "\0" in given:
        raise BusError(Code.INVALID, "path: give the whole path, from the root or from ~.")
    stems = [split(path.name)[0]] if path.name.lower().endswith(EXTENSION) else [path.name, path.stem]
    for folder, stem in itertools.product((path.parent, path, path.parent / stems[-1]), stems):
        if folder.is_dir() and (found := sets_in(folder, stem).get(folded(stem))):
            return found
    raise BusError(Code.NOT_FOUND, f"There are no funscripts such as {stems[-1]}.volume{EXTENSION} at {path}.")


def free_name(folder: Path, wanted: str, now: datetime) -> str:
    """The name for a new recording; a blank one becomes the time."""
    name, stamp = unicodedata.normalize("NFC", wanted.strip()), now.strftime("%Y-%m-%dT%H-%M-%S")
    taken = sets_in(folder, name or stamp)
    if not name:
        numbered = (f"{stamp}-{number}" for number in itertools.count(2))
        return next(each for each in itertools.chain([stamp], numbered) if folded(each) not in taken)
    if "." in validated(_NewName, {"name": name}).name:
        raise BusError(Code.INVALID, "name: leave out dots, with which Restim would not find the scripts.")
    if folded(name) in taken:
        raise BusError(Code.CONFLICT, f"There is a recording {name} already. Choose another name, or delete it.")
    return name
