"""The words and limits that requests and settings share."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

COMPATIBLE_VERSION = "0.6.1"  # Of Synapses Intelligence.
LEAST_BUDGET, MOST_BUDGET = 200, 32_000
_PHASE_SPELLINGS = {"release": "deployment", "production": "deployment"}


def plain_choice(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def plain_phase(value: object) -> object:
    word = plain_choice(value)
    return _PHASE_SPELLINGS.get(word, word) if isinstance(word, str) else word


Phase = Literal["planning", "development", "testing", "review", "deployment"]
Mode = Literal["quick", "standard", "enterprise"]
AnyPhase = Annotated[Phase, BeforeValidator(plain_phase)]
AnyMode = Annotated[Mode, BeforeValidator(plain_choice)]
