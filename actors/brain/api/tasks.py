"""The requests that a model helps with, and their replies."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from actors.brain.api.base import MOST_ITEMS, Choice, GivenName, Id, Name, Request, if_any, items, name_in
from bus import Model


class Answer(Model):
    llm_used: bool = Field(False, description="Whether a model wrote this, now or earlier.")


class Health(Model):
    status: Literal["ok"] = "ok"
    model: str
    available: bool = Field(description="Whether that model can be loaded.")
    version: str
    enriched_nodes: int = Field(description="Stored summaries.")
    reason: str = if_any()


class TierHealth(Model):
    status: Literal["ok", "unavailable"]
    model: str
    avg_ms: int = Field(description="Over its last 20 answers; 0 before the first.")
    circuit_open: bool = Field(description="Whether requests go without this model for now.")
    recovery_in: Literal[0] = Field(0, description="Seconds until it is tried again, which each request does.")
    reason: str = if_any()


class Tiers(Model):
    tiers: dict[str, TierHealth]


class Node(Request):
    node_id: Id


class Summary(Answer):
    summary: str
    tags: list[str] = if_any([])


class Entity(Node):
    spellings: ClassVar = {"name": "node_name", "type": "node_type"}

    code: str = Field(min_length=1, description="Source code or prose.")
    node_name: Name = ""
    node_type: Name = ""
    package: Name = ""
    file: Name = ""
    language: Name = ""

    @property
    def name(self) -> str:
        return self.node_name or name_in(self.node_id)


class Ingested(Summary):
    node_id: str


class Neighbourhood(Request):
    spellings: ClassVar = {
        "node_id": "root_node_id",
        "root_id": "root_node_id",
        "name": "root_name",
        "type": "root_type",
        "file": "root_file",
        "neighbours": "neighbors",
    }

    root_node_id: str = Field("", max_length=2000, description="Such as repo::dir/file.go::Name.")
    root_name: Name = ""
    root_type: Name = ""
    root_file: Name = ""
    root_doc: str = ""
    code: str = ""
    callee_names: list[Name] = items()
    caller_names: list[Name] = items()
    related_names: list[Name] = items()
    all_node_ids: list[Name] = items()
    task_context: str = ""
    has_tests: bool | None = None
    fan_in: int = Field(0, ge=0, le=10**9)

    @classmethod
    def completed(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if not fields.get("root_name") and isinstance(node_id := fields.get("root_node_id"), str):
            fields["root_name"] = name_in(node_id)
        neighbours = fields.get("neighbors", [])
        if not isinstance(neighbours, list) or len(neighbours) > MOST_ITEMS:
            raise ValueError(f"neighbors should be a list of up to {MOST_ITEMS} ids, names or objects")
        found: dict[str, list[str]] = {"all_node_ids": [], "related_names": []}
        for each in neighbours:
            given = {"id": each} if isinstance(each, str) else each
            neighbour = _Neighbour.model_validate(given)
            found["all_node_ids"].append(neighbour.node_id)
            found["related_names"].append(neighbour.name or name_in(neighbour.node_id))
        for key, more in found.items():
            if more and isinstance(known := fields.get(key, []), list):
                fields[key] = known + more
        return fields


class _Neighbour(Request):
    spellings: ClassVar = {"id": "node_id", "node_name": "name"}

    node_id: Name = ""
    name: Name = ""


class Enrich(Neighbourhood):
    @classmethod
    def completed(cls, fields: dict[str, Any]) -> dict[str, Any]:
        name = super().completed(fields).get("root_name", "")
        if isinstance(name, str) and not name.strip():
            raise ValueError("root_node_id or root_name is required")
        return fields


class Enriched(Answer):
    insight: str = ""
    concerns: list[str] = Field(default_factory=list)
    summaries: dict[str, str]
    corrections: list[str] = if_any([])


class Violation(Request):
    spellings: ClassVar = {"severity": "rule_severity", "to_entity": "target_name"}

    rule_id: GivenName
    rule_severity: Choice = ""
    description: str = ""
    source_file: Name = ""
    from_entity: Name = ""
    target_name: Name = ""


class Explained(Answer):
    explanation: str = ""
    fix: str = ""


class Claim(Request):
    agent_id: Name = ""
    scope: Name = ""
    scope_type: Name = ""
    expires_at: Name = ""


class Conflict(Request):
    new_agent_id: GivenName
    new_scope: Name = ""
    conflicting_claims: list[Claim] = items(1000)


class Coordinated(Answer):
    suggestion: str = ""
    alternative_scope: str = ""


class Page(Request):
    content: str = Field(min_length=1, description="Text or HTML.")


class Pruned(Answer):
    pruned: str
    original_length: int = Field(description="In UTF-8 bytes, like the other three.")
    pruned_length: int
    length_before: int
    length_after: int
    warning: str = if_any()


class Texts(Request):
    input: str | Annotated[list[str], Field(max_length=2048)] = Field("", description="One text, or a list.")


class Embedded(Model):
    embedding: list[float] = if_any([])
    embeddings: list[list[float]] = if_any([])
    dim: int
    model: str
