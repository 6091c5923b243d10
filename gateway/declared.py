"""What the `api` modules declare: all of it, or what a set of settings will serve."""

import importlib
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from actors.launcher import api as launcher
from actors.settings.model import Settings
from actors.table import TABLE, processes
from bus import api as hub
from bus.declare import Spec, Topic, operations_in


def every_api() -> dict[str, ModuleType]:
    names = dict.fromkeys(row.api for row in TABLE if find_spec(row.api))
    return {"hub": hub, "launcher": launcher} | {name.split(".")[-2]: importlib.import_module(name) for name in names}


def every_topic() -> dict[str, Topic[Any]]:
    found = (value for api in every_api().values() for value in vars(api).values())
    return dict(sorted({topic.name: topic for topic in found if isinstance(topic, Topic)}.items()))


def declared_by(settings: Settings) -> dict[str, Spec]:
    """What these settings will serve, so that a route exists before its actor is up, and while the hub is not."""
    modules = [importlib.import_module(row.api) for row in processes(settings).values() if find_spec(row.api)]
    operations = [operation for module in (launcher, *modules) for operation in operations_in(module)]
    return {operation.name: operation.spec for operation in operations}
