from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.home import settings_file
from actors.settings.load import every_key, load, settings_from
from actors.table import processes
from actors.yaml_file import FileFault, parse_documents
from bus import BusError


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNAPSE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("BRAIN_CONFIG", raising=False)

    def read(content, **environment):
        file = tmp_path / "synapse.yaml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(file, environment)

    return read


def test_a_section_turns_its_part_on_even_when_bare(read):
    assert list(processes(read(""))) == ["hub", "gateway"]
    assert "indexer" in processes(read("", OBSIDIAN_VAULT="/vault"))
    assert "indexer" not in processes(read("", SYNAPTIC_DB="/index.db"))
    assert "engine.primary" in processes(read("restim:"))
    two = processes(read("restim: {instances: [{id: a}, {id: b, tcode_port: 1}, {id: c, enabled: no}]}"))
    assert [name for name in two if name.startswith("engine")] == ["engine.a", "engine.b"]


def test_paths_follow_the_file_but_a_variables_follow_the_working_directory(read, tmp_path):
    settings = read("notes: {vault: ../vault}\nrestim:", SYNAPSE_NOTES_DB="index.db")
    assert settings.notes.vault == tmp_path.parent / "vault"
    assert settings.notes.db == Path.cwd() / "index.db"
    assert (settings.restim.ini_path, settings.patterns.directory) == (tmp_path / "restim.ini", tmp_path / "patterns")


def test_variables_reach_every_key_whether_or_not_the_file_has_it(read):
    settings = read(
        "api: {port: 1}",
        SYNAPSE_API_PORT="2",
        SYNAPSE_PATTERNS_TRANSITION_DUCK_MS="300",
        SYNAPSE_MCP_ENABLED="no",
        SYNAPSE_RESTIM_INSTANCES="[{id: a}]",
        SYNAPSE_RESTIM_INSTANCES_1_TCODE_PORT="5",
        SYNAPSE_SERVER_NAME="belongs to another program",
    )
    assert (settings.api.port, settings.patterns.transition.duck_ms, settings.mcp.enabled) == (2, 300, False)
    assert [(each.id, each.tcode_port) for each in settings.restim.instances] == [("a", 12347), ("primary", 5)]
    assert len({"_".join(keys) for keys in every_key()}) == len(every_key())


CLEAN = "api:\n  port: 8099\n  auth_key: '0123'\nlogging:\n  level: warning\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  \r\n"),
        CLEAN.upper(),
        CLEAN.replace("auth_key", "Auth-Key").replace("warning", "WARN"),
        CLEAN.replace("'", "").replace("8099", "'08099'"),
        f"---\n{CLEAN}safety:\n  max_volume:\n---\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    settings = read(content)
    assert settings == read(CLEAN)
    assert settings.api.auth_key == "0123"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("api:\n  prot: 1", ":2: api.prot: is not a setting. Did you mean port?"),
        ("saftey: {}", ":1: saftey: is not a setting. Did you mean safety?"),
        ("\nsafety:\n  max_volume: 0,5", ":3: safety.max_volume: should be a valid number, not '0,5'"),
        ("safety: {max_volume: 60}", "safety.max_volume: should be less than or equal to 1"),
        ("safety: {max_volume: true}", "safety.max_volume: should be a valid number"),
        ("safety: {max_volume: nan}", "safety.max_volume: should be a finite number"),
        ("safety: {max_session_min: 1:30}", "safety.max_session_min: should be a valid number"),
        ("safety:\n  max_volume: 0.2\n  Max_Volume: 1", ":3: safety.Max_Volume is given twice"),
        ("engine: {update_rate_hz: 10}", "engine.update_rate_hz: should be greater than or equal to 25"),
        ("api: {host: 0.0.0.0}", "api.host: 0.0.0.0 is open to other machines. Set api.auth_key"),
        ("mcp: {localhost_only: false}", "Set mcp.bearer_token"),
        ("restim: {instances: [{}, {id: b, host: 127.0.0.1}]}", "instances.1.tcode_port: is taken"),
        ("api: 8080", "api: should hold `key: value` lines"),
        ("api:\n\tport: 1", "Indent with spaces"),
        ("api: {}\n---\nmcp: {}", ":3: holds a second document"),
        ("- notes", "should hold sections"),
        (b"# caf\xe9", "Save it as UTF-8"),
        ("a: &a [*a]", "nests deeper"),
        ("notes:\n  vault:\u00a0a", "no-break space"),
        ("[" * 5000, "nests deeper"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28)), "expands to over"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(read, tmp_path, content, message):
    with pytest.raises(BusError) as raised:
        read(content)
    assert raised.value.message.startswith(str(tmp_path / "synapse.yaml")) and message in raised.value.message


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("SYNAPSE_API_PORT", "SYNAPSE_API_PORT: api.port: should be a valid integer"),
        ("SYNAPSE_API_PROT", "Did you mean SYNAPSE_API_PORT?"),
        ("SYNAPSE_SAFTEY_MAX_VOLUME", "Did you mean SYNAPSE_SAFETY_MAX_VOLUME?"),
        ("SYNAPSE_MAX_VOLUME", "Did you mean SYNAPSE_SAFETY_MAX_VOLUME?"),
        ("SYNAPSE_RESTIM_INSTANCES_3_HOST", "skips a number"),
    ],
)
def test_a_mistake_in_a_variable_names_the_variable(read, variable, message):
    with pytest.raises(BusError) as raised:
        read("", **{variable: "x"})
    assert message in raised.value.message


def test_the_file_is_the_given_one_then_the_working_directorys_then_the_homes(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNAPSE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    assert settings_file() is None
    (tmp_path / "home").mkdir()
    for folder in (tmp_path, tmp_path / "home"):
        (folder / "synapse.yaml").touch()
    assert settings_file("other.yaml") == tmp_path / "other.yaml"
    assert settings_file() == tmp_path / "synapse.yaml"
    assert settings_file(trust_working_directory=False) == tmp_path / "home/synapse.yaml"


WORDS = ["api", "restim", "instances", "notes", "vault", "port", ": ", ":\n  ", "\n", "- ", "[", "]", "{", "}", ", "]
WORDS += ["&a ", "*a", "<<: ", "? ", "~", "~x/", "1", "!!binary ", "\x00", '"\\0"', "---\n"]


@given(st.lists(st.sampled_from(WORDS), max_size=12).map("".join))
def test_any_text_gives_settings_or_a_clear_error(text):
    with suppress(FileFault, BusError):
        for document in parse_documents(text.encode(), Path("synapse.yaml")):
            assert settings_from(document, {}).api.port in (1, 11, 111, 1111, 8080)
