"""The limiter: every frame passes here last, whoever asked for it. docs/safety.md states its promises.

It has no clock and no socket. Time comes in as `now`, in seconds.
"""

import math
from dataclasses import dataclass

from actors.engine.memory import AxisMemory, VolumeMemory
from actors.patterns.axes import AXES, Kind
from actors.patterns.player import Wanted
from actors.settings.device import SafetySettings

LONGEST_STEP_S = 0.04
FORGET_AFTER_S = 0.25
DISARM_AFTER_S = 0.5
STATUS_FRESH_S = 0.6
_STATUS_LATE_S = 0.35  # It is asked for every 0.1 s, so Restim has stalled long enough for its fade to begin.
FADE_S = 0.5
SETTLE_S = 0.1  # From a zero on the wire to silence in Restim, with room to spare.
_CLEARLY_FELT = 0.8  # Of the memory.
# Axes whose charge grows with their value, and their share of it at 0, by Restim's default limits.
_PULSE_FLOORS = {"PULSE_FREQUENCY": 0.05, "PULSE_WIDTH": 0.4}
_CENTRE = {key: 0.5 for key, axis in AXES.items() if axis.kind is Kind.POSITION}


@dataclass(frozen=True, slots=True)
class RestimStatus:
    asked_at: float
    playing: bool
    master: float
    knob: float | None = None
    simulated: bool = False


@dataclass(frozen=True, slots=True)
class Frame:
    volume: float
    external: float  # Sent only if that axis is mapped.
    axes: dict[str, float]


def _unit(value: float) -> float:
    """0..1, and 0 for NaN. The models refuse such numbers where they enter; this is the last line."""
    return min(value, 1.0) if value > 0 else 0.0


