"""The device actor: takes each public command to the engines that it concerns, and gathers their answers."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from actors.device import api
from actors.device.stop_lanes import StopLanes
from actors.engine import api as engine
from actors.engine.calibration import parse_ini
from actors.launcher.api import RELOAD_SETTINGS
from actors.library import api as library
from actors.patterns.model import Transition
from actors.sensors.api import GET_SENSORS
from actors.settings.model import Settings
from bus import Actor, BusError, Code, Empty, Event, Model, Operation, Place, current_call, emit, handles

_LIVE_S = 0.1
_RequestT = TypeVar("_RequestT")
_ReplyT = TypeVar("_ReplyT")


def _transition(request: api.StopRequest) -> Transition:
    """REST nests the three fields under `transition`, and the MCP tools do not."""
    nested = request.transition.model_dump(exclude_none=True) if request.transition else {}
    return Transition(**nested | request.model_dump(include=set(Transition.model_fields), exclude_none=True))


class Device(Actor):
    def __init__(self, place: Place, settings: Settings) -> None:
        super().__init__(place)
        assert settings.restim
        self._restim = settings.restim
        self._instances = list(settings.restim.enabled)
        self._safety = settings.safety
        self._started_at = time.monotonic()
        self._last_states: dict[str, Event[engine.EngineState]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        edited = asyncio.Event()
        await self.bus.subscribe(library.CHANGED, lambda event: edited.set())
        await self.bus.subscribe(engine.ENGINE_STATE, lambda event: self._last_states.update({event.value.id: event}))
        with closing(StopLanes(self.place.file, self.place.role)) as self._lanes:
            async with self.alongside(self._follow_edits(edited)):
                yield

    @handles(api.READ_GUIDE)
    def guide(self, request: Empty) -> str:
        return Path(__file__).with_name("guide.md").read_text("utf-8").format(**dict(self._safety))

    @handles(api.WATCH_DEVICE)
    async def watch(self, request: Empty) -> Empty:
        due = time.monotonic()
        while True:
            states = [self._fresh_state(id) for id in self._instances]
            await emit(api.Live(t=time.time(), axes=states[0].axes, sensors=await self._sensors(), instances=states))
            due = max(due + _LIVE_S, time.monotonic())
            await asyncio.sleep(due - time.monotonic())

    @handles(api.RELOAD_INI)
    async def reload_ini(self, request: api.Target) -> api.Calibrated:
        return await self._calibrate(None, request)

    @handles(api.UPLOAD_INI)
    async def upload_ini(self, request: api.IniUpload) -> api.Calibrated:
        await asyncio.to_thread(parse_ini, request.file)  # A wrong file can be slow to refuse, and must cost no frame.
        return await self._calibrate(request.file, request)

    @handles(api.RELOAD_CONFIG)
    async def reload_config(self, request: Empty) -> api.Calibrated:
        restarting = (await self.bus.call(RELOAD_SETTINGS, Empty())).restarting
        if any(name.startswith(engine.PREFIX) for name in restarting):  # They read it as they start.
            return api.Calibrated(axis_count=0, axes={}, restarting=restarting)
        return (await self._calibrate(None, api.Target())).model_copy(update={"restarting": restarting})

    @handles(api.GET_STATUS)
    async def status(self, request: Empty) -> api.Status:
        return api.Status(uptime_s=round(time.monotonic() - self._started_at, 1), instances=await self._states())

    @handles(api.GET_RESTIM_STATE)
    async def restim_state(self, request: Empty) -> api.RestimStates:
        return api.RestimStates(
            instances=[
                api.RestimState(
                    instance=state.id,
                    playing=state.restim_playing,
                    volume_ui=state.volume_ui,
                    volume_device=state.volume_device,
                    error=state.restim_error,
                )
                for state in await self._states()
            ]
        )

    @handles(api.GET_AXES)
    async def axes(self, request: api.Target) -> list[engine.AxisState]:
        return await self.bus.call(engine.AXES, Empty(), to=engine.PREFIX + self._chosen(request)[0])

    @handles(api.GET_AXIS)
    async def axis(self, request: api.AxisName) -> engine.AxisState:
        for axis in await self.bus.call(engine.AXES, Empty(), to=engine.PREFIX + self._chosen(request)[0]):
            if axis.tcode_id.upper() == request.tcode_id.strip().upper():
                return axis
        raise BusError(Code.NOT_FOUND, f"Restim has no axis {request.tcode_id[:20]}. get_axes lists them.")

    @handles(api.ARM)
    async def arm(self, request: api.Target) -> api.ArmedAll:
        done = await self._command(engine.ARM, Empty(), request, "armed")
        limits = {"max_volume": self._safety.max_volume, "seconds_left": self._safety.max_session_min * 60}
        return api.ArmedAll(**dict(done), **limits)

    @handles(api.DISARM)
    async def disarm(self, request: api.Target) -> api.Done:
        return await self._command(engine.DISARM, Empty(), request, "disarmed")

    @handles(api.EMERGENCY_STOP)
    async def emergency_stop(self, request: Empty) -> api.EmergencyStop:
        """For bus clients. The gateway and `synapse estop` use the lanes themselves."""
        return await self._lanes.stop_all(current_call.get().request_id)

    @handles(api.SET_VOLUME)
    async def set_volume(self, request: api.Volume) -> api.VolumeSet:
        done = await self._command(engine.SET_LEVEL, engine.Level(value=request.value), request, "ok")
        return api.VolumeSet(**dict(done), value=min(request.value, self._safety.max_volume))

    @handles(api.SET_AXIS)
    async def set_axis(self, request: api.AxisValue) -> api.AxisSet:
        asked = engine.AxisValue(tcode_id=request.tcode_id, value=request.value)
        done = await self._command(engine.SET_AXIS, asked, request, "ok")
        is_volume = request.tcode_id.strip().upper() == "V0"
        value = min(request.value, self._safety.max_volume) if is_volume else request.value
        return api.AxisSet(**dict(done), tcode_id=request.tcode_id, value=value)

    @handles(api.SPIKE)
    async def spike(self, request: api.SpikeRequest) -> api.Spiked:
        done = await self._command(engine.SPIKE, engine.SpikeShape(**dict(request)), request, "ok")
        return api.Spiked(**dict(done), duration_s=(request.on_ms + request.off_ms) * request.repeat / 1000)

    @handles(api.PLAY_PATTERN)
    async def play(self, request: api.PlayRequest) -> api.PatternDone:
        program = await self.bus.call(library.GET_PROGRAM, library.PatternName(name=request.name))
        return await self._play(engine.Play(source=program, transition=_transition(request)), request)

    @handles(api.PLAY_SCRIPT)
    async def play_script(self, request: api.PlayScript) -> api.PatternDone:
        return await self._play(engine.Play(source=request.script), request)

    @handles(api.STOP_PATTERN)
    async def stop_pattern(self, request: api.StopRequest) -> api.PatternDone:
        done = await self._command(engine.STOP_PATTERN, _transition(request), request, "stopped")
        return api.PatternDone(**dict(done), instance=done.instances[0].id)

    @handles(api.START_PLAYBACK)
    async def start_playback(self, request: api.Target) -> api.Results:
        answers = await self._ask(engine.START_RESTIM, Empty(), self._chosen(request))
        return api.Results(results={id: answer is True for id, answer in answers.items()})

    @handles(api.STOP_PLAYBACK)
    async def stop_playback(self, request: api.Target) -> api.Results:
        answers = await self._ask(engine.STOP_RESTIM, Empty(), self._chosen(request))
        return api.Results(results={id: answer is True for id, answer in answers.items()})

    async def _play(self, play: engine.Play, target: api.Target) -> api.PatternDone:
        id = self._restim.one(target.instance)
        done = await self._command(engine.PLAY, play, api.Target(instance=id), "playing")
        return api.PatternDone(**dict(done), pattern=play.source.name, instance=id)

    async def _calibrate(self, text: str | None, target: api.Target) -> api.Calibrated:
        axes: list[engine.AxisState] = []
        for answer in (await self._ask(engine.CALIBRATE, engine.IniText(text=text), self._chosen(target))).values():
            if isinstance(answer, BusError):
                raise answer
            axes = axes or answer
        return api.Calibrated(axis_count=len(axes), axes={axis.name: axis for axis in axes})

    def _fresh_state(self, id: str) -> engine.EngineState:
        event = self._last_states.get(id)
        if event and event.age_s < engine.ENGINE_STATE.stale_after_s:
            return event.value
        return engine.EngineState(id=id, connected=False, restim_error=f"{engine.PREFIX}{id} is not answering.")

    async def _sensors(self) -> list[dict[str, Any]]:
        try:
            return [sensor.model_dump() for sensor in await self.bus.call(GET_SENSORS, Empty(), timeout_s=0.25)]
        except BusError:
            return []  # The device's own state matters more than theirs.

    def _chosen(self, target: api.Target) -> list[str]:
        return self._instances if target.instance is None else [self._restim.one(target.instance)]

    async def _ask(
        self, operation: Operation[_RequestT, _ReplyT], request: _RequestT, ids: list[str], *, need_one: bool = True
    ) -> dict[str, _ReplyT | BusError]:
        """Each instance's answer or error. If all fail, so does the call."""

        async def ask(id: str) -> _ReplyT | BusError:
            try:
                return await self.bus.call(operation, request, to=engine.PREFIX + id)
            except BusError as error:
                return error

        answers = await asyncio.gather(*map(ask, ids))
        errors = [answer for answer in answers if isinstance(answer, BusError)]
        if need_one and len(errors) == len(answers):
            raise BusError(errors[0].code, " ".join(dict.fromkeys(error.message for error in errors)))
        return dict(zip(ids, answers, strict=True))

    async def _command(
        self, operation: Operation[_RequestT, _ReplyT], request: _RequestT, target: api.Target, status: str
    ) -> api.Done:
        outcomes = [
            api.Outcome(id=id, **dict(answer)) if isinstance(answer, Model) else api.Outcome(id=id, error=str(answer))
            for id, answer in (await self._ask(operation, request, self._chosen(target))).items()
        ]
        return api.Done(status="partial" if any(each.error for each in outcomes) else status, instances=outcomes)

    async def _states(self) -> list[engine.EngineState]:
        return [
            engine.EngineState(id=id, connected=False, restim_error=state.message)
            if isinstance(state, BusError)
            else state
            for id, state in (await self._ask(engine.STATE, Empty(), self._instances, need_one=False)).items()
        ]

    async def _follow_edits(self, edited: asyncio.Event) -> None:
        while await edited.wait():
            edited.clear()
            for id in self._instances:
                with suppress(BusError):  # A pattern that was deleted or broken plays on as it was.
                    if name := await self.bus.call(engine.PROGRAM_NAME, Empty(), to=engine.PREFIX + id):
                        program = await self.bus.call(library.GET_PROGRAM, library.PatternName(name=name))
                        await self.bus.call(engine.UPDATE, program, to=engine.PREFIX + id)
