"""The Node client and actor in deploy/node, against a real system."""

import shutil
import subprocess
from pathlib import Path

import pytest
from mcp import Client

from tests.support.bus import PrivateBus
from tests.support.node import installed, needs_node
from tests.support.system import System, wait_for

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    needs_node(20)
    return installed(HERE.parents[1] / "deploy/node", tmp_path_factory.mktemp("node"))


@pytest.fixture(scope="module")
def system(scripts, tmp_path_factory):
    with System(tmp_path_factory.mktemp("system")) as system, PrivateBus(system.home) as guests:
        guests.start("guest")
        wait_for(lambda: system.http.get("/api/tally").is_success)
        yield system


def node(system, script):
    return ["node", script, system.home / "connection.json"]


def greeting(system):
    return system.http.get("/api/greet/Zoë").json().get("greeting")


@pytest.fixture
def greeter(scripts, system):
    with subprocess.Popen(node(system, scripts / "greeter.js")) as process:
        try:
            wait_for(lambda: greeting(system))
            yield process
        finally:
            process.kill()
    wait_for(lambda: system.http.get("/api/greet/Ada").status_code == 404)


def test_the_example_client_calls_streams_and_subscribes(scripts, system, greeter):
    printed = subprocess.check_output(node(system, scripts / "tour.js"), text=True, timeout=60).splitlines()
    counts = [f"greeter.count {{ greeted: {count} }}" for count in (1, 2)]
    assert printed == [*counts, "{ greeting: 'Hello, Ada' }", "3", "2", "1", "Lift-off"]
    twin = subprocess.run(node(system, scripts / "greeter.js"), capture_output=True, text=True, timeout=60)
    assert twin.returncode == 1 and "greeter has already joined" in twin.stderr


def test_the_example_client_names_a_wrong_path(scripts):
    done = subprocess.run(["node", scripts / "tour.js", "gone.json"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and 'There is no file "gone.json"' in done.stderr


@pytest.mark.anyio
async def test_the_actors_operation_is_a_route_and_a_tool_until_it_leaves(system, greeter):
    async def tools():
        return {tool.name for tool in (await client.list_tools()).tools}

    async def on_progress(progress, total, message):
        counted.append(message)

    def paths():
        return system.http.get("/openapi.json").json()["paths"]

    counted = []
    async with Client(f"{system.url()}/mcp") as client:
        assert greeting(system) == "Hello, Zoë"
        assert paths()["/api/greet/{name}"]["get"]["operationId"] == "greet"
        assert {"greet", "count_down"} <= await tools()
        assert (await client.call_tool("greet", {"name": "Ada"})).structured_content == {"greeting": "Hello, Ada"}
        assert (await client.call_tool("greet", {"name": 7})).structured_content["code"] == "invalid"
        lifted = await client.call_tool("count_down", {"from": 2}, progress_callback=on_progress)
        assert (counted, lifted.content[0].text) == (["2", "1"], "Lift-off")
        greeter.kill()
        wait_for(lambda: "/api/greet/{name}" not in paths())
        assert system.http.get("/api/greet/Ada").status_code == 404
        assert await tools() == {"echo"}


def test_the_client_keeps_to_the_wire_and_both_outlive_the_hub(scripts, system, greeter):
    hub, env = system.pid("hub"), system.env | {"CONNECTION_FILE": str(system.home / "connection.json")}
    suite = shutil.copy(HERE / "client.test.js", scripts)  # Its last test kills the hub.
    done = subprocess.run(["node", suite], env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    system.wait_until_replaced("hub", hub)
    assert wait_for(lambda: greeting(system)) == "Hello, Zoë"
