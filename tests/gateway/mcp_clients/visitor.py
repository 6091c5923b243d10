"""An actor with the tools that the conformance scenarios ask for, and some that take their time."""

import asyncio
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from pydantic import ConfigDict, Field

from bus import Actor, BusError, Code, ConnectionFile, Effect, Empty, Model, Operation, Place, Role, emit, handles
from bus.logs import configure_logs
from tests.support.system import wait_for

_EVERY_KEYWORD = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "additionalProperties": False,
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
}


class address(Model):  # The scenario looks for this name in `$defs`.
    model_config = ConfigDict(json_schema_extra={"$anchor": "addressDef"})
    street: str


class Contact(Model):
    model_config = ConfigDict(json_schema_extra=_EVERY_KEYWORD)
    name: str
    address: address


class Region(Model):
    region: str = Field(json_schema_extra={"x-mcp-header": "Region"})


class Step(Model):
    progress: int
    total: int


class Id(Model):
    id: str


class Job(Model):
    label: str
    seconds: float


def _tool(name, request=Empty, reply=str, effect=Effect.READ, **more):
    return handles(Operation(name, "For a test.", request, reply, effect, toolset="visitor", **more))


def _read(name, request, reply, **doors):
    return handles(Operation(name, "For a test.", request, reply, Effect.READ, **doors))


class Visitor(Actor):
    def __init__(self, place):
        super().__init__(place)
        self._happened = Counter()

    @_tool("test_simple_text")
    def simple_text(self, request):
        return "Some text."

    @_tool("test_error_handling")
    def fail(self, request):
        raise BusError(Code.CONFLICT, "This tool always fails.")

    @_tool("test_tool_with_progress", chunk=Step)
    async def progress(self, request):
        for done in (0, 50, 50, 100):
            await emit(Step(progress=done, total=100))
            await asyncio.sleep(0.02)
        return "Done."

    @_tool("json_schema_2020_12_tool", Contact)
    def contact(self, request):
        return request.name

    @_tool("with_header", Region)
    def with_header(self, request):
        return request.region

    @_read("static_text", Empty, str, resource="test://static-text", media_type="text/plain")
    def static_text(self, request):
        return "Some text."

    @_read("template", Id, Id, resource="test://template/{id}/data")
    def template(self, request):
        return request

    @_tool("work", Job, effect=Effect.WRITE, timeout_s=600)
    async def work(self, request):
        self._happened[f"{request.label} began"] += 1
        try:
            await asyncio.sleep(request.seconds)
        except asyncio.CancelledError:
            self._happened[f"{request.label} cancelled"] += 1
            raise
        self._happened[f"{request.label} finished"] += 1
        return "Done."

    @_tool("slow_stop", Job, effect=Effect.STOP)
    async def slow_stop(self, request):
        return await self.work(request)

    @_read("happened", Empty, dict[str, int], route="GET /api/happened")
    def happened(self, request):
        return dict(self._happened)


@contextmanager
def visiting(system):
    command = [sys.executable, "-m", __name__, system.home / "connection.json"]
    with (
        system.log_file.open("a") as log,
        subprocess.Popen(command, stderr=log, cwd=Path(__file__).parents[3]) as process,
    ):
        try:
            wait_for(lambda: system.http.get("/api/happened").is_success)
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    configure_logs("visitor")
    Visitor(Place("visitor", ConnectionFile(Path(sys.argv[1])), Role.ACTOR)).run()
