import msgpack
import pytest

from actors.agent.api import MAX_MESSAGE_CHARACTERS
from actors.brain.api.base import MOST_ITEMS
from actors.code.limits import LONGEST_TASK
from actors.code.selection import LARGEST_FILE
from actors.engine.calibration import MAX_INI_BYTES, MAX_INI_LINES
from actors.indexer import limits as notes
from actors.patterns.model import MAX_LAYERS, MAX_STEPS
from actors.patterns.timeline import MAX_NESTING
from actors.recorder import funscript
from actors.yaml_file import MAX_BYTES, MAX_DEPTH, MAX_VALUES
from bus import BusError, Client, Code, ConnectionFile, Role, wire
from tests.actors.code.project import Project
from tests.limits.trial import Crowd, refusal, stops_at_once
from tests.support.restim import post
from tests.support.system import wait_for


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def doubling(times, seed="x"):
    return f"a0: &a0 [{seed}]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(times))


def test_yaml_has_a_size_a_depth_and_an_expansion(system):
    inside = {
        "size": f"#{'x' * (MAX_BYTES - 100)}\n",
        "depth": f"x: {'[' * (MAX_DEPTH - 1)}{']' * (MAX_DEPTH - 1)}",
        "aliases": f"x: &x [{'0,' * 999}]\nxx: [{'*x,' * (MAX_VALUES // 1000 - 2)}]",
    }
    outside = {
        "deep": (f"x: {'[' * 500_000}", "nest"),
        "flat": (f"x: [{'0,' * 500_000}]", "expands to over"),
        "wordy": (doubling(12, "x" * 500_000), "expands to over"),
        "many": (f"{doubling(28)}---\n" * 1500, "expands to over"),
    }
    folder = system.folder / "patterns"
    for name, text in (inside | {name: text for name, (text, _) in outside.items()}).items():
        (folder / f"{name}.yaml").write_text(f"name: {name}\n{text}\n")
    sparse(folder / "huge.yaml", 1000 * MAX_BYTES)
    assert inside.keys() <= {each["name"] for each in system.http.get("/api/patterns").json()}
    errors = [each for each in system.http.get("/api/pattern-problems").json() if each["severity"] == "error"]
    for name, (_, cause) in (outside | {"huge": ("", "1 MiB")}).items():
        assert any(each["file"].endswith(f"{name}.yaml") and cause in each["cause"] for each in errors), name
    for file in folder.glob("*.yaml"):
        file.unlink()


def test_a_pattern_has_so_many_layers_steps_and_levels(system):
    def preview(**pattern):
        return system.http.post("/api/patterns/preview", json={"pattern": {"name": "a", **pattern}, "points": 2})

    layer, step = {"axes": {"L0": {"amplitude": 0.1}}}, {"pattern": "circle", "duration": 1}
    assert preview(layers=[layer] * MAX_LAYERS).is_success and preview(steps=[step] * MAX_STEPS).is_success
    assert f"at most {MAX_LAYERS}" in refusal(preview(layers=[layer] * 20_000), 422)
    assert f"at most {MAX_STEPS}" in refusal(preview(steps=[step] * 20_000), 422)
    chain = (f"name: n{n + 1}\nsteps: [{{pattern: n{n}, duration: 1}}]\n" for n in range(10 * MAX_NESTING))
    (system.folder / "patterns/chain.yaml").write_text("---\n".join(["name: n0\nstatic_axes: {L0: 0.5}\n", *chain]))
    post(system, "/patterns/play", name=f"n{MAX_NESTING - 1}")
    too_deep = system.http.post("/api/patterns/play", json={"name": f"n{10 * MAX_NESTING}"})
    assert too_deep.is_client_error and str(MAX_NESTING) in too_deep.text


