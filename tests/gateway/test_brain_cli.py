"""The `brain` command and brain.json."""

import io
import json
import os

import httpx
import pytest

from actors.settings.load import load
from bus import BusError
from gateway.cli.brain import brain, brain_settings
from tests.actors.brain.original_file import write_original
from tests.support.system import System, free_port


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("SYNAPSE_", "BRAIN_CONFIG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SYNAPSE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(home, capsys):
    def run(*arguments):
        assert brain([*map(str, arguments)]) == 0
        return capsys.readouterr().out

    return run


def test_version_help_and_mistakes(run):
    assert run("version") == run("-v") == run("--version") == "synapses-intelligence v0.6.1\n"
    assert "summaries" in run("help") == run("-h") == run()
    assert (brain(["summarise"]), brain(["--what"])) == (1, 2)
    with pytest.raises(SystemExit, match="2"):
        brain(["serve", "-what"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_existing_file_turns_the_brain_on_and_means_ollama(home, encoding):
    keys = {
        "Timeout_MS": 0,
        "port": "1234",
        "model_dir": "~/m",
        "db_path": "b.db",
        "gguf_path": "",
        "model": None,
        "x": 1,
    }
    (home / "brain.json").write_text(json.dumps(keys, indent=2), encoding, newline="\r\n")
    read = load(None).brain
    assert (read.backend, read.timeout_ms, read.port, read.gguf_path) == ("ollama", 60_000, 1234, None)
    assert (str(read.model_dir), read.db_path) == (os.path.realpath(os.path.expanduser("~/m")), home / "b.db")


def test_the_environment_outranks_the_section_and_that_the_file(home, monkeypatch):
    (home / "else.json").write_text('{"enabled": false, "port": 1, "timeout_ms": 2, "packet_budget": 300}')
    monkeypatch.setenv("BRAIN_CONFIG", str(home / "else.json"))
    assert load(None).brain is None and brain_settings().brain.port == 1
    (home / "synapse.yaml").write_text("brain:\n  port: 10\n  timeout-ms: 20\n")
    monkeypatch.setenv("SYNAPSE_BRAIN_PORT", "100")
    read = load(home / "synapse.yaml").brain
    assert (read.port, read.timeout_ms, read.packet_budget) == (100, 20, 300)
    (home / "synapse.yaml").write_text("brain:\n  enabled: no\n")
    assert load(home / "synapse.yaml").brain is None


def test_config_saves_typed_values_and_keeps_the_keys_of_others(home, run):
    file = home / "brain.json"
    file.write_text('{"intelligence_mode": {"a": [1]}, "Port": 1, "model_enrich": "old", "hf_repo": "gone"}')
    for key, value in [
        ("port", 5),
        ("hf-filename", "f"),
        ("ollama", "localhost:1"),
        ("INGEST", "no"),
        ("model", "new"),
    ]:
        run("config", key, value)
    run("config", "hf_repo", "")
    assert json.loads(file.read_text()) == {
        "intelligence_mode": {"a": [1]},
        "port": 5,
        "hf_filename": "f",
        "ollama_url": "http://localhost:1",
        "ingest": False,
        "model": "new",
        "model_enrich": "new",
    }
    path, _, shown = run("config").partition("\n")
    assert (path, json.loads(shown)["backend"]) == (str(file), "ollama")


def test_a_first_save_keeps_the_local_backend_and_a_path_is_from_the_working_directory(home, run, monkeypatch):
    (home / "work").mkdir()
    monkeypatch.chdir(home / "work")
    run("config", "gguf-path", "m.gguf")
    assert (load(None).brain.backend, load(None).brain.gguf_path) == ("local", home / "work/m.gguf")


@pytest.mark.parametrize(
    "content, arguments, message",
    [
        ('{"port": 1,}', ["port", "2"], "line 1"),
        ("[]", ["port", "2"], "one JSON object"),
        ("{}", ["prot", "2"], "Did you mean port"),
        ("{}", ["port", "many"], "port: should be"),
        ("{}", ["backend", "olama"], "backend: should be"),
        ('{"default_phase": "soon"}', [], "brain.json: default_phase"),
    ],
)
def test_a_mistake_is_named_and_the_file_stays_as_it_was(home, run, content, arguments, message):
    (home / "brain.json").write_text(content)
    with pytest.raises(BusError, match=message):
        run("config", *arguments)
    assert (home / "brain.json").read_text() == content


def test_a_name_that_cannot_be_pulled_is_not_saved(home, run):
    run("config", "model", "works")
    with pytest.raises(BusError, match="No model is called typo"):
        run("config", "model", "typo", "--pull")
    assert load(None).brain.model == "works"


def test_config_says_when_what_it_saved_has_no_effect(home, capsys):
    def warning(*arguments):
        assert brain(["config", *arguments]) == 0
        return capsys.readouterr().err

    (home / "synapse.yaml").write_text("brain:\n  port: 10\n")
    assert "`port` in synapse.yaml" in warning("port", "20")
    assert warning("port", "10") == warning("enabled", "no") == warning("model", "a") == warning("gguf-path", "m") == ""
    assert f"still uses {home / 'm'}" in warning("model", "b")
    assert warning("gguf-path", "") == warning("model", "b") == ""


def test_the_data_commands_need_no_running_brain(home, run, monkeypatch):
    assert "No summaries" in run("summaries")
    assert "semantic_summaries  2" in run("import", write_original(home / "old/brain.sqlite"))
    assert "Adds up the cart." in run("summaries") and "0.82" in run("patterns")
    assert "reverted" in run("decisions", "Total") and "No decisions" in run("decisions", "Nobody")
    assert "by cli" in run("sdlc", "phase", "release") and "quick" in run("sdlc", "mode", "quick")
    assert all(part in run("status") for part in ("deployment", "unavailable", "2 (0 wait", str(home / "brain.db")))
    with pytest.raises(BusError, match="planning"):
        run("sdlc", "phase", "soon")
    with pytest.raises(BusError, match="brain sdlc phase PHASE"):
        run("sdlc", "phase")
    for answer, is_kept in (("", True), ("n\n", True), ("Y\r\n", False)):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        run("reset")
        assert ("Adds up" in run("summaries")) == is_kept


def test_ingest_runs_alone_and_serve_starts_only_the_brain(tmp_path):
    (tmp_path / "vault").mkdir()
    system, port = System(tmp_path, {"notes": {"vault": tmp_path / "vault"}}), free_port()
    ingested = system.run("brain", "ingest", "-", input='{"node_id": "a::f", "code": "# Hi.\\ndef f(): pass"}')
    assert "Summary: Hi. `def f(): pass`" in ingested.stdout and "No model" in ingested.stderr
    system.launcher = system.spawn("brain", "serve", "-port", port, "--model", "chosen")
    try:
        assert system.launcher.stdout.readline().startswith("Synapse is ready"), system.log
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", trust_env=False, verify=False) as http:
            assert {"model": "chosen", "enriched_nodes": 1}.items() <= http.get("/health").json().items()
            system.run("brain", "sdlc", "phase", "review")
            assert http.get("/sdlc").json()["phase"] == "review"
        second = system.run("brain", "serve", "-port", free_port(), check=False)
        assert second.returncode == 1 and f"already runs at http://127.0.0.1:{port}" in second.stderr
        with system.spawn("brain", "serve", "-port", port, "-model", "other") as joined:
            greeting = joined.stdout.readline()
            joined.terminate()
        assert "running system serves" in greeting and "keeps the model" in system.log
        running = json.loads(system.run("status", "--json").stdout)["actors"]
        assert {each["name"] for each in running if each["state"] == "ready"} == {"hub", "gateway", "brain"}
    finally:
        system.stop()
