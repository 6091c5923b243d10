import json
import random

import pytest
import yaml

from actors.library.store import BUILT_IN, Store
from bus import BusError
from gateway.cli.patterns import patterns

CLEAN = """\
name: mine
description: Größer
base_period: 2.5
static_axes: {C0: 0.5}
layers:
  - name: base
    axes:
      V0: {waveform: triangle, freq_multiple: 1, center: 0.4, amplitude: 0.2}
"""


def library(folder, content, file="mine.yaml"):
    (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)
    store = Store(folder)
    store.refresh()
    return store


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        f"%YAML 1.2\n---\n# Mine\n{CLEAN}...\n---\n",
        CLEAN.replace("name: mine", "name:"),
        CLEAN.replace("base_period: 2.5", "Base-Period: '25e-1'\nduration:\nloop: no"),
        CLEAN.replace("V0", "v0").replace("triangle", "Triangle").replace("center: 0.4", "Centre: .4"),
        json.dumps(yaml.safe_load(CLEAN)),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    expected = library(tmp_path, CLEAN).get("mine").model_dump()
    (tmp_path / "mine.yaml").unlink()
    store = library(tmp_path, content, "mine.YML")
    assert (store.get("mine").model_dump(), store.problems()) == (expected, [])
    assert expected["layers"][0]["axes"]["V0"]["center"] == 0.4


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("center: 0.4", "center: 40", 8, "never hertz, cycles or percent"),
        ("C0: 0.5", "V1: 40", 4, "never hertz"),
        ("C0: 0.5", "E1: 1.5", 4, "never hertz"),
        ("center: 0.4", "center: .nan", 8, "center"),
        ("center: 0.4", "center: true", 8, "center"),
        ("center: 0.4", "center: 0,4", 8, "with a point"),
        ("center: 0.4", "center:0.4", 8, "space after the colon"),
        ("C0: 0.5", "C0: 0,55", 4, "static_axes.55"),
        ("amplitude", "amplitud", 8, "Did you mean amplitude?"),
        ("amplitude", "amp", 8, "Did you mean amplitude?"),
        ("layers", "layer", 5, "Did you mean layers?"),
        ("V0", "volume", 8, "TCode id"),
        ("V0", "VO", 8, "with a zero"),
        ("C0: 0.5", "vo: 0.1", 4, "with a zero"),
        ("      V0", "    V0", 8, "goes under static_axes or a layer's axes"),
        ("static_axes: {C0: 0.5}", "V0: 0.1", 4, "goes under static_axes"),
        ("static_axes: {C0: 0.5}", "E1: 0.1", 4, "goes under static_axes"),
        ("static_axes: {C0: 0.5}", "Volume: 0.1", 4, "goes under static_axes"),
        ("triangle", "triangel", 8, "not 'triangel'"),
        ("freq_multiple: 1", "freq_multiple: 1, frequency: 2", 8, "keep one"),
        ("    axes", "\taxes", 7, "not tabs"),
        ("2.5", "2.5\nbase_period: 3", 4, "twice"),
        ("2.5", "2.5\nformat: 2", 4, "newer Synapse"),
        ("2.5", "[" * 5000, 3, "deeper"),
    ],
)
def test_an_error_is_named_by_line_and_costs_only_its_document(tmp_path, old, new, line, cause):
    store = library(tmp_path, f"name: before\n---\n{CLEAN.replace(old, new)}---\nname: after\n", "all.yaml")
    [problem] = store.problems()
    assert problem.line == line + 2
    assert (problem.severity, problem.pattern) == ("error", "mine") and cause in problem.cause
    assert {"before", "after", "wave"} <= store.patterns.keys() and "mine" not in store.patterns
    with pytest.raises(BusError, match=rf"all\.yaml:{problem.line}"):
        store.program("mine")


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("C0: 0.5", "C0: 700", 4, "500..1000, write 0.4"),
        ("C0: 0.5", "L0: -0.5", 4, "write 0.25"),
        ("C0: 0.5", "L1: 0", 4, "centred on 0"),
        ("C0: 0.5", "CO: 0.5", 4, "none of Restim's default ids"),
        ("description", "descripton", 2, "Did you mean description?"),
        ("description", "author", 2, "ignored"),
        ("freq_multiple: 1, ", "", 8, "never moves"),
        ("freq_multiple: 1", "frequency: 80", 8, "too fast"),
        ("amplitude: 0.2", "amplitude: 0.7", 8, "cut off"),
        ("triangle, freq_multiple: 1, center: 0.4, amplitude: 0.2", "hold, center: 0.3", 8, "holds at 0.8"),
        ("amplitude: 0.2", "amplitude: 0.2, sustain: 3", 8, "never ends"),
        ("name: base", "blend: mul", 8, "stays at 0"),
        ("2.5", "2.5\nloop: true", 4, "no effect"),
    ],
)
def test_what_is_probably_wrong_is_named_and_still_plays(tmp_path, old, new, line, cause):
    store = library(tmp_path, CLEAN.replace(old, new))
    [problem] = store.problems()
    assert (problem.line, problem.severity) == (line, "warning") and cause in problem.cause
    assert store.program("mine")


