"""What the declarations become."""

import os
import time

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bus import Effect
from bus.declare import Spec, operations_in
from gateway import mcp_door
from gateway.declared import every_api
from gateway.mcp_roots import folders_in
from gateway.mcp_tools import result, tool
from gateway.toolsets import BUILT_IN
from tests.support.system import wait_for

SPECS = [operation.spec for api in every_api().values() for operation in operations_in(api) if operation.toolset]
TOOLS = {spec.name: tool(spec).model_dump(by_alias=True, exclude_none=True) for spec in SPECS}
KEYWORDS = st.sampled_from(["type", "properties", "items", "anyOf", "$ref", "$defs", "default", "maxLength", "a"])
ANYTHING = st.recursive(
    st.sampled_from([None, True, 1, "", "object", "array", "null", "#/$defs/a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3),
)
SCHEMAS = st.dictionaries(KEYWORDS, ANYTHING)


def test_the_built_in_toolsets_are_those_that_are_declared():
    assert {spec.toolset for spec in SPECS} == BUILT_IN


@pytest.mark.parametrize(
    ("name", "hints"),
    [
        ("search_notes", {"readOnlyHint": True, "openWorldHint": False}),
        ("emergency_stop", {"destructiveHint": False, "idempotentHint": True, "openWorldHint": False}),
        ("note_observation", {"destructiveHint": False, "openWorldHint": False}),
        ("delete_pattern", {"destructiveHint": True, "openWorldHint": False}),
        ("set_volume", {"destructiveHint": True, "openWorldHint": True}),
    ],
)
def test_hints_follow_the_effect(name, hints):
    assert TOOLS[name]["annotations"] == hints


def test_a_list_is_structured_under_result_and_described_there():
    hits = [{"title": "Tea", "line": 1, "note": None}]
    schema, structured = TOOLS["search_notes"]["outputSchema"], result(hits).structured_content
    assert structured == {"result": hits}
    jsonschema.validate(structured, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"result": [{"line": "one"}]}, schema)


def test_text_is_not_sent_twice():
    assert "outputSchema" not in TOOLS["get_context"] and result("text").structured_content is None


@given(SCHEMAS, st.sampled_from([{}, {"type": "object"}, {"type": "array"}]), SCHEMAS)
def test_any_declaration_gives_an_output_schema_that_is_valid_and_admits_a_failure(reply, kind, field):
    request = {"type": "object", "properties": {"a": field}}
    odd = Spec(name="odd", description="", effect=Effect.READ, request=request, reply=reply | kind)
    if schema := tool(odd).output_schema:
        jsonschema.validate({"error": "Why.", "code": "invalid"}, schema)


@pytest.mark.parametrize("uri", ["https://localhost/a", "file://elsewhere/a", "file:///a%00b", "a", 7])
def test_a_root_that_is_no_local_folder_is_passed_over(uri, tmp_path):
    assert folders_in({"roots": [{"uri": uri}, {"uri": tmp_path.as_uri()}]}) == [tmp_path.resolve()]
    assert folders_in(uri) == []


def test_a_home_remembers_for_two_weeks_that_mcp_was_used(system, monkeypatch):
    monkeypatch.setenv("SYNAPSE_HOME", str(system.home))
    system.http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"}).raise_for_status()
    wait_for(mcp_door.used_lately)
    os.utime(system.home / "mcp.used", (0, time.time() - 15 * 86_400))
    assert not mcp_door.used_lately()
