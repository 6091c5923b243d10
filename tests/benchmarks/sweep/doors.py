"""The four interfaces. Each `send` makes one call, and gives its milliseconds and its reply."""

import asyncio
import http.client
import json
import re
import threading
import time
from contextlib import contextmanager
from urllib.parse import quote, urlencode

from bus import Client, ConnectionFile, Effect, Role
from bus.loop import run

_MCP_HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def _ms_since(began):
    return (time.perf_counter() - began) * 1000


class Bus:
    """The client has a thread of its own, so that it keeps beating while another interface is timed."""

    name = "bus"

    def __init__(self, client, loop):
        self._client, self._loop = client, loop

    @classmethod
    @contextmanager
    def joined(cls, system):
        async def stay():
            with Client(ConnectionFile(system.home / "connection.json"), Role.PERSON) as client:
                await client.connected(10)
                made.extend([cls(client, asyncio.get_running_loop()), asyncio.Event()])
                ready.set()
                await made[1].wait()

        made, ready = [], threading.Event()
        thread = threading.Thread(target=run, args=[stay()])
        thread.start()
        ready.wait()
        try:
            yield made[0]
        finally:
            made[0]._loop.call_soon_threadsafe(made[1].set)
            thread.join()

    def offers(self, spec):
        return True

    def send(self, spec, request, to=None):
        return self._call(spec.name, request, to)

    def __call__(self, operation, /, **request):
        return self._call(operation, request, None)[1]

    def _call(self, operation, request, to):
        async def call():
            began = time.perf_counter()
            reply = await self._client.call_named(operation, request, to=to, timeout_s=120)
            return _ms_since(began), reply

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()


class _Web:
    def __init__(self, system):
        self._system, self._connections = system, {}

    def _exchange(self, door, method, path, body=None, headers=None):
        connection, used_at = self._connections.get(door, (None, 0))
        if time.monotonic() - used_at > 2:  # The server hangs up on a connection that rests.
            connection = http.client.HTTPConnection(self._system.url(door).removeprefix("http://"))
            connection.connect()
        began = time.perf_counter()
        connection.request(method, path, body and json.dumps(body).encode(), headers or {})
        response = connection.getresponse()
        content = response.read()
        ms, self._connections[door] = _ms_since(began), (connection, time.monotonic())
        assert response.status < 300, content
        return ms, json.loads(content or "null")


class Http(_Web):
    name = "HTTP"

    def offers(self, spec):
        return bool(spec.routes)

    def send(self, spec, request, to=None):
        (method, path), rest = spec.routes[0].split(), dict(request)
        path = re.sub(r"\{(\w+)(:path)?\}", lambda match: quote(str(rest.pop(match[1])), safe=""), path)
        door = "brain" if path.startswith("/v1/") else "api"
        if method == "GET":
            return self._exchange(door, method, f"{path}?{urlencode(rest)}")
        return self._exchange(door, method, path, rest or None)


class Mcp(_Web):
    name = "MCP"

    def offers(self, spec):
        return bool(spec.toolset or spec.resource) and spec.effect is not Effect.PERSON

    def send(self, spec, request, to=None):
        if spec.toolset:
            message = {"method": "tools/call", "params": {"name": spec.name, "arguments": request}}
        else:
            message = {"method": "resources/read", "params": {"uri": spec.resource.format(**request)}}
        ms, reply = self._exchange("api", "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, **message}, _MCP_HEADERS)
        assert "result" in reply and not reply["result"].get("isError"), reply
        return ms, reply["result"].get("structuredContent")


class Cli:
    name = "CLI"

    def __init__(self, system):
        self._system = system

    def offers(self, spec):
        return True

    def send(self, spec, request, to=None):
        began = time.perf_counter()
        done = self._system.run("call", spec.name, json.dumps(request), *(["--to", to] if to else []))
        return _ms_since(began), json.loads(done.stdout)
