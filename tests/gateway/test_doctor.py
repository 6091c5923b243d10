"""Each fault is really caused, doctor names it, and its fix clears it."""

import json
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from websockets.sync.server import serve

from actors.brain import store as brain_store
from actors.code.sync import sync as index_code
from actors.indexer.sync import sync as index_notes
from actors.settings.load import load
from gateway.cli.doctor import device, indexes, machine, models, system
from gateway.cli.doctor.finding import checked
from tests.actors.llm.test_gguf_file import small_model
from tests.actors.sensors.fake_radio import Radio
from tests.actors.setup.model_servers import model_server
from tests.support.restim import SimulatedRestim
from tests.support.system import SYNAPSE, System, free_port, wait_for

NO_PROVIDERS = {"ollama_url": "", "lm_studio_url": ""}
INI = "[funscript_configuration]\nVOLUME_API\\limit_min=0\n"
# A user and mounts of our own, where limits can be lowered. Without its capabilities, even root obeys a file's mode.
APART = ["unshare", "--user", "--map-root-user", "--mount"]
POWERLESS = "setpriv --bounding-set=-all --inh-caps=-all"


class Patient(System):
    def faults(self, check, *leading, **sections):
        """Of one check, run in this process, as `status: message Fix: fix`."""
        self.settings |= sections
        self.write_settings()
        self.found = [each for each in checked("", check(*leading, load(self.file, {}))) if each.status != "ok"]
        assert all(each.fix for each in self.found)
        return "\n".join(f"{each.status}: {each.message} Fix: {each.fix}" for each in self.found)

    def follow_advice(self):
        for each in self.found:
            words = shlex.split(each.fix.split("`")[1])
            command = [*SYNAPSE, *words[1:]] if words[0] == "synapse" else words
            subprocess.run(command, env=self.env, cwd=self.folder, check=True, capture_output=True)

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}


@pytest.fixture
def user(tmp_path, monkeypatch):
    user = Patient(tmp_path / "a user", {"agent": NO_PROVIDERS})
    monkeypatch.setenv("SYNAPSE_HOME", str(user.home))
    for name, text in {"vault/Bread.md": "Flour.", "repo/bread.py": "def bake(): ..."}.items():
        (user.folder / name).parent.mkdir()
        (user.folder / name).write_text(text)
    return user


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def damage(database):
    with database.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 8192)


def test_a_sound_setup_passes_and_nothing_is_changed_or_sent(user):
    small_model(user.folder / "m.gguf")
    user.home.mkdir(0o700)
    index_notes(user.home / "notes.db", user.folder / "vault")
    index_code(user.folder / "repo")
    with brain_store.writer(user.home / "brain.db"):
        pass
    with SimulatedRestim() as restim:
        user.settings |= {"notes": {"vault": "vault"}, "code": {"repos": ["repo"]}}
        user.settings |= {"brain": {"port": 0, "gguf_path": "m.gguf"}, "restim": {"instances": [restim.instance()]}}
        user.write_settings()
        before = user.contents()
        report = json.loads(user.run("doctor", "--json").stdout)
        assert restim.lines() == [b"<connected>"]
    assert user.contents() == before
    assert report["ok"] and {each["status"] for each in report["findings"]} == {"ok"}
    assert {"notes", "code", "brain", "agent", "device"} < {each["check"] for each in report["findings"]}


def test_each_mistake_in_the_settings_is_named_and_no_home_is_made(user):
    user.file.write_text("notes:\n  valut: x\napi:\n  port: many\n")
    done = user.run("doctor", "--config", user.file, check=False)
    assert done.returncode == 1 and not user.home.exists()
    assert all(words in done.stdout for words in ("yaml:2: ", "Fix: Did you mean vault?", "yaml:4: ", "Problems: 2."))


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_what_other_users_can_read(user):
    user.home.mkdir()
    user.home.chmod(0o750)
    assert "Other users have access" in user.faults(machine.home)
    user.follow_advice()
    assert "problem" not in user.faults(machine.home)
    user.file.chmod(0o644)
    assert "no part is on" in user.faults(machine.settings)
    assert "holds a key" in user.faults(machine.settings, code={}, mcp={"bearer_token": "sesame"})
    user.follow_advice()
    assert not user.faults(machine.settings)


