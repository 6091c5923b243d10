"""The wire format of docs/wire.md: one frame holding one msgpack map, whose `body` the hub never opens."""

from collections.abc import Sized
from typing import Any

import msgpack

from bus.errors import BusError, Code

VERSION = 1
MAX_BODY_BYTES = 8 << 20
MAX_FRAME_BYTES = MAX_BODY_BYTES + 4096
MAX_VALUES = 250_000  # In a request. A byte can stand for a list, which takes sixty.
MAX_ENVELOPE_VALUES = 1000
MAX_NAME_LENGTH = 200
MAX_DEADLINE_MS = 86_400_000
BEAT_S = 0.5
# Beats are counted, not timed, so a process that was itself frozen does not blame its peers.
MISSED_BEATS_WHEN_HUNG = 6

Message = dict[str, Any]

_NUMBER = (int, float)  # JavaScript sends 1.0 as an integer.
_Fields = dict[str, type | tuple[type, ...]]
REQUIRED: dict[str, _Fields] = {
    "beat": {},
    "hello": {"id": int, "body": bytes},
    "call": {"id": int, "op": str, "ms": _NUMBER, "body": bytes},
    "cancel": {"id": int},
    "credit": {"id": int, "n": int},
    "chunk": {"id": int, "n": int, "body": bytes},
    "reply": {"id": int, "body": bytes},
    "error": {"id": int, "code": str, "message": str},
    "subscribe": {"id": int, "topic": str},
    "publish": {"topic": str, "body": bytes},
    "event": {"id": int, "topic": str, "from": str, "n": int, "age_ms": _NUMBER, "body": bytes},
}
OPTIONAL_IN_CALL: _Fields = {"to": str, "request_id": str, "at": _NUMBER, "window": int}


class Malformed(BusError):
    """A frame that breaks the format. `id` is what an error reply can name, if anything."""

    def __init__(self, reason: str, id: object = None, code: Code = Code.INVALID) -> None:
        super().__init__(code, reason)
        self.id = id if isinstance(id, int) else None


def encode(message: Message) -> bytes:
    message["v"] = VERSION
    return msgpack.packb(message)


def _unpack_within(packed: bytes, most: int) -> Any:
    """Raises `ValueError` before it has built many more values than that."""
    if len(packed) <= most:
        return msgpack.unpackb(packed)

    def counted(collection: Sized) -> Sized:
        nonlocal most
        if (most := most - len(collection) - 1) < 0:
            raise ValueError
        return collection

    return msgpack.unpackb(packed, list_hook=counted, object_hook=counted, max_array_len=most, max_map_len=most)


def decode(frame: bytes) -> Message:
    try:
        message = _unpack_within(frame, MAX_ENVELOPE_VALUES)
    except (ValueError, TypeError):
        raise Malformed(f"The frame is not msgpack, or has over {MAX_ENVELOPE_VALUES:,} values.") from None
    if not isinstance(message, dict):
        raise Malformed("The frame must hold a map.")
    kind, id = message.get("type"), message.get("id")
    if len(frame) > MAX_FRAME_BYTES:
        raise Malformed(f"The message is over {MAX_BODY_BYTES >> 20} MiB. Send less at once.", id, Code.TOO_LARGE)
    if message.get("v") != VERSION:
        raise Malformed(f"This bus speaks version {VERSION}. Set `v` to {VERSION}.", id)
    if not isinstance(kind, str) or kind not in REQUIRED:
        raise Malformed(f"`type` must be one of {', '.join(REQUIRED)}.", id)
    for field, expected in REQUIRED[kind].items():
        if not isinstance(message.get(field), expected):
            raise Malformed(f"`{field}` is missing from this {kind}, or has the wrong type.", id)
    if kind == "call":
        for field, expected in OPTIONAL_IN_CALL.items():
            if (value := message.get(field)) is not None and not isinstance(value, expected):
                raise Malformed(f"`{field}` has the wrong type.", id)
        if not 0 < message["ms"] <= MAX_DEADLINE_MS:
            raise Malformed(f"`ms` must be above 0 and at most {MAX_DEADLINE_MS}.", id)
        if len(frame) - len(message["body"]) > 4 * MAX_NAME_LENGTH:
            raise Malformed("The fields around `body` are too long.", id, Code.TOO_LARGE)
    elif "topic" in REQUIRED[kind] and len(message["topic"]) > MAX_NAME_LENGTH:
        raise Malformed(f"A topic has at most {MAX_NAME_LENGTH} characters.", id, Code.TOO_LARGE)
    return message


def pack_body(value: object) -> bytes:
    try:
        body = msgpack.packb(value, unicode_errors="replace")  # A client that cuts UTF-16 text sends half a pair.
    except (ValueError, OverflowError) as error:
        raise BusError(Code.INVALID, f"A value cannot be sent: {error}.") from None
    if len(body) > MAX_BODY_BYTES:
        raise BusError(Code.TOO_LARGE, f"The message is over {MAX_BODY_BYTES >> 20} MiB. Send or ask for less at once.")
    return body


def unpack_body(body: bytes) -> Any:
    try:
        return msgpack.unpackb(body)
    except (ValueError, TypeError):
        raise BusError(Code.INVALID, "`body` is not msgpack, or nests too deeply.") from None


def unpack_request(body: bytes) -> Any:
    try:
        return _unpack_within(body, MAX_VALUES)
    except (ValueError, TypeError):
        cause = f"is not msgpack, nests too deeply or holds over {MAX_VALUES:,} values"
        raise BusError(Code.INVALID, f"`body` {cause}.") from None


EMPTY_BODY = pack_body({})


def error_message(id: int, error: BusError) -> Message:
    return {"type": "error", "id": id, "code": error.code.value, "message": error.message}


def error_from(message: Message) -> BusError:
    known = message["code"] in tuple(Code)
    return BusError(Code(message["code"]) if known else Code.INTERNAL, message["message"])
