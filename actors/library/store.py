"""The built-in patterns with the user's on top, and every change to the user's folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from actors.files import write_atomically
from actors.library.api import Problem
from actors.library.reading import Entry, Fault, Part, read_parts, rewritten
from actors.patterns.model import Pattern, Program
from actors.patterns.timeline import StepFault, program_of
from actors.spelling import advice_on
from actors.user_folder import Folder
from actors.yaml_file import Document, FileFault, faults_in
from bus import BusError, Code

BUILT_IN = Path(__file__).parents[2] / "patterns"
DELETED = ".deleted"  # Holds an empty file for each built-in pattern that the user deleted.


class _Found(NamedTuple):
    path: Path
    part: Part
    entry: Entry
    names_its_file: bool

    def problem(self, fault: Fault) -> Problem:
        line, severity = self.part.lines_before + fault.line, "error" if fault.fatal else "warning"
        # A file's name need not be UTF-8, and a reply must be.
        file, name = (text.encode(errors="replace").decode() for text in (str(self.path), self.entry.name))
        return Problem(file=file, line=line, pattern=name, severity=severity, cause=fault.cause)


def _found_in(path: Path, parts: list[Part] | FileFault) -> list[_Found]:
    if isinstance(parts, FileFault) or not parts:  # An editor empties a file before it saves it.
        cause = parts.cause if isinstance(parts, FileFault) else "is empty. Write a pattern in it, or remove it."
        parts = [Part("", 0, Entry(path.stem, Document(path), faults=[Fault(1, cause, fatal=True)]))]
    return [_Found(path, part, part.entry, path.stem == part.entry.name) for part in parts if part.entry]


class Store:
    def __init__(self, directory: Path) -> None:
        self.folder, built_in = Folder(directory, read_parts), Folder(BUILT_IN, read_parts)
        built_in.scan()
        shipped = (_found_in(BUILT_IN / name, parts) for name, parts in built_in.files.items())
        self._built_in = {found.entry.name: found for found in chain.from_iterable(shipped)}
        self._by_file: dict[str, list[_Found]] = {}
        self._deleted: set[str] | None = None
        self._users: list[_Found] = []
        self._in_force: dict[str, _Found] = {}
        self.patterns: dict[str, Pattern] = {}
        self.revision = 0

    def refresh(self) -> None:
        changed, deleted = self.folder.scan(), set()
        with suppress(OSError):
            deleted = {marker.name for marker in (self.folder.path / DELETED).iterdir()}
        if not changed and deleted == self._deleted:
            return
        self._by_file = {
            name: _found_in(self.folder.path / name, parts) if name in changed else self._by_file[name]
            for name, parts in self.folder.files.items()
        }
        self._deleted, self._users = deleted, list(chain.from_iterable(self._by_file.values()))
        self._in_force = {name: found for name, found in self._built_in.items() if name not in deleted}
        # Of two with one name, the later is in force, unless the other's file is called after it.
        for found in sorted(self._users, key=lambda found: found.names_its_file):
            self._in_force[found.entry.name] = found
        self.patterns = {name: found.entry.pattern for name, found in self._in_force.items() if found.entry.pattern}
        self.revision += 1

    def _find(self, name: str) -> _Found:
        if (name := name.strip()) not in self._in_force:
            advice = advice_on(name[:200], sorted(self.patterns))
            advice = advice if len(advice) < 300 else "list_patterns names them."
            raise BusError(Code.NOT_FOUND, f"There is no pattern {name[:200]}. {advice}")
        return self._in_force[name]

    def get(self, name: str) -> Pattern:
        found = self._find(name)
        if found.entry.pattern is None:
            errors = [str(found.problem(fault)) for fault in found.entry.faults if fault.fatal]
            raise BusError(Code.INVALID, "\n".join(errors[:5]))
        return found.entry.pattern

    def program(self, name: str) -> Program:
        return program_of(self.get(name).name, self.patterns)

    def problems(self) -> list[Problem]:
        """Of the user's files, and of built-in sequences that they break."""
        found = [*self._users, *(each for name, each in self._built_in.items() if self._in_force.get(name) is each)]
        return sorted((p for each in found for p in self._problems(each)), key=lambda p: (p.file, p.line))

    def problems_of(self, name: str) -> list[Problem]:
        return self._problems(self._find(name))

    def _problems(self, found: _Found) -> list[Problem]:
        entry, winner = found.entry, self._in_force[found.entry.name]
        faults = list(entry.faults)
        if winner is not found:
            other = f"{winner.path.name}:{winner.part.lines_before + (winner.entry.document.line_of(()) or 1)}"
            cause = f"is not used, as {other} is called {entry.name} too. Rename one."
            faults.append(Fault(entry.document.line_of(["name"]) or 1, cause, fatal=False))
        elif entry.pattern and entry.pattern.is_sequence:
            try:
                program_of(entry.name, self.patterns)
            except BusError as error:
                keys = ["steps", error.step] if isinstance(error, StepFault) else ["steps"]
                faults.append(Fault(entry.document.line_of(keys) or 1, error.message, bool(entry.pattern.steps)))
        return [found.problem(fault) for fault in faults]

    def create(self, pattern: Pattern, *, replace: bool = False) -> None:
        with self._changing():
            if pattern.name in self._in_force and not replace:
                raise BusError(Code.CONFLICT, f"There is a pattern {pattern.name} already. Choose another name.")
            self._save(pattern)

    @contextmanager
    def editing(self, name: str) -> Iterator[Pattern]:
        """A copy to change. It is checked and saved unless the block raises."""
        with self._changing():
            yield (pattern := self.get(name).model_copy(deep=True))
            try:
                checked = Pattern.model_validate(pattern.model_dump())
            except ValidationError as error:
                keys, cause = next(faults_in(error))
                raise BusError(Code.REJECTED, f"{'.'.join((pattern.name, *keys))}: {cause}") from None
            if checked.model_dump() != self.get(name).model_dump():
                self._save(checked)

    def delete(self, name: str) -> str:
        """Every pattern of that name goes, or the next would take its place."""
        with self._changing():
            name = self._find(name).entry.name
            if name in self._built_in:
                write_atomically(self.folder.path / DELETED / name, "")
            for path in {found.path for found in self._users if found.entry.name == name}:
                kept = [part for part in self._parts(path) if not part.entry or part.entry.name != name]
                self.folder.back_up(path.name)
                if any(part.entry for part in kept):
                    self.folder.write(path.name, "".join(part.text for part in kept))
                else:
                    path.unlink()
        return name

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.folder.changing():
            self.refresh()
            yield
            self.refresh()

    def _parts(self, path: Path) -> list[Part]:
        parts = self.folder.files[path.name]
        if isinstance(parts, FileFault):
            raise BusError(Code.INVALID, f"{parts} Mend or remove it by hand.")
        return parts

    def _save(self, pattern: Pattern) -> None:
        found = self._in_force.get(pattern.name)
        if found is None or found is self._built_in.get(pattern.name):
            self.folder.write(self.folder.free_name(pattern.name), rewritten(None, pattern))
            return
        if not found.entry.pattern or found.part.text != rewritten(found.part, found.entry.pattern):
            self.folder.back_up(found.path.name)
        texts = (rewritten(part, pattern) if part is found.part else part.text for part in self._parts(found.path))
        self.folder.write(found.path.name, "".join(texts))
