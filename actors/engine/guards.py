"""Reasons to disarm that come from outside the engine: the stop button, and the owner's sensor guards."""

import math

from actors.engine.api import STOP_BUTTON
from actors.sensors.api import READINGS, Reading
from actors.settings.device import SafetySettings


class Guards:
    def __init__(self, safety: SafetySettings) -> None:
        self._most_bpm = safety.max_heart_rate_bpm
        self._required = safety.guarding_sensors
        self._button_seen_at = -math.inf
        self._valid_at: dict[str, float] = {}
        self._bpm = 0.0

    def saw_stop_button(self, at: float) -> None:
        self._button_seen_at = at

    def saw_reading(self, at: float, reading: Reading) -> None:
        if reading.value is None or reading.error or reading.name not in self._required:
            return
        if reading.name == "heart_rate":
            if not isinstance(bpm := reading.raw.get("bpm"), int | float) or not bpm > 0:
                return
            self._bpm = bpm
        self._valid_at[reading.name] = at

    def lost_stop_button(self, now: float) -> str | None:
        if now - self._button_seen_at > STOP_BUTTON.stale_after_s:
            return "the stop button is out of reach, as the gateway, its API port or the hub is down"
        return None

    def tripped_sensor(self, now: float) -> str | None:
        for name in sorted(self._required):
            if now - self._valid_at.get(name, -math.inf) > READINGS.stale_after_s:
                return f"the {name} sensor, which the safety settings require, has no fresh reading"
        if self._most_bpm and self._bpm > self._most_bpm:
            return f"the heart rate is {self._bpm:g} bpm, above safety.max_heart_rate_bpm"
        return None