def test_an_axis_given_in_hertz_is_left_out_of_every_layer(tmp_path):
    content = CLEAN.replace("C0: 0.5", "C0: 1000, P0: 0.3") + "      c0: {frequency: 1}\n      P1: 7\n"
    pattern = library(tmp_path, content).get("mine")
    assert (pattern.static_axes, list(pattern.layers[0].axes)) == ({"P0": 0.3}, ["V0"])


def test_a_sequence_that_cannot_play_is_named_at_its_step(tmp_path):
    steps = "steps:\n  - {pattern: wave, duration: 1}\n  - pattern: %s\n"
    store = library(tmp_path, "---\n".join(f"name: {a}\n{steps % b}" for a, b in ("ab", "ba", ("c", "wave"), "dz")))
    assert [(each.line, each.severity) for each in store.problems()] == [(n, "error") for n in (4, 9, 14, 19)]
    for problem, cause in zip(store.problems(), ("a > b > a", "b > a > b", "a duration", "names z"), strict=True):
        assert cause in problem.cause


@pytest.mark.parametrize(
    "content", ["name: wave\nlayers: [", b"name: caf\xe9", "- a list", "", "#" * (2**20 + 1)], ids=len
)
def test_no_built_in_plays_in_place_of_a_broken_file_of_its_name(tmp_path, content):
    store = library(tmp_path, content, "wave.yaml")
    with pytest.raises(BusError, match=r"wave\.yaml"):
        store.program("wave")
    assert "circle" in store.patterns


def test_of_two_with_one_name_the_file_called_after_it_wins(tmp_path):
    (tmp_path / "zoo.yaml").write_text("name: mine\ndescription: old")
    (tmp_path / "._mine.yaml").write_bytes(b"\0\5\xff")
    store = library(tmp_path, CLEAN)
    assert store.get("mine").description == "Größer"
    assert [str(each) for each in store.problems()] == [
        f"{tmp_path / 'zoo.yaml'}:1: warning: is not used, as mine.yaml:1 is called mine too. Rename one."
    ]


def test_no_mangled_file_takes_the_library_down(tmp_path):
    rng, store = random.Random(1), Store(tmp_path)
    samples = [file.read_text() for file in sorted(BUILT_IN.iterdir())]
    scraps = [
        *"{}[]:,-#&*!|>'\"%\n\t\0 ?",
        "~",
        "---\n",
        "<<: ",
        "&a ",
        "*a",
        "1e999",
        "-3",
        "700",
        "\x85",
        '"\\ud800"',
    ]
    outcomes = set()
    for _ in range(500):
        words = rng.choice(samples).split(" ")
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(words))
            words[at] = rng.choice([rng.choice(scraps), rng.choice(words), words[at] + rng.choice(scraps)])
        (tmp_path / "mine.yaml").write_text(" ".join(words), "utf-8")
        store.refresh()
        outcomes |= {json.loads(problem.model_dump_json())["severity"] for problem in store.problems()}
        assert all(pattern.model_dump_json() for pattern in store.patterns.values()) and "circle" in store.patterns
    assert outcomes == {"error", "warning"}


def test_the_command_checks_a_folder_or_a_file_and_writes_nothing(tmp_path, capsys):
    (tmp_path / "good.yaml").write_text("steps: [{pattern: circle, duration: 1}]")
    assert patterns(["check", str(tmp_path)]) == 0
    (tmp_path / "bad.yaml").write_text(CLEAN.replace("0.5", "700"))
    assert patterns(["check", str(tmp_path / "good.yaml")]) == 0
    assert patterns(["check", str(tmp_path)]) == 1
    assert f"{tmp_path / 'bad.yaml'}:4: warning: static_axes.C0" in capsys.readouterr().out
    assert patterns(["check", "--json", str(tmp_path)]) == 1
    assert json.loads(capsys.readouterr().out)[0]["line"] == 4
    assert sorted(file.name for file in tmp_path.iterdir()) == ["bad.yaml", "good.yaml"]
    with pytest.raises(BusError, match="no folder"):
        patterns(["check", str(tmp_path / "absent")])