class Limiter:
    def __init__(self, safety: SafetySettings) -> None:
        self._safety = safety
        self.armed = False
        self.disarms = 0
        self.disarmed_because = "the engine has just started"
        self.level = 0.0
        self.session_ends = 0.0
        self.memory = VolumeMemory(safety.ramp_per_s)  # Of what is felt: volume times external.
        self._level_axis_memory = VolumeMemory(safety.ramp_per_s)
        self._charge_memory = VolumeMemory(safety.ramp_per_s)  # Of that, times pulse rate and width.
        self._peak_seen = 0.0
        self._axes: dict[str, AxisMemory] = {}
        self._restim: RestimStatus | None = None
        self._fade: tuple[float, float] | None = None  # When it began, and from what volume.
        self._last_at: float | None = None
        self._silent_since = math.inf
        # The gate is whichever of volume and external does not carry the level. It opens in a silent frame.
        self._gate = self._gate_before = 0.0

    def arm(self, now: float) -> None:
        if not self.armed:
            self.forget()
        self.armed, self._fade, self.session_ends = True, None, now + self._safety.max_session_min * 60

    def disarm(self, because: str, fade_from: float | None = None) -> None:
        """At once, or fading out from that time on."""
        self.disarms += self.armed
        if fade_from is None:
            self._fade = None
            self.forget()
        elif self.armed:
            self._fade = (fade_from, self._level_axis_memory.last)
        self.armed, self.level, self.disarmed_because = False, 0.0, because

    def set_level(self, level: float) -> None:
        level = min(_unit(level), self._safety.max_volume) if self.armed else 0.0
        if level < self.level:
            self._scale_memory(level / self.level)
        self.level = level

    def forget(self) -> None:
        """Output starts again from nothing."""
        self._scale_memory(0)
        self._gate = self._gate_before = 0.0

    def lose_track_of_axes(self) -> None:
        """For a new connection or new ids. Each axis is then set again in silence."""
        self._axes, self._silent_since = {}, math.inf

    def is_silent(self, now: float) -> bool:
        return now - self._silent_since >= SETTLE_S

    def rest(self, now: float) -> bool:
        """Let time pass without a step, if only silence could come of one."""
        if resting := not self.armed and not self._fade and self.is_silent(now):
            self._last_at = now
        return resting

    def would_be_felt(self, now: float, restim: RestimStatus | None) -> bool:
        fresh = restim is not None and now - restim.asked_at <= _STATUS_LATE_S
        return restim is not None and fresh and restim.playing and restim.master > 0 and restim.knob != 0

    def step(self, now: float, wanted: Wanted, restim: RestimStatus | None) -> Frame:
        step_s = self._pass_time(now)
        self._follow_restim(restim)
        targets = _CENTRE | (wanted.axes if self.armed else {})
        free = self.is_silent(now) and self.memory.peak(now) == 0
        # Where an axis stands that we have not driven is unknown, so it is first set in silence.
        muted = not (free or targets.keys() <= self._axes.keys()) or not self.would_be_felt(now, restim)
        if muted:
            self.forget()
        elif self.armed:
            self._open_gate(step_s, free)
        axes = self._place_axes(now, targets) if free else self._move_axes(now, step_s, targets)
        volume, external = self._volumes(now, step_s, 0.0 if muted else self._target(now, wanted), axes)
        self._silent_since = min(self._silent_since, now) if self.memory.last == 0 else math.inf
        return Frame(volume, external, axes)

    def _pass_time(self, now: float) -> float:
        gap = 0.0 if self._last_at is None else max(0.0, now - self._last_at)
        self._last_at = now
        if gap > DISARM_AFTER_S and (self.armed or self._fade):
            self.disarm(f"the engine stalled for {gap:.1f} s")
        elif gap > FORGET_AFTER_S:  # The dead-man has begun to fade.
            self.forget()
        if self.armed and now >= self.session_ends:
            self.disarm("the session reached safety.max_session_min", fade_from=now)
        if self._fade and now - self._fade[0] >= FADE_S:
            self.disarm(self.disarmed_because)
        return min(gap, LONGEST_STEP_S)

    def _follow_restim(self, restim: RestimStatus | None) -> None:
        """What was felt at a lower master or knob counts for that much less."""
        if restim and self._restim:
            if restim.master > self._restim.master:
                self._scale_memory(self._restim.master / restim.master)
            if restim.knob is not None and restim.knob > (self._restim.knob or 0):
                self._scale_memory((self._restim.knob or 0) / restim.knob)
        self._restim = restim or self._restim

    def _target(self, now: float, wanted: Wanted) -> float:
        if self._fade:
            began, volume = self._fade
            return min(self._level_axis_memory.last, volume * _unit(1 - (now - began) / FADE_S))
        target = self.level * _unit(wanted.volume)
        return min(target, self._level_axis_memory.last) if wanted.stopping else target

    def _open_gate(self, step_s: float, free: bool) -> None:
        if self._safety.level_axis == "external":
            self._gate = min(1.0, self._gate + self._safety.ramp_per_s * step_s)
        elif free:
            self._gate = 1.0

    def _volumes(self, now: float, step_s: float, target: float, axes: dict[str, float]) -> tuple[float, float]:
        """The values of the volume and external axes. What is felt is their product."""
        # Where faster or wider pulses would make a jump in charge, the volume gives way.
        pulses = math.prod(floor + (1 - floor) * axes.get(key, 1) for key, floor in _PULSE_FLOORS.items())
        by_charge = self._charge_memory.allowance(now, step_s, pulses) / pulses
        gate, allowance = self._gate, min(self.memory.allowance(now, step_s), by_charge)
        # A volume funscript can replace the gate, so the level's axis keeps the promises alone too.
        alone = self._level_axis_memory.allowance(now, step_s)
        value = min(target, alone, allowance / gate) if gate and self._gate_before else 0.0
        self._gate_before = gate
        self._level_axis_memory.record(now, step_s, value)
        self.memory.record(now, step_s, value * gate)
        self._charge_memory.record(now, step_s, value * gate * pulses)
        return (value, gate) if self._safety.level_axis == "volume" else (gate, value)

    def _place_axes(self, now: float, targets: dict[str, float]) -> dict[str, float]:
        """In silence every axis goes straight to its target, and those not driven are let go."""
        resting = {key: 0.0 for key in self._axes if key not in targets and AXES[key].kind is Kind.ELECTRODE}
        self._axes = {key: AxisMemory(now, _unit(target)) for key, target in targets.items()}
        return resting | {key: axis.value for key, axis in self._axes.items()}

    def _move_axes(self, now: float, step_s: float, targets: dict[str, float]) -> dict[str, float]:
        peak, peak_before = self.memory.peak(now), self._peak_seen
        self._peak_seen = peak
        for key, axis in self._axes.items() if self.armed and peak > 0 else ():  # Otherwise all hold until silence.
            is_dose = AXES[key].kind is Kind.DOSE
            reach = (self._safety.ramp_per_s if is_dose else self._safety.position_ramp_per_s) * step_s
            counts = True
            if is_dose and key not in _PULSE_FLOORS:
                # Which way is stronger depends on the device, so the volume cannot make up for these. Their range
                # counts only where it was clearly felt, and narrows as the volume outgrows it.
                counts = self.memory.last >= _CLEARLY_FELT * peak
                if peak > peak_before:
                    axis.narrow(peak_before / peak)
            axis.move(now, _unit(targets.get(key, axis.value)), reach if counts else 0)
            if counts:
                axis.cover(now)
        return {key: axis.value for key, axis in self._axes.items()}

    def _scale_memory(self, factor: float) -> None:
        for memory in (self.memory, self._level_axis_memory, self._charge_memory):
            memory.scale(factor)
        self._peak_seen *= factor
