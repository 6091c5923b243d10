"""A validated echo between processes: through our hub, grpc.aio and nats-py.

    python -m tests.benchmarks.bus [--nats-server PATH]

Each side encodes with msgpack and validates with the same pydantic model. Only ours is encrypted, and all but our
actor run on uvloop.
"""

import argparse
import asyncio
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bus import Actor, Client, ConnectionFile, Effect, Model, Operation, Place, Role, handles
from bus.api import ROSTER
from bus.declare import pack, unpack
from bus.hub import Hub
from bus.logs import configure_logs
from bus.loop import run
from tests.benchmarks.common import background, percentile, table
from tests.support.system import free_port

ROUNDS, SERIAL_CALLS, PIPELINED_CALLS, IN_FLIGHT = 5, 3000, 10_000, 64


class Message(Model):
    text: str
    number: int
    values: list[float]


ECHO = Operation("echo", "Echo.", Message, Message, Effect.READ)
MESSAGE = Message(text="x" * 130, number=7, values=[0.1] * 8)


class Echo(Actor):
    @handles(ECHO)
    def echo(self, request):
        return request


def echo_bytes(body):
    return pack(Message, unpack(Message, body))


def serve(what, where):
    async def over_grpc():
        import grpc

        async def echo(body, context):
            return echo_bytes(body)

        server = grpc.aio.server()
        handler = grpc.method_handlers_generic_handler("bench", {"echo": grpc.unary_unary_rpc_method_handler(echo)})
        server.add_generic_rpc_handlers([handler])
        server.add_insecure_port(where)
        await server.start()
        print(flush=True)
        await server.wait_for_termination()

    async def over_nats():
        import nats

        async def echo(message):
            await message.respond(echo_bytes(message.data))

        connection = await nats.connect(where, reconnect_time_wait=0.1)
        await connection.subscribe("echo", cb=echo)
        await connection.flush()
        print(flush=True)
        await asyncio.Future()

    configure_logs(what)
    if what == "hub":
        hub = Hub(ConnectionFile(Path(where)))
        print(flush=True)
        hub.run(lambda: False)
    elif what == "actor":
        sys.modules["uvloop"] = None  # As the product's small actors run.
        print(flush=True)
        Echo(Place("echo", ConnectionFile(Path(where)), Role.ACTOR)).run()
    else:
        run(over_grpc() if what == "grpc" else over_nats())


async def measure(call):
    async def worker():
        for _ in range(PIPELINED_CALLS // IN_FLIGHT):
            await call()

    times = []
    for _ in range(SERIAL_CALLS):
        began = time.perf_counter()
        reply = await call()
        times.append((time.perf_counter() - began) * 1e6)
    assert reply == MESSAGE
    began = time.perf_counter()
    await asyncio.gather(*(worker() for _ in range(IN_FLIGHT)))
    rate = PIPELINED_CALLS // IN_FLIGHT * IN_FLIGHT / (time.perf_counter() - began)
    return percentile(times, 0.5), percentile(times, 0.99), rate


async def compare(file, grpc_address, nats_url):
    import grpc
    import nats

    bus = Client(ConnectionFile(file), Role.MODEL)
    await bus.connected()
    while not (await bus.last(ROSTER))[0].value:
        await asyncio.sleep(0.05)
    over_grpc = grpc.aio.insecure_channel(grpc_address).unary_unary("/bench/echo")
    over_nats = nats_url and await nats.connect(nats_url)

    async def call_grpc():
        return unpack(Message, await over_grpc(pack(Message, MESSAGE), timeout=10))

    async def call_nats():
        return unpack(Message, (await over_nats.request("echo", pack(Message, MESSAGE), timeout=10)).data)

    calls = {"Synapse": lambda: bus.call(ECHO, MESSAGE), "nats-py": call_nats, "grpc.aio": call_grpc}
    if not over_nats:
        del calls["nats-py"]
        print("NATS is left out. Install nats-server from Debian or conda-forge, or give --nats-server.\n")
    results = {name: [] for name in calls}
    for _ in range(ROUNDS):  # Taking turns, so that a slow spell of the machine falls on all alike.
        for name, call in calls.items():
            results[name].append(await measure(call))
    medians = {
        name: [round(statistics.median(column)) for column in zip(*rows, strict=True)] for name, rows in results.items()
    }
    table(["Path", "p50 µs", "p99 µs", "Calls/s, pipelined"], [[name, *row] for name, row in medians.items()])
    bus.close()
    if over_nats:
        await over_nats.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nats-server", default=shutil.which("nats-server"), help="default: the one on PATH")
    nats_server = parser.parse_args().nats_server
    me = ("-m", "tests.benchmarks.bus", "serve")
    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "connection.json")
        grpc_address, nats_port = f"127.0.0.1:{free_port()}", free_port()
        servers, nats_url = [("hub", file), ("actor", file), ("grpc", grpc_address)], None
        if nats_server:
            stack.enter_context(background(nats_server, "-a", "127.0.0.1", "-p", nats_port, ready=False))
            servers.append(("nats", nats_url := f"nats://127.0.0.1:{nats_port}"))
        for server in servers:
            stack.enter_context(background(*me, *server))
        run(compare(file, grpc_address, nats_url))


if __name__ == "__main__":
    serve(*sys.argv[2:]) if sys.argv[1:2] == ["serve"] else main()
