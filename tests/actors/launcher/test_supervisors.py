import json
import os
import plistlib
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from actors.launcher.supervisors import examples
from tests.actors.launcher.systems import with_notes
from tests.support.restim import SimulatedRestim, state
from tests.support.system import free_port, is_alive, wait_for

DEPLOY = Path(__file__).parents[3] / "deploy"
AWKWARD = """my #1 ;100% $HOME's "x" \\ é"""


class Supervisord:
    """It runs the file that `synapse deploy` wrote, but starts nothing until told."""

    def __init__(self, system, folder):
        self.system, self.file = system, folder / "supervisord.conf"
        system.run("deploy", "supervisord", folder)
        text = self.file.read_text()
        self.file.write_text(text.replace("startsecs=0", "startsecs=0\nautostart=false"))
        self.names = text.partition("programs=")[2].split()[0].split(",")
        command = [sys.executable, "-m", "supervisor.supervisord", "--nodaemon", "--silent", "-c", self.file]
        self.process = subprocess.Popen(command, env={"HOME": str(folder)})
        wait_for((folder / "supervisord.sock").exists)

    def control(self, verb, *names):
        command = [sys.executable, "-m", "supervisor.supervisorctl", "-c", self.file, verb]
        return subprocess.run(
            [*command, *(f"synapse:{name}" for name in names)], capture_output=True, text=True, timeout=60
        ).stdout

    def wait_until_serving(self):
        def serving():
            states = {name: actor["state"] for name, actor in self.system.actors().items()}
            return all(states.get(name) == "ready" for name in self.names if name != "launcher")

        wait_for(serving, 90)


@pytest.fixture(scope="module")
def supervised(tmp_path_factory):
    # The path of a socket must be short.
    with SimulatedRestim() as restim, tempfile.TemporaryDirectory() as short:
        system = with_notes(tmp_path_factory.mktemp("home") / AWKWARD, restim={"instances": [restim.instance()]})
        supervisord = Supervisord(system, Path(short))
        supervisord.restim = restim
        try:
            yield supervisord
        finally:
            left = psutil.Process(supervisord.process.pid).children(recursive=True)
            supervisord.process.terminate()
            supervisord.process.wait(60)
        wait_for(lambda: not any(is_alive(process.pid) for process in left))


@pytest.fixture
def running(supervised):
    if not supervised.system.actors():
        supervised.control("start", "*")
    supervised.wait_until_serving()
    return supervised


def test_the_files_in_deploy_are_those_of_the_table():
    files = [path for kind in ("supervisord", "systemd", "launchd") for path in (DEPLOY / kind).iterdir()]
    assert {path.relative_to(DEPLOY).as_posix(): path.read_text() for path in files} == examples(), "run `make docs`"


@pytest.mark.parametrize("order", ["hub last", "shuffled"])
def test_supervisord_may_start_the_processes_in_any_order(supervised, order):
    system, names = supervised.system, supervised.names
    supervised.control("stop", "*")
    for name in names[::-1] if order == "hub last" else random.Random(7).sample(names, len(names)):
        supervised.control("start", name)
        pid = supervised.control("pid", name).strip()
        if name != "launcher":  # Each has got this far before the next begins.
            file = system.home / f"run/{name}.pid"
            wait_for(lambda file=file, pid=pid: file.exists() and file.read_text().startswith(f"{pid} "), 60)
    supervised.wait_until_serving()
    assert wait_for(lambda: system.http.get("/api/notes/search?q=oolong").json())[0]["path"].endswith("Tea.md")
    assert wait_for(lambda: system.http.post("/api/arm").is_success)
    assert system.http.post("/api/emergency-stop").json()["status"] == "ok"
    assert {actor["restarts"] for actor in system.actors().values()} == {0}


@pytest.mark.parametrize(
    ("name", "harm", "reason"),
    [("hub", signal.SIGKILL, "it ended"), ("indexer", signal.SIGSTOP, "stopped answering")],
)
def test_what_dies_or_hangs_is_replaced_by_supervisord(running, name, harm, reason):
    system = running.system
    os.kill(before := system.pid(name), harm)
    after = system.wait_until_replaced(name, before)
    assert (after["restarts"], after["last_error"]) == (1, reason)
    assert psutil.Process(after["pid"]).ppid() == running.process.pid


def test_a_reload_and_a_worker_on_demand_work_under_it(running):
    system, before = running.system, running.system.actors()
    system.settings["mcp"] = {"port": free_port()}
    system.write_settings()
    assert system.call("reload_settings") == {"restarting": ["gateway"]}
    system.wait_until_replaced("gateway", before["gateway"]["pid"])
    assert system.pid("indexer") == before["indexer"]["pid"]
    assert wait_for(lambda: system.url("mcp") in system.run("status").stdout)
    assert before["models"]["state"] == "idle"
    assert system.http.get("/api/models").json()["models"]
    assert system.actors()["models"]["state"] == "ready"


def test_only_the_supervisor_stops_it_and_only_the_file_opens_a_door(running):
    system = running.system
    assert "Stop their supervisor" in system.run("down", check=False).stderr
    refusal = system.run("call", "turn_on", json.dumps({"name": "brain", "settings": {}}), check=False).stderr
    assert "Add `brain:` to the settings file" in refusal


