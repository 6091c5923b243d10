"""The dedicated commands, as they are typed."""

import re
from dataclasses import dataclass


@dataclass
class Command:
    part: str
    line: str
    needs_system: bool = False
    scans: bool = False

    @property
    def name(self):
        """Without what only points it at the sweep's data."""
        return "synapse " + re.split(r" --repo| --config| \{", self.line)[0]


COMMANDS = [
    Command("system", "--help"),
    Command("system", "status", needs_system=True),
    Command("system", "tap device --last", needs_system=True),
    Command("notes", "search warehouse retry"),
    Command("notes", "search warehouse-order"),
    Command("notes", "search warehouse retry --hybrid --config synapse.yaml", scans=True),
    Command("notes", "read Large"),
    Command("notes", "index", scans=True),
    Command("code", "context warehouse retry --repo shop --config synapse.yaml", scans=True),
    Command("code", "code index --repo shop", scans=True),
    Command("code", "code check --repo shop", scans=True),
    Command("brain", "brain status"),
    Command("brain", "brain summaries"),
    Command("brain", "brain patterns"),
    Command("brain", "brain decisions"),
    Command("brain", "brain sdlc phase review"),
    Command("brain", 'brain ingest {"node_id":"typed","code":"pass"}'),
    Command("brain", "brain config"),
    Command("brain", "models list"),
    Command("patterns", "patterns check patterns", scans=True),
    Command("device", "arm", needs_system=True),
    Command("device", "disarm", needs_system=True),
    Command("device", "estop", needs_system=True),
]
