"""JSON Schemas of the wire itself, for clients in other languages."""

from typing import Annotated, Any, Literal

from pydantic import Field

from bus import wire
from bus.api import Hello
from bus.connection import FILE_VERSION, Role
from bus.declare import Model, schema_of
from bus.errors import Code

_Key = Annotated[str, Field(min_length=40, max_length=40, description="A CURVE key as Z85 text.")]
_TYPES: dict[Any, dict[str, Any]] = {
    int: {"type": "integer"},
    (int, float): {"type": "number"},
    str: {"type": "string"},
    bytes: {"type": "string", "contentEncoding": "binary", "contentMediaType": "application/msgpack"},
}
_NARROWED: dict[str, dict[str, Any]] = {
    "ms": {"exclusiveMinimum": 0, "maximum": wire.MAX_DEADLINE_MS},
    "topic": {"maxLength": wire.MAX_NAME_LENGTH},
    "code": {"enum": [code.value for code in Code]},
    "role": {"enum": [role.value for role in Role], "description": "Set by the hub."},
    "session": {"description": "Set by the hub."},
}
_OPTIONAL: dict[str, dict[str, Any]] = {"call": {**wire.OPTIONAL_IN_CALL, "role": str}, "beat": {"session": str}}


class KeyPair(Model):
    public: _Key
    secret: _Key


class ServerKey(Model):
    public: _Key


class Connection(Model):
    """connection.json in the home."""

    version: Literal[FILE_VERSION]  # type: ignore[valid-type]
    addresses: dict[str, str] = Field(description="Of `hub` and each `engine.*` that runs, or that crashed.")
    server: ServerKey
    keys: dict[Role, KeyPair]


def _message() -> dict[str, Any]:
    kinds = {
        kind: {
            "properties": {"type": {"const": kind}}
            | {name: _TYPES[of] | _NARROWED.get(name, {}) for name, of in (fields | _OPTIONAL.get(kind, {})).items()},
            "required": list(fields),
        }
        for kind, fields in wire.REQUIRED.items()
    }
    return {
        "description": "One frame, as a msgpack map. `body` is msgpack's bin type, which JSON Schema has no word for.",
        "type": "object",
        "properties": {"v": {"const": wire.VERSION}},
        "required": ["v", "type"],
        "oneOf": [{"$ref": f"#/$defs/{kind}"} for kind in kinds],
        "$defs": kinds,
    }


def wire_schemas() -> dict[str, dict[str, Any]]:
    return {
        "connection": schema_of(Connection, "validation"),
        "message": _message(),
        "hello": schema_of(Hello, "validation"),
    }
