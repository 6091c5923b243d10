"""Restim, its restim.ini, the sensors, and the device's folders. Restim is only ever asked for its status."""

import asyncio
from contextlib import suppress
from pathlib import Path

from actors.engine import restim_rest
from actors.library.store import Store
from actors.sensors.api import ScanFault, Sensor
from actors.sensors.decoding import NoReading, is_same_address
from actors.sensors.stream import listen
from actors.settings.model import Settings
from actors.settings.sensors import HeartRateSettings
from actors.setup.api import RestimCheck
from actors.setup.check import check_setup
from actors.setup.restim import ports_in
from actors.setup.straps import find_straps
from bus.loop import run
from gateway.cli.doctor.finding import Findings, as_warning, first_few, ok, problem, problem_in, unwritable, warning
from gateway.cli.doctor.system import Running

_USUAL_PORTS = {"websocket": 12346, "tcp": 12347, "rest": 12348}
_LISTEN_S = 3  # A strap advertises, and speaks, about once a second.


class _Heard(Exception):
    pass


def folders(settings: Settings) -> Findings:
    if not settings.restim:
        return
    for name in ("patterns", "sessions", "profiles"):
        if (folder := getattr(settings, name).directory).is_file():
            yield problem(f"{folder} is a file.", f"Move it, or change {name}.directory.")
        else:
            yield from unwritable(folder)
    store = Store(settings.patterns.directory)
    store.refresh()
    faults = (f"{each.file}:{each.line}: {each.cause}" for each in store.problems())
    yield from first_few(as_warning(problem_in(fault, "Correct that line.")) for fault in faults)
    yield ok(f"{len(store.patterns)} patterns")


def device(running: Running | None, settings: Settings) -> Findings:
    if not settings.restim:
        return
    if not settings.restim.enabled:
        yield warning("No instance of Restim is enabled.", "Enable one under restim.instances.")
        return
    no_providers = {"agent": settings.agent.model_copy(update={"ollama_url": "", "lm_studio_url": ""})}
    is_ours = running and running.status and running.status.settings_file == (settings.file and str(settings.file))
    known = running if running and is_ours else Running()
    for instance in run(check_setup(settings.model_copy(update=no_providers), known.connected, [])).restim:
        yield from _restim(instance, settings.restim.enabled[instance.id].rest_url)
    yield from _sensors(settings, {sensor.name: sensor for sensor in known.sensors})


def _restim(check: RestimCheck, rest_url: str) -> Findings:
    in_ini: dict[str, int] = {}
    simulated = False  # It needs no restim.ini.
    with suppress(OSError):
        simulated = check.rest_reachable and restim_rest.status(rest_url, _LISTEN_S)[1]
    with suppress(OSError):
        in_ini = ports_in(Path(check.ini.path))
    mix_up = [*_wrong_server(check, in_ini)]
    yield from mix_up
    for name, key, port, answers, fix in (
        ("tcp", "tcode_port", check.tcode_port, check.tcode_reachable, "Start Restim with its TCP server on"),
        ("rest", "rest_port", check.rest_port, check.rest_reachable, "Start Restim v1.59 or later with REST on"),
    ):
        if not answers:
            theirs = in_ini.get(name, port)
            if name == "rest" and check.tcode_reachable and not mix_up:
                fix = f"Check that tcode_port and rest_port are not swapped. {fix}"
            fix = f"{fix}, or correct {key}." if theirs == port else f"Set {key} to {theirs}, as in restim.ini."
            yield problem(f"{check.id}: Restim's {name.upper()} server does not answer at {check.host}:{port}.", fix)
    if check.ini.error and (check.ini.exists or not simulated):
        yield problem_in(f"{check.id}: {check.ini.error}", "Set up the device in Restim, and check restim.ini_path.")
    elif check.tcode_reachable and check.rest_reachable and not mix_up:
        yield ok(f"{check.id}: {'the simulator' if simulated else 'Restim'} answers at {check.host}")


def _wrong_server(check: RestimCheck, in_ini: dict[str, int]) -> Findings:
    """Any of Restim's servers accepts a connection. They are told apart by number, as a probe could be a command."""
    ports = _USUAL_PORTS | in_ini
    others = {} if check.tcode_port == ports["tcp"] else {ports["websocket"]: "WebSocket", ports["rest"]: "REST"}
    if check.rest_reachable:
        others[check.rest_port] = "REST"
    if check.tcode_reachable and (server := others.get(check.tcode_port)):
        hint = (
            f"{ports['tcp']}, as in restim.ini"
            if "tcp" in in_ini
            else f"that of its TCP server, usually {ports['tcp']}"
        )
        cause = f"{check.id}: tcode_port {check.tcode_port} is Restim's {server} port, so no command would arrive."
        yield problem(cause, f"Set tcode_port to {hint}.")


def _sensors(settings: Settings, seen: dict[str, Sensor]) -> Findings:
    async def faults() -> list[str]:
        return await asyncio.gather(*(_fault_of(settings, name, seen.get(name)) for name in enabled))

    enabled, required = settings.sensors.enabled, settings.safety.guarding_sensors
    for name in sorted(required - set(enabled)):
        cause = f"The safety settings require the {name} sensor, which is off, so arming is refused."
        yield problem(cause, f"Set sensors.{name}.enabled to true.")
    for name, fault in zip(enabled, run(faults()), strict=True):
        yield problem_in(f"{name}: {fault}", "Check that it is on and sending.") if fault else ok(f"{name} is there")


async def _fault_of(settings: Settings, name: str, seen: Sensor | None) -> str:
    if seen:  # A strap that is connected no longer shows in a scan.
        return seen.error or ("It has no fresh reading." if seen.stale else "")
    sensor = getattr(settings.sensors, name)
    return await (_stream_fault(sensor.url) if sensor.url else _strap_fault(sensor))


async def _stream_fault(url: str) -> str:
    def heard(message: str | bytes) -> None:
        raise _Heard

    try:
        await asyncio.wait_for(listen(url, heard), _LISTEN_S)
    except _Heard:
        return ""
    except NoReading as fault:
        return str(fault)
    except TimeoutError:
        pass
    return f"It sent nothing for {_LISTEN_S} s."


async def _strap_fault(settings: HeartRateSettings) -> str:
    for each in await find_straps(_LISTEN_S):
        if isinstance(each, ScanFault):
            return each.error
        if not settings.device_address or is_same_address(each.address, settings.device_address):
            return ""
    return "The strap was not found. Put it on, close other apps that use it, and check device_address."
