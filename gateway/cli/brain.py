"""The `brain` command, as Synapses Intelligence has it."""

import argparse
import importlib
import json
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from actors.settings.brain import BrainSettings
    from actors.settings.model import Settings

# name: (module, function, usage, summary)
COMMANDS = {
    "serve": ("brain", "serve", "[-port N] [-model TAG]", "run the brain, or turn it on in the running system"),
    "status": ("brain_data", "status", "", "show the backend, models, database, features, phase and mode"),
    "config": ("brain", "config", "[KEY VALUE | download]", "show the settings, or save one to brain.json"),
    "setup": ("brain_models", "setup", "[--local | --llama-server]", "choose and fetch models"),
    "benchmark": ("brain_models", "benchmark", "", "time each tier's model"),
    "ingest": ("brain_data", "ingest", "JSON | -", "summarise one entity"),
    "summaries": ("brain_data", "list_summaries", "", "list the summaries, newest first"),
    "sdlc": ("brain_data", "show_or_set_sdlc", "[phase P | mode M]", "show or set the phase and the quality mode"),
    "decisions": ("brain_data", "decisions", "[ENTITY]", "list the latest 20 decisions"),
    "patterns": ("brain_data", "patterns", "", "list the co-change patterns"),
    "import": ("brain_data", "import_original", "FILE", "merge in a brain.sqlite of Synapses Intelligence"),
    "reset": ("brain_data", "reset", "", "delete what is stored, after asking"),
    "version": ("brain", "version", "", "print the version"),
}


def _usage() -> str:
    rows = "".join(f"  {f'{name} {usage}':<34}{summary}\n" for name, (_, _, usage, summary) in COMMANDS.items())
    return f"usage: brain COMMAND [--config FILE] ...\n\n{rows}\n`brain COMMAND --help` says more."


def brain(arguments: list[str]) -> int:
    skipped = 2 if arguments[:1] == ["--config"] else 1 if arguments[:1] and "--config=" in arguments[0] else 0
    word = arguments.pop(skipped) if len(arguments) > skipped else "help"
    word = "version" if word in ("--version", "-version", "-v") else word
    if word in ("help", "--help", "-help", "-h"):
        print(_usage())
        return 0
    if word not in COMMANDS:
        print(f"brain: there is no command {word}.\n\n{_usage()}", file=sys.stderr)
        return 2 if word.startswith("-") else 1
    module, function, _, _ = COMMANDS[word]
    status: int = getattr(importlib.import_module(f"gateway.cli.{module}"), function)(arguments)
    return status


def parser_for(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"brain {command}", description=COMMANDS[command][3])
    parser.add_argument("--config", metavar="FILE", help="a synapse.yaml, whose `brain` section outranks brain.json")
    return parser


def brain_settings(config: str | None = None, **overrides: object) -> "Settings":
    """The settings with the brain on, whether or not anything else turns it on."""
    from actors.home import settings_file
    from actors.settings.load import load

    keys = {"enabled": True} | {key: value for key, value in overrides.items() if value is not None}
    return load(
        settings_file(config), {**os.environ, **{f"SYNAPSE_BRAIN_{k.upper()}": str(v) for k, v in keys.items()}}
    )


def brain_section(config: str | None, **overrides: object) -> "BrainSettings":
    section = brain_settings(config, **overrides).brain
    assert section
    return section


def _model_keys(tag: str | None) -> dict[str, str | None]:
    """`model` alone would lose to the tier's own key, which the original's setup always writes."""
    return {"model": tag, "model_enrich": tag}


def version(arguments: list[str]) -> int:
    from actors.brain.terms import COMPATIBLE_VERSION

    parser_for("version").parse_args(arguments)
    print(f"synapses-intelligence v{COMPATIBLE_VERSION}")
    return 0


