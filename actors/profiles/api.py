"""Profiles, with their memories and A/B tests. They only keep records: nothing here limits or plays output."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, JsonValue, StringConstraints

from actors.device.api import TOOLSET
from actors.patterns.model import Number, Unit
from actors.settings.base import AnyCase
from actors.user_folder import FileName
from bus import Effect, Empty, Model, Operation

DEFAULT_PROFILE = "default"


def _rising(bounds: list[float]) -> list[float]:
    if bounds[0] > bounds[1]:
        raise ValueError("should give the lower volume first")
    return bounds


VolumeRange = Annotated[list[Unit], Field(min_length=2, max_length=2), AfterValidator(_rising)]
Amount = Annotated[float, Field(ge=0, le=1e12), Number]
Count = Annotated[int, Field(ge=0, le=10**12), Number]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]
Category = Annotated[Literal["preference", "reaction", "observation", "todo", "general"], AnyCase]
Winner = Annotated[Literal["a", "b"], AnyCase]
Free = dict[str, JsonValue]


class _Record(Model):
    """Keeps keys that it does not know, and takes any category or winner that a file has."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class Memory(_Record, frozen=True):
    id: str
    text: str
    category: str = "general"
    created_at: str = ""
    session_name: str | None = None


class AbTest(_Record, frozen=True):
    test_id: str
    timestamp: str = ""
    variable: str
    option_a: Free
    option_b: Free
    winner: str | None = None
    notes: str | None = ""


class Tags(_Record):
    memories: list[Memory] = Field(default_factory=list, exclude_if=lambda records: not records)
    ab_tests: list[AbTest] = Field(default_factory=list, exclude_if=lambda records: not records)


class Profile(Model):
    name: str
    created_at: str
    updated_at: str
    preferred_volume_range: VolumeRange = [0.2, 0.6]  # noqa: RUF012
    preferred_patterns: list[str] = Field(default_factory=list)
    disliked_patterns: list[str] = Field(default_factory=list)
    preferred_carrier_hz: Amount | None = None
    preferred_pulse_hz: Amount | None = None
    preferred_base_period_s: Amount | None = None
    session_count: Count = 0
    total_duration_s: Amount = 0
    last_session_at: str | None = None
    notes: str = ""
    tags: Tags = Field(default_factory=Tags)


class ProfileName(Model):
    name: str


class NewProfile(Model):
    name: FileName


class Preferences(ProfileName):
    preferred_volume_range: VolumeRange | None = None
    preferred_patterns: list[str] | None = None
    disliked_patterns: list[str] | None = None
    preferred_carrier_hz: Amount | None = None
    preferred_pulse_hz: Amount | None = None
    preferred_base_period_s: Amount | None = None
    notes: str | None = None
    tags: Free | None = Field(None, description="Merged into the present tags; null removes one")


class ProfileChange(Preferences):
    session_count: Count | None = None
    total_duration_s: Amount | None = None
    last_session_at: str | None = None


class ProfileDeleted(ProfileName):
    status: Literal["deleted"] = "deleted"


class Activated(Model):
    status: Literal["ok"] = "ok"
    active_profile: str


class InProfile(Model):
    profile_name: str | None = Field(None, description="The active profile if left out")


class SessionCount(InProfile):
    duration_s: Amount


class NewTest(InProfile):
    variable: Text
    option_a: Free
    option_b: Free


class TestStarted(Model):
    test_id: str
    variable: str


class TestResult(InProfile):
    test_id: str
    winner: Winner
    notes: str | None = Field(None, max_length=10_000)


class TestRecorded(Model):
    status: Literal["recorded"] = "recorded"
    test_id: str
    winner: str


class Standing(Model):
    option: Free
    wins: int
    losses: int


class Finding(Model):
    test_count: int = Field(description="Finished tests")
    a_wins: int = Field(description="Of the latest test's option_a over its option_b, in all tests of that pair")
    b_wins: int
    preferred_option: Free | None = Field(description="Null on a tie")
    options: list[Standing] = Field(description="Best first")


class Exploration(Model):
    profile: str
    tested_variables: dict[str, Finding]
    next_recommended_variable: str | None
    exploration_complete: bool


class Observation(InProfile):
    text: Text


