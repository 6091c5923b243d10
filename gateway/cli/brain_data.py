"""The `brain` commands that read or change what is stored. They work with or without a running brain."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from actors.brain import api, learning, original, sdlc, store
from actors.brain.api import records
from actors.brain.store import Db
from actors.llm import choice
from actors.runtime import LAUNCHER, is_running
from actors.settings.brain import BrainSettings
from actors.settings.model import Settings
from actors.upkeep.database import transaction
from bus import BusError, Code, Empty, Operation
from bus.declare import ReplyT, RequestT, validated
from bus.loop import run
from gateway.cli.brain import brain_section, brain_settings, parser_for
from gateway.cli.common import running_system
from gateway.json_text import parse_object

_FEATURES = ("ingest", "enrich", "guardian", "orchestrate", "context_builder", "learning_enabled")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")  # Stored text may not steer the terminal.


@contextmanager
def _writing(settings: BrainSettings) -> Iterator[Db]:
    ours, theirs = store.locate(settings.db_path)
    with store.writer(ours) as db, store.explained(ours), transaction(db):
        if theirs:
            original.import_once(db, theirs, time.time())
        yield db


@contextmanager
def _reading(settings: BrainSettings) -> Iterator[Db]:
    ours, theirs = store.locate(settings.db_path)
    if (theirs or store.kind_of(ours) == "absent") and not is_running("brain"):
        with _writing(settings):
            pass  # Creates it, or imports into it.
    with store.explained(ours), closing(store.connect(ours)) as db:
        yield db


async def _call(operation: Operation[RequestT, ReplyT], request: RequestT) -> ReplyT:
    async with running_system() as bus:
        return await bus.call(operation, request)


def _change(
    settings: BrainSettings, operation: Operation[RequestT, ReplyT], request: RequestT, directly: Callable[[Db], ReplyT]
) -> ReplyT:
    """Through the brain if it runs, since it holds the database's lock."""
    if not is_running("brain"):
        with _writing(settings) as db:
            return directly(db)
    ours, theirs = store.locate(settings.db_path)[0], run(_call(api.DATABASE, Empty())).path
    if str(ours) != theirs:
        raise BusError(Code.CONFLICT, f"The running brain uses {theirs}, not {ours}. Give its settings with --config.")
    return run(_call(operation, request))


def _table(header: Sequence[str], rows: Iterable[Iterable[object]], if_none: str) -> int:
    cells = [[text if text.isprintable() else _CONTROL.sub(" ", text) for text in map(str, row)] for row in rows]
    if not cells:
        print(if_none)
        return 0
    widths = [min(60, max(map(len, column))) for column in zip(header, *cells, strict=True)]
    print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *cells)))
    return 0


def _sdlc(db: Db, settings: BrainSettings) -> records.Sdlc:
    return sdlc.current(db, "", settings.default_phase, settings.default_mode, time.time())


def status(arguments: list[str]) -> int:
    settings = brain_section(parser_for("status").parse_args(arguments).config)
    with _reading(settings) as db:
        counts, state = store.counts(db), _sdlc(db, settings)
    lines = {"Brain": "running" if is_running("brain") else "not running", "Backend": settings.backend}
    for tier, key in enumerate(choice.TIER_KEYS):
        obstacle = choice.obstacle(settings, tier)
        lines[key] = (
            f"{choice.for_tier(settings, tier).name} ({f'unavailable: {obstacle}' if obstacle else 'available'})"
        )
    lines["Database"] = str(store.locate(settings.db_path)[0])
    lines["Summaries"] = f"{counts['summaries']} ({counts['backlog']} wait for a model)"
    lines |= {feature: "on" if getattr(settings, feature) else "off" for feature in _FEATURES}
    lines |= {"Phase": state.phase, "Mode": state.mode}
    print("\n".join(f"{f'{label}:':<19}{value}" for label, value in lines.items()))
    return 0


def ingest(arguments: list[str]) -> int:
    parser = parser_for("ingest")
    parser.add_argument("request", nargs="?", metavar="JSON", help="as for POST /v1/ingest; - reads standard input")
    options = parser.parse_args(arguments)
    if not options.request:
        raise BusError(Code.INVALID, """Give a request, such as '{"node_id": "a::f", "code": "def f(): ..."}', or -.""")
    given = parse_object(sys.stdin.buffer.read() if options.request == "-" else options.request)
    entity = validated(api.INGEST.request, given)

    async def summarise(_: object = None) -> bool:
        reply = await _call(api.INGEST, entity)
        print(_CONTROL.sub(" ", f"Node:    {reply.node_id}"), _CONTROL.sub(" ", f"Summary: {reply.summary}"), sep="\n")
        if reply.summary and not reply.llm_used:
            print("No model wrote this summary. See `brain status`.", file=sys.stderr)
        return False

    if is_running("brain"):
        run(summarise())
    elif is_running(LAUNCHER):
        raise BusError(Code.UNAVAILABLE, "Synapse runs without the brain. Turn it on with `brain serve`.")
    else:
        from gateway.cli.system import launch

        run(launch(_for_one_command(brain_settings(options.config, port=0)), summarise))
    return 0


