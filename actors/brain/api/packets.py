"""A context packet, and the request for one."""

from typing import Any, ClassVar

from pydantic import Field

from actors.brain.api.base import Choice, Name, PhaseChoice, Request, if_any, items
from actors.brain.api.tasks import Claim, Neighbourhood
from actors.brain.terms import LEAST_BUDGET, MOST_BUDGET, Mode, Phase
from bus import Model


class Rule(Request):
    rule_id: Name = ""
    severity: Choice = ""
    description: str = ""


class Snapshot(Neighbourhood):
    applicable_rules: list[Rule] = items(1000)
    active_claims: list[Claim] = items(1000)


class PacketRequest(Request):
    spellings: ClassVar = {"mode": "quality_mode", "token_budget": "budget", "max_tokens": "budget"}

    snapshot: Snapshot = Field(default_factory=lambda: Snapshot())
    agent_id: Name = ""
    phase: PhaseChoice = ""
    quality_mode: Choice = ""
    enable_llm: bool = False
    budget: int | None = Field(None, ge=LEAST_BUDGET, le=MOST_BUDGET, description="Tokens; 800 by default.")

    @classmethod
    def completed(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if "root_node_id" in fields and isinstance(snapshot := fields.get("snapshot", {}), dict):
            fields["snapshot"] = {"node_id": fields["root_node_id"], **snapshot}
        return fields


class Constraint(Model):
    rule_id: str
    severity: str
    description: str
    hint: str = if_any()


class Teammate(Model):
    agent_id: str
    scope: str
    scope_type: str
    expires_in_seconds: int = if_any(0)
    expires_at: str = if_any()


class Gate(Model):
    require_tests: bool
    require_docs: bool
    require_pr_check: bool
    checklist: list[str]
    passed: bool = Field(description="False if the snapshot shows that a requirement is not met.")
    checks: list[str] = Field(description="The checklist, under the name that the Synapses core reads.")
    failures: list[str]


class Hint(Model):
    trigger: str
    co_change: str
    reason: str = if_any()
    confidence: float
    pattern: str
    description: str


class AdrBrief(Model):
    id: str
    title: str
    decision: str


class Packet(Model):
    agent_id: str = if_any()
    entity_name: str
    entity_type: str = if_any()
    generated_at: str
    phase: Phase
    quality_mode: Mode
    root_summary: str = if_any()
    dependency_summaries: dict[str, str] = if_any({})
    insight: str = if_any()
    concerns: list[str] = if_any([])
    active_constraints: list[Constraint] = if_any([])
    adrs: list[AdrBrief] = if_any([])
    team_status: list[Teammate] = if_any([])
    quality_gate: Gate
    pattern_hints: list[Hint] = if_any([])
    phase_guidance: str = if_any()
    graph_warnings: list[str] = if_any([])
    llm_used: bool = Field(description="Whether a model ran for this request. A stored insight does not count.")
    packet_quality: float
    tokens: int = Field(description="Of this packet as JSON; never above the budget.")
    omitted: dict[str, int] = if_any({})