class NewMemory(Observation):
    category: Category = "general"
    session_name: str | None = Field(None, max_length=200)


class Remembered(Model):
    id: str
    text: str
    category: str


class Recall(InProfile):
    query: str = Field("", max_length=1000)
    limit: int | None = Field(None, ge=1, description="The best matches or, with no query, the latest memories")


class MemoryId(InProfile):
    memory_id: str


class Forgotten(Model):
    status: Literal["deleted"] = "deleted"
    id: str


class Noted(Model):
    status: Literal["noted"] = "noted"
    text: str


_ALL, _ONE = "/api/profiles", "/api/profiles/{name}"
_READ, _WRITE = Effect.READ, Effect.WRITE

# fmt: off
LIST_PROFILES = Operation(
    "list_profiles", "Every profile: a person's preferences, memories and A/B tests.",
    Empty, list[Profile], _READ, route=f"GET {_ALL}", toolset=TOOLSET)
CREATE_PROFILE = Operation(
    "create_profile", "Make a profile.",
    NewProfile, Profile, _WRITE, route=f"POST {_ALL}", status=201)
GET_PROFILE = Operation(
    "get_profile", "One profile. `default` is always there.",
    ProfileName, Profile, _READ, route=f"GET {_ONE}", toolset=TOOLSET)
GET_PROFILE_YAML = Operation(
    "get_profile_yaml", "One profile, as YAML.",
    ProfileName, str, _READ, resource="synapse://profile/{name}", media_type="application/yaml")
UPDATE_PROFILE = Operation(
    "update_profile", "Change the preferences that are given. Memories and A/B tests are kept.",
    Preferences, Profile, _WRITE, toolset=TOOLSET)
PATCH_PROFILE = Operation(
    "patch_profile", "Change the fields that are given. Memories and A/B tests are kept.",
    ProfileChange, Profile, _WRITE, route=f"PATCH {_ONE}")
DELETE_PROFILE = Operation(
    "delete_profile", "Erase a profile. `default` starts again empty.",
    ProfileName, ProfileDeleted, _WRITE, route=f"DELETE {_ONE}")
GET_ACTIVE_PROFILE = Operation(
    "get_active_profile", "The profile that memories go to.",
    Empty, Profile, _READ, route="GET /api/active-profile")
SET_ACTIVE_PROFILE = Operation(
    "set_active_profile", "Choose the profile that memories go to.",
    ProfileName, Activated, _WRITE, route="PUT /api/active-profile", toolset=TOOLSET)
COUNT_SESSION = Operation(
    "count_session", "Add a finished recording to a profile's count, total and last time.",
    SessionCount, Profile, _WRITE)

START_AB_TEST = Operation(
    "start_ab_test", "Note that two options are being compared. It plays nothing. Vary one thing, for 30-60 s each.",
    NewTest, TestStarted, _WRITE, toolset=TOOLSET)
RECORD_AB_RESULT = Operation(
    "record_ab_result", "Note which option the person preferred.",
    TestResult, TestRecorded, _WRITE, toolset=TOOLSET)
GET_EXPLORATION_SUMMARY = Operation(
    "get_exploration_summary", "What the finished A/B tests found, and the variable to try next.",
    InProfile, Exploration, _READ, toolset=TOOLSET)

REMEMBER = Operation(
    "remember", "Keep a preference, a reaction or an idea for later sessions.",
    NewMemory, Remembered, _WRITE, toolset=TOOLSET)
RECALL = Operation(
    "recall", "Memories that match the query, best first. With no query, all of them, oldest first.",
    Recall, list[Memory], _READ, toolset=TOOLSET)
FORGET = Operation(
    "forget", "Erase one memory.",
    MemoryId, Forgotten, _WRITE, toolset=TOOLSET)
# The agent's loop in `observe` mode has an observer's key, and this is its only memory from one check to the next.
NOTE_OBSERVATION = Operation(
    "note_observation",
    "Note something for the agent's later turns. Any key may. The last 100 are kept in memory, and never saved.",
    Observation, Noted, _READ, toolset=TOOLSET)
LIST_OBSERVATIONS = Operation(
    "list_observations", "The latest observations since Synapse started, oldest first.",
    InProfile, list[str], _READ)
# fmt: on
