"""What the brain remembers: the phase, decisions, patterns and ADRs."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from actors.brain.api.base import Choice, GivenName, Name, PhaseChoice, Request, if_any, items
from actors.brain.terms import AnyMode, AnyPhase, Mode, Phase
from bus import Model

Text = Annotated[str, Field(max_length=100_000)]


class InProject(Request):
    project: Name = Field("", description="The first part of its node ids. Empty: every project.")


class SetPhase(InProject):
    phase: AnyPhase
    agent_id: Name = ""


class SetMode(InProject):
    spellings: ClassVar = {"quality_mode": "mode"}

    mode: AnyMode
    agent_id: Name = ""


class Sdlc(Model):
    phase: Phase
    quality_mode: Mode
    mode: Mode
    updated_at: str
    updated_by: str = if_any()


class Decision(InProject):
    entity_name: GivenName
    agent_id: Name = ""
    phase: PhaseChoice = ""
    action: Choice = Field("", description="edit, test, review or fix_violation.")
    related_entities: list[Name] = items(1000)
    outcome: Choice = Field("", description="success, violation or reverted.")
    notes: Text = ""


class Done(Model):
    status: str


def _limit_or_default(value: Any) -> int:
    try:
        return min(int(value), 10**9) if int(value) > 0 else 20
    except (TypeError, ValueError, OverflowError):
        return 20


class PatternQuery(InProject):
    trigger: Name = ""
    limit: Annotated[int, BeforeValidator(_limit_or_default)] = 20


class Pattern(Model):
    trigger: str
    co_change: str
    reason: str = if_any()
    confidence: float
    co_count: int


class Patterns(Model):
    patterns: list[Pattern]
    count: int


class AdrId(Request):
    id: GivenName


class NewAdr(AdrId, InProject):
    title: Text = ""
    status: Choice = Field("", description="proposed (the default), accepted, deprecated or superseded.")
    context: Text = ""
    decision: Text = ""
    consequences: Text = ""
    linked_files: list[Name] = Field(default_factory=list, max_length=1000, description="Paths, folders or globs.")


class Adr(Model):
    id: str
    title: str
    status: str
    context: str = if_any()
    decision: str
    consequences: str = if_any()
    linked_files: list[str] = if_any([])
    project: str = if_any()
    created_at: str
    updated_at: str


class AdrQuery(InProject):
    file: Name = Field("", description="Only the accepted ADRs that apply to this file.")


class Adrs(Model):
    adrs: list[Adr]
    count: int
    file_filter: str = if_any()


class Commit(Model):
    id: GivenName
    time: int
    entities: list[Name] = items(100)


class Commits(InProject):
    commits: list[Commit] = items()


class BriefingQuery(InProject):
    files: list[Name] = items(20)
    entity: Name = ""


class Briefing(Model):
    adrs: list[Adr]
    patterns: list[Pattern]


class File(Model):
    path: str


class Counts(Model):
    counts: dict[str, int]
