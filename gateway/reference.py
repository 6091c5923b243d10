"""Writes the reference pages from the declarations: `python -m gateway.reference docs`."""

import importlib
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic_core import to_jsonable_python

from actors.files import write_atomically
from actors.launcher import api as launcher
from actors.settings.load import every_key
from actors.table import TABLE
from bus import Topic
from bus import api as hub
from bus.declare import Spec, operations_in
from gateway.command_reference import commands
from gateway.json_text import json_text

_GENERATED = "`make docs` writes this page from the source."


def _table(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    for row in (header, ["---"] * len(header), *rows):
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
    yield ""


def apis() -> dict[str, ModuleType]:
    names = dict.fromkeys(row.api for row in TABLE if find_spec(row.api))
    return {"hub": hub, "launcher": launcher} | {name.split(".")[-2]: importlib.import_module(name) for name in names}


def _row(spec: Spec) -> list[str]:
    required = spec.request.get("required", [])
    fields = ", ".join(name + ("" if name in required else "?") for name in spec.request.get("properties", {}))
    doors = [f"`{door}`" for door in (*spec.routes, spec.resource) if door] + (
        [f"tool ({spec.toolset})"] if spec.toolset else []
    )
    return [f"`{spec.name}({fields})`", spec.effect, ", ".join(doors), spec.description]


def _operations() -> Iterator[str]:
    yield "# Operations and topics\n"
    yield f"{_GENERATED} Any operation can be called with `synapse call`, over `/ws/bus` or on the bus."
    yield "A `?` marks an optional field. `/openapi.json` has the schemas of those with a route.\n"
    topics: dict[str, Topic[Any]] = {}
    for name, api in apis().items():
        topics |= {topic.name: topic for topic in vars(api).values() if isinstance(topic, Topic)}
        if rows := [_row(operation.spec) for operation in operations_in(api)]:
            yield f"## {name}\n"
            yield from _table(["Operation", "Effect", "Route, resource, MCP tool", "What it does"], rows)
    yield "## Topics\n"
    stale = {name: f"{topic.stale_after_s:g} s" if topic.rate_hz else "never" for name, topic in topics.items()}
    rows = [[f"`{name}`", stale[name], topic.description] for name, topic in sorted(topics.items())]
    yield from _table(["Topic", "Stale after", "What it holds"], rows)


def _settings() -> Iterator[str]:
    yield "# Settings\n"
    yield f"{_GENERATED} [Configuration](configuration.md) says how the file is found and read.\n"
    rows = []
    for keys, field in every_key().items():
        is_plain = field.default_factory is None and not field.is_required() and field.default is not None
        default = f"`{json_text(to_jsonable_python(field.default))}`" if is_plain else ""
        rows.append([f"`{'.'.join(keys)}`", default, field.description or ""])
    yield from _table(["Key", "Default", "Meaning"], rows)


def _commands() -> Iterator[str]:
    yield "# Commands\n"
    yield f"{_GENERATED} `synapse COMMAND --help` says the same. `brain` is also `synapse brain`.\n"
    yield from commands()


def pages() -> dict[str, str]:
    lines = {"operations.md": _operations(), "settings.md": _settings(), "commands.md": _commands()}
    return {file: "\n".join(each) for file, each in lines.items()}


if __name__ == "__main__":
    for file, text in pages().items():
        write_atomically(Path(sys.argv[1], file), text)