def test_a_full_disk_a_closed_home_and_too_few_watches(user):
    if not shutil.which("unshare") or subprocess.run([*APART, *POWERLESS.split(), "true"]).returncode:
        pytest.skip("needs user namespaces")
    user.settings["notes"] = {"vault": "vault", "db": "disk/notes.db"}
    user.write_settings()
    doctor = f"{POWERLESS} {shlex.join(SYNAPSE)} doctor"
    script = f"""mkdir -m 700 home disk vault/more && mount -t tmpfs -o size=1m none disk && chmod 500 home
        {doctor} > before; eval "$(grep -o 'chmod[^`]*' before)"
        echo 1 > /proc/sys/user/max_inotify_watches; {doctor} >> before; mount -t tmpfs -o size=2g none disk
        echo 100 > /proc/sys/user/max_inotify_watches; {doctor}"""
    after = subprocess.run([*APART, "sh", "-c", script], env=user.env, cwd=user.folder, capture_output=True, text=True)
    before = (user.folder / "before").read_text()
    assert all(words in before for words in ("cannot write to", "1 MB free", "fs.inotify.max_user_watches")), before
    assert after.returncode == 0 and "watched" not in after.stdout, after.stdout


def test_a_broken_library_and_an_old_sqlite(user, monkeypatch):
    (user.folder / "msgpack.py").write_text("raise ImportError('wrong ELF class')")
    monkeypatch.setenv("PYTHONPATH", str(user.folder))
    assert "does not load: ImportError: wrong ELF class" in user.faults(machine.install)
    # One that doctor itself needs, as on a Python that was built without it.
    (user.folder / "_sqlite3.py").write_text("raise ImportError(\"No module named '_sqlite3'\")")
    (user.folder / "msgpack.py").unlink()
    user.env["PYTHONPATH"] = str(user.folder)
    assert "_sqlite3" in sys.builtin_module_names or "SQLite 3.35" in user.run("doctor", check=False).stdout

    class WithoutJson(sqlite3.Connection):
        def executescript(self, script):
            return super().executescript(script.replace("json_each", "not_compiled_in"))

    monkeypatch.setattr(sqlite3, "connect", WithoutJson)
    assert "SQLite 3.35" in next(machine.install(None)).fix


def test_busy_ports(user):
    with socket.create_server(("127.0.0.1", user.settings["api"]["port"])):
        assert "is in use. Fix: Stop what uses it, or change api.port." in user.faults(system.ports, None)
    assert not user.faults(system.ports, None)
    assert "change mcp.port" in user.faults(system.ports, None, mcp=user.settings["api"])
    assert user.found[0].message == f"mcp: api.port is {user.settings['api']['port']} too."


def test_notes(user):
    assert "correct notes.vault" in user.faults(indexes.notes, notes={"vault": "gone"})
    assert "no Markdown notes" in user.faults(indexes.notes, notes={"vault": "repo"})
    assert "not a notes index" in user.faults(indexes.notes, notes={"vault": "vault", "db": "repo/bread.py"})
    index_notes(user.folder / "n.db", user.folder / "vault")
    damage(user.folder / "n.db")
    assert "n.db is damaged" in user.faults(indexes.notes, notes={"vault": "vault", "db": "n.db"})
    assert [each.status for each in indexes.notes(load(user.file, {}))] == ["problem"]
    user.follow_advice()
    assert not user.faults(indexes.notes)


def test_notes_that_are_left_out_are_named_by_status_log_and_doctor(user):
    def left_out():
        status = user.http.get("/api/notes/status").json()
        return status["current"] and (status["left_out"], [each["path"] for each in status["problems"]])

    vault = user.folder / "vault"
    bad = {"big.md": b"word " * 2_200_000, "heads.md": b"# a\n" * 50_001, "wide.md": "Tea".encode("utf-16")}
    user.settings["notes"] = {"vault": "vault"}
    user.write_settings()
    with user:
        wait_for(lambda: left_out() == (0, []))
        for name, content in {"latin.md": b"caf\xe9", **bad}.items():
            (user.folder / name).write_bytes(content)
            (user.folder / name).rename(vault / name)
        wait_for(lambda: left_out() == (3, [*bad]))
        faults = user.faults(indexes.notes)
        assert all(name in faults and name in user.log for name in bad) and len(user.found) == 3
        assert [*indexes.notes(load(user.file, {}))][-1].message.endswith(": 2 notes")
        (vault / "big.md").write_text("Short now.")
        (vault / "heads.md").unlink()
        wait_for(lambda: left_out() == (1, ["wide.md"]))


