"""The engine's process: a synchronous loop on absolute deadlines. No disk, no HTTP and no waiting happen in it.

Its clock is `perf_counter`, as `monotonic` steps by most of a frame on Windows before Python 3.13.
"""

import gc
import sys
import threading
import time

import zmq

from actors.engine import api, restim_rest
from actors.engine.commands import Commands, Stops
from actors.engine.core import Engine
from actors.engine.limiter import DISARM_AFTER_S, LONGEST_STEP_S
from actors.engine.restim import IniFile, Restim
from actors.engine.stepper import Stepper
from actors.priority import step_forward
from actors.sensors.api import READINGS, Reading
from actors.settings.model import Settings
from bus import Event, Place, log
from bus.loop import on_stop_signal
from bus.stepped import SteppedBus, SteppedLane

_MAILBOX = 32
_LEAVE_FREE_S = 0.002  # No message is begun this close to a frame.
_REPORT_S = 0.1
_REPORT_AT_REST_S = 0.3  # Each report wakes five processes.


class EngineProcess:
    def __init__(self, place: Place, settings: Settings) -> None:
        assert settings.restim
        step_forward()
        self._place, self._settings = place, settings
        self._instance = settings.restim.enabled[place.name.removeprefix(api.PREFIX)]
        self._restim = Restim(self._instance, settings.engine)
        self._ini = IniFile(self._instance.ini_path or settings.restim.ini_path)
        self._engine = Engine(self._instance.id, settings, self._restim.write)
        self._stops = Stops(self._engine, self._restim)
        self._stepper = Stepper()
        self._ini_reads = -1
        self._missed_ticks = 0
        self._was_armed = False
        self._clock_offset = time.time() - time.perf_counter()
        self._last_tick_at = self._next_report_at = self._repeat_at = time.perf_counter()
        self._reported: api.EngineState | None = None
        self._frames = api.Frames(times=[], values=[])

    def run(self) -> None:
        stopping = threading.Event()
        on_stop_signal(stopping.set)
        commands = Commands(self._engine, self._restim, self._ini, self._stops, self._settings.safety, self._state)
        self._leave_restims_address()
        self._lane = SteppedLane(self._place, self._stops, self._stepper.spawn)
        self._bus = SteppedBus(self._place, commands, self._stepper.spawn, _MAILBOX)
        self._bus.subscribe(api.STOP_BUTTON, self._on_stop_button)
        self._bus.subscribe(READINGS, self._on_reading)
        if self._settings.linger_s is None:
            self._restim.start()
        gc.freeze()  # A full collection of what was imported would take several frames' worth of jitter.
        sys.setswitchinterval(0.0002)  # Nor may a helper thread keep the interpreter for the usual 5 ms.
        try:
            self._loop(stopping)
        finally:
            was_armed = self._engine.limiter.armed
            self._engine.disarm("the engine is stopping")
            if was_armed:
                restim_rest.act(self._instance.rest_url, "stop")
        self._bus.close()
        self._lane.close()

    def _leave_restims_address(self) -> None:
        """It stays when we end, since Restim can play without us. That of an instance that is off now goes."""
        assert self._settings.restim
        file = self._place.file
        file.set_address(api.rest_address_of(self._place.name), self._instance.rest_url)
        for name in file.addresses():
            if (
                name.startswith(api.REST_PREFIX)
                and name.removeprefix(api.REST_PREFIX) not in self._settings.restim.enabled
            ):
                file.set_address(name, None)

    def _loop(self, stopping: threading.Event) -> None:
        period = 1 / self._settings.engine.update_rate_hz
        poller = zmq.Poller()
        poller.register(self._bus.socket, zmq.POLLIN)
        poller.register(self._lane.socket, zmq.POLLIN)
        due = time.perf_counter()
        while not stopping.is_set():
            self._lane.pump()
            left = due - time.perf_counter()
            if left <= 0:
                self._tick()
                missed = int((time.perf_counter() - due) / period)  # Dropped, never sent in a burst.
                self._missed_ticks += missed
                due += (missed + 1) * period
                self._between_frames()
            elif left < _LEAVE_FREE_S and self._needs_precision():
                time.sleep(min(left, 0.001))  # A poll counts only whole milliseconds.
            else:
                waiting = self._bus.pump()
                self._stepper.step_one()
                wakes_at = due - _LEAVE_FREE_S if self._needs_precision() else due
                wait_ms = 0 if waiting else int((wakes_at - time.perf_counter()) * 1000) + 1
                poller.poll(max(0, self._stepper.longest_wait_ms(wait_ms)))

    def _needs_precision(self) -> bool:
        """It costs two more wake-ups a frame, and a disarmed engine's zeros may come a millisecond late."""
        return self._engine.limiter.armed

    def _tick(self) -> None:
        engine, restim, now = self._engine, self._restim, time.perf_counter()
        self._notice_stall(now)
        if self._ini_reads != self._ini.reads:
            self._ini_reads = self._ini.reads
            engine.calibrate(*self._ini.latest)
        if engine.follow_restim(now, restim.status, restim.status_error):
            restim.hang_up()  # Frames that it has not read must never be played.
        if engine.connected and not restim.connected:
            engine.on_disconnected()
        if restim.take_new_connection():
            engine.on_connected()  # Its lone zero is this tick's only line.
            log.info("connected to Restim", port=self._instance.tcode_port)
        elif engine.connected:
            line = engine.next_line(now)
            if time.perf_counter() - now < LONGEST_STEP_S and restim.write(line):  # Or we were frozen just now.
                self._frames.times.append(now + self._clock_offset)
                self._frames.values.append(engine.as_felt())

    def _notice_stall(self, now: float) -> None:
        # Our clock stands still while the machine sleeps; the wall clock does not.
        offset = time.time() - time.perf_counter()
        if max(now - self._last_tick_at, offset - self._clock_offset) > DISARM_AFTER_S:
            self._stops.void_commands()
            if self._engine.limiter.armed:
                self._engine.disarm("the engine stalled, or the machine slept")
        self._last_tick_at, self._clock_offset = now, offset

    def _between_frames(self) -> None:
        now, limiter = time.perf_counter(), self._engine.limiter
        changed, self._was_armed = limiter.armed != self._was_armed, limiter.armed
        if changed:
            self._restim.watch_closely = limiter.armed
            log.info("armed" if limiter.armed else f"disarmed: {limiter.disarmed_because}")
        if changed or now >= self._next_report_at:
            self._next_report_at = now + _REPORT_S - 0.005
            self._report(now)
        self._bus.keep_alive(now)
        self._lane.keep_alive(now)

    def _report(self, now: float) -> None:
        state = self._state()  # While armed, its countdown makes each one new.
        if state == self._reported and now < self._repeat_at:
            return
        self._reported, self._repeat_at = state, now + _REPORT_AT_REST_S - 0.005
        self._bus.publish(api.ENGINE_STATE, state)
        if self._frames.times:
            self._bus.publish(api.FRAMES, self._frames)
            self._frames = api.Frames(times=[], values=[])

    def _state(self) -> api.EngineState:
        return self._engine.state(time.perf_counter(), self._missed_ticks)

    def _on_stop_button(self, event: Event[api.StopButton]) -> None:
        if self._place.name in event.value.reaches:
            self._engine.guards.saw_stop_button(time.perf_counter() - event.age_s)

    def _on_reading(self, event: Event[Reading]) -> None:
        self._engine.guards.saw_reading(time.perf_counter() - event.age_s, event.value)
