"""One engine's operations, which the device actor calls by name, and what engines publish."""

from pydantic import Field

from actors.patterns.model import Milliseconds, Program, Transition, Unit
from actors.patterns.script import Script
from bus import Effect, Empty, Model, Operation, Topic

REST_PREFIX = "restim."
PREFIX = "engine."


class EngineState(Model):
    id: str
    connected: bool
    active_pattern: str | None = None
    playing: bool = Field(False, description="Whether a pattern plays")
    armed: bool = False
    disarmed_because: str | None = None
    level: float = 0
    volume: float = Field(0, description="What is on the wire now")
    max_volume: float = 0
    seconds_left: float | None = None
    restim_playing: bool = False
    restim_error: str | None = None
    volume_ui: float | None = None
    volume_device: float | None = None
    axes: dict[str, float] = Field(default_factory=dict)
    missed_ticks: int = 0
    disarms: int = Field(0, description="Rises whenever it disarms or is told to, so that none goes unnoticed")
    emergency_stops: int = Field(0, description="Since this engine started")


class AxisState(Model):
    tcode_id: str
    name: str
    value_type: str
    limit_min: float
    limit_max: float
    enabled: bool
    current_value: float | None


class Grant(Model):
    """What a command will really deliver."""

    level: float
    peak: float = Field(description="The highest volume that it will reach")
    reached_in_s: float | None = Field(description="When the volume asked for is reached; null if it will not be")
    note: str = ""


class Armed(Model):
    note: str = ""


class Stopped(Model):
    zero_written: bool
    restim_stopped: bool
    error: str | None = None


class Level(Model):
    value: Unit


class AxisValue(Model):
    tcode_id: str
    value: Unit


class Play(Model):
    source: Program | Script
    transition: Transition = Transition()


class SpikeShape(Model):
    intensity: Unit = Field(0.3, description="Added to the pattern's volume, before the level")
    on_ms: Milliseconds = Field(200, ge=1)
    off_ms: Milliseconds = 100
    repeat: int = Field(1, ge=1, le=1000)


class IniText(Model):
    text: str | None = Field(None, description="Null reads the file again")


class Values(Model):
    axes: dict[str, float]


class StopButton(Model):
    reaches: list[str]


class Frames(Model):
    times: list[float] = Field(description="Unix seconds")
    values: list[dict[str, float]] = Field(description="For each time, what was sent, by key in restim.ini")


STATE = Operation("engine.state", "This engine's state.", Empty, EngineState, Effect.READ, timeout_s=2)
AXES = Operation("engine.axes", "Its axes, with ids and limits.", Empty, list[AxisState], Effect.READ, timeout_s=2)
SNAPSHOT = Operation("engine.snapshot", "What the pattern asks for now, before the level.", Empty, Values, Effect.READ)
FUNSCRIPT_NAMES = Operation(
    "engine.funscript_names",
    "The name under which Restim loads each axis's script.",
    Empty,
    dict[str, str],
    Effect.READ,
    timeout_s=2,
)
PROGRAM_NAME = Operation("engine.program_name", "The pattern that plays; empty if none does.", Empty, str, Effect.READ)
ARM = Operation("engine.arm", "Allow output.", Empty, Armed, Effect.PERSON)
CALIBRATE = Operation("engine.calibrate", "Apply a restim.ini.", IniText, list[AxisState], Effect.PERSON)
DISARM = Operation("engine.disarm", "Zero the output and forbid more.", Empty, Empty, Effect.STOP)
SET_LEVEL = Operation("engine.set_level", "Set the level.", Level, Grant, Effect.ACTUATE)
SET_AXIS = Operation("engine.set_axis", "Hold one axis at a value.", AxisValue, Grant, Effect.ACTUATE)
PLAY = Operation("engine.play", "Duck, then play this.", Play, Grant, Effect.ACTUATE)
UPDATE = Operation("engine.update", "Take an edit of the pattern that plays.", Program, Empty, Effect.ACTUATE)
SPIKE = Operation("engine.spike", "Add a spike.", SpikeShape, Grant, Effect.ACTUATE)
STOP_PATTERN = Operation("engine.stop_pattern", "Fade to silence.", Transition, Empty, Effect.STOP)
START_RESTIM = Operation("engine.start_restim", "Zero, then start Restim.", Empty, bool, Effect.ACTUATE)
STOP_RESTIM = Operation("engine.stop_restim", "Stop Restim.", Empty, bool, Effect.STOP)
HALT = Operation("engine.halt", "The emergency stop, on the engine's own socket.", Empty, Stopped, Effect.STOP)

ENGINE_STATE = Topic("device.state", "Each engine's state, less often while it is at rest.", EngineState, rate_hz=10)
FRAMES = Topic("device.frames", "Every frame that an engine sent, in batches.", Frames, rate_hz=10)
STOP_BUTTON = Topic("device.stop_button", "The engines that a stop through the gateway would reach.", StopButton, 5)


def rest_address_of(engine: str) -> str:
    """The name in the connection file of that engine's Restim, so that a stop can reach it without the engine."""
    return REST_PREFIX + engine.removeprefix(PREFIX)
