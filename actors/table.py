"""The one table of processes. Adding an actor is one row here and one package."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from actors.settings.model import Settings
from bus import Role


def _always(settings: Settings) -> bool:
    return True


def _notes_on(settings: Settings) -> bool:
    return settings.notes is not None


def _embedding_on(settings: Settings) -> bool:
    return bool(settings.notes and settings.notes.embedding)


def _code_on(settings: Settings) -> bool:
    return settings.code is not None


def _brain_on(settings: Settings) -> bool:
    return settings.brain is not None


def _brain_embeds(settings: Settings) -> bool:
    return bool(settings.brain and settings.brain.embedding_enabled)


def _models_needed(settings: Settings) -> bool:
    return _brain_on(settings) or _device_on(settings)  # The device brings the agent.


def _tiers(settings: Settings) -> list[str]:
    return ["0", "1", "2", "3"]


def _device_on(settings: Settings) -> bool:
    return bool(_instances(settings))


def _instances(settings: Settings) -> list[str]:
    return list(settings.restim.enabled) if settings.restim else []


def _readers(settings: Settings) -> list[str]:
    return settings.sensors.enabled


@dataclass(frozen=True)
class Row:
    name: str
    runs: str  # "module:Class". It is built from a `Place` and the `Settings`, then told to `run()`.
    when: Callable[[Settings], bool]
    reads: tuple[str, ...]  # A reload restarts it when one of these sections has changed.
    role: Role = Role.ACTOR
    copies: Callable[[Settings], list[str]] | None = None  # One process for each, named "<name>.<copy>".
    on_demand: bool = False  # Idle until another actor wakes it.
    lean: bool = True  # Less memory, at the price of uvloop and of TLS in asyncio.

    @property
    def api(self) -> str:
        """The module that declares its operations: `api`, beside the one that runs."""
        return self.runs.partition(":")[0].rpartition(".")[0] + ".api"

    def digest(self, settings: Settings) -> int:
        """Changes with the settings that it reads."""
        return zlib.crc32(settings.model_dump_json(include={"logging", *self.reads}).encode())


_ENGINE_READS = ("restim", "engine", "safety", "patterns")

# The gateway and the device actor hold a person's key because a person's arming passes through them.
TABLE = (
    Row("hub", "actors.hub.actor:HubProcess", _always, ("bus",)),
    Row(
        "gateway", "gateway.actor:Gateway", _always, ("api", "mcp", "brain", "restim", "agent"), Role.PERSON, lean=False
    ),
    Row("indexer", "actors.indexer.actor:Indexer", _notes_on, ("notes",)),
    Row("embed", "actors.embed.actor:Embedder", _embedding_on, ("notes",), lean=False),
    Row("code", "actors.code.actor:Code", _code_on, ("code", "brain", "notes")),
    Row("brain", "actors.brain.actor:Brain", _brain_on, ("brain",)),
    Row(
        "llm", "actors.llm.actor:Worker", _models_needed, ("brain", "restim"), copies=_tiers, on_demand=True, lean=False
    ),
    Row("llm.embed", "actors.llm.embed_actor:EmbedWorker", _brain_embeds, ("brain",), on_demand=True, lean=False),
    Row("models", "actors.llm.shelf_actor:Shelf", _models_needed, ("brain",), on_demand=True, lean=False),
    Row("library", "actors.library.actor:Library", _device_on, ("patterns", "safety", "restim")),
    Row("profiles", "actors.profiles.actor:Profiles", _device_on, ("profiles",)),
    Row("recorder", "actors.recorder.actor:Recorder", _device_on, ("sessions", "restim")),
    Row("sensors", "actors.sensors.actor:Sensors", _device_on, ("sensors", "restim", "agent", "safety"), lean=False),
    Row("sensor", "actors.sensors.reader:Reader", _device_on, ("sensors",), copies=_readers, lean=False),
    Row("agent", "actors.agent.actor:Agent", _device_on, ("agent", "brain", "restim", "safety"), lean=False),
    Row("device", "actors.device.actor:Device", _device_on, ("restim", "safety"), Role.PERSON),
    Row("engine", "actors.engine.actor:EngineProcess", _device_on, _ENGINE_READS, copies=_instances),
)


def processes(settings: Settings) -> dict[str, Row]:
    """What these settings run, by process name."""
    chosen: dict[str, Row] = {}
    for row in TABLE:
        if row.when(settings):
            names = [f"{row.name}.{copy}" for copy in row.copies(settings)] if row.copies else [row.name]
            chosen |= dict.fromkeys(names, row)
    return chosen
