"""What the launcher answers, and what the gateway tells it."""

from typing import Any, Literal

from bus import Effect, Empty, Model, Operation, Topic

State = Literal["starting", "ready", "idle", "restarting", "crash_looping", "hung", "gone", "outdated"]
FAILING = ("crash_looping", "gone")
STOP_THE_SUPERVISOR = "These processes were started by `synapse actor`. Stop their supervisor."


class ActorStatus(Model):
    name: str
    pid: int | None
    state: State
    restarts: int = 0
    last_error: str | None = None
    memory_mb: float | None = None
    latency_ms: float | None = None  # Of a ping through the hub.


class Door(Model):
    name: str
    url: str | None = None
    error: str | None = None


class SystemStatus(Model):
    actors: list[ActorStatus]
    doors: list[Door]
    settings_file: str | None = None
    supervised: bool = False
    version: str | None = None  # A checksum of the source that it runs.


class ActorName(Model):
    name: str


class Part(Model):
    name: Literal["notes", "code", "brain"]
    settings: dict[str, Any]


class Restarting(Model):
    restarting: list[str]


LIST_ACTORS = Operation(
    "list_actors", "Every process with its state.", Empty, SystemStatus, Effect.READ, route="GET /api/actors"
)
WAKE_ACTOR = Operation(
    "wake_actor", "Start an idle actor and wait until it serves.", ActorName, Empty, Effect.WRITE, timeout_s=30
)
STAY = Operation(
    "stay",
    "Never answers. A system that a stdio client started runs while one is open.",
    Empty,
    Empty,
    Effect.READ,
    timeout_s=86_400,
)
GET_SETTINGS = Operation(
    "get_settings", "The settings in force, without keys.", Empty, dict[str, Any], Effect.READ, route="GET /api/config"
)
RELOAD_SETTINGS = Operation(
    "reload_settings",
    "Read the settings file again, and restart the processes that a change concerns.",
    Empty,
    Restarting,
    Effect.PERSON,
)
TURN_ON = Operation(
    "turn_on",
    "Start a part that is off, with this section of settings.",
    Part,
    SystemStatus,
    Effect.PERSON,
    timeout_s=30,
)
SHUT_DOWN = Operation("shut_down", "Stop every process in order.", Empty, Empty, Effect.PERSON)

DOORS = Topic("gateway.doors", "Where the gateway listens, or why it does not.", list[Door])
