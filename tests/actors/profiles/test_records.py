import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from actors.profiles.api import Memory, Profile, Tags
from actors.profiles.exploration import VARIABLES, exploration
from actors.profiles.recall import recall
from actors.profiles.store import Store
from actors.profiles.text import Texts
from actors.user_folder import yaml_text
from bus import BusError

FILE = """\
name: sam
created_at: 2026-01-02T03:04:05+00:00
updated_at: '2026-01-02T03:04:05+00:00'
preferred_volume_range: [0.1, 0.4]
preferred_carrier_hz: 700
preferred_pulse_hz: null
notes: no
tags:
  since: 2020-05-06
  count: 3
  huge: 999999999999999999999999999999
  memories:
  - {id: 1, text: Größer, category: anything, mood: calm}
  ab_tests:
  - {test_id: t, variable: carrier_freq, option_a: {hz: 600}, option_b: {hz: '700'}, winner: A}
"""


def opened(folder, content=None):
    if content is not None:
        (folder / "sam.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    store = Store(folder)
    store.refresh()
    return store


@pytest.mark.parametrize(
    "content",
    [FILE, FILE.encode("utf-8-sig"), FILE.encode("utf-16"), FILE.replace("\n", "\r\n"), FILE.replace("tags", "Tags")],
    ids=len,
)
def test_a_file_written_by_hand_survives_an_edit(tmp_path, content):
    with opened(tmp_path, content).editing("sam") as profile:
        profile.session_count += 1
    saved = yaml.safe_load((tmp_path / "sam.yaml").read_bytes())
    assert (saved["created_at"], saved["notes"], saved["session_count"]) == ("2026-01-02T03:04:05+00:00", "no", 1)
    assert (saved["preferred_volume_range"], saved["preferred_carrier_hz"]) == ([0.1, 0.4], 700)
    assert (saved["tags"]["since"], saved["tags"]["count"]) == ("2020-05-06", 3)
    assert saved["tags"]["huge"] == "9" * 30  # No larger number crosses the bus.
    assert saved["tags"]["memories"][0].items() >= {"id": "1", "text": "Größer", "mood": "calm"}.items()
    assert saved["tags"]["ab_tests"][0]["option_b"] == {"hz": "700"}
    assert exploration(profile).tested_variables["carrier_freq"].preferred_option == {"hz": 600}
    assert not (tmp_path / ".backup").exists()


@pytest.mark.parametrize("more", ["# Mine\n", "nickname: S\n"])
def test_what_an_edit_drops_is_kept_until_the_profile_is_erased(tmp_path, more):
    store = opened(tmp_path, FILE + more)
    for _ in range(2):
        with store.editing("sam"):
            pass
    assert [file.read_text("utf-8") for file in tmp_path.glob(".backup/*/*")] == [FILE + more]
    store.delete("sam")
    assert list(tmp_path.rglob("*.yaml")) == []


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [("0.1, 0.4", "10, 40", 4), ("0.1, 0.4", "0,1, 0,4", 4), ("700\n", ".nan\n", 5), ("text: Größer, ", "", 13),
     (FILE, "", 1), ("notes: no", "notes: a: b", 7), ("notes", "---\nnotes", 8)],
)  # fmt: skip
def test_a_broken_file_is_named_by_line_and_never_overwritten(tmp_path, old, new, line):
    store = opened(tmp_path, FILE.replace(old, new))
    with pytest.raises(BusError, match=rf"sam\.yaml:{line}: "), store.editing("sam"):
        pass
    with pytest.raises(BusError, match="already"):
        store.create("Sam")
    assert [profile.name for profile in store.readable()] == ["default"]
    assert (tmp_path / "sam.yaml").read_text("utf-8") == FILE.replace(old, new)


def test_what_could_not_be_read_again_is_not_written(tmp_path):
    store, deep = opened(tmp_path, FILE), []
    for _ in range(40):
        deep = [deep]
    for value in (deep, [0] * 100_000, "x" * 2**20):
        with pytest.raises(BusError, match=r"at most|over"), store.editing("sam") as profile:
            profile.tags = Tags(big=value)
    assert store.get("sam").tags.count == 3 and (tmp_path / "sam.yaml").read_text("utf-8") == FILE


