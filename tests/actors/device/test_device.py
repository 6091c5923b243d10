"""The device through its real processes, judged at the simulator's end of the wire."""

import json
import time

import pytest
from websockets.sync.client import connect

from actors.simulator.server import Ports
from bus import BusError, Client, ConnectionFile, Role
from bus.call import Call, current_call
from tests.support.restim import FRAME, SimulatedRestim, device_system, post, state, turn_on
from tests.support.system import System, wait_for

INI = "[funscript_configuration]\nVOLUME_API\\limit_max=0.8\n"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with device_system(tmp_path_factory.mktemp("device")) as system:
        yield system


@pytest.fixture
def system(running):
    yield running
    post(running, "/emergency-stop")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/volume", {"value": 0.1}),
        ("/patterns/play", {"name": "circle"}),
        ("/spike", {}),
        ("/restim/start", {}),
        ("/axes/C0/value", {"value": 1}),
    ],
)
def test_promise_1_a_command_that_would_raise_output_says_how_to_arm(system, path, body):
    response = system.http.post(f"/api{path}", json=body)
    assert response.status_code == 409 and "synapse arm" in response.json()["detail"]


@pytest.mark.anyio
@pytest.mark.parametrize(
    "operation", ["arm", "engine.arm", "engine.calibrate", "upload_ini", "reload_config", "reload_settings"]
)
async def test_promise_1_a_models_key_cannot_arm_or_change_a_limit(system, operation):
    with Client(ConnectionFile(system.home / "connection.json"), Role.MODEL) as model:
        await model.connected(30)
        with pytest.raises(BusError, match="needs a person"):
            await model.call_named(operation, {})


def test_promise_2_a_lone_zero_precedes_the_stream_and_every_start(system):
    turn_on(system)
    post(system, "/restim/start")
    lines = system.restim.lines()
    assert lines[:2] == [b"<connected>", b"V00000"]
    for start in (index for index, line in enumerate(lines) if line == b"<start>"):
        since_zero = lines[start - lines[:start][::-1].index(b"V00000") : start]
        assert all(FRAME.search(line)[1] == b"0000" for line in since_zero)


def test_a_pattern_plays_and_stops_and_the_reply_says_what_was_granted(system):
    turn_on(system)
    granted = post(system, "/volume", value=1)
    (outcome,) = granted["instances"]
    assert (
        (granted["value"], outcome["peak"]) == (0.6, 0.6)
        and 3 < outcome["reached_in_s"] < 6.1
        and "ceiling" in outcome["note"]
    )
    began = time.monotonic()
    assert post(system, "/patterns/play", name="circle")["status"] == "playing"
    wait_for(lambda: len({line[:6] for line in system.restim.lines(began)}) > 10)
    assert state(system)["active_pattern"] == "circle"
    post(system, "/patterns/stop")
    wait_for(lambda: state(system)["active_pattern"] is None and system.restim.volume() == 0)


def test_a_spike_says_that_it_is_blunted_and_an_axis_reaches_the_wire(system):
    turn_on(system)
    (outcome,) = post(system, "/spike", intensity=1)["instances"]
    assert outcome["reached_in_s"] is None and "the limiter lets it reach" in outcome["note"]
    assert "Did you mean intensity?" in system.http.post("/api/spike", json={"intensty": 0.01}).json()["detail"]
    assert post(system, "/axes/c0/value", value=0.25)["instances"][0]["reached_in_s"] > 4.8  # From silence.
    wait_for(lambda: b"C02500 " in system.restim.lines()[-1])
    axis = system.http.get("/api/axes/C0").json()
    assert (axis["name"], axis["limit_max"], axis["current_value"]) == ("carrier_freq", 1000, 0.25)
    assert system.http.get("/api/axes/Z9").status_code == 404


@pytest.mark.parametrize("value", ["NaN", "Infinity", "-0.1", "1.01", "true", '"nan"', "null", "[]"])
def test_promise_8_what_is_not_a_number_in_range_is_refused_at_the_door(system, value):
    for path, field in (("/volume", "value"), ("/axes/L0/value", "value"), ("/spike", "intensity")):
        assert system.http.post(f"/api{path}", content=f'{{"{field}": {value}}}').status_code == 422


@pytest.mark.parametrize("stop", ["http", "broken http", "command", "call"])
def test_promise_6_an_emergency_stop_zeroes_stops_restim_and_latches(system, stop):
    turn_on(system)
    began = time.monotonic()
    reply = {
        "http": lambda: post(system, "/emergency-stop"),
        "broken http": lambda: system.http.post("/api/emergency-stop", content="{oops").json(),
        "command": lambda: json.loads(system.run("estop", "--json", "--mistyped").stdout),
        "call": lambda: system.call("emergency_stop"),
    }[stop]()
    assert reply == {
        "status": "ok",
        "instances": [{"id": "primary", "zero_written": True, "restim_stopped": True, "error": None}],
    }
    assert b"V00000" in system.restim.lines(began) and not system.restim.model.playing
    assert system.http.post("/api/volume", json={"value": 0.1}).status_code == 409


