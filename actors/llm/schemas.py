"""JSON Schemas as grammars, and the shortest way to finish JSON that a token cap cut off."""

import json
import random
import re
from functools import cache
from typing import Any

from llguidance import LLMatcher, LLTokenizer

from bus import BusError, Code

_WHOLE_STRINGS = re.compile(rb'(?:[^"]|"(?:[^"\\]|\\.)*+")*+', re.DOTALL)
_TOWARDS_THE_END = b'}]:",0[{nf'
_FILLERS = list(range(0x20, 0x7F))
_LONGEST_ENDING = 20_000


def matcher_for(tokenizer: LLTokenizer, schema: dict[str, Any], *, any_spacing: bool = False) -> LLMatcher:
    """With fixed spacing, all between two values is known, and can be fed to the model instead of sampled."""
    spacing: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    options: Any = {"lenient": True, "coerce_one_of": True} | ({} if any_spacing else spacing)
    matcher = LLMatcher(tokenizer, LLMatcher.grammar_from_json_schema(json.dumps(schema), options), log_level=0)
    if matcher.is_error():
        raise BusError(Code.REJECTED, f"The JSON Schema cannot be used: {matcher.get_error().splitlines()[0]}")
    return matcher


@cache
def _bytewise() -> LLTokenizer:
    return LLTokenizer("byte")


def ending_of(text: str, schema: dict[str, Any]) -> str:
    """What to append so that `text` fits the schema. Nothing if it cannot."""
    matcher = matcher_for(_bytewise(), schema, any_spacing=True)
    written = bytearray(text.encode())
    start, settled, dice = len(written), 0, random.Random(0)
    matcher.consume_tokens(list(written))
    while not matcher.is_error() and len(written) < start + _LONGEST_ENDING:
        if matcher.is_accepting():
            return written[start:].decode()
        allowed = matcher.compute_logit_bias()
        settled = whole.end() if (whole := _WHOLE_STRINGS.match(written, settled)) else settled
        preferred = _TOWARDS_THE_END if settled == len(written) else b'"'
        # A pattern or a minimum length may forbid every short way out. A random walk leaves any loop.
        choices = [byte for byte in preferred if allowed[byte]] or [byte for byte in _FILLERS if allowed[byte]]
        choices = choices or [byte for byte in range(0x80, 0xF5) if allowed[byte]]
        if not choices:
            break
        byte = choices[0] if choices[0] in preferred else dice.choice([c for c in choices if c != 0x20] or choices)
        matcher.consume_token(byte)
        written.append(byte)
    return ""