def _for_one_command(settings: Settings) -> Settings:
    """The brain alone, on no port that anybody else may want."""
    alone = Settings.model_validate({"logging": {"level": "error"}, "api": {"port": 0}, "mcp": {"enabled": False}})
    return alone.model_copy(update={"brain": settings.brain, "only_part": "brain"})


def list_summaries(arguments: list[str]) -> int:
    with _reading(brain_section(parser_for("summaries").parse_args(arguments).config)) as db:
        rows = db.execute("SELECT node_id, name, summary FROM summaries ORDER BY updated_at DESC")
        return _table(("ID", "NAME", "SUMMARY"), rows, "No summaries are stored.")


def decisions(arguments: list[str]) -> int:
    parser = parser_for("decisions")
    parser.add_argument("entity", nargs="?", default="")
    options = parser.parse_args(arguments)
    with _reading(brain_section(options.config)) as db:
        rows = learning.latest_decisions(db, options.entity, 20)
        return _table(("ENTITY", "PHASE", "ACTION", "OUTCOME", "AGENT"), rows, "No decisions are logged.")


def patterns(arguments: list[str]) -> int:
    with _reading(brain_section(parser_for("patterns").parse_args(arguments).config)) as db:
        found = learning.patterns(db, "", "", sys.maxsize, time.time())
    rows = ((each.trigger, each.co_change, f"{each.confidence:.2f}", each.co_count, each.reason) for each in found)
    return _table(("TRIGGER", "CO-CHANGE", "CONFIDENCE", "COUNT", "REASON"), rows, "No patterns have been learnt.")


def show_or_set_sdlc(arguments: list[str]) -> int:
    parser = parser_for("sdlc")
    parser.add_argument("what", nargs="?", metavar="phase|mode")
    parser.add_argument("value", nargs="?")
    options = parser.parse_args(arguments)
    settings = brain_section(options.config)
    if options.what not in (None, "phase", "mode") or (options.what and not options.value):
        raise BusError(Code.INVALID, "Use `brain sdlc`, `brain sdlc phase PHASE` or `brain sdlc mode MODE`.")
    if options.what:
        operation: Operation[Any, Any] = api.SET_PHASE if options.what == "phase" else api.SET_MODE
        request = validated(operation.request, {options.what: options.value, "agent_id": "cli"})
        value = getattr(request, options.what)
        _change(settings, operation, request, lambda db: sdlc.change(db, "", options.what, value, "cli", time.time()))
    with _reading(settings) as db:
        state = _sdlc(db, settings)
    print(f"Phase:   {state.phase}\nMode:    {state.mode}")
    print(_CONTROL.sub(" ", f"Updated: {state.updated_at} {state.updated_by and f'by {state.updated_by}'}").rstrip())
    return 0


def import_original(arguments: list[str]) -> int:
    parser = parser_for("import")
    parser.add_argument("file", type=Path)
    options = parser.parse_args(arguments)
    path = options.file.expanduser().resolve()

    def directly(db: Db) -> records.Counts:
        return records.Counts(counts=original.import_from(db, path, time.time()))

    read = _change(brain_section(options.config), api.IMPORT, records.File(path=str(path)), directly)
    return _table(("TABLE", "ROWS READ"), read.counts.items(), f"{path} is empty.")


def reset(arguments: list[str]) -> int:
    settings = brain_section(parser_for("reset").parse_args(arguments).config)
    ours, theirs = store.locate(settings.db_path)
    with _reading(settings) as db:
        counts = store.counts(db)
    print(f"This deletes from {ours}:")
    print("\n".join(f"{counts[table]:>9} {what}" for table, what in store.CONTENTS.items()))
    print(f"It keeps the settings, the models and their own cache{f', and {theirs}' if theirs else ''}.")
    print("Delete? [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        print("Nothing was deleted.")
        return 0
    _change(settings, api.RESET, Empty(), lambda db: records.Counts(counts=store.reset(db)))
    print("Deleted.")
    return 0
