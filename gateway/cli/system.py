"""`synapse up`, `down`, `status` and `actor`."""

import asyncio
import platform
import re
import sys
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from actors.home import make_home, settings_file
from actors.launcher import api
from actors.runtime import LAUNCHER, connection_file, is_running, only_copy, supervised_mark
from bus import BusError, Client, Code, ConnectionFile, Empty, Place, Role
from bus.api import ROSTER
from bus.logs import configure_logs
from bus.loop import run
from gateway.cli.common import parser_for, running_system

if TYPE_CHECKING:  # `status` and `down` read no settings, and start sooner without them.
    from actors.settings.model import Settings
    from actors.table import Row

_SHUTDOWN_S = 15
_RETRY_S = 2
_ResultT = TypeVar("_ResultT")


def _settings(config: str | None) -> "Settings":
    from actors.settings.load import load

    return load(settings_file(config))


def _once_possible(attempt: Callable[[], _ResultT]) -> _ResultT:
    """To end would only have a supervisor start us again at once, or give us up for good."""
    said = ""
    while True:
        try:
            return attempt()
        except BusError as error:
            if error.message != said:
                print(f"synapse: {(said := error.message)} Waiting for that to change.", file=sys.stderr, flush=True)
            time.sleep(_RETRY_S)


async def launch(
    settings: "Settings", when_settled: Callable[[api.SystemStatus], Awaitable[bool]], outside: Collection[str] = ()
) -> None:
    """Run the system until it is stopped, or until `when_settled` returns False."""
    from actors.launcher.actor import Launcher

    async def attend() -> None:
        try:
            if await when_settled(await launcher.settled()):
                return
        except Exception:
            launcher.stop()
            raise
        launcher.stop()

    with only_copy(LAUNCHER):
        configure_logs(LAUNCHER, settings.logging.level)
        with suppress(OSError):  # The disk may be full.
            supervised_mark().touch() if outside else supervised_mark().unlink()
        launcher = Launcher(settings, outside)
        attendant = asyncio.create_task(attend())
        await launcher.serve()
        attendant.cancel()
        with suppress(asyncio.CancelledError):
            await attendant


async def announce(system: api.SystemStatus) -> bool:
    failing = [actor.name for actor in system.actors if actor.state in api.FAILING]
    doors = "".join(f"  {door.name}: {door.url or 'closed'}" for door in system.doors)
    state = f"running without {', '.join(failing)}; see `synapse status`" if failing else "ready"
    print(f"Synapse is {state}.{doors}", flush=True)
    if len(system.actors) == 2:
        print("No part is on. Add `notes`, `brain` or `restim` to synapse.yaml, or try `synapse demo`.", flush=True)
    return True


def default(arguments: list[str]) -> int:
    if _settings(parser_for("up").parse_args(arguments).config).mcp.transport == "stdio":
        from gateway.cli.stdio import mcp_stdio

        return mcp_stdio(arguments, trust_working_directory=True)
    return up(arguments)


def up(arguments: list[str]) -> int:
    parser = parser_for("up")
    parser.add_argument("--outside", metavar="NAME,...", help="only watch these, which another supervisor runs")
    options = parser.parse_args(arguments)
    if options.outside is None:
        run(launch(_settings(options.config), announce))
    else:
        outside = [name.strip() for name in options.outside.split(",")]
        _once_possible(lambda: run(launch(_settings(options.config), announce, outside)))
    return 0


def actor(arguments: list[str]) -> int:
    from actors.process import row_of, run_for_supervisor

    def take_place() -> "tuple[Row, Place, Settings]":
        row = row_of(options.name, settings := _settings(options.config))
        place = Place(options.name, connection_file(), row.role)
        if options.connection:
            alias = re.sub(r"[^\w.-]", "-", options.alias or f"{options.name}.{platform.node()}", flags=re.ASCII)
            place = Place(alias, ConnectionFile(options.connection.resolve(strict=True)), Role.WORKER)
        held.enter_context(only_copy(place.name))
        return row, place, settings

    parser = parser_for("actor")
    parser.add_argument("name", help="such as hub, gateway, indexer or engine.primary")
    parser.add_argument("--wait", action="store_true", help="until valid settings turn it on, and no other copy runs")
    parser.add_argument("--connection", type=Path, metavar="FILE", help="from `synapse invite` on the hub's machine")
    parser.add_argument("--as", dest="alias", metavar="NAME", help="its name there; default: NAME.<this host>")
    options = parser.parse_args(arguments)
    with ExitStack() as held:
        run_for_supervisor(*(_once_possible(take_place) if options.wait else take_place()))
    return 0


