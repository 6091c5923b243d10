"""The sections that concern the device."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from actors.settings.base import AnyCase, Dialled, OptionalPath, Section, SettingsPath, defaults, fault_at
from bus import BusError, Code

SensorName = Literal["as5311", "heart_rate", "pressure", "imu"]


class InstanceSettings(Section):
    id: str = Field("primary", pattern=r"^[A-Za-z0-9_-]{1,40}$", description="Its process is `engine.<id>`.")
    host: Annotated[str, Dialled] = Field("localhost", pattern=r"^[A-Za-z0-9_.:-]+$", description="Where Restim runs.")
    tcode_port: int = Field(12347, ge=1, le=65535, description="Restim's TCP port.")
    rest_port: int = Field(12348, ge=1, le=65535, description="Restim's REST port.")
    enabled: bool = True
    ini_path: OptionalPath = Field(None, description="This instance's `restim.ini`, if not `restim.ini_path`.")

    @property
    def rest_url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.rest_port}"


class RestimSettings(Section):
    ini_path: SettingsPath = Field(Path("restim.ini"), description="Restim's own settings file, in its folder.")
    instances: list[InstanceSettings] = Field(default_factory=lambda: [InstanceSettings()], max_length=16)

    @property
    def enabled(self) -> dict[str, InstanceSettings]:
        return {instance.id: instance for instance in self.instances if instance.enabled}

    def one(self, instance: str | None) -> str:
        """The id that a request for one instance means: the one named, else `primary`, else the first."""
        if instance is None:
            return "primary" if "primary" in self.enabled else next(iter(self.enabled))
        if instance not in self.enabled:
            raise BusError(
                Code.NOT_FOUND, f"There is no instance {instance[:50]}. There is: {', '.join(self.enabled)}."
            )
        return instance

    @model_validator(mode="after")
    def _instances_differ(self) -> Self:
        ids, targets = set(), set()
        for index, instance in enumerate(self.instances):
            if not instance.enabled:
                continue
            host = "localhost" if instance.host in ("127.0.0.1", "::1") else instance.host.lower()
            if instance.id.lower() in ids:
                raise fault_at(f"instances.{index}.id", "is taken. Give each instance its own id.")
            if (host, instance.tcode_port) in targets:
                raise fault_at(f"instances.{index}.tcode_port", "is taken. Two engines must not drive one Restim.")
            ids.add(instance.id.lower())
            targets.add((host, instance.tcode_port))
        return self


class EngineSettings(Section):
    update_rate_hz: float = Field(50, ge=25, le=200, description="Frames a second. Below 25 the dead-man fade sags.")
    reconnect_delay_ms: int = Field(1000, ge=10, description="Doubles after each failure. Skipped when REST answers.")
    max_reconnect_delay_ms: int = Field(30_000, ge=10, description="Where the doubling ends.")


class SafetySettings(Section):
    max_volume: float = Field(0.6, ge=0, le=1, description="The ceiling on the level, and so on the volume.")
    ramp_per_s: float = Field(0.1, gt=0, le=1.5, description="How fast anything stronger than just felt may arrive.")
    position_ramp_per_s: float = Field(0.5, gt=0, le=10, description="The same for position and electrode axes.")
    max_session_min: float = Field(60, gt=0, le=1440, description="Minutes from arming to fading out and disarming.")
    min_duck_amount: float = Field(
        1, ge=0, le=1, description="The shallowest duck that a caller or pattern may ask for."
    )
    level_axis: Annotated[Literal["volume", "external"], AnyCase] = Field(
        "volume", description="`external` puts the level on VOLUME_EXTERNAL, to scale Restim's own playback."
    )
    max_heart_rate_bpm: float | None = Field(
        None, gt=0, description="Disarm above this rate, or with no fresh reading."
    )
    required_sensors: list[Annotated[SensorName, AnyCase]] = Field(
        default_factory=list, description="Disarm when one of these has no fresh reading."
    )

    @property
    def guarding_sensors(self) -> set[str]:
        return {*self.required_sensors, *(["heart_rate"] if self.max_heart_rate_bpm else [])}


class TransitionSettings(Section):
    duck_amount: float = Field(1.0, ge=0, le=1, description="How far the volume falls before a pattern is swapped.")
    duck_ms: int = Field(200, ge=0, le=60_000, description="How long that fall takes.")
    ramp_ms: int = Field(400, ge=0, le=60_000, description="How long the rise takes, if the limiter allows.")


class PatternSettings(Section):
    directory: SettingsPath = Field(Path("patterns"), description="Your pattern files.")
    transition: TransitionSettings = defaults()


class SessionSettings(Section):
    directory: SettingsPath = Field(Path("sessions"), description="Where recordings are kept.")
    auto_name: bool = Field(True, description="Name an unnamed recording by its time.")


class ProfileSettings(Section):
    directory: SettingsPath = Field(Path("profiles"), description="Where profiles are kept.")
