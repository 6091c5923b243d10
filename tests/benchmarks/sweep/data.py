"""Seeded data for every part. At scale 1 it is what a busy user has."""

import json
import random
from datetime import UTC, datetime, timedelta
from itertools import accumulate, product

from actors.user_folder import yaml_text
from tests.actors.brain.original_file import write_original
from tests.actors.code.project import Project
from tests.benchmarks import brain, recorder

USUAL = {
    "notes": 1000,
    "sections of the large note": 40,
    "source files": 200,
    "summaries": 10_000,
    "ADRs": 50,
    "patterns": 50,
    "profiles": 3,
    "memories": 200,
    "recordings": 50,
    "minutes of the long recording": 3,
}
INI = "[funscript_configuration]\nVOLUME_API\\limit_max=0.8\n"
_COMMON = "retry warehouse order stock garden budget meeting travel review backup invoice sensor".split()  # noqa: SIM905
_SYLLABLES = [first + second for first, second in product("bdfklmnprstv", "aeiou")]
_WORDS = _COMMON + random.Random(0).sample(["".join(each) for each in product(_SYLLABLES, repeat=3)], 30_000)
_ZIPF = list(accumulate(1 / rank for rank in range(10, len(_WORDS) + 10)))


def _prose(dice, words):
    return " ".join(dice.choices(_WORDS, cum_weights=_ZIPF, k=words)).capitalize() + "."


def _section(dice, notes):
    link = f"[[Note {dice.randrange(notes)}]]"
    items = "".join(f"- **{_prose(dice, 2)}** {_prose(dice, 6)}\n" for _ in range(2))
    return f"## {_prose(dice, 3)}\n\n{_prose(dice, 30)} See {link} and `retry`. {_prose(dice, 20)}\n\n{items}\n"


def _notes(dice, count):
    def note(sections):
        front = f"---\ntags: [{dice.choice(_COMMON)}]\n---\n"
        return front + "".join(_section(dice, count["notes"]) for _ in range(sections))

    files = {f"area{n // 100}/Note {n}.md": note(dice.randint(1, 5)) for n in range(count["notes"])}
    return files | {"Large.md": note(count["sections of the large note"])}


def _source(dice, count):
    def module(number):
        used = dice.randrange(number or 1)
        text = f"from shop.area0.part0 import step_0_0\nfrom shop.area{used // 20} import part{used}\n" * bool(number)
        for n in range(12):
            call = f"part{used}.step_{used}_{dice.randrange(12)}(order)" if number else "order"
            call = call if n or not number else f"step_0_0({call})"
            body = f'    """{_prose(dice, 10)}"""\n    {dice.choice(_WORDS)} = {call}\n    return order\n'
            text += f"\n\ndef step_{number}_{n}(order):\n{body}"
        return text

    files = {f"shop/area{n // 20}/part{n}.py": module(n) for n in range(count["source files"])}
    rules = "rules:\n  - {id: base, files: shop/area0, forbid: tests}\n"
    test = "from shop.area0.part1 import step_1_1\n\n\ndef test_step():\n    assert step_1_1(1)\n"
    return files | {"synapse.rules.yaml": rules, "tests/test_step.py": test}


def _patterns(dice, count):
    def leaf():
        axes = {axis: {"freq_multiple": dice.randint(1, 4), "amplitude": 0.3} for axis in ("L0", "L1")}
        layers = [{"name": "one", "axes": axes}, {"name": "two", "blend": "mul", "axes": {"L0": {"frequency": 0.1}}}]
        return {"description": _prose(dice, 8), "base_period": 4, "static_axes": {"V0": 1}, "layers": layers}

    def sequence():
        return {"steps": [{"pattern": name, "duration": 5} for name in ("circle", "sway", "leaf")]}

    made = {f"pattern{n}": leaf() if n % 5 else sequence() for n in range(count["patterns"])}
    made |= {"leaf": leaf(), "sequence": sequence()}
    return {f"{name}.yaml": yaml_text(fields) for name, fields in made.items()}


def _profiles(dice, count):
    def profile(memories):
        when = "2026-03-01T10:00:00+00:00"
        kept = [{"id": f"m{n}", "text": _prose(dice, 15), "created_at": when} for n in range(memories)]
        options = {"variable": "pattern", "option_a": {"name": "circle"}, "option_b": {"name": "sway"}}
        tests = [{"test_id": f"t{n}", **json.loads(json.dumps(options)), "winner": "a"} for n in range(memories // 10)]
        return yaml_text({"tags": {"memories": kept, "ab_tests": tests}})

    others = {f"guest{n}.yaml": profile(10) for n in range(count["profiles"])}
    return others | {"default.yaml": profile(count["memories"])}


def add_recording(folder, name, days=0):
    files = [f"{name}.{axis}.funscript" for axis in ("alpha", "beta", "volume")]
    for file in files:
        (folder / file).write_text('{"actions":[{"at":0,"pos":0},{"at":60000,"pos":50}]}')
    started_at = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days)).isoformat()
    meta = {"version": 1, "name": name, "started_at": started_at, "duration_s": 60, "files": files}
    (folder / f"{name}.meta.json").write_text(json.dumps(meta))


def generate(folder, scale):
    """Fills `folder`, and returns the sections of settings that name what is in it."""
    dice, count = random.Random(0), {name: max(2, round(usual * scale)) for name, usual in USUAL.items()}
    for name, make in {"vault": _notes, "patterns": _patterns, "profiles": _profiles}.items():
        Project(folder / name, make(dice, count), git=False)
    repository = Project(folder / "shop", _source(dice, count))
    repository.git("add", ".")
    repository.git("commit", "--message", "Begin")
    brain.fill(write_original(folder / "brain.sqlite"), count["summaries"], count["ADRs"])
    write_original(folder / "other.sqlite")
    list(recorder.record(folder / "sessions", count["minutes of the long recording"] / 60))
    for number in range(count["recordings"]):
        add_recording(folder / "sessions", f"take{number}", number)
    (folder / "restim.ini").write_text(INI)
    return {
        "notes": {"vault": folder / "vault"},
        "code": {"repos": [folder / "shop"], "summaries": 0},
        "brain": {"db_path": folder / "brain.sqlite"},
    }
