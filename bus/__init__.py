"""msgpack over ZeroMQ. These names are all that an actor's author needs; docs/wire.md has the protocol."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bus.actor import Actor
    from bus.call import current_call, emit
    from bus.client import Client, Event
    from bus.connection import ConnectionFile, Place, Role
    from bus.declare import Empty, Model, Operation, Topic
    from bus.effects import Effect
    from bus.errors import BusError, Code
    from bus.handlers import handles
    from bus.logs import log

# Imported on first use: a command that only stops the device or passes on JSON starts without pydantic.
_NAMES_IN = {
    "actor": ("Actor",),
    "call": ("current_call", "emit"),
    "client": ("Client", "Event"),
    "connection": ("ConnectionFile", "Place", "Role"),
    "declare": ("Empty", "Model", "Operation", "Topic"),
    "effects": ("Effect",),
    "errors": ("BusError", "Code"),
    "handlers": ("handles",),
    "logs": ("log",),
}

__all__ = [
    "Actor",
    "BusError",
    "Client",
    "Code",
    "ConnectionFile",
    "Effect",
    "Empty",
    "Event",
    "Model",
    "Operation",
    "Place",
    "Role",
    "Topic",
    "current_call",
    "emit",
    "handles",
    "log",
]

if not TYPE_CHECKING:  # Or mypy would take any name.

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_IN.items():
            if name in names:
                return getattr(importlib.import_module(f"bus.{module}"), name)
        raise AttributeError(f"module 'bus' has no attribute {name!r}")
