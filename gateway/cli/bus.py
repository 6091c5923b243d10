"""`synapse call` and `synapse tap`. They pass on plain data, and start sooner for importing no declaration."""

import asyncio
import sys
from typing import Any

from bus import BusError, Client, Code, Effect, Event, Role
from bus.loop import run
from bus.wire import MAX_DEADLINE_MS
from gateway.cli.common import parser_for, running_system
from gateway.json_text import json_text, parse_object
from gateway.waking import wake_server_of


async def _print_chunk(chunk: object) -> None:
    print(json_text(chunk), file=sys.stderr, flush=True)


async def _catalogue(bus: Client) -> dict[str, Any]:
    events: list[Event[Any]] = await bus.last("bus.operations")
    return {spec["name"]: spec for event in events for spec in event.value}


def call(arguments: list[str]) -> int:
    async def main() -> None:
        async with running_system(options.config) as bus:
            if name := options.operation:
                await wake_server_of(name, bus)
                print(json_text(await send(bus, name), indent=2))
                return
            for name, spec in sorted((await _catalogue(bus)).items()):
                fields = ", ".join(spec["request"].get("properties", {}))
                print(f"{name}({fields})  [{spec['effect']}]\n    {spec['description']}")

    async def send(bus: Client, name: str) -> Any:
        how: dict[str, Any] = {"to": options.to, "on_chunk": _print_chunk if options.stream else None}
        if (spec := (await _catalogue(bus)).get(name)) and spec["effect"] != Effect.STOP:
            return await bus.call_named(name, request, timeout_s=options.timeout or spec["timeout_s"], **how)
        from gateway.switchboard import Switchboard  # It knows what to do when a stop does not get through.

        switchboard = Switchboard(bus, Role.PERSON)
        await switchboard.follow_catalogue()
        return await switchboard.call(name, request, timeout_s=options.timeout, **how)

    parser = parser_for("call")
    parser.add_argument("operation", nargs="?", help="without one, the operations are listed")
    parser.add_argument("json", nargs="?", default="", help="the request, or - to read it from stdin")
    parser.add_argument("--to", metavar="ACTOR", help="which actor, where several serve it")
    parser.add_argument("--timeout", type=float, metavar="SECONDS")
    parser.add_argument("--stream", action="store_true", help="print chunks to stderr as they come")
    options = parser.parse_args(arguments)
    if options.timeout is not None and not 0 < options.timeout <= MAX_DEADLINE_MS / 1000:
        raise BusError(Code.INVALID, "--timeout must be above 0 and at most a day.")
    if options.operation == "emergency_stop":  # It must not need the hub.
        from gateway.cli.estop import estop

        return estop(["--json"])
    request = parse_object(sys.stdin.buffer.read() if options.json == "-" else options.json)
    run(main())
    return 0


def tap(arguments: list[str]) -> int:
    async def main() -> None:
        events: asyncio.Queue[Event[Any]] = asyncio.Queue()
        async with running_system(options.config) as bus:
            await bus.subscribe(options.topic, events.put_nowait)
            while not (options.last and events.empty()):
                event = await events.get()
                age_ms = round(event.age_s * 1000)
                line = {"topic": event.topic, "from": event.sender, "age_ms": age_ms, "body": event.value}
                print(json_text(line), flush=True)

    parser = parser_for("tap")
    parser.add_argument("topic", nargs="?", default="", help="a topic, or a prefix such as `device`")
    parser.add_argument("--last", action="store_true", help="print the last values and exit")
    options = parser.parse_args(arguments)
    run(main())
    return 0
