"""Operations and topics, declared once. Every door derives its routes, tools and reference from these."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property
from types import ModuleType
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, field_validator, model_validator
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from bus import wire
from bus.effects import Effect as Effect
from bus.errors import BusError, Code

RequestT = TypeVar("RequestT")
ReplyT = TypeVar("ReplyT")
ValueT = TypeVar("ValueT")

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_.-]{0,99}$")]
# ASCII classes: Unicode ones cost pydantic's regex engine megabytes in every process.
_SEGMENT = r"([A-Za-z0-9_.-]+|\{[A-Za-z_][A-Za-z0-9_]*(:path)?\})"
Route = Annotated[str, Field(pattern=rf"^((GET|POST|PUT|PATCH|DELETE) /(api|v1)/{_SEGMENT}|WS /ws)(/{_SEGMENT})*$")]
Resource = Annotated[str, Field(pattern=rf"^[a-z]+://{_SEGMENT}(/{_SEGMENT})*$")]


class Model(BaseModel):
    """The base of every request, reply and topic value. Unknown fields are ignored."""

    # Deferred, so that a process builds only the models it uses.
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Empty(Model):
    pass


class Spec(Model):
    """An operation as the hub lists it, whatever language its actor is written in."""

    name: Name
    description: str
    effect: Effect
    request: dict[str, Any]
    reply: dict[str, Any]
    chunk: dict[str, Any] | None = None
    routes: list[Route] = Field(default_factory=list)
    status: int = Field(200, ge=200, le=202)
    toolset: Name | None = None
    resource: Resource | None = None
    media_type: str = "application/json"
    timeout_s: float = Field(10, gt=0, le=wire.MAX_DEADLINE_MS / 1000)
    lasting: bool = False  # While its actor is away it stays listed, and answers `unavailable`.

    @field_validator("request")
    @classmethod
    def _is_an_object(cls, schema: dict[str, Any]) -> dict[str, Any]:
        fields = schema.get("properties", {})
        if schema.get("type") != "object" or not isinstance(fields, dict):
            raise ValueError("must be the JSON Schema of an object")
        if not all(isinstance(field, dict) for field in fields.values()):
            raise ValueError("each property must be a JSON Schema object")
        return schema

    @model_validator(mode="after")
    def _doors_fit(self) -> Self:
        for template in (*self.routes, self.resource or ""):
            names = re.findall(r"\{(\w+)", template)
            if len(names) != len(set(names)):
                raise ValueError(f"{template} names a parameter twice")
        # Any web page can make a browser send a GET, without an Origin to judge it by.
        looks_like_a_read = self.resource or any(route.startswith(("GET", "WS")) for route in self.routes)
        if looks_like_a_read and self.effect is not Effect.READ:
            raise ValueError("a GET route, a WS route or a resource needs the effect `read`")
        return self


@dataclass(frozen=True, eq=False)
class Operation(Generic[RequestT, ReplyT]):
    name: str
    description: str
    request: type[RequestT]
    reply: type[ReplyT]
    effect: Effect
    _: KW_ONLY
    route: str | None = None  # Such as "GET /api/notes/search", or "WS /ws" to send its chunks down a WebSocket.
    more_routes: tuple[str, ...] = ()
    status: int = 200  # Of its routes, on success. A reply of None is 204.
    toolset: str | None = None  # Without one there is no MCP tool.
    resource: str | None = None  # Its MCP resource, such as "synapse://pattern/{name}".
    media_type: str = "application/json"  # Of that resource. A reply that is a `str` is sent as it is.
    chunk: type[Model] | None = None  # What the handler may stream before its reply.
    timeout_s: float = 10

    @cached_property
    def spec(self) -> Spec:
        return Spec(
            name=self.name,
            description=self.description,
            effect=self.effect,
            request=schema_of(self.request, "validation"),
            reply=schema_of(self.reply, "serialization"),
            chunk=schema_of(self.chunk, "serialization") if self.chunk else None,
            routes=[self.route, *self.more_routes] if self.route else [],
            resource=self.resource,
            media_type=self.media_type,
            status=self.status,
            toolset=self.toolset,
            timeout_s=self.timeout_s,
            lasting=True,
        )


@dataclass(frozen=True, eq=False)
class Topic(Generic[ValueT]):
    name: str
    description: str
    value: type[ValueT]
    rate_hz: float | None = None  # None: published on change, and never stale.

    @property
    def stale_after_s(self) -> float:
        return 10 / self.rate_hz if self.rate_hz else float("inf")


def operations_in(api: ModuleType) -> list[Operation[Any, Any]]:
    return [value for value in vars(api).values() if isinstance(value, Operation)]


def _build_adapter(kind: Any) -> TypeAdapter[Any]:
    adapter: TypeAdapter[Any] = TypeAdapter(kind)
    adapter.rebuild()
    return adapter


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(_build_adapter)


class _WithoutTitles(GenerateJsonSchema):
    """Titles repeat the field names, and a model pays for them in tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}


def schema_of(kind: Any, mode: JsonSchemaMode) -> dict[str, Any]:
    return _adapter(kind).json_schema(mode=mode, schema_generator=_WithoutTitles)


def validated(kind: type[ValueT], data: object) -> ValueT:
    try:
        value: ValueT = _adapter(kind).validator.validate_python(data)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors(include_url=False, include_context=False, include_input=False)[:5]
        )
        raise BusError(Code.INVALID, "; ".join(faults)) from None
    return value


def plain(kind: type[ValueT], value: ValueT) -> Any:
    """`value` as JSON would hold it."""
    return _adapter(kind).serializer.to_python(value, mode="json", warnings="error")


def pack(kind: type[ValueT], value: ValueT) -> bytes:
    return wire.pack_body(plain(kind, value))


def unpack(kind: type[ValueT], body: bytes) -> ValueT:
    return validated(kind, wire.unpack_body(body))
