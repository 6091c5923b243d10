import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from actors.launcher.outsider import Outsider
from tests.actors.launcher.systems import with_notes
from tests.support.system import System, free_port, is_alive, wait_for


def search(system):
    return system.http.get("/api/notes/search", params={"q": "oolong"})


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    with with_notes(tmp_path_factory.mktemp("launcher")) as system:
        yield system


def test_status_lists_only_the_parts_that_are_on(system):
    actors = json.loads(system.run("status", "--json").stdout)["actors"]
    assert [(actor["name"], actor["state"]) for actor in actors] == [
        (name, "ready") for name in ("hub", "gateway", "indexer")
    ]
    assert all(is_alive(actor["pid"]) and actor["memory_mb"] > 10 for actor in actors)
    wait_for(lambda: all(actor["latency_ms"] for actor in system.actors().values()))


def test_a_second_copy_in_the_same_home_gets_one_line(system):
    for command, line in (
        (["up"], "Synapse is already running in"),
        (["actor", "indexer"], "indexer is already running"),
    ):
        done = system.run(*command, check=False)
        assert done.returncode == 1 and line in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("name", ["indexer", "gateway", "hub"])
@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "hung"])
def test_a_killed_or_hung_process_is_replaced_and_the_others_are_left_alone(system, name, harm):
    before = wait_for(system.actors)
    os.kill(before[name]["pid"], harm)
    if name == "indexer":
        response = search(system)
        assert response.status_code == 503 and "indexer" in response.json()["detail"]
    after = system.wait_until_replaced(name, before[name]["pid"])
    assert after["restarts"] == before[name]["restarts"] + 1
    assert after["last_error"] == ("stopped answering" if harm == signal.SIGSTOP else "killed by signal 9")
    assert wait_for(lambda: search(system).is_success)
    assert {other: system.pid(other) for other in before if other != name} == {
        other: before[other]["pid"] for other in before if other != name
    }


def test_a_process_that_keeps_dying_is_shown_as_crash_looping_with_growing_delays(tmp_path):
    with with_notes(tmp_path) as system:
        killed = set()
        while len(killed) < 4:
            pid = wait_for(lambda: (pid := system.actors()["indexer"]["pid"]) not in killed and pid)
            os.kill(pid, signal.SIGKILL)
            killed.add(pid)
        wait_for(lambda: system.actors()["indexer"]["state"] == "crash_looping")
        wait_for(lambda: system.log.count("delay_s") == 4)
        assert [line.rpartition("=")[2] for line in system.log.splitlines() if "delay_s" in line] == [
            "0.05",
            "0.1",
            "0.2",
            "0.4",
        ]
        assert wait_for(lambda: search(system).is_success)


def test_killing_the_launcher_leaves_no_process_behind_not_even_a_frozen_one(tmp_path):
    with with_notes(tmp_path) as system:
        pids = [actor["pid"] for actor in system.actors().values()]
        os.kill(pids[-1], signal.SIGSTOP)
        system.launcher.kill()
        wait_for(lambda: not any(map(is_alive, pids)))
        system.stop()
        assert "is ready" in system.start().greeting


def test_down_stops_everything_and_other_commands_then_say_so(tmp_path):
    with with_notes(tmp_path) as system:
        pids = [actor["pid"] for actor in system.actors().values()]
        assert system.run("down").stdout == "Synapse has stopped.\n"
        assert not any(map(is_alive, pids)) and system.launcher.wait(10) == 0
        assert "level=error" not in system.log and "Traceback" not in system.log
        assert system.run("down").stdout == "Synapse is not running.\n"
        status = system.run("status", check=False)
        assert status.returncode == 1 and "Start it with `synapse up`" in status.stderr


def test_a_port_in_use_closes_that_door_alone_with_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with with_notes(tmp_path, mcp={"port": port}) as system:
            assert "mcp: closed" in system.greeting and search(system).is_success
            assert system.log.count(f"Port {port} is in use. Stop what uses it, or change mcp.port.") == 1


def test_brain_serve_fails_on_a_port_in_use_whether_alone_or_joining(tmp_path):
    system = System(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = ("brain", "serve", "-port", taken.getsockname()[1])
        alone = system.run(*command, check=False)
        with system:
            joining = system.run(*command, check=False)
    for done in (alone, joining):
        assert done.returncode == 1 and "is in use" in done.stderr


def test_a_bus_folder_in_the_working_directory_is_not_imported(tmp_path):
    (tmp_path / "bus").mkdir()
    (tmp_path / "bus/__init__.py").write_text("raise SystemExit('the wrong bus')")
    with System(tmp_path) as system:
        assert "is ready" in system.greeting


def test_a_reload_restarts_only_what_changed_and_a_bad_file_changes_nothing(tmp_path):
    with with_notes(tmp_path) as system:
        before = system.actors()
        system.file.write_text("api: {prot: 1}")
        assert "Did you mean port?" in system.run("call", "reload_settings", check=False).stderr
        system.settings["mcp"] = {"port": free_port(), "bearer_token": "hush"}
        system.write_settings()
        assert system.call("reload_settings") == {"restarting": ["gateway"]}
        system.wait_until_replaced("gateway", before["gateway"]["pid"])
        assert system.pid("indexer") == before["indexer"]["pid"]
        shown = system.http.get("/api/config")
        assert shown.json()["mcp"]["port"] == system.settings["mcp"]["port"] and "hush" not in shown.text


def test_an_outside_supervisor_may_start_the_processes_in_any_order(tmp_path):
    system = with_notes(tmp_path)
    started = [system.spawn("actor", name) for name in ("indexer", "gateway", "hub")]
    try:
        wait_for(lambda: system.run("status", check=False).stdout.count("ready") == 3)
        assert wait_for(lambda: search(system).is_success)
        assert "Stop their supervisor" in system.run("down", check=False).stderr
    finally:
        for process in started:
            process.terminate()
    assert [process.wait(10) for process in started] == [0, 0, 0]


def test_the_settings_are_shown_without_the_login_in_an_address(tmp_path):
    with System(tmp_path, {"agent": {"ollama_url": f"http://me:hush@127.0.0.1:{(port := free_port())}"}}) as system:
        assert system.http.get("/api/config").json()["agent"]["ollama_url"] == f"http://127.0.0.1:{port}"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of each thread")
def test_a_silent_process_is_spared_only_while_it_wants_a_core_and_has_had_little():
    script = "import threading; input(); threading.Thread(target=exec, args=['while 1: pass']).start()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, bufsize=0) as process:
        try:
            watched = Outsider("silent", None, None)
            watched._process = psutil.Process(process.pid)
            wait_for(lambda: not watched.is_starved())  # Blocked.
            watched._begin_run(0)
            process.stdin.write(b"\n")
            wait_for(watched.is_starved)
            wait_for(lambda: sum(watched._process.cpu_times()[:2]) > 1)
            assert not watched.is_starved()  # Spinning.
        finally:
            process.kill()
