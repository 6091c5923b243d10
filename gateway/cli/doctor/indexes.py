"""The vault, the repositories, their indexes, and whether their folders can be watched."""

import glob
import os
import platform
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from watchdog.events import FileSystemEventHandler
from watchdog.observers import Observer

from actors.code import git, location, rules
from actors.code.store import CODE, HISTORY
from actors.indexer import store
from actors.indexer.batch import refusal
from actors.indexer.location import find_target
from actors.indexer.vault import Vault
from actors.settings.model import Settings
from actors.upkeep.database import look_into, signatures
from actors.upkeep.errors import Trouble
from gateway.cli.doctor import models
from gateway.cli.doctor.databases import database
from gateway.cli.doctor.finding import Findings, as_warning, first_few, ok, problem, problem_in, typed, warning


def _unreadable(folder: Path, key: str) -> Findings:
    if not os.path.isdir(folder):
        yield problem(f"There is no folder {folder}.", f"Mount its disk, or correct {key}.")
        return
    try:
        os.listdir(folder)  # `os.access` does not know of the privacy settings of macOS.
    except OSError as error:
        yield problem(f"{folder} cannot be read: {error.strerror}.", "Give your user, and your terminal, access to it.")


def notes(settings: Settings) -> Findings:
    if not settings.notes:
        return
    index, vault = find_target(settings.notes.db, settings.notes.vault)
    broken = []
    if (kind := store.examine(index)) == "foreign":
        fix = "If it was one, delete it and run `synapse index`. Else set another notes.db."
        broken = [problem(f"{index} is not a notes index.", fix)]
    elif kind != "synaptic-link":
        broken = [*database(index, f"Run {typed('synapse', 'index', '--full', '--vault', vault, '--db', index)}.")]
    yield from broken
    if settings.notes.embedding:
        yield from models.embedding(settings.notes.embedding)
        for vectors in index.parent.glob(f"{glob.escape(index.name)}.vectors-{'[0-9a-f]' * 8}"):
            yield from database(vectors, "Stop Synapse and delete that file. The vectors are then made again.")
    if faults := list(_unreadable(vault, "notes.vault")):
        yield from faults
        return
    files, indexed = Vault(vault), {}
    if kind == "current" and not broken:
        with suppress(sqlite3.DatabaseError), closing(look_into(index)) as db:
            indexed = signatures(db, "notes", None)
    scan = files.scan()
    unindexed = (path for path, signature in scan.notes.items() if indexed.get(path) != signature)
    refused = [each for path in unindexed if (each := refusal(files, path))]
    left_out = (f"{vault / each.path}: {each.reason}." for each in scan.problems + refused)
    yield from first_few(warning(cause, "Mend or move it, if it should be searched.") for cause in left_out)
    if not scan.notes:
        yield warning(f"{vault} holds no Markdown notes.", "Add some, or correct notes.vault.")
    elif not broken:
        yield ok(f"{vault}: {len(scan.notes) - len(refused):,} notes")


def code(settings: Settings) -> Findings:
    if not settings.code:
        return
    if not (has_git := shutil.which("git")):
        yield problem("git is not on PATH, and indexing code needs it.", "Install git.")
    if not (roots := sorted({*settings.code.repos, *location.served([])})):
        yield ok("No repository yet. `synapse code index` in one adds it.")
    for root in roots:
        faults = list(_unreadable(root, "code.repos")) or [*(_git(root) if has_git else ()), *_rules(root)]
        rebuild = f"Run {typed('synapse', 'code', 'index', '--full', '--repo', root)}."
        faults += (fault for name in (CODE, HISTORY) for fault in database(location.folder_of(root) / name, rebuild))
        yield from faults or [ok(str(root))]


def _git(root: Path) -> Findings:
    try:
        if git.is_tracked(root):
            git.run(root, "ls-files", "--", ".gitignore")  # Any path will do: it reads git's index.
    except git.GitFailed as error:
        trust = f"If it is yours, run {typed('git', 'config', '--global', '--add', 'safe.directory', root)}."
        fix = trust if "safe.directory" in error.message else "Repair the repository until `git status` works there."
        yield problem(f"{error.message.splitlines()[0]}.", fix)


def _rules(root: Path) -> Findings:
    try:
        rules.read_rules(root)
    except Trouble as error:
        if error.code != "not_found":
            yield as_warning(problem_in(error, "Correct that line."))


def watches(settings: Settings) -> Findings:
    """Only Linux has a limit. What is left of it cannot be read, so the watches are taken for a moment."""
    roots = location.served(settings.code.repos) if settings.code else []
    try:
        roots += [find_target(settings.notes.db, settings.notes.vault)[1]] if settings.notes else []
    except Trouble:
        return  # The notes' own check has said so.
    if platform.system() == "Linux" and roots:
        observer = Observer()
        observer.start()
        try:
            for root in roots:
                if os.path.isdir(root) and os.access(root, os.R_OK):
                    observer.schedule(FileSystemEventHandler(), str(root), recursive=True)
        except OSError as error:
            limit = "max_user_watches=1048576" if "watch limit" in str(error) else "max_user_instances=1024"
            cause = f"Edits may be noticed late, as no more folders can be watched: {error.strerror}."
            yield warning(cause, f"Run `sudo sysctl fs.inotify.{limit}`, and keep that in /etc/sysctl.d.")
        finally:
            observer.stop()
            observer.join()
