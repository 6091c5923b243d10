"""The engine's handlers. They run between frames, so each is quick or pauses often."""

import time
from collections.abc import Callable

from actors.engine import api
from actors.engine.calibration import parse_ini
from actors.engine.core import Engine
from actors.engine.forecast import HORIZON_S, forecast
from actors.engine.limiter import SETTLE_S
from actors.engine.restim import IniFile, Restim
from actors.engine.stepper import until
from actors.patterns.axes import AXES, VOLUME
from actors.patterns.model import Program, Transition
from actors.patterns.player import Spike
from actors.patterns.script import source_of_script
from actors.patterns.timeline import source_of
from actors.settings.device import SafetySettings
from bus import BusError, Code, Empty, current_call, handles

_OLDEST_COMMAND_S = 3
_REST_S = 1.5
_MAX_SPIKES = 16
_EXTERNAL_NOTE = (
    "The level is on the external axis, which has no dead-man. "
    "With a volume funscript loaded in Restim, a crash leaves the output on."
)


class Stops:
    """What the stop lane serves. Each stop voids the commands that were sent before it."""

    def __init__(self, engine: Engine, restim: Restim) -> None:
        self._engine, self._restim = engine, restim
        self._voided_at = time.time()  # Also what was meant for the engine that ran before this one.

    def void_commands(self) -> None:
        self._voided_at = time.time()

    def void_earlier_commands(self) -> None:
        """Those sent before the one being handled, which a slower way here has let it overtake."""
        self._voided_at = max(self._voided_at, current_call.get().sent_at - 1e-6)

    def refuse_if_void(self) -> None:
        now, sent_at = time.time(), current_call.get().sent_at
        self._voided_at = min(self._voided_at, now)  # The clock may have been set back.
        if not sent_at > max(self._voided_at, now - _OLDEST_COMMAND_S):
            raise BusError(
                Code.CONFLICT, "This command was sent before a stop, or took too long to arrive. It is void."
            )

    @handles(api.HALT)
    async def halt(self, request: Empty) -> api.Stopped:
        written = self._engine.disarm("there was an emergency stop")
        self._engine.emergency_stops += 1
        self.void_commands()
        first_use = not self._restim.started
        self._restim.start()
        stopped = await self.stop_restim_now()
        if first_use:  # A connection begins with the zero.
            written = await until(lambda: self._engine.connected and self._engine.restim, 0.4)
        faults = []
        if not written:
            faults.append("The zero was not written, as Restim's TCP port is not connected.")
        elif doubt := self._engine.doubt_about_ids() or self._engine.calibration.objection(False):
            faults.append(f"The zero may not have silenced it. {doubt}")
        if not stopped:
            faults.append("Restim's REST stop did not answer.")
        return api.Stopped(zero_written=written, restim_stopped=stopped, error=" ".join(faults) or None)

    async def stop_restim_now(self) -> bool:
        done = self._restim.act("stop")
        return await until(done.done, _REST_S) and done.result()


