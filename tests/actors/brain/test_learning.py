import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.brain import learning, store
from actors.brain.api.records import Decision

NOW, DAY = 1_800_000_000, 86_400


def decide(db, entity, related=(), times=1, at=NOW, **more):
    for _ in range(times):
        learning.record(db, Decision(entity_name=entity, related_entities=related, **more), at, learn=True)


def confidences(db, trigger, at=NOW, project=""):
    return {each.co_change: each.confidence for each in learning.patterns(db, trigger, project, 20, at)}


def test_support_counts_and_each_direction_has_its_own_confidence(db):
    decide(db, "A", ["Often"], times=17)
    decide(db, "A", ["Once", "Once", "A", ""])
    assert list(confidences(db, "A").items()) == [("Often", 0.85), ("Once", 0.05)]
    assert confidences(db, "Once") == {"A": pytest.approx(1 / 3, abs=1e-3)}


def test_recent_work_outranks_old_and_confidence_fades_with_no_news(db):
    decide(db, "A", ["Old"], times=8, at=NOW - 360 * DAY)
    decide(db, "A", ["New"], times=2)
    assert list(confidences(db, "A")) == ["New", "Old"]
    assert confidences(db, "A", NOW + 180 * DAY)["New"] < confidences(db, "A")["New"] / 2


def test_reverted_work_counts_against(db):
    for entity in ("Kept", "Undone", "Alone"):
        decide(db, entity, [f"With{entity}"], times=4)
    decide(db, "Undone", ["WithUndone", "Never"], outcome="Reverted")
    decide(db, "Alone", outcome="reverted")
    assert confidences(db, "Undone") == {"WithUndone": 0.5}
    assert 0.5 < confidences(db, "Alone")["WithAlone"] < confidences(db, "Kept")["WithKept"]


def test_one_agents_edits_in_one_sitting_are_related_without_being_told(db):
    for entity, agent, action, seconds in [
        ("LongAgo", "ann", "edit", -3600),
        ("Read", "ann", "review", -30),
        ("Theirs", "bob", "edit", -20),
        ("Before", "ann", "edit", -10),
        ("Now", "ann", "edit", 0),
    ]:
        decide(db, entity, at=NOW + seconds, agent_id=agent, action=action)
    assert list(confidences(db, "Now")) == ["Before"]


def test_a_project_sees_its_own_patterns_and_the_shared_ones(db):
    for project in ("", "mine", "theirs"):
        decide(db, "A", [project or "shared"], project=project)
    assert set(confidences(db, "A", project="mine")) == {"shared", "mine"}


names = st.sampled_from("ABCD")
outcomes = st.sampled_from(["", "success", "violation", "reverted"])


def test_confidence_stays_between_zero_and_one_and_the_list_is_in_its_order(db):
    @given(st.lists(st.tuples(names, st.lists(names), outcomes, st.integers(0, 2000)), max_size=20))
    def holds(events):
        store.reset(db)
        for entity, related, outcome, seconds in events:
            decide(db, entity, related, at=NOW - seconds, outcome=outcome, agent_id="ann", action="edit")
        found = [each.confidence for each in learning.patterns(db, "", "", 100, NOW)]
        assert found == sorted(found, reverse=True) and all(0 < each < 1 for each in found)

    holds()


def test_only_a_phase_has_other_spellings():
    decision = Decision(entity_name="a", phase=" Release", action="Release", outcome="production")
    assert (decision.phase, decision.action, decision.outcome) == ("deployment", "release", "production")
