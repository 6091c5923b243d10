"""`synapse index`, `search`, `read` and `watch`. None needs a running system.

An agent may search on every turn, so what only `index`, `watch` and `--hybrid` need is imported inside them.
"""

import argparse
import json
import os
import sys
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from actors.home import settings_file
from actors.indexer import store
from actors.indexer.finder import NO_MODEL, Finder, read_query
from actors.indexer.limits import DEFAULT_LIMIT
from actors.indexer.location import configured_database, find_database, find_target, given_path, remember_database
from actors.upkeep.errors import Trouble
from gateway.cli.terminal import CONTROLS, command, progress_line, say, with_text

if TYPE_CHECKING:
    from actors.indexer.sync import Report
    from actors.settings.notes import NotesSettings
    from actors.upkeep.batches import Progress

_PROGRESS_EVERY_S = 0.25
_LONGEST_S = 6 * 3600


@command
def index(argv: list[str]) -> None:
    from actors.indexer.sync import sync, tidy
    from actors.upkeep.worker import tune_for_indexing

    parser = _parser("index", "Bring the index of a Markdown vault up to date.")
    parser.add_argument("--full", action="store_true", help="index every note again")
    arguments = parser.parse_args(argv)
    database, vault = _target(arguments)
    _refuse_if_watched_elsewhere(database, vault)
    progress = progress_line("Indexed", "notes")
    if served := _is_watched(database) and _by_the_indexer(database, vault, arguments.full, progress):
        remember_database(database)
        _print_report(served)
        return
    tune_for_indexing()
    report = sync(database, vault, full=arguments.full, progress=progress)
    remember_database(database)
    _print_report(report)
    if report.changed:
        tidy(database, vault)


@command
def search(argv: list[str]) -> None:
    parser = _parser("search", 'Search the notes. A query may hold "phrases", -exclusions, tag:, path: and link:.')
    parser.usage = "%(prog)s QUERY [--limit N] [--budget TOKENS] [--hybrid] [--json] [--db PATH]"
    parser.add_argument("--limit", type=int, default=DEFAULT_LIMIT, metavar="N", help="at most N results (%(default)s)")
    parser.add_argument("--budget", type=int, metavar="TOKENS", help="only as many results as fit")
    parser.add_argument("--hybrid", action="store_true", help="rank by meaning too; needs an embedding model")
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    arguments, query = with_text(parser, argv, "QUERY")
    with closing(_finder(arguments)) as finder:
        nearest, pending = _nearest(arguments, finder, query) if arguments.hybrid else (None, 0)
        results = finder.search(query, arguments.limit, arguments.budget, nearest, pending)
    if arguments.json:
        print(json.dumps(results, ensure_ascii=False))
        return
    if not results:
        print("No results.")
    elif "note" in results[0]:
        say(results[0]["note"])
    for result in results:
        section = f" § {result['section']}" if result["section"] else ""
        print(f"## {result['title']}{section}\n   {result['path']}\n   {result['snippet']}\n".translate(CONTROLS))


@command
def read(argv: list[str]) -> None:
    from actors.indexer.reading import read_note

    parser = _parser("read", "Print a note by its path, title or alias. Add #Heading for one section.")
    parser.usage = "%(prog)s NOTE [--budget TOKENS] [--json] [--db PATH]"
    parser.add_argument("--budget", type=int, metavar="TOKENS", help="cut the text to fit")
    parser.add_argument("--json", action="store_true", help="print a JSON object, with the note's backlinks")
    arguments, reference = with_text(parser, argv, "NOTE")
    with closing(_finder(arguments)) as finder:
        reading = read_note(finder, reference, arguments.budget, _vault(arguments))
    text = reading["text"].translate(CONTROLS) if sys.stdout.isatty() else reading["text"]
    print(json.dumps(reading, ensure_ascii=False) if arguments.json else text.removesuffix("\n"))


@command
def watch(argv: list[str]) -> None:
    import signal

    from actors.indexer.sync import Report
    from actors.indexer.watcher import Watcher

    database, vault = _target(_parser("watch", "Keep the index current until interrupted.").parse_args(argv))
    _refuse_if_watched_elsewhere(database, vault)
    store.refuse_foreign(database)
    if not vault.is_dir():
        raise Trouble(f"The vault {vault} is not a folder. Check the path, or mount it.")
    announced = False

    def tell(news: Report | Trouble) -> None:
        nonlocal announced
        if isinstance(news, Trouble):
            say(str(news))
        elif not announced or news.changed:
            _print_report(news)
            if not announced:
                announced = True
                print(f"Watching {vault} (Ctrl+C to stop)", flush=True)

    remember_database(database)
    watcher = Watcher(database, vault, tell)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        watcher.run()


def _parser(name: str, description: str) -> argparse.ArgumentParser:
    # No -h, or the exclusion in `search cat -hat` would be read as it. A set width spares importing `shutil`.
    parser = argparse.ArgumentParser(
        f"synapse {name}",
        description=description,
        add_help=name in ("index", "watch"),
        allow_abbrev=False,
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),
    )
    parser.add_argument("--vault", metavar="PATH", help="the folder of notes (OBSIDIAN_VAULT, else the last one)")
    parser.add_argument("--db", metavar="PATH", help="the index file (SYNAPTIC_DB, else the last one)")
    parser.add_argument("--config", metavar="FILE", help="the settings file")
    return parser


