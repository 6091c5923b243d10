"""A running recording's file: a header line, then a line for each save. Stopping and recovery both finish it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, ValidationError

from actors.files import replacing, write_atomically
from actors.patterns.axes import VOLUME
from actors.recorder import funscript
from actors.recorder.api import Session
from actors.recorder.folder import JOURNAL, META, Meta
from actors.recorder.take import FULL_SCALE, Point, Take, ending
from bus import Model

SUFFIX = r"[A-Za-z0-9_-]{1,40}"
_NOT_STORED = {"recording", "error"}


class Header(Model):
    version: Literal[1] = 1
    instance_id: str
    started_at: AwareDatetime
    suffixes: dict[str, Annotated[str, Field(pattern=f"^{SUFFIX}$")]]  # By key in restim.ini.


class _Save(Model):
    at: int = 0
    kept: dict[str, list[Point]]
    newest: dict[str, Point]


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name.removesuffix(JOURNAL)
        self._unsaved = bytearray()

    def begin(self, header: Header) -> None:
        write_atomically(self.path, header.model_dump_json() + "\n")

    def note(self, at: int, take: Take) -> None:
        """Quick. A save has a line end on both sides, so one that was torn spoils no other."""
        kept, newest = take.drain()
        self._unsaved += b"\n" + _Save(at=at, kept=kept, newest=newest).model_dump_json().encode() + b"\n"

    def save(self) -> None:
        """Blocks. If it fails, the next save writes it all again."""
        with self.path.open("ab") as file:
            file.write(self._unsaved)
            file.flush()
            os.fsync(file.fileno())
        self._unsaved.clear()

    def finish(self, *, recovered: bool) -> Session:
        """Write the funscripts, then the description, and only then remove the journal. It can be tried again."""
        if self._unsaved:
            self.save()
        writers: dict[str, funscript.Writer] = {}
        files: list[str] = []

        def writer(key: str) -> funscript.Writer:
            if key not in writers:
                files.append(f"{self.name}.{header.suffixes[key]}{funscript.EXTENSION}")
                writers[key] = funscript.Writer(stack.enter_context(replacing(self.path.with_name(files[-1]))))
            return writers[key]

        with self.path.open("rb") as lines, ExitStack() as stack:
            header, last = Header.model_validate_json(lines.readline()), _Save(kept={}, newest={VOLUME: (0, 0)})
            writer(VOLUME).add([(0, 0)])
            for last in _whole_saves(lines):
                for key in last.kept.keys() & header.suffixes.keys():
                    writer(key).add(last.kept[key])
            for key in last.newest.keys() & header.suffixes.keys():
                writer(key).add(ending(key, last.newest[key], last.at))
            for each in writers.values():
                each.end()
        meta = Meta(
            version=1,
            name=self.name,
            instance_id=header.instance_id,
            started_at=header.started_at,
            stopped_at=header.started_at + timedelta(milliseconds=last.at),
            duration_s=last.at / 1000,
            files=sorted(files),
            peak_volume=writers[VOLUME].peak / FULL_SCALE,
            recovered=recovered,
        )
        write_atomically(self.path.with_name(self.name + META), meta.model_dump_json(indent=2, exclude=_NOT_STORED))
        self.path.unlink()
        return meta.session()


def _whole_saves(lines: Iterator[bytes]) -> Iterator[_Save]:
    for line in lines:
        with suppress(ValidationError):
            yield _Save.model_validate_json(line)
