"""Writes the reference pages from the declarations: `python -m gateway.reference docs`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from pydantic_core import to_jsonable_python

from actors.files import write_atomically
from actors.settings.load import every_key
from bus.declare import Spec, operations_in
from gateway.command_reference import commands
from gateway.declared import every_api, every_topic
from gateway.json_text import json_text
from gateway.schemas import every_schema

_GENERATED = "`make docs` writes this page from the source."


def _table(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    for row in (header, ["---"] * len(header), *rows):
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
    yield ""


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
    yield "A `?` marks an optional field. `synapse schemas NAME` prints the schemas of any of them.\n"
    for name, api in every_api().items():
        if rows := [_row(operation.spec) for operation in operations_in(api)]:
            yield f"## {name}\n"
            yield from _table(["Operation", "Effect", "Route, resource, MCP tool", "What it does"], rows)
    yield "## Topics\n"
    topics = every_topic()
    stale = {name: f"{topic.stale_after_s:g} s" if topic.rate_hz else "never" for name, topic in topics.items()}
    rows = [[f"`{name}`", stale[name], topic.description] for name, topic in topics.items()]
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
    # Only the wire's own schemas: those of the operations and topics are far longer.
    schemas = {f"schemas/{name}.json": schema for name, schema in every_schema().items() if "/" not in name}
    lines |= {file: iter([json_text(schema, indent=1), ""]) for file, schema in schemas.items()}
    return {file: "\n".join(each) for file, each in lines.items()}


if __name__ == "__main__":
    for file, text in pages().items():
        write_atomically(Path(sys.argv[1], file), text)
