"""From a sensor's message to its value and raw fields. Time comes in as `now`, in seconds."""

import math
import struct
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import Field, ValidationError

from actors.sensors.api import STALE_AFTER_S
from actors.settings.sensors import SensorSettings
from bus import Model

Sample = tuple[float, dict[str, Any]]
Decoder = Callable[[float, str | bytes], Sample]

_GRAVITY_M_S2 = 9.80665
_SHORTEST_BASELINE_S = 0.04  # Samples carry no time and arrive in bursts, so a shorter one would measure the network.
_WIDE_RATE, _CONTACT, _KNOWS_CONTACT, _ENERGY, _RR = (1 << bit for bit in range(5))

_Number = Annotated[float, Field(strict=True, gt=-1e12, lt=1e12)]
_MessageT = TypeVar("_MessageT", bound=Model)


class NoReading(Exception):
    """Why a sensor has no value now, in words for its owner."""


class _Position(Model):
    x: _Number


class _Pressure(Model):
    pressure: _Number


class _Motion(Model):
    samplerate: _Number | None = None
    acc_x: _Number
    acc_y: _Number
    acc_z: _Number
    gyr_x: _Number
    gyr_y: _Number
    gyr_z: _Number


def _parse(kind: type[_MessageT], message: str | bytes) -> _MessageT:
    try:
        return kind.model_validate_json(message)
    except ValidationError:
        raise NoReading(f"A message was not JSON with numbers for {', '.join(kind.model_fields)}.") from None


def _scaled(value: float, low: float, span: float) -> float:
    return min(1.0, max(0.0, (value - low) / span))


def parse_heart_rate(packet: bytes) -> dict[str, Any]:
    """A Heart Rate Measurement, characteristic 0x2A37. An optional field that is cut short is left out."""
    if not packet:
        raise NoReading("The strap sent an empty packet.")
    flags = packet[0]
    if flags & _KNOWS_CONTACT and not flags & _CONTACT:
        raise NoReading("The strap has no skin contact.")
    rate_ends = 3 if flags & _WIDE_RATE else 2
    if len(packet) < rate_ends:
        raise NoReading("The strap sent a packet that was cut short.")
    if not (bpm := int.from_bytes(packet[1:rate_ends], "little")):
        raise NoReading("The strap finds no pulse.")
    words = list(struct.unpack_from(f"<{(len(packet) - rate_ends) // 2}H", packet, rate_ends))
    raw: dict[str, Any] = {"bpm": bpm, "contact": True if flags & _KNOWS_CONTACT else None}
    if flags & _ENERGY and words:
        raw["energy_kj"] = words.pop(0)
    return raw | {"rr_ms": [round(word / 1.024, 1) for word in words] if flags & _RR else []}


def decoder_for(name: str, settings: SensorSettings) -> Decoder:
    baseline = (-math.inf, 0.0)
    velocity: float | None = None

    def as5311(now: float, message: str | bytes) -> Sample:
        nonlocal baseline, velocity
        x = _parse(_Position, message).x
        if (elapsed := now - baseline[0]) >= _SHORTEST_BASELINE_S:
            velocity = (x - baseline[1]) / elapsed if elapsed < STALE_AFTER_S else None
            baseline = (now, x)
        value = _scaled(x * 1000, settings.as5311.threshold_mm, settings.as5311.range_mm)
        return value, {"position_m": x, "velocity_m_s": velocity}

    def heart_rate(now: float, message: str | bytes) -> Sample:
        if isinstance(message, str):
            raise NoReading("A message was text. Send the strap's packets as binary frames.")
        raw, low = parse_heart_rate(message), settings.heart_rate.scale_min_bpm
        return _scaled(raw["bpm"], low, settings.heart_rate.scale_max_bpm - low), raw

    def pressure(now: float, message: str | bytes) -> Sample:
        pascal = _parse(_Pressure, message).pressure
        return _scaled(pascal, settings.pressure.threshold_pa, settings.pressure.range_pa), {"pressure_pa": pascal}

    def imu(now: float, message: str | bytes) -> Sample:
        motion = _parse(_Motion, message)
        beyond_gravity = abs(math.hypot(motion.acc_x, motion.acc_y, motion.acc_z) - _GRAVITY_M_S2)
        return _scaled(beyond_gravity, 0, settings.imu.range_m_s2), dict(motion)

    return {"as5311": as5311, "heart_rate": heart_rate, "pressure": pressure, "imu": imu}[name]


def is_same_address(one: str, other: str) -> bool:
    """People type a strap's address in either case, with colons, dashes or neither."""
    return [*filter(str.isalnum, one.lower())] == [*filter(str.isalnum, other.lower())]
