"""`synapse estop`. It reads no settings and needs no hub, and a mistyped option does not keep it from stopping."""

from contextlib import ExitStack, closing, suppress

import zmq

from actors.runtime import connection_file
from bus import BusError, Role, wire


def _halt_at_once(sockets: ExitStack) -> None:
    """ZeroMQ's own thread delivers these while Python imports what the confirmed stop needs, which takes 0.1 s."""
    file, halt = connection_file(), {"type": "call", "id": 1, "op": "engine.halt", "ms": 2000, "body": wire.EMPTY_BODY}
    for name, address in file.addresses().items():
        if name.startswith("engine."):
            socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
            sockets.enter_context(socket)
            socket.set(zmq.LINGER, 0)
            file.secure_client(socket, Role.PERSON)
            socket.connect(address)
            socket.send(wire.encode(halt), zmq.DONTWAIT)


def estop(arguments: list[str]) -> int:
    with ExitStack() as sockets:
        if {"-h", "--help"}.isdisjoint(arguments):
            with suppress(BusError, OSError, KeyError, zmq.ZMQError):  # The confirmed stop says what is wrong.
                _halt_at_once(sockets)
        return _stop_and_confirm(arguments)


def _stop_and_confirm(arguments: list[str]) -> int:
    from actors.device.api import EmergencyStop
    from actors.device.stop_lanes import StopLanes
    from bus.logs import configure_logs
    from bus.loop import run
    from gateway.cli.common import parser_for

    async def main() -> EmergencyStop:
        with closing(StopLanes(connection_file(), Role.PERSON)) as lanes:
            return await lanes.stop_all()

    parser = parser_for("estop")
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    options, _ = parser.parse_known_args(arguments)
    configure_logs("cli", "error")
    stop = run(main())
    if options.json:
        print(stop.model_dump_json(indent=2))
    else:
        for each in stop.instances:
            restim = "Restim is stopped" if each.restim_stopped else "Restim was NOT stopped: use its own stop button"
            print(f"{each.id}: {each.error or 'Zero written, and disarmed.'} {restim}.")
    return int(stop.status != "ok")