def test_code(user, monkeypatch):
    repo = user.folder / "repo"
    assert "correct code.repos" in user.faults(indexes.code, code={"repos": ["gone"]})
    (repo / ".git").mkdir()
    assert "`git status` works" in user.faults(indexes.code, code={"repos": ["repo"]})
    subprocess.run(["git", "init", "--quiet", repo], check=True)
    index_code(repo)
    damage(next(user.home.glob("code/*/code.db")))
    assert "code.db is damaged" in user.faults(indexes.code)
    user.follow_advice()
    assert not user.faults(indexes.code)
    monkeypatch.setenv("PATH", str(repo))
    assert user.faults(indexes.code).endswith("Fix: Install git.")


def test_the_brains_model_and_database(user, closed_port):
    def on_files(**more):
        (user.folder / "llama-server").touch()
        return {"backend": "llama-server", "llama_bin_dir": ".", **more}

    assert "Fix: Run `synapse models pull smollm2:135m`" in user.faults(
        models.brain, brain=on_files(model="smollm2:135m")
    )
    whole = small_model(model := user.folder / "m.gguf")
    model.write_bytes(whole[:-100])
    assert user.faults(models.brain, brain=on_files(gguf_path=model)).count("m.gguf is cut short") == 1
    model.write_bytes(whole)
    with brain_store.writer(database := user.home / "brain.db"):
        pass
    damage(database)
    assert "brain.db is damaged" in user.faults(models.brain)
    database.rename(user.folder / "away")
    assert not user.faults(models.brain)
    with closing(sqlite3.connect(database)) as other:
        other.execute("CREATE TABLE recipes (name)")
    assert "is not a brain database" in user.faults(models.brain)
    database.unlink()

    ollama = {"backend": "ollama", "ollama_url": f"127.0.0.1:{closed_port}", "model": "small:1b"}
    assert "Ollama at 127.0.0.1" in user.faults(models.brain, brain=ollama) and len(user.found) == 1
    assert "`ollama serve`" in user.found[0].fix and "ollama_url" in user.found[0].fix
    with model_server() as url:
        assert "pull large:9b" in user.faults(models.brain, brain=ollama | {"ollama_url": url, "model": "large:9b"})
        assert not user.faults(models.brain, brain=ollama | {"ollama_url": url})


def test_the_embedding_endpoint_and_the_agents_provider(user, closed_port):
    def notes(url):
        return {"vault": "vault", "embedding": {"url": url, "model": "e"}}

    nowhere = f"http://127.0.0.1:{closed_port}"
    assert "endpoint at 127.0.0.1 cannot be reached" in user.faults(indexes.notes, notes=notes(nowhere))
    with model_server({"/v1/embeddings e": {"embeddings": [[1, 0]]}}) as url:
        assert not user.faults(indexes.notes, notes=notes(url))
    assert user.faults(models.agent, restim={}).startswith("warning: The chat has no model")
    assert "models pull qwen3.5:4b" in user.found[0].fix
    agent = NO_PROVIDERS | {"provider": "ollama", "ollama_url": nowhere}
    assert user.faults(models.agent, agent=agent).startswith("problem: The chat has no model")
    with model_server() as url:
        assert "one of: small:1b" in user.faults(models.agent, agent=agent | {"ollama_url": url, "model": "x"})
        assert not user.faults(models.agent, agent=agent | {"ollama_url": url, "model": "small:1b"})