scalars = st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | st.text()
keys = st.sampled_from(["a", "A", "a-b", "a_b", "<<", "no", "1", "", "=", "x" * 200])
values = st.recursive(scalars, lambda inner: st.lists(inner | st.none()) | st.dictionaries(keys, inner), max_leaves=5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(notes=st.text(), tags=st.dictionaries(keys, values, max_size=4))
def test_what_is_saved_reads_back_the_same(tmp_path, notes, tags):
    with opened(tmp_path).editing(None) as profile:
        profile.notes, profile.tags = notes, Tags(**tags)
    assert opened(tmp_path).get(None).model_dump() == profile.model_dump()


TEXTS = [
    "Likes slow circles",
    "A slow build is best",
    "Circling felt sharp at 900 Hz",
    "喜欢缓慢的节奏",
    "Café: not today",
]


@pytest.mark.parametrize(
    ("query", "found"),
    [("", [0, 1, 2, 3, 4]), ("SLOW CIRC", [0, 1]), ("ircl", [2, 0]), ("what about a sharp circle?", [2, 0]),
     ("builds slow", [1, 0]), ("节奏", [3]), ("cafe", [4]), ("not", [4]), (": ", [4]), ("the pulse", [])],
)  # fmt: skip
def test_recall_ranks_words_and_still_finds_substrings(query, found):
    memories = [Memory(id=n, text=text) for n, text in enumerate(TEXTS)]
    assert [int(each.id) for each in recall(memories, query, None)] == found
    assert [int(each.id) for each in recall(memories, query, 1)] == (found[:1] if query else found[-1:])


def summary(*tests):
    records = [
        {"test_id": "t", "variable": (*variable, "Carrier-Freq")[0], "option_a": {"hz": a}, "option_b": {"hz": b}}
        | {"winner": winner}
        for a, b, winner, *variable in tests
    ]
    return exploration(Profile(name="p", created_at="", updated_at="", tags={"ab_tests": records}))


@pytest.mark.parametrize(
    ("tests", "preferred", "latest_pair"),
    [
        ([(6, 7, "a"), (7.0, 6, "b")], 6, (0, 2)),
        ([(6, 7, "a"), (7, 6, "a")], None, (1, 1)),
        ([(6, 7, "a"), (6, 7, "a"), (8, 9, "b")], 6, (0, 1)),
        ([(6, 7, "a"), (6, 7, "a"), (6, 7, "a"), (6, 8, "b")], 8, (0, 1)),
        ([(6, 7, "a"), (7, 8, "a"), (8, 6, "a")], None, (1, 0)),
        ([(6, 7, "b"), (8, 9, None), (8, 9, "tie")], 7, (0, 1)),
    ],
)
def test_a_win_belongs_to_its_option(tests, preferred, latest_pair):
    finding = summary(*tests).tested_variables["carrier_freq"]
    assert finding.preferred_option == (preferred and {"hz": preferred})
    assert (finding.a_wins, finding.b_wins) == latest_pair


def test_only_finished_tests_count_as_explored():
    assert summary((1, 2, None, "volume_range")).next_recommended_variable == "volume_range"
    assert summary((1, 2, "a", "volume_range")).next_recommended_variable == "carrier_freq"
    assert summary(*((1, 2, "a", variable) for variable in VARIABLES)).exploration_complete


_AWKWARD = st.lists(st.sampled_from(["\n", "  - ", "\u2028", "\x85", "'", "#", ": ", "é", "word " * 30])).map("".join)
_FREE = st.recursive(
    st.none() | st.integers() | _AWKWARD, lambda below: st.lists(below) | st.dictionaries(_AWKWARD, below), max_leaves=5
)


@settings(max_examples=60)
@given(st.lists(st.tuples(_AWKWARD, _FREE), max_size=4), _FREE)
def test_the_text_kept_of_each_record_adds_up_to_that_of_the_whole_profile(records, tag):
    def count(value):
        return 1 + sum(map(count, value.values() if isinstance(value, dict) else value if type(value) is list else ()))

    memories = [{"id": "1", "text": text, "more": more} for text, more in records]
    tests = [{"test_id": "1", "variable": text, "option_a": {text: more}, "option_b": {}} for text, more in records]
    tags, texts = Tags(memories=memories, ab_tests=tests, own=tag), Texts()
    profile = Profile(name="sam", created_at="", updated_at="", tags=tags)
    for _ in range(3):
        assert texts.of(profile) == (yaml_text(profile.model_dump()), count(profile.model_dump()))
        profile.tags.memories = [*profile.tags.memories[1:], Memory(id="2", text="New")]
        profile.tags.ab_tests.reverse()