class Commands:
    def __init__(
        self,
        engine: Engine,
        restim: Restim,
        ini: IniFile,
        stops: Stops,
        safety: SafetySettings,
        state: Callable[[], api.EngineState],
    ) -> None:
        self._engine, self._restim, self._ini, self._stops = engine, restim, ini, stops
        self._safety, self._state = safety, state
        self._restim_stops = 0

    def _may_raise_output(self) -> float:
        self._engine.require_armed()
        self._stops.refuse_if_void()
        return time.perf_counter()

    async def _connect_on_first_use(self) -> None:
        if not self._restim.started:
            self._restim.start()
            await until(lambda: self._engine.connected and self._engine.restim, 1)

    @handles(api.STATE)
    async def state(self, request: Empty) -> api.EngineState:
        await self._connect_on_first_use()
        return self._state()

    @handles(api.AXES)
    def axes(self, request: Empty) -> list[api.AxisState]:
        return self._engine.axes()

    @handles(api.FUNSCRIPT_NAMES)
    def funscript_names(self, request: Empty) -> dict[str, str]:
        return {key: axis.funscript for key, axis in self._engine.calibration.axes.items() if axis.funscript}

    @handles(api.PROGRAM_NAME)
    def program_name(self, request: Empty) -> str:
        source = self._engine.player.source
        return source.name if source and source.editable else ""

    @handles(api.SNAPSHOT)
    def snapshot(self, request: Empty) -> api.Values:
        now = self._engine.player.unducked
        ids = {key: AXES[key].default_id or axis.id for key, axis in self._engine.calibration.axes.items()}
        values = self._engine.frame.axes | {VOLUME: now.volume}
        return api.Values(axes={ids[key]: round(value, 4) for key, value in values.items() if ids[key]})

    @handles(api.ARM)
    async def arm(self, request: Empty) -> api.Armed:
        await self._connect_on_first_use()
        # Just after a start, the first status and the first sign of the stop button may still be on their way.
        await until(lambda: not self._engine.objection(time.perf_counter()), 0.5)
        self._stops.refuse_if_void()
        self._engine.arm(time.perf_counter())
        note = _EXTERNAL_NOTE if self._safety.level_axis == "external" else ""
        return api.Armed(note=note)

    @handles(api.DISARM)
    def disarm(self, request: Empty) -> Empty:
        self._engine.disarm("it was told to disarm")
        self._engine.orders_to_disarm += 1
        self._stops.void_commands()
        return Empty()

    @handles(api.CALIBRATE)
    async def calibrate(self, request: api.IniText) -> list[api.AxisState]:
        if request.text is not None:
            self._engine.calibrate(parse_ini(request.text), None)
        else:
            reads = self._ini.reads
            self._ini.read_again()
            await until(lambda: self._ini.reads > reads, 2)
            calibration, fault, _ = self._ini.latest
            if fault:
                raise BusError(Code.NOT_FOUND, fault)
            self._engine.calibrate(calibration, fault)
        return self._engine.axes()

    @handles(api.SET_LEVEL)
    async def set_level(self, request: api.Level) -> api.Grant:
        return await self._set_level(request.value)

    async def _set_level(self, level: float) -> api.Grant:
        if self._engine.asks_for_output(level):
            self._may_raise_output()
        self._engine.set_level(level)
        notes = (
            [f"The level is held at the ceiling, {self._safety.max_volume:g}."]
            if level > self._safety.max_volume
            else []
        )
        if level == 0:
            return api.Grant(level=0, peak=0, reached_in_s=0)
        return await forecast(self._engine, time.perf_counter(), notes)

    @handles(api.SET_AXIS)
    async def set_axis(self, request: api.AxisValue) -> api.Grant:
        key = self._engine.calibration.key_of(request.tcode_id.strip().upper())
        if key is None:
            raise BusError(Code.NOT_FOUND, f"Restim has no axis {request.tcode_id[:20]}. get_axes lists them.")
        if key == VOLUME:
            return await self._set_level(request.value)
        now = self._may_raise_output()
        if key in self._engine.frame.axes:
            notes = ["While output is felt, the axis moves there no faster than its ramp rate."]
        else:
            notes = ["An axis that was not driven is set in silence, and the volume then rises again from 0."]
        self._engine.player.set_by_hand(key, request.value)
        return await forecast(self._engine, now, notes)

    @handles(api.PLAY)
    async def play(self, request: api.Play) -> api.Grant:
        now = self._may_raise_output()
        source = source_of(request.source) if isinstance(request.source, Program) else source_of_script(request.source)
        player, notes = self._engine.player, []
        if unmapped := sorted(axis for axis in source.axes if not self._engine.calibration.key_of(axis)):
            notes.append(f"Restim has no axis {', '.join(unmapped)}, so that part is left out.")
        asked = request.transition.duck_amount
        if asked is not None and asked < 1 - player.duck(request.transition).floor:
            notes.append("The duck is deeper than asked for: see safety.min_duck_amount.")
        player.play(now, source, request.transition)
        return await forecast(self._engine, now, notes)

    @handles(api.UPDATE)
    def update(self, request: Program) -> Empty:
        self._engine.player.update(time.perf_counter(), source_of(request))
        return Empty()

    @handles(api.SPIKE)
    async def spike(self, request: api.SpikeShape) -> api.Grant:
        now, player = self._may_raise_output(), self._engine.player
        if len(player.spikes) >= _MAX_SPIKES:
            raise BusError(Code.BUSY, f"{_MAX_SPIKES} spikes are playing. Wait for one to end.")
        spike = Spike(now, request.intensity, request.on_ms / 1000, request.off_ms / 1000, request.repeat)
        player.spikes = (*player.spikes, spike)
        notes = (
            ["A spike never exceeds the level, which is already asked for in full."]
            if player.unducked.volume >= 1
            else []
        )
        return await forecast(self._engine, now, notes, min(max(spike.ends - now, 0.1), HORIZON_S))

    @handles(api.STOP_PATTERN)
    def stop_pattern(self, request: Transition) -> Empty:
        self._stops.void_earlier_commands()
        self._engine.player.stop(time.perf_counter(), request)
        return Empty()

    @handles(api.START_RESTIM)
    async def start_restim(self, request: Empty) -> bool:
        engine, began, stops_before = self._engine, self._may_raise_output(), self._restim_stops
        engine.starts_under_way += 1
        try:
            engine.zero()
            await until(lambda: time.perf_counter() - began > SETTLE_S, 1)
            self._may_raise_output()
            engine.zero()
            done = self._restim.act("start")
            accepted = await until(done.done, _REST_S) and done.result()
        finally:
            engine.starts_under_way -= 1
        if not engine.limiter.armed or self._restim_stops != stops_before:  # A stop crossed our start on its way.
            await self._stops.stop_restim_now()
            return False
        # Restim answers 200 even when it cannot open its device.
        return accepted and await until(
            lambda: engine.restim and engine.restim.playing and engine.restim.asked_at > began, _REST_S
        )

    @handles(api.STOP_RESTIM)
    async def stop_restim(self, request: Empty) -> bool:
        self._restim_stops += 1
        self._stops.void_earlier_commands()
        self._engine.zero()
        return await self._stops.stop_restim_now()
