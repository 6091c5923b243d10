"""What each existing client sends and reads, against a brain with no model at all."""

import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from mcp import Client

from actors.brain.store import timestamp
from tests.actors.brain.scripted import get, post
from tests.support.system import System, wait_for

GO = "// Charge bills the card. It retries once. More.\nfunc Charge(card Card) error {\n\treturn nil\n}"


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    with System(tmp_path_factory.mktemp("brain"), {"brain": {}}) as system:
        yield system


def assert_decodes(value, shape):
    """As Go does: a key of the wrong type loses the whole reply. Here each key must also be there."""
    if isinstance(shape, dict):
        for key, inner in shape.items():
            assert_decodes(value[key], inner)
    elif isinstance(shape, list):
        assert isinstance(value, list) and value
        for item in value:
            assert_decodes(item, shape[0])
    else:
        assert type(value) is shape


def test_health_says_that_no_model_can_be_loaded_and_what_to_do(system):
    health = get(system, "health")
    assert_decodes(health, {"status": str, "model": str, "version": str, "enriched_nodes": int})
    assert health["status"] == "ok" and health["available"] is False and "pull" in health["reason"]


@pytest.mark.parametrize(
    "node_id", ["shop::pay/c++/card.go::Charge", "shop::a b/%2F?#.go::(*T).Charge", "scout:web:0a"]
)
def test_the_core_reads_back_a_summary_under_an_id_with_encoded_slashes(system, node_id):
    before = get(system, "health")["enriched_nodes"]
    ingested = post(system, "ingest", node_id=node_id, node_name="Charge", node_type="function", package="pay", code=GO)
    assert ingested["node_id"] == node_id and ingested["llm_used"] is False
    path = f"/v1/summary/{quote(node_id, safe=':+')}"
    assert "bills the card" in system.brain.get(path).json()["summary"]
    assert get(system, "health")["enriched_nodes"] == before + 1
    assert system.brain.delete(path).json() == {"status": "deleted"}
    assert system.brain.get(path).status_code == 404


def test_the_core_finds_every_part_of_a_packet_under_its_own_names(system):
    post(system, "ingest", node_id="core::pay/card.go::Charge", node_name="Charge", code=GO)
    post(system, "ingest", node_id="core::pay/log.go::Audit", node_name="Audit", code="// Audit logs.\nfunc Audit()")
    post(system, "ingest", node_id="other::pay/log.go::Audit", node_name="Audit", code="// Namesake.\nfunc Audit()")
    post(system, "decision", agent_id="a", entity_name="Charge", related_entities=["Refund"], action="edit")
    post(system, "adr", id="cents", title="Cents", status="accepted", decision="No floats.", linked_files=["pay/*.go"])
    claims = [
        {"agent_id": agent, "scope": "pay", "scope_type": "package", "expires_at": timestamp(time.time() + left)}
        for agent, left in (("me", 600), ("her", 600), ("gone", -600))
    ]
    snapshot = {
        "root_node_id": "core::pay/card.go::Charge",
        "root_name": "Charge",
        "root_type": "function",
        "root_file": "pay/card.go",
        "callee_names": ["Audit", "Unknown"],
        "caller_names": None,
        "related_names": None,
        "applicable_rules": [{"rule_id": "no-sql", "severity": "error", "description": "No SQL here."}],
        "active_claims": claims,
        "has_tests": False,
        "fan_in": 9,
    }
    packet = post(system, "context-packet", agent_id="me", phase="development", enable_llm=True, snapshot=snapshot)
    gate = {"passed": bool, "checks": [str], "failures": [str], "checklist": [str], "require_tests": bool}
    hint = {"pattern": str, "description": str, "trigger": str, "co_change": str, "confidence": float}
    teammate = {"agent_id": str, "scope": str, "scope_type": str, "expires_at": str, "expires_in_seconds": int}
    assert_decodes(packet, {"quality_gate": gate, "pattern_hints": [hint], "team_status": [teammate]})
    assert_decodes(packet, {"graph_warnings": [str], "phase_guidance": str, "packet_quality": float, "agent_id": str})
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", packet["generated_at"])
    assert packet["dependency_summaries"] == {"Audit": "Audit logs. `func Audit()`"}
    assert [each["agent_id"] for each in packet["team_status"]] == ["her"]
    assert packet["active_constraints"] == snapshot["applicable_rules"]
    assert packet["adrs"] == [{"id": "cents", "title": "Cents", "decision": "No floats."}]
    assert (packet["llm_used"], packet["packet_quality"], packet["quality_gate"]["passed"]) == (False, 0.5, False)
    assert "omitted" not in packet and packet["tokens"] <= 800


