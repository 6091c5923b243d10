"""`synapse doctor`: names each problem with its fix. It writes nothing, and holds a key that cannot give output.

This module and `finding` import only the standard library, so that they can report a broken install.
"""

import argparse
import json
from dataclasses import asdict

from gateway.cli import COMMANDS
from gateway.cli.doctor.finding import Findings, checked, does_not_load
from gateway.cli.terminal import CONTROLS


def _findings(config: str | None) -> Findings:
    try:
        from gateway.cli.doctor.checks import diagnose

        yield from diagnose(config)
    except ImportError as error:
        yield from checked("install", iter([does_not_load(str(error))]))


def doctor(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("synapse doctor", description=COMMANDS["doctor"][2])
    parser.add_argument("--config", metavar="FILE", help="the settings file")
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    options = parser.parse_args(arguments)
    findings = []
    for each in _findings(options.config):
        findings.append(each)
        if not options.json:
            lines = [f"{each.status:<9}{each.check:<10}{each.message}", each.fix and f"{'':14}Fix: {each.fix}"]
            print(*(line.translate(CONTROLS).replace("\n", " ") for line in lines if line), sep="\n", flush=True)
    problems, warnings = (sum(each.status == status for each in findings) for status in ("problem", "warning"))
    if options.json:
        print(json.dumps({"ok": not problems, "findings": [asdict(each) for each in findings]}, indent=2))
    else:
        print(f"\nProblems: {problems}. Warnings: {warnings}.")
    return int(bool(problems))
