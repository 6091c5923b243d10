"""The settings file, the installed libraries and the home."""

import os
import platform
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterable
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import actors.home
from actors.installed import DISTRIBUTION
from actors.settings.model import Settings
from actors.table import processes
from gateway.cli.doctor.finding import (
    OTHER_PYTHON,
    Findings,
    does_not_load,
    first_few,
    ok,
    problem,
    typed,
    unwritable,
    warning,
)

_LEAST_FREE_MB, _LITTLE_FREE_MB = 50, 1000
_IMPORT_S = 120
_TOO_OPEN = 0 if sys.platform == "win32" else 0o077  # Windows has no such modes.


def settings(settings: Settings) -> Findings:
    parts = [name for name in ("notes", "code", "brain", "restim") if getattr(settings, name)]
    source = settings.file or "No settings file"
    if parts:
        yield ok(f"{source}: {', '.join(parts)}")
    else:
        yield warning(f"{source}: no part is on.", "Run `synapse init`, or give --config.")
    embedding = settings.notes and settings.notes.embedding
    keys = [settings.api.auth_key, settings.mcp.bearer_token]
    keys += [(settings.brain and settings.brain.llama_server_key) or "", (embedding and embedding.api_key) or ""]
    if (file := settings.file) and file.is_file() and (mode := file.stat().st_mode & _TOO_OPEN):
        fix = f"Run {typed('chmod', '600', file)}."
        if mode & 0o002:
            yield problem(f"Any user can change {file}.", fix)
        elif mode & 0o044 and any(key and key.encode() in file.read_bytes() for key in keys):
            yield problem(f"{file} holds a key, and other users can read it.", fix)


def import_failure(modules: Iterable[str]) -> str:
    """Tried in another process, as a library that was built for another processor ends the one that loads it."""
    command = [sys.executable, "-P", "-c", f"import {', '.join(modules)}"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_IMPORT_S)
    except subprocess.TimeoutExpired:
        return f"still loading after {_IMPORT_S} s"
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].rstrip(".")
    return (said or f"Python ended with status {done.returncode}") if done.returncode else ""


def install(settings: Settings | None) -> Findings:
    rows = processes(settings).values() if settings else ()
    if rows and (failure := import_failure(dict.fromkeys(row.runs.partition(":")[0] for row in rows))):
        yield does_not_load(failure)
    try:
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript("CREATE TABLE t (x); INSERT INTO t SELECT value FROM json_each('[1]') RETURNING x")
    except sqlite3.OperationalError:
        lack = f"This Python's SQLite {sqlite3.sqlite_version} lacks RETURNING or JSON."
        yield problem(lack, OTHER_PYTHON)
    yield ok(f"Synapse {version(DISTRIBUTION)}, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}")


def home(settings: Settings | None) -> Findings:
    folder = actors.home.home()
    if os.path.isfile(folder):
        yield problem(f"The home, {folder}, is a file.", "Move it, or set SYNAPSE_HOME to a folder.")
        return
    if not (faults := list(unwritable(folder))) and folder.exists():
        if folder.stat().st_mode & _TOO_OPEN:
            faults.append(problem(f"Other users have access to {folder}.", f"Run {typed('chmod', '700', folder)}."))
        ours = [*folder.glob("connection.*"), *folder.glob("run"), *folder.glob("run/*")]
        faults += first_few(fault for path in ours if path.exists() for fault in unwritable(path))
    faults += _disks([folder, *_other_places(settings)])
    yield from faults or [ok(str(folder))]


def _other_places(settings: Settings | None) -> list[Path]:
    if settings is None:
        return []
    places = [settings.notes and settings.notes.db, settings.restim and settings.sessions.directory]
    places += [settings.brain.db_path, settings.brain.model_dir] if settings.brain else []
    return [place for place in places if place]


def _disks(places: list[Path]) -> Findings:
    there = [next(each for each in (place, *place.parents) if os.path.isdir(each)) for place in places]
    for place in {place.stat().st_dev: place for place in reversed(there)}.values():
        if (free_mb := shutil.disk_usage(place).free // 10**6) < _LITTLE_FREE_MB:
            say = problem if free_mb < _LEAST_FREE_MB else warning
            yield say(f"The disk of {place} has {free_mb} MB free.", "Make room. `synapse models list` shows sizes.")
