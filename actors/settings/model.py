"""Everything that `synapse.yaml` can say. A part is on when its section is there."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from actors.settings.agent import AgentSettings
from actors.settings.base import AnyCase, Section, defaults
from actors.settings.brain import BrainSettings
from actors.settings.code import CodeSettings
from actors.settings.device import (
    EngineSettings,
    PatternSettings,
    ProfileSettings,
    RestimSettings,
    SafetySettings,
    SessionSettings,
)
from actors.settings.doors import ApiSettings, BusSettings, McpSettings
from actors.settings.notes import NotesSettings
from actors.settings.sensors import SensorSettings

_Level = Literal["debug", "info", "warning", "error", "critical"]
_WarnIsWarning = BeforeValidator(lambda value: "warning" if value == "warn" else value)


class LoggingSettings(Section):
    level: Annotated[_Level, _WarnIsWarning, AnyCase] = Field(
        "info", description="`debug` adds a line for each read, and error messages that may quote your text."
    )


class FileSettings(Section):
    notes: NotesSettings | None = None
    code: CodeSettings | None = None
    brain: BrainSettings | None = None
    restim: RestimSettings | None = None
    api: ApiSettings = defaults()
    mcp: McpSettings = defaults()
    bus: BusSettings = defaults()
    logging: LoggingSettings = defaults()
    safety: SafetySettings = defaults()
    engine: EngineSettings = defaults()
    patterns: PatternSettings = defaults()
    sensors: SensorSettings = defaults()
    sessions: SessionSettings = defaults()
    profiles: ProfileSettings = defaults()
    agent: AgentSettings = defaults()


class Settings(FileSettings):
    """What the launcher hands to each process: the file's settings, and how the system was started."""

    file: Path | None = None
    only_part: str | None = None  # As `brain serve` starts it: with no door but that part's own.
    # Set when a stdio client started the system: it ends this long after the last such client has left.
    linger_s: float | None = None