def _finder(arguments: argparse.Namespace) -> Finder:
    wanted = given_path(arguments.vault) if arguments.db else _vault(arguments)  # --db outranks a variable
    database = _database(arguments)
    if not database and (file := settings_file(arguments.config, trust_working_directory=False)):
        database = configured_database(file)
        if database and wanted and store.vault_of(database) not in (None, wanted):
            database = None  # as `index` would have left it to its own vault
    finder = Finder(find_database(database))
    if wanted and (indexed := store.vault_of(finder.database)) not in (None, wanted):
        advice = f"Give the --db of {wanted}, or else --vault {indexed}."
        raise Trouble(f"{finder.database} is the index of {indexed}. {advice}")
    return finder


def _database(arguments: argparse.Namespace) -> Path | None:
    return given_path(arguments.db, os.environ.get("SYNAPSE_NOTES_DB"), os.environ.get("SYNAPTIC_DB"))


def _vault(arguments: argparse.Namespace) -> Path | None:
    return given_path(arguments.vault, os.environ.get("SYNAPSE_NOTES_VAULT"), os.environ.get("OBSIDIAN_VAULT"))


def _target(arguments: argparse.Namespace) -> tuple[Path, Path]:
    database, vault = _database(arguments), _vault(arguments)
    ask = not (database and vault) and settings_file(arguments.config)
    if ask and (notes := _settings(arguments, trust_working_directory=True)):
        vault = vault or notes.vault
        database = database or (notes.db if notes.vault in (None, vault) else None)
    return find_target(database, vault)


def _settings(arguments: argparse.Namespace, *, trust_working_directory: bool = False) -> "NotesSettings | None":
    """An agent searches from inside any repository, so a search never reads the `./synapse.yaml` that it finds."""
    from actors.settings.load import load

    return load(settings_file(arguments.config, trust_working_directory=trust_working_directory)).notes


def _nearest(arguments: argparse.Namespace, finder: Finder, query: str) -> tuple[list[int], int]:
    """Asks the running embedding worker if it serves this index. Otherwise the model is loaded for this one search."""
    import asyncio

    from actors.embed.api import NEAREST_SECTIONS, Nearest, Question
    from actors.runtime import is_running
    from gateway.cli.common import running_system

    async def ask_the_worker() -> Nearest:
        async with running_system(arguments.config) as bus:
            return await bus.call(NEAREST_SECTIONS, Question(text=text))

    with finder.snapshot():  # a missing index is better told before a model loads
        text = read_query(query).text
    if is_running("embed") and (nearest := asyncio.run(ask_the_worker())).db == str(finder.database):
        return nearest.sections, nearest.pending
    notes = _settings(arguments)
    if not (notes and notes.embedding):
        raise Trouble(NO_MODEL)

    from actors.embed.models import load_model
    from actors.embed.vectors import Vectors

    with closing(Vectors(finder.database, notes.embedding, load_model(notes.embedding))) as vectors:
        show = progress_line("Embedded", "sections")
        for done, total in vectors.catch_up():
            show(done, total)
        return vectors.nearest(text), 0


def _by_the_indexer(database: Path, vault: Path, full: bool, progress: "Progress") -> "Report | None":
    """None unless this home's running indexer keeps that index. Its work gives way to the device's engine."""
    import asyncio

    from actors.indexer import api
    from actors.indexer.sync import Report
    from actors.indexer.vault import Problem
    from actors.runtime import is_running
    from bus import BusError, Empty
    from gateway.cli.common import running_system

    async def ask() -> Report | None:
        async with AsyncExitStack() as stack:
            try:
                bus = await stack.enter_async_context(running_system())
                status = await bus.call(api.NOTES_STATUS, Empty())
            except BusError:  # it is starting or ending, and the write lock keeps us apart
                return None
            if (given_path(status.db), given_path(status.vault)) != (given_path(database), given_path(vault)):
                return None
            indexing = asyncio.create_task(bus.call(api.INDEX_NOTES, api.Reindex(full=full), timeout_s=_LONGEST_S))
            while not (await asyncio.wait([indexing], timeout=_PROGRESS_EVERY_S))[0]:
                with suppress(BusError):
                    status = await bus.call(api.NOTES_STATUS, Empty())
                    progress(status.done, status.total)
            progress(0, 0)
            done = indexing.result()
        problems = [Problem(each.path, each.reason) for each in done.problems]
        return Report(done.added, done.updated, done.unchanged, done.deleted, problems)

    return asyncio.run(ask()) if is_running("indexer") else None


def _is_watched(database: Path) -> bool:
    from filelock import Timeout

    from actors.upkeep.locks import watching

    if store.examine(database) != "current":  # no lock file is put beside what is not ours
        return False
    with store.explained(database), suppress(Timeout), watching(database).acquire(blocking=False):
        return False
    return True


def _refuse_if_watched_elsewhere(database: Path, vault: Path) -> None:
    if vault.is_dir() and (current := store.vault_of(database)) and current != vault:
        if _is_watched(database):
            raise Trouble(f"A running Synapse keeps {database} for {current}. Give another --db.")
        say(f"{database} was the index of {current}. To keep one for each vault, give --db.")


def _print_report(report: "Report") -> None:
    if report.moved_aside:
        say(f"Synaptic Link's index was moved to {report.moved_aside}.")
    for path, reason in sorted(report.problems):
        say(f"{path}: {reason}")
    added, updated, unchanged, deleted = report[:4]
    print(f"index: +{added} updated={updated} skipped={unchanged} deleted={deleted}", flush=True)
