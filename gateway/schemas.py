"""Every JSON Schema, by a name such as `message`, `operations/search_notes/request` or `topics/device.state`."""

from typing import Any

from bus.declare import operations_in, schema_of
from bus.schemas import wire_schemas
from gateway.declared import every_api, every_topic

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def every_schema() -> dict[str, dict[str, Any]]:
    schemas = wire_schemas()
    for spec in (operation.spec for api in every_api().values() for operation in operations_in(api)):
        about = {"description": spec.description, "x-effect": spec.effect.value, "x-timeout-s": spec.timeout_s}
        parts = {"request": spec.request | about, "reply": spec.reply, "chunk": spec.chunk}
        schemas |= {f"operations/{spec.name}/{part}": schema for part, schema in parts.items() if schema is not None}
    for name, topic in every_topic().items():
        stale = {"x-stale-after-s": topic.stale_after_s} if topic.rate_hz else {}
        schemas[f"topics/{name}"] = schema_of(topic.value, "serialization") | {"description": topic.description} | stale
    return {name: _DIALECT | schema for name, schema in schemas.items()}