def test_the_core_gets_an_explanation_and_a_suggestion_without_a_model(system):
    rule = {"rule_id": "no-db", "description": "Pages may not query.", "source_file": "web/a.go"}
    explained = post(system, "explain-violation", **rule, severity="error", to_entity="db.Query")
    assert all(part in explained["explanation"] for part in (*rule.values(), "db.Query", "error"))
    assert "db.Query" in explained["fix"] and explained["llm_used"] is False
    for file in ("free/auth/token.go", "free/auth/login.go"):
        post(system, "ingest", node_id=f"core::{file}::F", code=GO)
    claim = {
        "agent_id": "ann",
        "scope": "free/auth/login.go",
        "scope_type": "file",
        "expires_at": "0001-01-01T00:00:00Z",
    }
    plan = post(system, "coordinate", new_agent_id="bob", new_scope="free/auth", conflicting_claims=[claim])
    assert "ann" in plan["suggestion"] and plan["alternative_scope"] == "free/auth/token.go"
    assert (
        post(system, "coordinate", new_agent_id="bob", new_scope="x", conflicting_claims=None)["alternative_scope"]
        == "x"
    )
    assert "ann" in post(system, "coordinate", new_agent_id="bob", conflicting_claims=[claim])["suggestion"]


@pytest.mark.parametrize(
    "form",
    [
        {"root_name": "Pay", "all_node_ids": ["e::a.go::Card", "nobody"], "callee_names": ["Card"]},
        {"root_id": "e::a.go::Pay", "neighbors": ["e::a.go::Card"]},
        {"node_id": "e::a.go::Pay", "neighbors": [{"id": "e::a.go::Card", "name": "Card"}]},
        {"NAME": "Pay", "Neighbors": [{"node_id": "e::a.go::Card"}], "unknown": 1, "task_context": None},
    ],
)
def test_enrich_takes_each_spelling(system, form):
    stored = post(system, "ingest", node_id="e::a.go::Card", name="Card", type="struct", code="type Card struct {}")
    enriched = post(system, "enrich", **form)
    assert enriched["summaries"] == {"e::a.go::Card": stored["summary"]} and enriched["llm_used"] is False
    assert enriched["insight"].startswith("Pay") and "Card" in enriched["insight"]


def test_the_desktop_app_gets_and_posts_the_phase_in_its_own_words(system):
    assert post(system, "sdlc/phase", phase="production", project="desk")["phase"] == "deployment"
    assert get(system, "sdlc/phase")["phase"] == get(system, "sdlc")["phase"] == "deployment"
    post(system, "sdlc/phase", phase="planning", project="elsewhere")
    assert post(system, "context-packet", root_node_id="desk::a.go::F", phase="nonsense")["phase"] == "deployment"
    state = system.brain.put("/v1/sdlc/phase", json={"phase": " Testing", "agent_id": "ann"}).json()
    assert (state["phase"], state["updated_by"], get(system, "sdlc", project="desk")["phase"]) == (
        "testing",
        "ann",
        "testing",
    )
    state = system.brain.put("/v1/sdlc/mode", json={"mode": "quick"}).json()
    assert (state["phase"], state["quality_mode"], state["mode"]) == ("testing", "quick", "quick")
    tiers = get(system, "health/tiers")["tiers"]
    shape = {"status": str, "model": str, "avg_ms": int, "circuit_open": bool, "recovery_in": int}
    assert_decodes(tiers, dict.fromkeys(("sentry", "critic", "librarian", "archivist", "navigator"), shape))


def test_an_adr_is_replaced_but_for_its_creation_and_filtered_by_file(system):
    first = post(system, "adr", id="docs/1", title="Old", context="Why", linked_files=["*.rs"])
    assert first["status"] == "proposed"
    assert get(system, "adr", file="src/a.rs") == {"adrs": [], "count": 0, "file_filter": "src/a.rs"}
    second = post(system, "adr", id="docs/1", title="New", status="Accepted", linked_files=["*.rs"])
    assert second["created_at"] == first["created_at"] and "context" not in second
    assert get(system, "adr/docs%2F1") == get(system, "adr")["adrs"][0] == second
    assert get(system, "adr", file="src/a.rs")["adrs"] == [second] and "file_filter" not in get(system, "adr")
    post(system, "adr", id="docs/1", status="superseded", linked_files=["*.rs"])
    assert get(system, "adr", file="src/a.rs")["count"] == 0
    assert system.brain.get("/v1/adr/none").status_code == 404


