"""The checks, in order."""

from actors.home import home, settings_file
from actors.settings.load import load
from actors.settings.model import Settings
from bus import BusError
from bus.logs import configure_logs
from gateway.cli.doctor import device, indexes, machine, models, system
from gateway.cli.doctor.finding import Findings, checked, problem_in, unwritable

_OF_THE_PARTS = (indexes.notes, indexes.code, indexes.watches, models.brain, models.agent, device.folders)
_CORRECT = "Correct the file or variable that is named, or the path given as --config."


def diagnose(config: str | None) -> Findings:
    configure_logs("doctor", "critical")
    settings: Settings | None = None
    running: system.Running | None = None

    def read_settings() -> Findings:
        nonlocal settings
        try:
            settings = load(settings_file(config))
        except BusError as error:
            yield from (problem_in(line, _CORRECT) for line in error.message.splitlines())
        else:
            yield from machine.settings(settings)

    def look_at_system() -> Findings:
        nonlocal running
        running = system.look()
        yield from system.system(running, settings)

    yield from checked("settings", read_settings())
    yield from checked("install", machine.install(settings))
    yield from checked("home", machine.home(settings))
    if home().is_file() or any(unwritable(home())):
        return  # Every other check would only say so again.
    yield from checked("system", look_at_system())
    if settings:
        yield from checked("ports", system.ports(running, settings))
        for check in _OF_THE_PARTS:
            yield from checked(check.__name__, check(settings))
        yield from checked("device", device.device(running, settings))
