"""A request for each declared operation, or the reason that it has none."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec

from actors.patterns.script import Script
from actors.table import TABLE
from bus.declare import operations_in
from tests.benchmarks.brain import file_of, id_of, name_of
from tests.benchmarks.sweep.data import INI, add_recording

PARTS = {
    "system": ("bus", "launcher"),
    "notes": ("indexer", "embed"),
    "code": ("code",),
    "brain": ("brain", "llm"),
    "patterns": ("library",),
    "profiles": ("profiles",),
    "recordings": ("recorder",),
    "agent": ("agent", "sensors"),
    "device": ("device", "engine"),
}


def declared():
    """Each operation's part and spec, by its name."""
    modules = ["bus.api", "actors.launcher.api", *(row.api for row in TABLE if find_spec(row.api))]
    part_of, found = {package: part for part, packages in PARTS.items() for package in packages}, {}
    for module in modules:
        for operation in operations_in(importlib.import_module(module)):
            found.setdefault(operation.name, (part_of[module.split(".")[-2]], operation.spec))
    return found


def _nothing(call, folder):
    return None


@dataclass
class Sample:
    """`before` and `after` are not timed. They are given a way to call, and `before` may return more of the request."""

    request: dict = field(default_factory=dict)
    before: Callable = _nothing
    after: Callable = _nothing
    to: str | None = None
    scans: bool = False  # The job has to look at all the data, however short its reply.


def _calling(operation, /, **request):
    def step(call, folder):
        call(operation, **request)

    return step


def _taking(field, key, operation, /, **request):
    return lambda call, folder: {field: call(operation, **request)[key]}


def _waking(name):
    return _calling("wake_actor", name=name)


def _armed(call, folder):
    if not (state := call("engine.state"))["armed"]:
        call("arm")
    if not state["restim_playing"]:
        call("start_playback")


def _playing(call, folder):
    _armed(call, folder)
    call("play_pattern", name="leaf")


def _program(call, folder):
    _playing(call, folder)
    return call("get_program", name="leaf")


def _edited(call, folder):
    old = call("describe_pattern", name="leaf")
    return {"pattern": old | {"base_period": old["base_period"] + 1}, "replaces": old}


def _forget_new_memory(call, folder):
    call("forget", memory_id=call("recall", limit=1)[0]["id"])


def _end_recording(call, folder):
    call("delete_session", name=call("stop_session")["name"])


def _changed(operation, /, **request):
    """A change to a pattern, and a change back so that the next is a change too."""
    field, (ours, other) = request.popitem()
    return Sample(request | {field: ours}, before=_calling(operation, **request, **{field: other}))


_QUESTION, _TASK = "how does the warehouse retry an order", "fix the retry when the warehouse is busy"
_NODE, _CODE = id_of(1), "def check(order):\n    return order in stock\n"
_AROUND = {"root_node_id": _NODE, "root_name": name_of(1), "root_file": file_of(1), "callee_names": [name_of(2)]}
_PROMPT = {"messages": [{"role": "user", "content": "Hello"}]}
_LAYER, _STEPS = {"pattern_name": "leaf", "layer_name": "one"}, {"pattern_name": "sequence"}
_AXIS, _NEW_AXIS = _LAYER | {"tcode_id": "L0"}, _LAYER | {"tcode_id": "V0"}
_NEW_LAYER, _NEW_STEP = _LAYER | {"layer_name": "new"}, _STEPS | {"step_pattern": "wave", "duration": 5}
_SCRIPT = Script.of("ramp", {"VOLUME_API": [(0, 0), (60_000, 1)]}).model_dump()
_NEW_PATTERN = Sample({"name": "new"}, after=_calling("delete_pattern", name="new"))
_WITHOUT_LAYER = Sample(_NEW_LAYER, _calling("add_layer", **_NEW_LAYER))
_WITHOUT_AXIS = Sample(_NEW_AXIS, _calling("set_layer_axis", **_NEW_AXIS, frequency=1))
_WITHOUT_STEP = Sample(_STEPS | {"step_index": 3}, _calling("add_step", **_NEW_STEP))
_TEST = {"variable": "pattern", "option_a": {"name": "circle"}, "option_b": {"name": "sway"}}

_WITHOUT_REQUEST = """
list_actors get_settings reload_settings notes_status embedding_status list_repos brain_health brain_tiers get_sdlc
list_adrs brain_database list_patterns list_profiles get_active_profile list_observations list_sessions
check_setup get_sensors agent_providers agent_history agent_clear_history agent_loop_status agent_loop_stop agent_log
agent_evaluate get_status get_axes get_restim_state read_guide reload_config reload_ini engine.state engine.axes
engine.snapshot engine.funscript_names engine.program_name engine.calibrate
"""
_WHILE_ARMED = "disarm emergency_stop stop_playback engine.disarm engine.stop_restim"