def test_a_note_has_a_size_and_so_many_headings_and_tags(system):
    vault = system.folder / "vault"
    (vault / "long.md").write_text("oolong\n" + ("-" * 98 + ".\n") * (notes.LARGEST_NOTE // 100 - 1))
    sparse(vault / "huge.md", 100 * notes.LARGEST_NOTE)
    (vault / "headings.md").write_text("# a\n" * 4 * notes.MOST_SECTIONS)
    (vault / "tags.md").write_text("".join(f"# a\n#t{n}\n" for n in range(20_000)))
    reasons = {each["path"]: each["reason"] for each in post(system, "/notes/index", full=True)["problems"]}
    assert reasons.keys() == {"huge.md", "headings.md", "tags.md"}
    assert (
        "10 MB" in reasons["huge.md"] and "50,000 headings" in reasons["headings.md"] and "tags" in reasons["tags.md"]
    )
    assert system.http.get("/api/notes/search?q=oolong").json()[0]["path"].endswith("long.md")
    for file in vault.glob("*.md"):
        file.unlink()


def test_a_source_file_has_a_size(system):
    padding = f"a = '{'b' * 93}'\n" * (LARGEST_FILE // 100 - 1)
    files = {"far.py": f"def far(): pass\n{padding * 20}", "near.py": f"def near(): pass\n{padding}"}
    Project(system.folder / "repo", files, git=False)
    wait_for(lambda: system.http.get("/api/code/symbol?symbol=near").is_success)
    assert "Nothing is defined" in refusal(system.http.get("/api/code/symbol?symbol=far"), 404)


def test_a_funscript_and_a_restim_ini_have_a_size(system):
    def upload(content):
        return system.http.post("/api/config/upload-ini", files={"file": content})

    sparse(system.folder / "sessions/huge.alpha.funscript", 100 * funscript.MAX_BYTES)
    (system.folder / "sessions/deep.alpha.funscript").write_text("[" * 1_000_000)
    assert "128 MiB" in refusal(system.http.post("/api/sessions/huge/replay"), 413)
    assert "nests too deeply" in refusal(system.http.post("/api/sessions/deep/replay"), 422)
    assert "at most" in refusal(upload(b"a" * 3 * MAX_INI_BYTES), 422)
    assert "5,000 lines" in refusal(upload(b"a\n" * 100 * MAX_INI_LINES), 413)
    assert upload(b"[device_configuration]\n" + (b"a=%s\n" % (b"b" * 200)) * (MAX_INI_LINES - 1)).is_success


@pytest.mark.anyio
async def test_texts_and_lists_in_requests_have_a_length(system):
    trials = [
        ("search_notes", lambda size: {"q": "a " * (size // 2)}, notes.LONGEST_QUERY),
        ("search_notes", lambda size: {"q": '"a" ' * size}, notes.MOST_RULES),
        ("code_context", lambda size: {"task": "a " * (size // 2)}, LONGEST_TASK),
        ("agent_chat", lambda size: {"message": "a" * size}, MAX_MESSAGE_CHARACTERS),
        ("context_packet", lambda size: {"snapshot": {"root_name": "a", "caller_names": ["b"] * size}}, MOST_ITEMS),
    ]
    with Client(ConnectionFile(system.home / "connection.json"), Role.PERSON) as bus:
        assert await bus.connected(30)
        for operation, of_size, limit in trials:
            with pytest.raises(BusError, match=f"{limit}|{limit:,}"):
                await bus.call_named(operation, of_size(20 * limit), timeout_s=60)
            if operation != "agent_chat":  # It has no model here.
                await bus.call_named(operation, of_size(limit), timeout_s=60)


@pytest.mark.anyio
async def test_a_request_on_the_bus_has_a_size_and_a_count_of_values_and_a_depth(system):
    async def send(body, **envelope):
        message = bus._call_message("list_profiles", body, None, 60, None) | envelope
        return await bus._exchange(message)

    with Client(ConnectionFile(system.home / "connection.json"), Role.OBSERVER) as bus:
        assert await bus.connected(30)
        await send(msgpack.packb({"a": "x" * (wire.MAX_BODY_BYTES - 10)}))
        await send(msgpack.packb({"a": [0] * (wire.MAX_VALUES - 10)}))
        bus._send({"type": "beat", "extra": [[]] * 4_000_000})  # Half a gigabyte, were the hub to unpack it.
        for body, code in (
            (bytes(2 * wire.MAX_BODY_BYTES), Code.TOO_LARGE),
            (b"\xdd" + (8_000_000).to_bytes(4) + b"\x80" * 8_000_000, Code.INVALID),
            ((b"\xdd" + (200_001).to_bytes(4) + b"\x80" * 200_000) * 40 + b"\0", Code.INVALID),
            (b"\x91" * 1_000_000 + b"\0", Code.INVALID),
        ):
            with pytest.raises(BusError) as refused:
                await send(body)
            assert refused.value.code is code


def test_a_flood_of_commands_does_not_keep_a_stop_out(system):
    with Crowd(system) as crowd:
        for _ in range(4):
            crowd.websocket({"id": id, "op": "set_volume", "body": {"value": 0.5}} for id in range(500))
        stops_at_once(system)
