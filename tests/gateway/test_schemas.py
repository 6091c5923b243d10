"""What `synapse schemas` exports, held against the traffic of a real system."""

import asyncio
import json
from contextlib import suppress

import msgpack
import pytest
from jsonschema import Draft202012Validator, ValidationError

from bus import BusError, ConnectionFile, Effect, Place, Role, wire
from bus.actor import ActorClient
from bus.api import CATALOGUE
from bus.handlers import Handlers
from gateway.cli.schemas import schemas as command
from tests.support.bus import NEWS, Number, Sample, eventually
from tests.support.restim import device_system
from tests.support.system import System


@pytest.fixture(scope="module")
def schemas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schemas")
    System(folder).run("schemas", "--output", "out")
    files = {file.relative_to(folder / "out").with_suffix("").as_posix(): file for file in folder.glob("out/**/*.json")}
    return {name: Draft202012Validator(json.loads(file.read_text("utf-8"))) for name, file in files.items()}


@pytest.fixture
def frames(monkeypatch):
    """Every frame that this process sends or receives."""
    seen, encode, decode = [], wire.encode, wire.decode
    monkeypatch.setattr(wire, "encode", lambda message: seen.append(encode(message)) or seen[-1])
    monkeypatch.setattr(wire, "decode", lambda frame: seen.append(frame) or decode(frame))
    return seen


async def send_every_kind_of_message(bus, place):
    handlers = Handlers(Sample(place), spawn=asyncio.create_task)
    bus.join(handlers, handlers.hello(place.name))
    bus.publish(NEWS, Number(value=1))
    await bus.call_named("count", {"value": 40}, on_chunk=lambda chunk: asyncio.sleep(0))
    with pytest.raises(BusError):
        await bus.call_named("fail", {"value": 1})


@pytest.mark.anyio
async def test_real_traffic_fits(schemas, frames, tmp_path):
    (tmp_path / "Tea.md").write_text("# Tea\n\nSteep oolong.\n")
    requests = {"search_notes": {"q": "oolong"}, "read_note": {"path": "Tea"}, "describe_pattern": {"name": "circle"}}
    answered, events = set(), []
    with device_system(tmp_path, {"notes": {"vault": tmp_path}}) as system:
        place = Place("sample", ConnectionFile(system.home / "connection.json"), Role.PERSON)
        schemas["connection"].validate(json.loads(place.file.path.read_text()))
        schemas["connection"].validate(json.loads(place.file.invitation(Role.WORKER, "tcp://127.0.0.1:1")))
        with ActorClient(place) as bus:
            await bus.connected(30)
            specs = (await bus.last(CATALOGUE))[0].value
            await bus.subscribe("", events.append)
            await send_every_kind_of_message(bus, place)
            for spec in specs:
                request = requests.get(spec.name, {})
                is_quick_read = spec.effect is Effect.READ and spec.timeout_s < 100
                if is_quick_read and schemas[f"operations/{spec.name}/request"].is_valid(request):
                    with suppress(BusError):
                        schemas[f"operations/{spec.name}/reply"].validate(await bus.call_named(spec.name, request))
                        answered.add(spec.name)
            await eventually(lambda: asyncio.sleep(0, any(event.topic == "device.state" for event in events)))

    assert {*requests, "get_status", "list_patterns", "list_actors"} <= answered
    for event in events:
        if event.topic != NEWS.name:
            schemas[f"topics/{event.topic}"].validate(event.value)
    messages = [msgpack.unpackb(frame) for frame in frames]
    assert {message["type"] for message in messages} == set(wire.REQUIRED)
    for message in messages:
        if message["type"] == "hello":
            schemas["hello"].validate(msgpack.unpackb(message["body"]))
        as_json = {
            name: value.decode("latin-1") if isinstance(value, bytes) else value for name, value in message.items()
        }
        schemas["message"].validate(as_json)
        # Our client leaves its own timeout in a `subscribe`, where it means nothing to the hub.
        assert set(message) <= {"v", "ms", *schemas["message"].schema["$defs"][message["type"]]["properties"]}


@pytest.mark.parametrize("fault", [{"v": 2}, {"type": "shout"}, {"id": "1"}, {"ms": 0}, {"window": "wide"}, {"op": 7}])
def test_the_schema_refuses_what_the_hub_refuses(schemas, fault):
    call = {"v": 1, "type": "call", "id": 1, "op": "ping", "ms": 10}
    schemas["message"].validate(call | {"body": ""})
    with pytest.raises(ValidationError):
        schemas["message"].validate(call | {"body": ""} | fault)
    with pytest.raises(wire.Malformed):
        wire.decode(msgpack.packb(call | {"body": b""} | fault))


def test_a_name_chooses_schemas_and_a_wrong_one_gets_advice(capsys):
    command(["watch_device"])
    parts = ["request", "reply", "chunk"]
    assert list(json.loads(capsys.readouterr().out)) == [f"operations/watch_device/{part}" for part in parts]
    with pytest.raises(BusError, match="Did you mean search_notes"):
        command(["search_note"])
