"""How an operation looks as an MCP tool: its hints, schemas and results. A model pays for every word of the list."""

from typing import Any

import mcp_types as types

from bus import Effect
from bus.declare import Spec
from gateway.json_text import json_text

_Schema = dict[str, Any]

_HINTS = {
    Effect.READ: types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    Effect.STOP: types.ToolAnnotations(destructive_hint=False, idempotent_hint=True, open_world_hint=False),
    Effect.WRITE: types.ToolAnnotations(destructive_hint=True, open_world_hint=False),
    Effect.ACTUATE: types.ToolAnnotations(destructive_hint=True, open_world_hint=True),
}
# Every key may call it, as with a read, but it adds to a list.
_OWN_HINTS = {"note_observation": types.ToolAnnotations(destructive_hint=False, open_world_hint=False)}
_LIST_FIELD = "result"  # Before 2026-07-28, structured content has to be an object.
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_NULL = {"type": "null"}


def tool(spec: Spec) -> types.Tool:
    fields = {name: _shortened(field) for name, field in spec.request.get("properties", {}).items()}
    return types.Tool(
        name=spec.name,
        description=spec.description,
        input_schema=spec.request | {"properties": fields},
        output_schema=_output_schema(spec.reply),
        annotations=_OWN_HINTS.get(spec.name, _HINTS[spec.effect]),
    )


def result(value: Any, *, is_error: bool = False) -> types.CallToolResult:
    text = types.TextContent(type="text", text=value if isinstance(value, str) else json_text(value))
    structured = value if isinstance(value, dict) else {_LIST_FIELD: value} if isinstance(value, list) else None
    return types.CallToolResult(content=[text], structured_content=structured, is_error=is_error)


def _shortened(field: _Schema) -> _Schema:
    """Without what only says that the field may be left out, and without a length that no model would reach."""
    short = dict(field)
    if short.get("default", ...) in (None, ""):
        del short["default"]
        match short.get("anyOf"):
            case [dict(only), null] if null == _NULL:
                del short["anyOf"]
                short |= only
    if isinstance(longest := short.get("maxLength"), int) and longest >= 10_000:
        del short["maxLength"]
    return short


def _output_schema(reply: _Schema) -> _Schema | None:
    """None for text, and for a reply that takes several forms."""
    whole = _resolved(reply, reply)
    if whole.get("type") == "array":
        item = _resolved(whole.get("items"), reply)
        items = _outline(item, reply) if item.get("type") == "object" else _type_of(item, reply)
        return {"type": "object", "properties": {_LIST_FIELD: {"type": "array", "items": items}}}
    # Some clients hold a failure to this schema too, so its fields are left free and nothing is required.
    return _outline(whole, reply, leave_out=("error", "code")) if whole.get("type") == "object" else None


def _outline(schema: _Schema, root: _Schema, leave_out: tuple[str, ...] = ()) -> _Schema:
    """An object's own fields with their types, and nothing of what lies deeper."""
    fields = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    return {
        "type": "object",
        "properties": {name: _type_of(field, root) for name, field in fields.items() if name not in leave_out},
    }


def _type_of(schema: object, root: _Schema) -> _Schema:
    options = (whole := _resolved(schema, root)).get("anyOf")
    kinds = [_resolved(option, root).get("type") for option in (options if isinstance(options, list) else [whole])]
    if not kinds or not all(kind in _TYPES for kind in kinds):
        return {}
    first, *others = dict.fromkeys(kinds)
    return {"type": [first, *others] if others else first}


def _resolved(schema: object, root: _Schema) -> _Schema:
    """An actor in another language may declare anything. What is not understood becomes `{}`, which allows all."""
    if isinstance(schema, dict) and "$ref" in schema:
        definitions = root["$defs"] if isinstance(root.get("$defs"), dict) else {}
        schema = definitions.get(str(schema["$ref"]).removeprefix("#/$defs/"))
    return schema if isinstance(schema, dict) else {}
