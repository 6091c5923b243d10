"""`synapse --mcp-stdio`: joins this home's system, or starts one that later clients share."""

import asyncio
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

from actors.children import OWN_SESSION
from actors.code.location import admit, git_root
from actors.home import make_home, settings_file
from actors.launcher.api import LIST_ACTORS, STAY, TURN_ON, Part
from actors.runtime import LAUNCHER, connection_file, is_running, supervised_mark
from actors.settings.load import load
from bus import BusError, Client, Code, Empty, Role
from bus.logs import configure_logs
from bus.loop import run
from gateway.cli.common import parser_for, warn_of_other_settings
from gateway.declared import declared_by
from gateway.switchboard import Switchboard
from gateway.toolsets import check_toolsets

LINGER_S = 60
_START_S = 30
_SUPERVISOR_S = 5  # It may be starting too.
_MAX_LOG_BYTES = 10 << 20


def _start_detached(file: Path | None) -> None:
    """If two clients do this at once, the second launcher finds the home locked and exits."""
    log_file = make_home() / "synapse.log"
    log_file.touch(0o600)
    command = [sys.executable, "-P", "-m", "gateway.cli.stdio", str(LINGER_S), *([str(file)] if file else [])]
    with log_file.open("wb" if log_file.stat().st_size > _MAX_LOG_BYTES else "ab") as log:
        # A client ends its server's whole process group, and must not take the shared system with it.
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, creationflags=OWN_SESSION
        )


def _ensure_started(file: Path | None) -> bool:
    if starting := not (is_running(LAUNCHER) or is_running("hub") or supervised_mark().exists()):
        _start_detached(file)
    return starting


async def _wait_until_serving(bus: Client) -> None:
    if supervised_mark().exists() and not await bus.connected(_SUPERVISOR_S):
        advice = "Start it there. To do without the supervisor from now on, run `synapse up` once."
        raise BusError(Code.UNAVAILABLE, f"Synapse is not running, and a supervisor runs it in this home. {advice}")
    try:
        async with asyncio.timeout(_START_S):
            await bus.connected()
            while is_running(LAUNCHER):
                with suppress(BusError):
                    if all(actor.state != "starting" for actor in (await bus.call(LIST_ACTORS, Empty())).actors):
                        return
                await asyncio.sleep(0.05)
    except TimeoutError:
        raise BusError(Code.UNAVAILABLE, f"Synapse did not start. See {make_home() / 'synapse.log'}.") from None


async def _join(bus: Client, repo: Path | None) -> None:
    """A client that was opened in a repository turns the code part on, and admits that repository to it."""
    await _wait_until_serving(bus)
    if repo:
        admit(repo)
        # Opening the client there was the person's doing. The model never sees this connection.
        with Client(connection_file(), Role.PERSON) as person, suppress(BusError):
            await person.connected(_START_S)
            await person.call(TURN_ON, Part(name="code", settings={}))


async def _stay(bus: Client) -> None:
    while await bus.connected():
        with suppress(BusError):
            await bus.call(STAY, Empty())
        await asyncio.sleep(1)


def mcp_stdio(arguments: list[str], *, trust_working_directory: bool = False) -> int:
    async def serve() -> None:
        from gateway.mcp_stdio import McpOnStdio  # Slow, so it loads while the system starts.

        async def rejoin(opened: Path | None) -> None:
            _ensure_started(file)
            await _join(bus, opened)

        # A system that was there before us has its own settings, and the hub lists what it serves.
        declared = declared_by(settings) if started_here else {}
        with (
            Client(connection_file(), Role.MODEL) as bus,
            closing(Switchboard(bus, Role.MODEL, declared)) as switchboard,
        ):
            await _join(bus, repo)
            await warn_of_other_settings(bus, file)
            await switchboard.follow_catalogue()
            check_toolsets(switchboard.specs, options.toolsets)
            staying = asyncio.create_task(_stay(bus))
            await McpOnStdio(switchboard, options.toolsets, repo, rejoin).run()
            staying.cancel()

    parser = parser_for("--mcp-stdio")
    parser.add_argument("--toolsets", default="", metavar="notes,code,device", help="offer only these tools")
    options = parser.parse_args(arguments)
    # An MCP client starts us in whatever folder is open, whose synapse.yaml could be a stranger's.
    file = settings_file(options.config, trust_working_directory=trust_working_directory)
    settings = load(file)
    configure_logs("mcp-stdio", settings.logging.level)
    repo = git_root(Path.cwd())
    started_here = _ensure_started(file)
    run(serve())
    return 0


def _run_shared_system(linger_s: str, file: str | None = None) -> None:
    from gateway.cli.system import announce, launch

    settings = load(Path(file) if file else None).model_copy(update={"linger_s": float(linger_s)})
    try:
        run(launch(settings, announce))
    except BusError as error:
        sys.exit(f"synapse: {error}")


if __name__ == "__main__":
    _run_shared_system(*sys.argv[1:])
