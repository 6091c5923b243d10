"""The engine without its sockets and clock: commands and time go in, TCode lines come out."""

from collections.abc import Callable

from actors.engine import api, tcode
from actors.engine.calibration import DEFAULTS, Calibration
from actors.engine.guards import Guards
from actors.engine.limiter import STATUS_FRESH_S, Frame, Limiter, RestimStatus
from actors.patterns.axes import EXTERNAL, VOLUME
from actors.patterns.player import Player, Wanted
from actors.settings.model import Settings
from bus import BusError, Code

_SILENCE = Frame(0, 0, {})


class Engine:
    """`write` puts bytes on the wire, and says whether all of them went."""

    def __init__(self, instance: str, settings: Settings, write: Callable[[bytes], bool]) -> None:
        self._instance, self._settings, self._write = instance, settings, write
        self._interval_ms = round(1000 / settings.engine.update_rate_hz)
        self.limiter = Limiter(settings.safety)
        self.guards = Guards(settings.safety)
        self.calibration = DEFAULTS
        self._ini_fault: str | None = None
        self._ini_is_missing = False
        self.player = self._new_player()
        self.connected = False
        self.restim: RestimStatus | None = None
        self.restim_error: str | None = "Restim has not been asked yet."
        self.starts_under_way = self.emergency_stops = self.orders_to_disarm = 0
        self.frame = _SILENCE
        self._line_at_rest: bytes | None = None  # Working it out anew each time is a third of an idle system's load.

    def on_connected(self) -> None:
        self.connected = True
        self.limiter.lose_track_of_axes()
        self._write(tcode.zero_lines(self.calibration))

    def on_disconnected(self) -> None:
        self.connected, self.frame = False, _SILENCE
        if self.limiter.armed:
            self.disarm("the connection to Restim was lost")
        self.limiter.disarm(self.limiter.disarmed_because)  # A fade must not resume on the next connection.

    def calibrate(self, calibration: Calibration | None, fault: str | None, file_is_missing: bool = False) -> None:
        self._ini_is_missing = file_is_missing
        calibration = calibration or self.calibration  # With a broken file, the last known ids are the best guess.
        if (calibration, fault) != (self.calibration, self._ini_fault):
            self.disarm("restim.ini changed" if self.limiter.armed else self.limiter.disarmed_because)
            self.calibration, self._ini_fault = calibration, fault
            self.limiter.lose_track_of_axes()
            self.zero()  # Under the new id too.

    def follow_restim(self, now: float, status: RestimStatus | None, error: str | None) -> bool:
        """True if it has just stopped answering while we were armed."""
        self.restim, self.restim_error = status, error
        if stalled := self.limiter.armed and not self.has_fresh_status(now):
            self.disarm("Restim stopped answering")
        return stalled

    def arm(self, now: float) -> None:
        if objection := self.objection(now):
            raise BusError(Code.CONFLICT, f"Cannot arm {self._instance}. {objection}")
        if not self.limiter.armed:
            self.player = self._new_player()
        self.limiter.arm(now)

    def disarm(self, because: str) -> bool:
        """True if the zero reached the socket."""
        self.limiter.disarm(because)
        self.player = self._new_player()
        return self.zero()

    def zero(self) -> bool:
        self.limiter.forget()
        self.frame = Frame(0, 0, self.frame.axes)
        return self.connected and self._write(tcode.zero_lines(self.calibration))

    def require_armed(self) -> None:
        if not self.limiter.armed:
            how = "A person must arm it, with `synapse arm` or POST /api/arm."
            raise BusError(Code.CONFLICT, f"{self._instance} is disarmed: {self.limiter.disarmed_because}. {how}")

    def asks_for_output(self, level: float) -> bool:
        """A lower level does not, so "turn it down" never ends a silence."""
        return level > 0 and level >= self.limiter.level

    def set_level(self, level: float) -> None:
        if level > 0:
            self.require_armed()
        if self.asks_for_output(level):
            self.player.hold_steady()
        self.limiter.set_level(level)

    def next_line(self, now: float) -> bytes:
        if self._line_at_rest and not self.doubt_about_ids() and self.limiter.rest(now):
            return self._line_at_rest
        before, line = self.frame, self._step(now)
        self._line_at_rest = line if self.frame == before and self.limiter.rest(now) else None
        return line

    def _step(self, now: float) -> bytes:
        if self.limiter.armed:
            if reason := self.guards.tripped_sensor(now):
                self.disarm(reason)
            elif reason := self.guards.lost_stop_button(now):
                self.limiter.disarm(reason, fade_from=now)
        wanted = self.player.at(now) if self.limiter.armed else Wanted(0, {})
        # While Restim is being started, nothing counts as felt, so the volume stays 0.
        self.frame = self.limiter.step(now, wanted, None if self.starts_under_way else self.restim)
        if self.doubt_about_ids():  # Even the centre could be half volume, if that id means something else there.
            self.frame = _SILENCE
            self.limiter.lose_track_of_axes()
        return tcode.frame_line(self.frame, self.calibration, self._interval_ms)

    def has_fresh_status(self, now: float) -> bool:
        return self.restim is not None and now - self.restim.asked_at <= STATUS_FRESH_S

    def sent(self) -> dict[str, float]:
        """The last frame by key in restim.ini."""
        return self.frame.axes | {VOLUME: self.frame.volume, EXTERNAL: self.frame.external}

    def as_felt(self) -> dict[str, float]:
        """The same, with the volume and external axes as their product."""
        return self.frame.axes | {VOLUME: self.limiter.memory.last}

    def state(self, now: float, missed_ticks: int) -> api.EngineState:
        limiter, restim = self.limiter, self.restim if self.has_fresh_status(now) else None
        source = self.player.source if limiter.armed else None
        return api.EngineState(
            id=self._instance,
            connected=self.connected,
            active_pattern=source.name if source else None,
            playing=source is not None,
            armed=limiter.armed,
            disarmed_because=None if limiter.armed else limiter.disarmed_because,
            level=limiter.level,
            volume=limiter.memory.last,
            max_volume=self._settings.safety.max_volume,
            seconds_left=max(0, limiter.session_ends - now) if limiter.armed else None,
            restim_playing=bool(restim and restim.playing),
            restim_error=None if restim else self.restim_error or "Restim's status is out of date.",
            volume_ui=restim.master if restim else None,
            volume_device=restim.knob if restim else None,
            axes={id: value for key, value in self.sent().items() if (id := self.calibration.axes[key].id)},
            missed_ticks=missed_ticks,
            disarms=limiter.disarms + self.orders_to_disarm,
            emergency_stops=self.emergency_stops,
        )

    def axes(self) -> list[api.AxisState]:
        sent = self.sent() if self.connected else {}
        return [
            api.AxisState(
                tcode_id=axis.id or axis.spec.default_id,
                name=axis.spec.name,
                value_type=axis.spec.value_type,
                limit_min=axis.low,
                limit_max=axis.high,
                enabled=bool(axis.id),
                current_value=sent.get(key) if axis.id else None,
            )
            for key, axis in self.calibration.axes.items()
            if axis.id or (axis.spec.default_id and not self.calibration.key_of(axis.spec.default_id))
        ]

    def doubt_about_ids(self) -> str | None:
        """Our simulator has no file, and needs none."""
        return None if self._ini_is_missing and self.restim and self.restim.simulated else self._ini_fault

    def objection(self, now: float) -> str | None:
        if not self.connected:
            return "Restim's TCP port does not answer. Start Restim, or check restim.instances."
        if not self.has_fresh_status(now):
            return "Restim's REST port does not answer. Turn it on in Restim (v1.59 or later), or check rest_port."
        if doubt := self.doubt_about_ids():
            return doubt
        if reason := self.guards.lost_stop_button(now) or self.guards.tripped_sensor(now):
            return f"{reason[0].upper()}{reason[1:]}. See `synapse status`."
        return self.calibration.objection(self._settings.safety.level_axis == "external")

    def _new_player(self) -> Player:
        transition, least_duck = self._settings.patterns.transition, self._settings.safety.min_duck_amount
        return Player(transition, least_duck, lambda name: self.calibration.key_of(name))
