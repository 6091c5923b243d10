"""JSON text in and out of every door."""

import json
import re
from typing import Any

from pydantic_core import to_json

from bus import BusError, Code
from bus.wire import MAX_VALUES

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def count_values(text: bytes) -> int:
    """About how many values it holds, told without building them: each takes twenty times the room of its text."""
    unquoted = _STRING.sub(b"", text, 2 * MAX_VALUES)  # With more strings than that, it is over the limit anyway.
    if (count := len(unquoted) - len(unquoted.translate(None, b",[{"))) > MAX_VALUES:
        raise BusError(Code.TOO_LARGE, f"The request holds over {MAX_VALUES:,} values. Send less at once.")
    return count


def parse_object(text: str | bytes) -> dict[str, Any]:
    """A request's JSON object. Nothing at all is an empty one."""
    try:
        value = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        cause = "it nests too deeply" if isinstance(error, RecursionError) else error
        raise BusError(Code.INVALID, f"The request is not JSON: {cause}.") from None
    if not isinstance(value, dict):
        raise BusError(Code.INVALID, 'The request must be a JSON object, such as {"name": "value"}.')
    return value


def json_text(value: object, indent: int | None = None) -> str:
    # An actor in another language may send what JSON cannot hold.
    return to_json(value, indent=indent, inf_nan_mode="null", bytes_mode="base64", serialize_unknown=True).decode()
