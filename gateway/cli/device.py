"""`synapse arm` and `disarm`."""

import sys
from contextlib import closing

from actors.device import api
from actors.device.stop_lanes import StopLanes
from actors.runtime import connection_file
from bus import BusError, Code, Effect, Operation, Role
from bus.declare import ReplyT
from bus.loop import run
from gateway.cli.common import parser_for, running_system


def _send(operation: Operation[api.Target, ReplyT], arguments: list[str]) -> ReplyT:
    async def main() -> ReplyT:
        try:
            async with running_system(options.config) as bus:
                return await bus.call(operation, api.Target(instance=options.instance))
        except BusError as error:
            if operation.effect is not Effect.STOP or error.code not in (Code.UNAVAILABLE, Code.DEADLINE):
                raise
            with closing(StopLanes(connection_file(), Role.PERSON)) as lanes:
                raise await lanes.stop_instead(error) from None

    parser = parser_for(operation.name)
    parser.add_argument("--instance", help="one Restim, if not all")
    options = parser.parse_args(arguments)
    return run(main())


def _report(done: api.Done, text: str) -> int:
    for each in done.instances:
        print(each.error or f"{each.id}: {text} {each.note}".rstrip(), file=sys.stderr if each.error else sys.stdout)
    return int(done.status == "partial")


def arm(arguments: list[str]) -> int:
    armed = _send(api.ARM, arguments)
    limits = f"The ceiling is {armed.max_volume:g}, for {armed.seconds_left / 60:g} minutes."
    return _report(armed, f"armed at level 0. {limits} `synapse estop` stops it.")


def disarm(arguments: list[str]) -> int:
    return _report(_send(api.DISARM, arguments), "disarmed.")