@pytest.mark.parametrize("limit, count", [("2", 2), ("0", 20), ("-1", 20), ("many", 20), ("", 20), ("100", 25)])
def test_a_limit_that_makes_no_sense_is_twenty(system, limit, count):
    post(system, "decision", entity_name="Wide", related_entities=[f"N{n}" for n in range(25)])
    assert get(system, "patterns", trigger="Wide", limit=limit)["count"] == count


@pytest.mark.parametrize(
    "route, body",
    [
        ("ingest", ""),
        ("ingest", "{"),
        ("ingest", '{"node_id": "a", "code": ""}'),
        ("ingest", '{"node_id": 5, "code": "x"}'),
        ("enrich", "{}"),
        ("enrich", '{"root_name": "a", "neighbors": [7]}'),
        ("explain-violation", '{"rule_id": " "}'),
        ("coordinate", '{"new_scope": "a"}'),
        ("prune", '{"content": null}'),
        ("decision", '{"entity_name": "a", "related_entities": "b"}'),
        ("adr", "[]"),
        ("sdlc/phase", '{"phase": "shipping"}'),
        ("sdlc/mode", '{"mode": "fast"}'),
        ("context-packet", '{"budget": 10}'),
    ],
)
def test_bad_input_is_a_400_with_an_error(system, route, body):
    reply = system.brain.post(f"/v1/{route}", content=body)
    assert reply.status_code == 400 and reply.json()["error"]
    assert (route, body) != ("enrich", "{}") or "root_node_id" in reply.json()["error"]


def test_embedding_is_off_until_it_is_turned_on(system):
    assert [system.brain.post("/v1/embed", json=body).status_code for body in ({}, {"input": ["a"]})] == [503, 503]


@pytest.mark.anyio
async def test_the_same_operations_are_mcp_tools_but_for_reset(system):
    async with Client(f"{system.url()}/mcp?toolsets=brain") as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"ingest", "enrich", "prune", "context_packet", "record_decision", "save_adr", "set_phase"} <= names
        assert "brain_reset" not in names
        await client.call_tool("ingest", {"node_id": "mcp::a.go::Charge", "code": GO})
        result = await client.call_tool("context_packet", {"snapshot": {"root_node_id": "mcp::a.go::Charge"}})
        assert "bills the card" in json.loads(result.content[0].text)["root_summary"]


def test_no_generated_request_gets_a_server_error(system):
    schema = schemathesis.openapi.from_dict(system.brain.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) >= 20
    for operation in operations:
        modes = schemathesis.GenerationMode
        has_input = operation.body or operation.query

        @settings(
            max_examples=int(os.environ.get("EXAMPLES", 25)),
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(
            st.one_of(
                [operation.as_strategy(generation_mode=mode) for mode in (modes if has_input else [modes.POSITIVE])]
            )
        )
        def answers_properly(case):
            reply = case.call(base_url=system.url("brain"))
            assert reply.status_code < 500 or (case.path, reply.status_code) == ("/v1/embed", 503), reply.text
            case.validate_response(reply, checks=[schemathesis.checks.response_schema_conformance])

        answers_properly()


def test_what_32_writers_were_told_is_stored_survives_a_kill(system):
    acknowledged, pid = [], system.pid("brain")

    def write(writer):
        with httpx.Client(base_url=system.url("brain"), trust_env=False, verify=False, timeout=60) as http:
            for turn in range(10_000):
                name = f"w{writer}-{turn}"
                body = {"entity_name": "Killed", "related_entities": [name, "Always"]}
                reply = http.post("/v1/adr", json={"id": name}) if turn % 2 else http.post("/v1/decision", json=body)
                if reply.status_code != 200:
                    return reply.status_code
                acknowledged.append((turn % 2, name))
        return None

    with ThreadPoolExecutor(32) as pool:
        endings = pool.map(write, range(32))
        try:
            wait_for(lambda: len({name.split("-")[0] for kind, name in acknowledged if kind}) == 32, 60)
        finally:
            os.kill(pid, signal.SIGKILL)
        assert set(endings) == {503}
    system.wait_until_replaced("brain", pid)
    learnt = {
        each["co_change"]: each["co_count"]
        for each in get(system, "patterns", trigger="Killed", limit=10**6)["patterns"]
    }
    stored = {(1, adr["id"]) for adr in get(system, "adr")["adrs"]} | {(0, name) for name in learnt}
    assert set(acknowledged) <= stored
    assert learnt["Always"] == len(learnt) - 1
    assert (system.home / "brain.db").stat().st_mode & 0o077 == 0