def test_restim_its_ini_and_the_patterns(user, closed_port):
    ini = user.folder / "restim.ini"
    with SimulatedRestim() as restim:
        wrong = {"instances": [restim.instance() | {"rest_port": closed_port}]}
        faults = user.faults(device.device, None, restim=wrong)
        assert "REST server does not answer" in faults and "Fix: Set restim.ini_path" in faults
        ini.write_text(f"{INI}[network]\nrest-port={restim.ports.rest}")
        assert user.faults(device.device, None).endswith(f"Set rest_port to {restim.ports.rest}, as in restim.ini.")
        assert not user.faults(device.device, None, restim={"instances": [restim.instance()]})
        ini.write_text(INI.replace("=0", "=0.2"))
        assert "zero is not silence. Fix: Set it to 0" in user.faults(device.device, None)
        assert set(restim.lines()) == {b"<connected>"}
    (user.folder / "patterns").mkdir()
    (user.folder / "patterns/mine.yaml").write_text("layers: 7")
    assert "mine.yaml:1" in user.faults(device.folders)
    (user.folder / "patterns/mine.yaml").unlink()
    assert not user.faults(device.folders)


def test_a_tcode_port_that_is_another_of_restims(user):
    def faults(**ports):
        return user.faults(device.device, None, restim={"instances": [restim.instance() | ports]})

    with SimulatedRestim() as restim:
        tcode, rest, websocket = restim.ports.tcode, restim.ports.rest, restim.ports.websocket
        assert f"tcode_port {rest} is Restim's REST port" in faults(tcode_port=rest)
        ports = f"tcp-port={tcode}\nrest-port={rest}\nwebsocket-port={websocket}"
        (user.folder / "restim.ini").write_text(f"{INI}[network]\n{ports}")
        assert "WebSocket port" in faults(tcode_port=websocket) and f"tcode_port to {tcode}," in user.found[0].fix
        assert not restim.lines()
        swapped = faults(tcode_port=rest, rest_port=tcode)
        assert f"Set tcode_port to {tcode}," in swapped and f"Set rest_port to {rest}," in swapped


def test_sensors(user, closed_port, monkeypatch):
    def faults(**sections):
        return user.faults(device.device, None, restim={"instances": [restim.instance()]}, **sections)

    def strap(**keys):
        return {"heart_rate": {"enabled": True, **keys}}

    monkeypatch.setattr(device, "_LISTEN_S", 0.3)
    with SimulatedRestim() as restim, serve(lambda client: client.send("0"), "127.0.0.1", 0) as stream:
        threading.Thread(target=stream.serve_forever).start()
        assert "Set sensors.heart_rate.enabled" in faults(safety={"max_heart_rate_bpm": 150})
        assert "No WebSocket" in faults(sensors=strap(url=f"ws://127.0.0.1:{closed_port}"))
        assert not faults(sensors=strap(url=f"ws://127.0.0.1:{stream.socket.getsockname()[1]}"))
        if sys.platform == "linux":  # Only there can the real bleak be kept from the real radio.
            monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={user.folder.parent}/absent")
            assert "Bluetooth is not available" in faults(sensors=strap())
        for name, value in Radio(user.folder, {"address": "AA:00:00:00:00:01", "name": "Mine"}).env.items():
            monkeypatch.setenv(name, value)
        assert "strap was not found" in faults(sensors=strap(device_address="AA:00:00:00:00:02"))
        assert not faults(sensors=strap(device_address="aa-00-00-00-00-01"))


def test_a_running_system_and_what_it_leaves(user, monkeypatch):
    def faults(**sections):
        return user.faults(system.system, system.look(), **sections)

    user.settings["notes"] = {"vault": "vault", "db": "repo/bread.py"}
    user.write_settings()
    with socket.create_server(("127.0.0.1", user.settings["mcp"]["port"])), user:
        assert "indexer is crash-looping: " in faults() and "is not a notes index" in user.found[0].message
        assert "change mcp.port. Then run" in user.faults(system.ports, system.look())
        assert "other settings for notes, mcp" in faults(notes={"vault": "vault"}, mcp={"port": free_port()})
        user.found = user.found[-1:]
        user.follow_advice()
        wait_for(lambda: user.actors().get("indexer", {}).get("state") == "ready")
        assert not faults() and not user.faults(system.ports, system.look())

        monkeypatch.setattr(system, "build", lambda: "a later one")
        user.file = Path(shutil.copy(user.file, user.folder / "other.yaml"))
        assert "another version" in faults() and "synapse.yaml, not these settings" in user.found[1].message
        user.launcher.kill()
    wait_for(lambda: system.look() is None)
    (user.home / "connection.json").write_text("{")
    assert "Delete it" in faults()
    (user.home / "connection.json").unlink()
    assert not faults()