def serve(arguments: list[str]) -> int:
    from actors.runtime import is_running
    from bus.loop import run
    from gateway.cli.system import serve_part

    parser = parser_for("serve")
    parser.add_argument("-port", "--port", type=int, metavar="N", help="instead of brain.port")
    parser.add_argument("-model", "--model", metavar="TAG", help="for tier 2, and for any tier that names none")
    options = parser.parse_args(arguments)
    settings = brain_settings(options.config, port=options.port or None, **_model_keys(options.model))
    if not is_running("brain"):
        threading.Thread(target=_warn_of_a_missing_model, args=(settings,), daemon=True).start()
    elif options.port or options.model:
        run(_check_running_brain(options.port, options.model))
    return serve_part("brain", settings)


async def _check_running_brain(port: int | None, model: str | None) -> None:
    """It keeps its settings, so flags cannot change it."""
    from actors.launcher.api import DOORS
    from bus import BusError, Code
    from gateway.cli.common import running_system

    advice = "To change that, run `synapse down` first."
    async with running_system() as bus:
        urls = [door.url for event in await bus.last(DOORS) for door in event.value if door.name == "brain"]
    if port and urls and urls[0] and not urls[0].endswith(f":{port}"):
        raise BusError(Code.CONFLICT, f"The brain already runs at {urls[0]}, not on port {port}. {advice}")
    if model:
        print(f"brain: it already runs, and keeps the model that it started with. {advice}", file=sys.stderr)


def _warn_of_a_missing_model(settings: "Settings") -> None:
    from actors.llm.choice import obstacle

    if settings.brain and (reason := obstacle(settings.brain, 0)):
        print(f"brain: answering without a model for now. {reason}", file=sys.stderr)


def config(arguments: list[str]) -> int:
    from actors.settings.brain import BrainSettings
    from actors.settings.brain_json import brain_json_path, save_keys
    from actors.spelling import advice_on, canonical
    from bus import BusError, Code

    parser = parser_for("config")
    parser.add_argument("key", nargs="?", help="with hyphens or underscores; `ollama` stands for ollama_url")
    parser.add_argument("value", nargs="?", help="an empty one removes the key")
    parser.add_argument("-pull", "--pull", action="store_true", help="also fetch the model that VALUE names")
    options = parser.parse_intermixed_args(arguments)
    if not options.key:
        print(brain_json_path())
        print(json.dumps(_effective(options.config), indent=2))
        return 0
    if options.key == "download" and options.value is None:
        status: int = importlib.import_module("gateway.cli.brain_models").download(options.config)
        return status
    key = "ollama_url" if canonical(options.key) == "ollama" else canonical(options.key)
    if key not in BrainSettings.model_fields:
        raise BusError(Code.INVALID, f"{options.key} is not a setting. {advice_on(key, BrainSettings.model_fields)}")
    if options.value is None:
        raise BusError(Code.INVALID, f"Give a value: `brain config {options.key} VALUE`.")
    if options.pull:  # First, so that a name that cannot be pulled does not replace one that works.
        importlib.import_module("gateway.cli.models").pull_model(brain_section(options.config), options.value)
    changes = _model_keys(options.value) if key == "model" else {key: options.value}
    path = save_keys(changes)
    print(f"Saved {key} in {path}. A running brain reads it when it is next started.")
    with suppress(BusError):  # Another key may still be wrong, and be corrected next.
        warn_if_outranked(options.config, changes)
    return 0


def warn_if_outranked(config: str | None, keys: Iterable[str]) -> None:
    """Of keys that were just saved in brain.json."""
    from actors.llm import choice
    from actors.settings.brain_json import brain_json_path

    settings, saved = brain_section(config), json.loads(brain_json_path().read_bytes())
    effective, given = settings.model_dump(mode="json"), saved.keys() & set(keys) - {"enabled"}
    for key in sorted(given):
        if effective[key] != saved[key]:
            print(f"brain: `{key}` in synapse.yaml or the environment outranks that. Change it there.", file=sys.stderr)
    if given & {"model", "fast_model", *choice.TIER_KEYS} and (file := choice.for_all_tiers(settings)):
        advice = """Run `brain config gguf-path ""` and `brain config hf-filename ""`."""
        print(f"brain: every tier still uses {file}. {advice}", file=sys.stderr)


def _effective(config: str | None) -> dict[str, object]:
    shown = brain_section(config).model_dump(mode="json")
    return shown | {key: "(set)" for key, value in shown.items() if key.endswith("_key") and value}