SAMPLES = {
    **{name: Sample() for name in _WITHOUT_REQUEST.split()},
    **{name: Sample(before=_armed) for name in _WHILE_ARMED.split()},
    "ping": Sample(to="indexer"),
    "wake_actor": Sample({"name": "llm.0"}),
    "turn_on": Sample({"name": "code", "settings": {}}),
    # Notes
    "search_notes": Sample({"q": _QUESTION}),
    "read_note": Sample({"path": "Large"}),
    "render_note": Sample({"path": "Large"}),
    "index_notes": Sample(scans=True),
    "nearest_sections": Sample({"text": _QUESTION}, scans=True),
    # Code. Every file calls step_0_0, and its callers are counted.
    "code_context": Sample({"task": _TASK}),
    "get_context": Sample({"task": "step_0_0"}),
    "find_symbol": Sample({"symbol": "step_1_1"}),
    "get_source": Sample({"symbol": "step_1_1"}),
    "get_callers": Sample({"symbol": "step_0_0"}, scans=True),
    "get_impact": Sample({"symbol": "step_0_0"}, scans=True),
    "check_code": Sample(),
    "code_snapshot": Sample({"name": "step_0_0"}, scans=True),
    # Brain
    "ingest": Sample({"node_id": "new", "code": _CODE}, after=_calling("forget_summary", node_id="new")),
    "get_summary": Sample({"node_id": _NODE}),
    "forget_summary": Sample({"node_id": "new"}, _calling("ingest", node_id="new", code=_CODE)),
    "enrich": Sample(_AROUND),
    "explain_violation": Sample({"rule_id": "no-sql", "source_file": file_of(1), "target_name": "db.Query"}),
    "coordinate": Sample({"new_agent_id": "a", "conflicting_claims": [{"agent_id": "b", "scope": "internal"}]}),
    "prune": Sample({"content": "<nav>Home</nav>" + f"<p>{_QUESTION}, and {_TASK}.</p>" * 100}),
    "embed": Sample({"input": _QUESTION}),
    "context_packet": Sample({"phase": "development", "snapshot": _AROUND | {"task_context": _TASK}}),
    "set_phase": Sample({"phase": "development"}),
    "set_quality_mode": Sample({"mode": "standard"}),
    "record_decision": Sample({"entity_name": name_of(1), "action": "edit", "related_entities": [name_of(2)]}),
    "list_co_changes": Sample(scans=True),
    "save_adr": Sample({"id": "new", "status": "accepted", "decision": "No sharing.", "linked_files": ["cart/"]}),
    "get_adr": Sample({"id": "n1"}),
    "learn_commits": Sample({"commits": [{"id": "a1", "time": 1_770_000_000, "entities": ["Total", "Tax"]}]}),
    "brain_briefing": Sample({"files": [file_of(1)], "entity": name_of(1)}),
    "brain_import": Sample(before=lambda call, folder: {"path": str(folder / "other.sqlite")}),
    **{f"llm.{tier}.generate": Sample(_PROMPT, _waking(f"llm.{tier}")) for tier in range(4)},
    **{f"llm.{tier}.readiness": Sample(before=_waking(f"llm.{tier}")) for tier in range(4)},
    "llm.embed": Sample({"texts": [_QUESTION]}, _waking("llm.embed")),
    "list_models": Sample(before=_waking("models")),
    # Patterns
    "get_pattern": Sample({"name": "leaf"}),
    "describe_pattern": Sample({"name": "leaf"}),
    "get_program": Sample({"name": "sequence"}),
    "preview_pattern": Sample({"name": "tour"}),
    "check_patterns": Sample(scans=True),
    "create_pattern": _NEW_PATTERN,
    "create_sequence": _NEW_PATTERN,
    "snapshot_pattern": _NEW_PATTERN,
    "save_pattern": Sample(before=_edited),
    "modify_pattern": _changed("modify_pattern", name="leaf", base_period=(3, 4)),
    "delete_pattern": Sample({"name": "new"}, _calling("create_pattern", name="new")),
    "list_layers": Sample({"pattern_name": "leaf"}),
    "add_layer": Sample(_NEW_LAYER, after=_calling("delete_layer", **_NEW_LAYER)),
    "describe_layer": Sample(_LAYER),
    "modify_layer": _changed("modify_layer", **_LAYER, blend=("set", "add")),
    "delete_layer": _WITHOUT_LAYER,
    "remove_layer": _WITHOUT_LAYER,
    "move_layer": _changed("move_layer", **_LAYER, index=(0, 1)),
    "list_layer_axes": Sample(_LAYER),
    "get_layer_axis": Sample(_AXIS),
    "set_layer_axis": _changed("set_layer_axis", **_AXIS, frequency=(1, 2)),
    "modify_layer_axis": _changed("modify_layer_axis", **_AXIS, frequency=(1, 2)),
    "delete_layer_axis": _WITHOUT_AXIS,
    "remove_layer_axis": _WITHOUT_AXIS,
    "list_steps": Sample(_STEPS),
    "add_step": Sample(_NEW_STEP, after=_calling("delete_step", **_STEPS, step_index=3)),
    "get_step": Sample(_STEPS | {"step_index": 0}),
    "modify_step": _changed("modify_step", **_STEPS, step_index=0, duration=(5, 6)),
    "delete_step": _WITHOUT_STEP,
    "remove_step": _WITHOUT_STEP,
    "move_step": Sample(_STEPS | {"step_index": 0, "new_index": 1}),
    # Profiles
    "create_profile": Sample({"name": "new"}, after=_calling("delete_profile", name="new")),
    "get_profile": Sample({"name": "default"}),
    "get_profile_yaml": Sample({"name": "default"}),
    "update_profile": Sample({"name": "default", "notes": "Slow."}),
    "patch_profile": Sample({"name": "default", "session_count": 3}),
    "delete_profile": Sample({"name": "new"}, _calling("create_profile", name="new")),
    "set_active_profile": Sample({"name": "default"}),
    "count_session": Sample({"duration_s": 60}),
    "start_ab_test": Sample(_TEST),
    "record_ab_result": Sample({"winner": "a"}, _taking("test_id", "test_id", "start_ab_test", **_TEST)),
    "get_exploration_summary": Sample(scans=True),
    "remember": Sample({"text": "Prefers a slow start."}, after=_forget_new_memory),
    "recall": Sample({"query": "garden budget", "limit": 5}, scans=True),
    "forget": Sample(before=_taking("memory_id", "id", "remember", text="Prefers a slow start.")),
    "note_observation": Sample({"text": "Calm."}),
    # Recordings
    "start_session": Sample(after=_end_recording),
    "stop_session": Sample(before=_calling("start_session")),
    "get_session": Sample({"name": "long"}),
    "delete_session": Sample({"name": "new"}, lambda call, folder: add_recording(folder / "sessions", "new")),
    "get_session_curves": Sample({"name": "long"}, scans=True),
    "download_session": Sample({"name": "long"}, scans=True),
    "replay_session": Sample({"name": "long"}, _armed, scans=True),
    "replay_files": Sample(
        before=lambda call, folder: _armed(call, folder) or {"path": str(folder / "sessions" / "long")}, scans=True
    ),
    # Agent and sensors
    "get_sensor": Sample({"name": "restim_volume"}),
    "agent_chat": Sample({"message": "What is playing?"}, _calling("agent_clear_history")),
    "agent_loop_start": Sample(after=_calling("agent_loop_stop")),
    # Device
    "get_axis": Sample({"tcode_id": "L0"}),
    "arm": Sample(before=_calling("disarm")),
    "set_volume": Sample({"value": 0.3}, _armed),
    "set_axis": Sample({"tcode_id": "L0", "value": 0.4}, _armed),
    "play_pattern": Sample({"name": "sequence"}, _armed),
    "spike": Sample(before=_armed, after=_calling("disarm")),
    "stop_pattern": Sample(before=_playing),
    "start_playback": Sample(before=_armed),
    "play_script": Sample({"script": _SCRIPT}, _armed),
    "upload_ini": Sample({"file": INI}),
    "engine.arm": Sample(before=_calling("disarm")),
    "engine.set_level": Sample({"value": 0.3}, _armed),
    "engine.set_axis": Sample({"tcode_id": "L0", "value": 0.4}, _armed),
    "engine.play": Sample(before=lambda call, folder: {"source": _program(call, folder)}),
    "engine.update": Sample(before=_program),
    "engine.spike": Sample(before=_armed, after=_calling("disarm")),
    "engine.stop_pattern": Sample(before=_playing),
    "engine.start_restim": Sample(before=_armed),
}

NOT_TIMED = {
    "stay": "It never answers.",
    "watch_agent": "It streams until its caller leaves.",
    "watch_device": "It streams until its caller leaves.",
    "shut_down": "It ends the system. `synapse down` is timed.",
    "brain_reset": "It deletes the data.",
    "pull_model": "It downloads.",
    "ble_scan": "It listens to the radio for as long as it is told to.",
    "engine.halt": "It is on the stop lane alone. `emergency_stop` goes through it.",
}