def test_the_others_outlive_the_launcher(running):
    pids = {name: running.system.pid(name) for name in running.names if name != "launcher"}
    running.control("restart", "launcher")
    running.wait_until_serving()
    assert {name: running.system.pid(name) for name in pids} == pids


@pytest.mark.parametrize(("restarted", "ceiling"), [("launcher", 0.05), ("engine.primary", 0.3)])
def test_all_go_by_an_edited_file_once_one_has_read_it(running, restarted, ceiling):
    system = running.system
    system.settings["safety"] = {"max_volume": ceiling}
    system.write_settings()
    running.control("restart", restarted)
    wait_for(lambda: state(system).get("max_volume") == ceiling)
    wait_for(lambda: system.http.get("/api/config").json().get("safety", {}).get("max_volume") == ceiling)
    running.wait_until_serving()


def test_the_emergency_stop_reaches_restim_after_its_engine_has_ended(running):
    running.control("stop", "engine.primary")
    model = running.restim.model
    running.restim.on_loop(lambda: model.start(0))
    (stop,) = json.loads(running.system.run("estop", "--json", check=False).stdout)["instances"]
    running.control("start", "engine.primary")
    assert (stop["zero_written"], stop["restim_stopped"], model.playing) == (False, True, False)


def test_a_process_waits_while_its_part_is_off(running):
    system = running.system
    notes = system.settings.pop("notes")
    system.write_settings()
    assert system.call("reload_settings") == {"restarting": ["indexer"]}
    wait_for(lambda: "run no process named indexer" in running.file.with_name("indexer.log").read_text())
    wait_for(lambda: "indexer" not in system.actors())
    system.settings["notes"] = notes
    system.write_settings()
    running.wait_until_serving()


def test_an_mcp_client_does_not_start_what_the_supervisor_has_stopped(running):
    running.control("stop", "*")
    done = running.system.run("--mcp-stdio", check=False, stdin=subprocess.DEVNULL)
    assert "a supervisor runs it in this home" in done.stderr
    assert running.system.run("down").stdout == "Synapse is not running.\n"


def test_a_process_with_variables_of_its_own_is_ended_once_and_then_named(tmp_path):
    system = with_notes(tmp_path)
    system.launcher = system.spawn("up", "--outside", "indexer")
    system.env["SYNAPSE_LOGGING_LEVEL"] = "debug"
    try:
        assert system.spawn("actor", "indexer").wait(60) in (0, -signal.SIGTERM)
        with system.spawn("actor", "indexer", "--wait") as second:
            try:
                wait_for(lambda: system.log.count("runs with other settings") == 2)
                wait_for(lambda: system.http.get("/api/notes/search?q=oolong").is_success)
                assert (system.actors()["indexer"]["state"], second.poll()) == ("outdated", None)
            finally:
                second.terminate()
    finally:
        system.stop()


def test_a_stale_pid_file_never_leads_to_a_stranger(tmp_path):
    system = with_notes(tmp_path)
    with subprocess.Popen([sys.executable, "-c", "input()", "actor", "indexer"], stdin=subprocess.PIPE) as stranger:
        (system.home / "run").mkdir(parents=True)
        (system.home / "run/indexer.pid").write_text(f"{stranger.pid} 0")
        system.launcher = system.spawn("up", "--outside", "indexer")
        try:
            assert wait_for(system.actors)["indexer"]["pid"] is None
        finally:
            system.stop()
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_its_units(tmp_path):
    with_notes(tmp_path / AWKWARD).run("deploy", "systemd", tmp_path)
    units = [tmp_path / name for name in ("synapse.target", "synapse@hub.service", "synapse-launcher.service")]
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert done.returncode == 0 and "synapse" not in done.stderr, done.stderr


def test_the_command_in_a_launchd_job_runs_its_process(tmp_path):
    system = with_notes(tmp_path / AWKWARD)
    system.run("deploy", "launchd", tmp_path)
    (tmp_path / "Library/Logs").mkdir(parents=True)
    job = plistlib.loads((tmp_path / "synapse.hub.plist").read_bytes())
    with subprocess.Popen(job["ProgramArguments"], env={"HOME": str(tmp_path)}) as hub:
        try:
            wait_for((system.home / "connection.json").exists)
            assert (system.home / "run/hub.pid").read_text().startswith(f"{hub.pid} ")
        finally:
            hub.terminate()


def test_deploy_replaces_no_edited_file_and_writes_no_key(tmp_path):
    system, file = with_notes(tmp_path), tmp_path / "supervisord.conf"
    file.write_text("mine")
    assert "--force" in system.run("deploy", "supervisord", tmp_path, check=False).stderr
    system.env["SYNAPSE_API_AUTH_KEY"] = "hush"
    refusal = system.run("deploy", "supervisord", tmp_path, "--force", check=False).stderr
    assert "would not pass on SYNAPSE_API_AUTH_KEY" in refusal and file.read_text() == "mine"
