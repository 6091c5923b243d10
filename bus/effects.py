"""What an operation does, which decides the keys that may call it."""

from enum import StrEnum


class Effect(StrEnum):
    READ = "read"
    STOP = "stop"  # Can only lower a device's output, so every role has it.
    WRITE = "write"
    ACTUATE = "actuate"
    PERSON = "person"
