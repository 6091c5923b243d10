"""Profiles on disk: one `<name>.yaml` each, named by its file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from actors.files import write_atomically
from actors.profiles.api import DEFAULT_PROFILE, Profile
from actors.profiles.text import Texts
from actors.spelling import advice_on, canonical
from actors.user_folder import Folder, format_fault
from actors.yaml_file import MAX_DEPTH, MAX_VALUES, Document, FileFault, faults_in, parse_documents
from bus import BusError, Code, log

_ACTIVE = ".active"
_COMMENT = re.compile(r"(^|\s)#")


def now() -> str:
    return datetime.now(UTC).isoformat()


@dataclass(frozen=True)
class _Saved:
    profile: Profile
    has_more: bool = False  # Comments or unknown keys, which writing it again would drop.


def _read(path: Path, text: str) -> _Saved:
    document, *others = parse_documents(text.encode(), path, free="tags") or [Document(path, lines={(): 1})]
    if others or not isinstance(document.data, dict):
        raise FileFault(path, (others or [document])[0].line_of(()), "should hold one profile, as `key: value` lines.")
    given = {canonical(key): value for key, value in document.data.items() if value is not None}
    if cause := format_fault(given.pop("format", None)):
        raise FileFault(path, document.line_of(["format"]), f"format: {cause}")
    unknown = sorted(given.keys() - Profile.model_fields.keys())
    for key in unknown:
        advice = advice_on(key, Profile.model_fields)  # Not the key: a mis-indented memory becomes one.
        log.warning("a profile has an unknown key", file=str(path), line=document.line_of([key]), advice=advice)
    if isinstance(given.get("tags"), dict):
        given["tags"] = {key: value for key, value in given["tags"].items() if value is not None}
    changed = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat()
    try:
        profile = Profile.model_validate({"created_at": changed, "updated_at": changed} | given | {"name": path.stem})
    except ValidationError as error:
        keys, cause = next(faults_in(error))
        raise FileFault(path, document.line_of(keys), f"{'.'.join(keys)}: {cause}") from None
    return _Saved(profile, bool(unknown or (_COMMENT.search(text) and text != Texts().of(profile)[0])))


class Store:
    def __init__(self, directory: Path) -> None:
        self._folder = Folder(directory, _read)
        self._file_of: dict[str, str] = {}
        self._texts = Texts()
        self._unsaved_default = _new(DEFAULT_PROFILE)

    def refresh(self) -> None:
        if self._folder.scan():
            for content in self._folder.files.values():
                if isinstance(content, FileFault):
                    log.warning("a profile cannot be read", file=str(content.path), line=content.line)
            self._file_of = {Path(file).stem: file for file in reversed(self._folder.files)}

    @property
    def names(self) -> list[str]:
        return sorted({*self._file_of, DEFAULT_PROFILE})

    def readable(self) -> Iterator[Profile]:
        for name in self.names:
            with suppress(BusError):
                yield self.get(name)

    def get(self, name: str | None) -> Profile:
        """None is the active profile."""
        return self._saved(name).profile

    def as_yaml(self, name: str) -> str:
        return self._texts.of(self.get(name))[0]

    def _saved(self, name: str | None) -> _Saved:
        name = self._known(name)
        content = self._folder.files[self._file_of[name]] if name in self._file_of else _Saved(self._unsaved_default)
        if isinstance(content, FileFault):
            raise BusError(Code.INVALID, str(content))
        return content

    def _known(self, name: str | None) -> str:
        name = (name or "").strip() or self._active()
        if name not in self.names:
            raise BusError(Code.NOT_FOUND, f"There is no profile {name[:100]}. {advice_on(name[:100], self.names)}")
        return name

    def _active(self) -> str:
        try:
            name = (self._folder.path / _ACTIVE).read_text("utf-8", "replace").strip()
        except OSError:
            return DEFAULT_PROFILE
        return name if name in self._file_of else DEFAULT_PROFILE

    def activate(self, name: str) -> str:
        """It is kept on disk, or after a restart one person's memories would go to another's profile."""
        with self._changing():
            name = self.get(name).name
            write_atomically(self._folder.path / _ACTIVE, name)
        return name

    def create(self, name: str) -> Profile:
        with self._changing():
            if name.casefold() in map(str.casefold, self.names):
                raise BusError(Code.CONFLICT, f"There is a profile {name} already. Choose another name.")
            self._write(profile := _new(name))
        return profile

    @contextmanager
    def editing(self, name: str | None) -> Iterator[Profile]:
        """A copy whose fields and lists of records may be changed. It is saved unless the block raises."""
        with self._changing():
            saved = self._saved(name)
            tags = saved.profile.tags
            lists = {"memories": list(tags.memories), "ab_tests": list(tags.ab_tests)}
            yield (profile := saved.profile.model_copy(update={"tags": tags.model_copy(update=lists)}))
            profile.updated_at = now()
            if saved.has_more:
                self._folder.back_up(self._file_of[profile.name])
            self._write(profile)

    def delete(self, name: str) -> str:
        with self._changing():
            name = self._known(name)
            if name == self._active():
                (self._folder.path / _ACTIVE).unlink(missing_ok=True)
            if name in self._file_of:
                self._folder.erase(self._file_of[name])
        return name

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._folder.changing():
            self.refresh()
            yield

    def _write(self, profile: Profile) -> None:
        text, values = self._texts.of(profile)
        if values >= MAX_VALUES:  # It could not be read again.
            raise BusError(Code.TOO_LARGE, f"A profile holds at most {MAX_VALUES} values, {MAX_DEPTH} levels deep.")
        file = self._file_of.get(profile.name) or f"{profile.name}.yaml"
        if profile.name not in self._file_of and (self._folder.path / file).exists():  # A disk that ignores case.
            raise BusError(Code.CONFLICT, f"A file is called {file} but for letter case. Rename it.")
        self._folder.write(file, text, _Saved(profile))


def _new(name: str) -> Profile:
    made = now()
    return Profile(name=name, created_at=made, updated_at=made)
