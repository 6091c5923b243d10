"""Calls through HTTP, WebSocket, MCP and the bus. Each is judged for its deadline and for the kind of its error."""

import asyncio
import importlib
import itertools
import json
import re
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.util import find_spec

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from actors.launcher import api as launcher
from actors.table import TABLE
from bus import BusError, Client, Code, ConnectionFile, Effect, Role
from bus.declare import operations_in

_MODULES = [launcher, *(importlib.import_module(row.api) for row in TABLE if find_spec(row.api))]
SPECS = {operation.name: operation.spec for module in _MODULES for operation in operations_in(module)}
_LONGEST_S = 60  # Some operations declare ten minutes, which would hide a hang.
_SLOW_S = 10
_BUS_S = 5  # On the bus, the caller sets the deadline.
_STOP_INSTEAD_S = 2.5  # A gentle stop that is late is followed by an emergency stop.
_NEVER_EXPECTED = {Code.INTERNAL, Code.INVALID, Code.REJECTED, Code.FORBIDDEN, Code.UNAUTHORIZED, Code.TOO_LARGE}
_MCP = {"Accept": "application/json, text/event-stream"}


class Spans:
    """Stretches of time, of which the last may still be open."""

    def __init__(self):
        self._spans = []

    def begin(self):
        self._spans.append([time.monotonic(), float("inf")])

    def end(self):
        self._spans[-1][1] = time.monotonic()

    def seconds_since(self, moment):
        now = time.monotonic()
        return sum(max(0, min(ended, now) - max(began, moment)) for began, ended in self._spans[-50:])


class Doors:
    def __init__(self, system, findings, random):
        self._system, self._findings, self._random = system, findings, random
        self._grace_s = 1 if findings.strict else 30
        self._ids, self._sockets = itertools.count(1), []
        self.gateway_frozen = Spans()  # It cannot keep a deadline meanwhile.

    @asynccontextmanager
    async def opened(self):
        file = ConnectionFile(self._system.home / "connection.json")
        async with AsyncExitStack() as stack:
            self._http = await stack.enter_async_context(httpx.AsyncClient(timeout=None, trust_env=False, verify=False))
            self.bus = stack.enter_context(Client(file, Role.PERSON))
            await self.bus.connected(60)
            yield self
            for socket in self._sockets:
                socket.transport.abort()

    async def call(self, operation, door=None, /, **request):
        """The reply or a `BusError`, through any door that has the operation."""
        spec, findings = SPECS[operation], self._findings
        doors = ["bus", "websocket", *["http"] * bool(spec.routes), *["mcp"] * bool(spec.toolset)]
        door = door or self._random.choice(doors)
        deadline_s = min(spec.timeout_s, _BUS_S if door == "bus" else _LONGEST_S)
        sending = asyncio.ensure_future(getattr(self, f"_by_{door}")(spec, request, deadline_s))
        if door != "bus" and spec.effect is Effect.STOP:
            deadline_s += _STOP_INSTEAD_S
        began = time.monotonic()

        def seconds_left():
            excused_s = 0 if door == "bus" else self.gateway_frozen.seconds_since(began)
            return began + deadline_s + self._grace_s + excused_s - time.monotonic()

        try:
            while not sending.done() and seconds_left() > 0:
                await asyncio.wait([sending], timeout=seconds_left())
            if not sending.done():
                findings.violation("deadlines", f"{operation} by {door} hung past its {deadline_s:g} s")
                raise BusError(Code.DEADLINE, "It hung.")
            reply = sending.result()
        except BusError as error:
            findings.calls[f"({error.code})"] += 1
            if error.code in _NEVER_EXPECTED:
                findings.violation("errors", f"{operation} by {door}: {error.code}: {error.message}")
            raise
        except (httpx.TransportError, WebSocketException, OSError) as error:
            findings.calls["(no connection)"] += 1
            raise BusError(Code.UNAVAILABLE, repr(error)) from None
        finally:
            sending.cancel()
            if (took_s := time.monotonic() - began) > _SLOW_S:
                findings.trace(f"{operation} by {door} took {took_s:.1f} s")
        findings.calls[door] += 1
        return reply

    async def watch(self, seconds):
        """How many live values a page would get in that time. It then vanishes without a goodbye."""
        count = 0
        with suppress(TimeoutError, WebSocketException, OSError):
            async with asyncio.timeout(seconds):
                socket = await self._connect(self._random.choice(["/ws", "/ws/bus"]))
                try:
                    await socket.send(json.dumps({"id": 1, "type": "subscribe", "topic": "device.state"}))
                    async for _ in socket:
                        count += 1
                finally:
                    socket.transport.abort()
        return count

    def _connect(self, path):
        url = self._system.url().replace("http", "ws") + path
        return connect(url, proxy=None, open_timeout=None, ping_interval=None, max_size=None)

    async def _by_bus(self, spec, request, deadline_s):
        return await self.bus.call_named(spec.name, request, timeout_s=deadline_s)

    async def _by_websocket(self, spec, request, deadline_s):
        socket = self._sockets.pop() if self._sockets else await self._connect("/ws/bus")
        try:
            await socket.send(json.dumps({"id": next(self._ids), "op": spec.name, "body": request}))
            while (message := json.loads(await socket.recv()))["type"] == "chunk":
                pass
        except BaseException:
            socket.transport.abort()
            raise
        if len(self._sockets) < 2:  # Or their number would pass for a leak of the gateway's.
            self._sockets.append(socket)
        else:
            socket.transport.abort()
        if message["type"] == "error":
            raise BusError(Code(message["code"]), message["message"])
        return message["body"]

    async def _by_http(self, spec, request, deadline_s):
        (method, path), request = spec.routes[0].split(), dict(request)
        path = re.sub(r"\{(\w+)(:path)?\}", lambda field: request.pop(field[1]), path)
        url = self._system.url("brain" if path.startswith("/v1/") else "api") + path
        response = await self._http.request(method, url, **{"params" if method == "GET" else "json": request})
        if response.status_code == 500:
            raise BusError(Code.INTERNAL, response.text)
        reply = response.json() if response.content else None
        if response.is_error and "code" in reply:
            raise BusError(Code(reply["code"]), reply.get("detail") or reply["error"])
        return reply

    async def _by_mcp(self, spec, request, deadline_s):
        call = {"name": spec.name, "arguments": request}
        body = {"jsonrpc": "2.0", "id": next(self._ids), "method": "tools/call", "params": call}
        response = await self._http.post(f"{self._system.url()}/mcp", json=body, headers=_MCP)
        if response.is_error or "result" not in response.json():
            raise BusError(Code.INTERNAL, response.text)
        result = response.json()["result"]
        reply = result["content"][0]["text"]
        with suppress(ValueError):
            reply = json.loads(reply)
        if result.get("isError") and "code" in reply:
            raise BusError(Code(reply["code"]), reply["error"])
        return reply
