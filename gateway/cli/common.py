"""What the commands that talk to a running system share."""

import argparse
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from actors.home import home
from actors.runtime import connection_file
from bus import BusError, Client, Code, Role
from bus.connection import HUB
from bus.logs import configure_logs
from gateway.cli import COMMANDS

_HUB_RESTART_S = 2


def parser_for(command: str, *, config: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"synapse {command}", description=COMMANDS[command][2])
    if config:
        parser.add_argument("--config", metavar="FILE", help="the settings file")
    return parser


@asynccontextmanager
async def running_system(config: str | None = None) -> AsyncIterator[Client]:
    """A person's connection to this home's system."""
    configure_logs("cli", "warning")
    file = connection_file()
    with Client(file, Role.PERSON) as bus:
        if HUB not in file.addresses() or not await bus.connected(_HUB_RESTART_S):
            raise BusError(Code.UNAVAILABLE, f"Synapse is not running in {home()}. Start it with `synapse up`.")
        if config:
            await warn_of_other_settings(bus, Path(config).expanduser())
        yield bus


async def warn_of_other_settings(bus: Client, ours: Path | None) -> None:
    from actors.launcher.api import LIST_ACTORS  # `synapse call` starts without pydantic.
    from bus import Empty

    with suppress(BusError):  # Under an outside supervisor there is no launcher to ask.
        theirs = (await bus.call(LIST_ACTORS, Empty())).settings_file
        if ours and theirs != str(ours.resolve()):
            running = f"The running system uses {theirs or 'no settings file'}, not {ours}"
            print(f"synapse: {running}. Run `synapse down` and start again to switch.", file=sys.stderr)