def invite(arguments: list[str]) -> int:
    parser = parser_for("invite")
    parser.add_argument("--address", help="how the other machine reaches this one; default: bus.host")
    options = parser.parse_args(arguments)
    bus = _settings(options.config).bus
    if not bus.host or (address := options.address or bus.host) == "0.0.0.0":
        raise BusError(Code.REJECTED, "Set bus.host to an address of this machine. If it is 0.0.0.0, give --address.")
    make_home()
    connection_file().create()
    print(connection_file().invitation(Role.WORKER, f"tcp://{address}:{bus.port}"))
    return 0


def serve_part(part: Literal["notes", "code", "brain"], settings: "Settings") -> int:
    """Run that part alone in the foreground, or have the running system turn it on and stay with it."""

    def require_its_door(system: api.SystemStatus) -> None:
        if closed := next((door.error for door in system.doors if door.name == part), None):
            raise BusError(Code.CONFLICT, closed)

    async def join() -> None:
        async with running_system() as bus:
            section = getattr(settings, part).model_dump(mode="json")
            require_its_door(await bus.call(api.TURN_ON, api.Part(name=part, settings=section)))
            print(f"The running system serves the {part} part. `synapse down` stops it.", flush=True)
            while await bus.connected(_SHUTDOWN_S):
                with suppress(BusError):
                    await bus.call(api.STAY, Empty())
                if not is_running(LAUNCHER, wait_s=1):
                    return

    async def announce_alone(system: api.SystemStatus) -> bool:
        require_its_door(system)
        return await announce(system)

    if is_running(LAUNCHER):
        run(join())
    else:
        others = dict.fromkeys({"notes", "code", "brain", "restim"} - {part})
        run(launch(settings.model_copy(update={**others, "only_part": part}), announce_alone))
    return 0


def down(arguments: list[str]) -> int:
    async def ask() -> None:
        async with running_system() as bus:
            await bus.call(api.SHUT_DOWN, Empty())

    parser_for("down").parse_args(arguments)
    if not is_running(LAUNCHER):
        if is_running("hub", wait_s=0.5):
            raise BusError(Code.CONFLICT, api.STOP_THE_SUPERVISOR)
        print("Synapse is not running.")
        return 0
    # A system that is still starting, or whose hub is, cannot hear us yet.
    for _ in range(_SHUTDOWN_S):
        try:
            run(ask())
        except BusError as error:
            if error.code is Code.CONFLICT:
                raise
        if not is_running(LAUNCHER, wait_s=1):
            print("Synapse has stopped.")
            return 0
    raise BusError(Code.DEADLINE, "The launcher does not answer. End its process, and the others will follow.")


async def status_of(bus: Client) -> api.SystemStatus:
    with suppress(BusError):
        return await bus.call(api.LIST_ACTORS, Empty(), timeout_s=2)
    # Without a launcher, only the hub knows who is there.
    members = [member for event in await bus.last(ROSTER) for member in event.value]
    actors = [api.ActorStatus(name=member.name, pid=member.pid, state=member.state) for member in members]
    doors = [door for event in await bus.last(api.DOORS) for door in event.value]
    return api.SystemStatus(actors=[api.ActorStatus(name="hub", pid=None, state="ready"), *actors], doors=doors)


def status(arguments: list[str]) -> int:
    async def ask() -> api.SystemStatus:
        async with running_system(options.config) as bus:
            return await status_of(bus)

    parser = parser_for("status")
    parser.add_argument("--json", action="store_true", help="print it as JSON")
    options = parser.parse_args(arguments)
    system = run(ask())
    if options.json:
        print(system.model_dump_json(indent=2))
        return 0
    print(f"{'NAME':<20}{'PID':<9}{'STATE':<15}{'RESTARTS':<10}LAST ERROR")
    for each in system.actors:
        print(f"{each.name:<20}{each.pid or '-':<9}{each.state:<15}{each.restarts:<10}{each.last_error or ''}".rstrip())
    for door in system.doors:
        print(f"{door.name} door: {door.url or door.error}")
    return 0
