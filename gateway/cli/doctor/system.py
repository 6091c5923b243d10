"""The running system, what a stopped one left behind, and the ports."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from actors.engine.api import ENGINE_STATE
from actors.home import home
from actors.installed import build
from actors.launcher import api
from actors.runtime import LAUNCHER, connection_file, is_running, last_words
from actors.sensors.api import GET_SENSORS, Sensor
from actors.settings.model import Settings
from actors.table import processes
from bus import BusError, Client, Empty, Role
from bus.connection import HUB
from bus.loop import run
from gateway.cli.doctor.finding import Findings, as_warning, ok, problem, problem_in, typed, warning
from gateway.cli.system import status_of
from gateway.ports import Port, ports_of

_ANSWER_S = 3


@dataclass
class Running:
    status: api.SystemStatus | None = None  # None if it does not answer.
    settings: dict[str, Any] = field(default_factory=dict)
    connected: set[str] = field(default_factory=set)  # The instances whose engine has Restim's port open.
    sensors: list[Sensor] = field(default_factory=list)


def look() -> Running | None:
    async def ask(running: Running) -> None:
        with Client(connection_file(), Role.OBSERVER) as bus:
            if not await bus.connected(_ANSWER_S):
                return
            running.status = await status_of(bus)
            running.connected = {event.value.id for event in await bus.last(ENGINE_STATE) if event.value.connected}
            with suppress(BusError):
                running.settings = await bus.call(api.GET_SETTINGS, Empty(), timeout_s=_ANSWER_S)
            if any(actor.name == "sensors" for actor in running.status.actors):
                running.sensors = await bus.call(GET_SENSORS, Empty(), timeout_s=_ANSWER_S)

    # Asking for a lock would make its file, and the home.
    if not any((home() / "run" / f"{name}.lock").exists() and is_running(name) for name in (LAUNCHER, HUB)):
        return None
    running = Running()
    with suppress(BusError, ValueError):  # Another version's answers may not fit.
        run(ask(running))
    return running


def system(running: Running | None, settings: Settings | None) -> Findings:
    file = connection_file()
    left_open = HUB in file.addresses()
    if running is None:
        yield ok("Not running")
        if left_open:
            yield warning("The last run was cut off.", "Run `synapse up`, which recovers what was left.")
        for name in processes(settings) if settings and (home() / "run").is_dir() else ():
            if words := last_words(name):
                yield as_warning(problem_in(f"In the last run, {name} ended with: {words}", "Run `synapse up`."))
    elif running.status is None:
        fix = "Wait if it is starting. Else run `synapse down` or end its process, then `synapse up`."
        yield problem("Synapse is running, but does not answer.", fix)
    else:
        faults = [*_actors(running.status), *_differences(running, running.status, settings)]
        yield from faults or [ok(f"Running {sum(actor.state != 'idle' for actor in running.status.actors)} processes")]


def _actors(status: api.SystemStatus) -> Findings:
    fix = f"Its log says more: Synapse's own output, or {home() / 'synapse.log'} if an MCP client started it."
    if status.supervised:
        fix = "Its supervisor's log says more. Have the supervisor run it, with the launcher's settings and variables."
    for actor in status.actors:
        cause = f": {actor.last_error.rstrip('.')}." if actor.last_error else "."
        if actor.name == LAUNCHER and actor.state == "hung":
            yield problem("The launcher hangs, so nothing is restarted.", f"End process {actor.pid}, and start again.")
        elif actor.state not in ("starting", "ready", "idle"):
            yield problem_in(f"{actor.name} is {actor.state.replace('_', '-')}{cause}", fix)
        elif actor.last_error:
            yield warning(f"{actor.name} serves, but was restarted{cause}", f"{fix} A new start clears this.")


def _differences(running: Running, status: api.SystemStatus, settings: Settings | None) -> Findings:
    restart = "Restart it through its supervisor." if status.supervised else "Run `synapse down`, then `synapse up`."
    if running.settings and status.version != build():
        yield problem("The running system is another version of Synapse than this one.", restart)
    if not (settings and running.settings):
        return
    if status.settings_file != (settings.file and str(settings.file)):
        theirs = status.settings_file
        other = f"To check that one, run {typed('synapse', 'doctor', '--config', theirs)}. " if theirs else ""
        fix = other + (f"To switch to these: {restart}" if settings.file else "")
        yield problem(f"The running system uses {theirs or 'no settings file'}, not these settings.", fix)
        return
    ours = settings.model_dump(mode="json")
    # A part that is off here may have been turned on by a client.
    if changed := [name for name, theirs in running.settings.items() if ours.get(name) and _differ(ours[name], theirs)]:
        cause = f"The running system has other settings for {', '.join(changed)}."
        yield problem(cause, "Run `synapse call reload_settings`, or stop it and start again.")


def _differ(ours: Any, theirs: Any) -> bool:
    """It does not show its keys, so only what it shows is compared."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return any(_differ(ours.get(name), value) for name, value in theirs.items())
    return bool(ours != theirs)


def ports(running: Running | None, settings: Settings) -> Findings:
    if running:
        doors = running.status.doors if running.status else []
    else:
        doors = []
        workers = [Port("bus", settings.bus.host, settings.bus.port)] if settings.bus.host else []
        with ExitStack() as held:  # All at once, in case two share a number.
            for port in (*ports_of(settings), *workers):
                door, listener = port.bind()
                doors.append(door)
                if listener:
                    held.enter_context(listener)
    for door in doors:
        if door.error:
            fault = problem_in(f"{door.name}: {door.error}", "")
            then = " Then run `synapse call reload_settings`." if running else ""
            yield problem(fault.message, f"{fault.fix}{then}")
    if served := [f"{door.name} {door.url.rpartition('/')[2]}" for door in doors if door.url]:
        yield ok(f"{'Open' if running else 'Free'}: {', '.join(served)}")
