"""The `sensors` section."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from actors.settings.base import Dialled, Section, defaults, fault_at


def _websocket_url(url: str) -> str:
    parts = urlsplit(url)
    if url and not (parts.scheme in ("ws", "wss") and parts.hostname and parts.port != 0):
        raise ValueError("should look like ws://localhost:12346/sensors/as5311")
    return url


_Url = Annotated[str, AfterValidator(_websocket_url), Dialled]


class As5311Settings(Section):
    enabled: bool = False
    url: _Url = Field("ws://localhost:12346/sensors/as5311", min_length=1)
    threshold_mm: float = Field(0, description="The position that reads as 0.")
    range_mm: float = Field(2, gt=0, description="The travel from 0 to 1.")


class HeartRateSettings(Section):
    enabled: bool = False
    device_address: str = Field("", description="Blank takes the first strap found, and then keeps to it.")
    device_label: str = Field("", description="What messages call the strap.")
    url: _Url = Field("", description="A WebSocket to take the strap's packets from instead of Bluetooth.")
    scale_min_bpm: float = Field(40, ge=0, description="The rate that reads as 0.")
    scale_max_bpm: float = Field(180, gt=0, description="The rate that reads as 1.")

    @model_validator(mode="after")
    def _scale_rises(self) -> Self:
        if self.scale_max_bpm <= self.scale_min_bpm:
            raise fault_at("scale_max_bpm", "should be above scale_min_bpm")
        return self


class PressureSettings(Section):
    enabled: bool = False
    url: _Url = Field("ws://localhost:12346/sensors/pressure", min_length=1)
    threshold_pa: float = Field(100_000, description="The pressure that reads as 0.")
    range_pa: float = Field(10_000, gt=0, description="The rise from 0 to 1.")


class ImuSettings(Section):
    enabled: bool = False
    url: _Url = Field("ws://localhost:12346/sensors/imu", min_length=1)
    range_m_s2: float = Field(5, gt=0, description="The acceleration, without gravity, that reads as 1.")


class SensorSettings(Section):
    as5311: As5311Settings = defaults()
    heart_rate: HeartRateSettings = defaults()
    pressure: PressureSettings = defaults()
    imu: ImuSettings = defaults()

    @property
    def enabled(self) -> list[str]:
        return [name for name, sensor in self if sensor.enabled]
