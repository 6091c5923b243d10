"""`synapse doctor`: names each problem with its fix. It writes nothing, and holds a key that cannot give output."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from actors.home import settings_file
from actors.settings.load import load
from actors.settings.model import Settings
from bus import BusError
from bus.logs import configure_logs
from gateway.cli.common import parser_for
from gateway.cli.doctor import device, indexes, machine, models, system
from gateway.cli.doctor.finding import Finding, Findings, checked, problem_in
from gateway.cli.terminal import CONTROLS

_OF_THE_PARTS = (indexes.notes, indexes.code, indexes.watches, models.brain, models.agent, device.folders)


def diagnose(config: str | None) -> Iterator[Finding]:
    settings: Settings | None = None
    running: system.Running | None = None

    def read_settings() -> Findings:
        nonlocal settings
        try:
            settings = load(settings_file(config))
        except BusError as error:
            yield from (problem_in(line, "Correct that, then run this again.") for line in error.message.splitlines())
        else:
            yield from machine.settings(settings)

    def look_at_system() -> Findings:
        nonlocal running
        running = system.look()
        yield from system.system(running, settings)

    yield from checked("settings", read_settings())
    yield from checked("install", machine.install(settings))
    yield from checked("home", machine.home(settings))
    yield from checked("system", look_at_system())
    if settings:
        yield from checked("ports", system.ports(running, settings))
        for check in _OF_THE_PARTS:
            yield from checked(check.__name__, check(settings))
        yield from checked("device", device.device(running, settings))


def doctor(arguments: list[str]) -> int:
    parser = parser_for("doctor")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    configure_logs("doctor", "critical")
    findings = []
    for each in diagnose(options.config):
        findings.append(each)
        if not options.json:
            lines = [f"{each.status:<9}{each.check:<10}{each.message}", *([f"{'':14}Fix: {each.fix}"] * bool(each.fix))]
            print("\n".join(line.translate(CONTROLS).replace("\n", " ") for line in lines), flush=True)
    problems, warnings = (sum(each.status == status for each in findings) for status in ("problem", "warning"))
    if options.json:
        print(json.dumps({"ok": not problems, "findings": [asdict(each) for each in findings]}, indent=2))
    else:
        print(f"\nProblems: {problems}. Warnings: {warnings}.")
    return int(bool(problems))