@pytest.mark.anyio
async def test_promise_6_a_command_sent_before_the_stop_is_void(system):
    with Client(ConnectionFile(system.home / "connection.json"), Role.PERSON) as person:
        await person.connected(30)
        held_up = Call(1, "held-up", "person", time.time(), time.monotonic() + 30, print, None)
        assert (await person.call_named("emergency_stop", {}))["status"] == "ok"
        current_call.set(held_up)
        with pytest.raises(BusError, match="void"):
            await person.call_named("arm", {})
    assert not state(system)["armed"]


def test_the_live_socket_gives_every_client_the_state(system):
    url = system.url().replace("http", "ws") + "/ws"
    with connect(url, proxy=None) as first, connect(url, proxy=None) as second:
        turn_on(system)
        for client in (first, second):
            live = wait_for(
                lambda client=client: (message := json.loads(client.recv(10)))["axes"].get("V0") and message
            )
            assert live["instances"][0]["restim_playing"] and live["axes"]["L0"] == 0.5
            assert "restim_volume" in [sensor["name"] for sensor in live["sensors"]]


def test_promise_10_a_changed_or_uploaded_ini_disarms_and_is_obeyed(system):
    def volume_limit():
        return system.http.get("/api/axes/V0").json()["limit_max"]

    assert system.http.post("/api/config/reload-ini").status_code == 404
    turn_on(system)
    (system.folder / "restim.ini").write_text(INI)
    wait_for(lambda: volume_limit() == 0.8)
    assert state(system)["disarmed_because"] == "restim.ini changed"
    uploaded = system.http.post("/api/config/upload-ini", files={"file": INI + "VOLUME_API\\limit_min=0.1"}).json()
    assert uploaded["axes"]["volume"]["limit_min"] == 0.1
    assert "zero is not silence" in system.http.post("/api/arm").json()["detail"]
    assert system.http.post("/api/config/upload-ini", files={"file": ""}).status_code == 422
    (system.folder / "restim.ini").write_text(INI.partition("\n")[0])
    wait_for(lambda: "half written" in system.http.post("/api/arm").json().get("detail", ""))
    assert post(system, "/config/reload")["axis_count"] == uploaded["axis_count"]
    assert "armed at level 0" in system.run("arm").stdout


def test_promise_7_a_restarted_restim_is_zeroed_without_waiting_out_the_backoff(tmp_path):
    with SimulatedRestim() as restim:
        settings = {"restim": {"instances": [restim.instance()]}, "engine": {"reconnect_delay_ms": 600_000}}
        system = System(tmp_path, settings).start()
        system.restim = restim
        turn_on(system)
    try:
        wait_for(lambda: not state(system)["connected"])
        assert "TCP port does not answer" in system.http.post("/api/arm").json()["detail"]
        stop = system.http.post("/api/emergency-stop")
        assert stop.status_code == 503 and not stop.json()["instances"][0]["zero_written"]
        with SimulatedRestim(ports=Ports(0, restim.ports.tcode, restim.ports.rest)) as again:
            wait_for(lambda: len(again.volumes()) > 5)
            assert again.lines()[:2] == [b"<connected>", b"V00000"] and not state(system)["armed"]
    finally:
        system.stop()


def test_two_instances_share_a_level_but_not_a_pattern_and_both_stop(tmp_path):
    with SimulatedRestim() as first, SimulatedRestim() as second:
        with System(tmp_path, {"restim": {"instances": [first.instance(), second.instance("b")]}}) as system:
            wait_for(lambda: system.http.post("/api/arm", json={"instance": "b"}).is_success)
            partial = post(system, "/volume", value=0.2)
            assert partial["status"] == "partial" and "disarmed" in partial["instances"][0]["error"]
            system.restim = first
            turn_on(system)
            post(system, "/patterns/play", name="circle", instance="b")
            instances = system.http.get("/api/status").json()["instances"]
            assert [(each["level"], each["active_pattern"]) for each in instances] == [(0.5, None), (0.5, "circle")]
            assert system.http.post("/api/volume", json={"value": 0, "instance": "c"}).status_code == 404
            assert [each["restim_stopped"] for each in post(system, "/emergency-stop")["instances"]] == [True, True]
            turn_on(system)
        assert first.volume() == 0 and not first.model.playing  # An orderly shutdown stops Restim too.


@pytest.fixture
def stalled_imports(system, tmp_path, monkeypatch):
    """Commands get a pydantic that does not finish loading."""
    (tmp_path / "pydantic.py").write_text("import time\ntime.sleep(40)")
    monkeypatch.setitem(system.env, "PYTHONPATH", str(tmp_path))


def test_promise_6_the_command_stops_before_it_has_loaded_what_its_report_needs(system, stalled_imports):
    turn_on(system)
    with system.spawn("estop") as command:
        try:
            wait_for(lambda: not (state(system)["armed"] or system.restim.model.playing or system.restim.volume()))
            assert command.poll() is None
        finally:
            command.kill()


def test_a_call_from_the_command_line_waits_for_no_declaration(system, stalled_imports):
    assert system.call("get_status")["status"] == "ok"
