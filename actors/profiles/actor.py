"""The profiles actor."""

from collections import defaultdict, deque
from uuid import uuid4

from actors.folder_actor import FolderActor, serves
from actors.profiles import api
from actors.profiles.exploration import exploration, identity
from actors.profiles.recall import recall
from actors.profiles.store import Store, now
from actors.settings.model import Settings
from bus import BusError, Code, Empty, Place
from bus.declare import validated

_MAX_OBSERVATIONS = 100


def _merged(tags: api.Tags, given: api.Free) -> api.Tags:
    """Records are added or replaced by their id, and never dropped: that is for `forget` to do."""
    fields = tags.model_dump(exclude={"memories", "ab_tests"}) | given
    merged = validated(api.Tags, {key: value for key, value in fields.items() if value is not None})
    merged.memories = list({each.id: each for each in tags.memories + merged.memories}.values())
    merged.ab_tests = list({each.test_id: each for each in tags.ab_tests + merged.ab_tests}.values())
    return merged


class Profiles(FolderActor):
    def __init__(self, place: Place, settings: Settings) -> None:
        super().__init__(place)
        self._store = Store(settings.profiles.directory)
        self._observations: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_MAX_OBSERVATIONS))

    def refresh(self) -> None:
        self._store.refresh()

    @serves(api.LIST_PROFILES)
    def list_profiles(self, request: Empty) -> list[api.Profile]:
        return list(self._store.readable())

    @serves(api.CREATE_PROFILE)
    def create(self, request: api.NewProfile) -> api.Profile:
        return self._store.create(request.name)

    @serves(api.GET_PROFILE)
    def get(self, request: api.ProfileName) -> api.Profile:
        return self._store.get(request.name)

    @serves(api.GET_PROFILE_YAML)
    def get_yaml(self, request: api.ProfileName) -> str:
        return self._store.as_yaml(request.name)

    @serves(api.UPDATE_PROFILE)
    def update(self, request: api.Preferences) -> api.Profile:
        return self._change(request)

    @serves(api.PATCH_PROFILE)
    def patch(self, request: api.ProfileChange) -> api.Profile:
        return self._change(request)

    def _change(self, request: api.Preferences) -> api.Profile:
        with self._store.editing(request.name) as profile:
            for field, value in request.model_dump(exclude={"name", "tags"}, exclude_none=True).items():
                setattr(profile, field, value)
            if request.tags:
                profile.tags = _merged(profile.tags, request.tags)
        return profile

    @serves(api.DELETE_PROFILE)
    def delete(self, request: api.ProfileName) -> api.ProfileDeleted:
        name = self._store.delete(request.name)
        self._observations.pop(name, None)
        return api.ProfileDeleted(name=name)

    @serves(api.GET_ACTIVE_PROFILE)
    def active(self, request: Empty) -> api.Profile:
        return self._store.get(None)

    @serves(api.SET_ACTIVE_PROFILE)
    def activate(self, request: api.ProfileName) -> api.Activated:
        return api.Activated(active_profile=self._store.activate(request.name))

    @serves(api.COUNT_SESSION)
    def count_session(self, request: api.SessionCount) -> api.Profile:
        with self._store.editing(request.profile_name) as profile:
            profile.session_count += 1
            profile.total_duration_s = round(profile.total_duration_s + request.duration_s, 3)
            profile.last_session_at = now()
        return profile

    @serves(api.START_AB_TEST)
    def start_test(self, request: api.NewTest) -> api.TestStarted:
        if identity(request.option_a) == identity(request.option_b):
            raise BusError(Code.REJECTED, "The two options are the same. Vary one thing.")
        test = api.AbTest(test_id=str(uuid4()), timestamp=now(), **request.model_dump(exclude={"profile_name"}))
        with self._store.editing(request.profile_name) as profile:
            profile.tags.ab_tests.append(test)
        return api.TestStarted(test_id=test.test_id, variable=test.variable)

    @serves(api.RECORD_AB_RESULT)
    def record_result(self, request: api.TestResult) -> api.TestRecorded:
        with self._store.editing(request.profile_name) as profile:
            tests, id = profile.tags.ab_tests, request.test_id.strip()
            if (at := next((at for at, each in enumerate(tests) if each.test_id == id), None)) is None:
                raise BusError(Code.NOT_FOUND, f"{profile.name} has no such test. get_profile lists its tests.")
            tests[at] = tests[at].model_copy(update=request.model_dump(include={"winner", "notes"}, exclude_none=True))
        return api.TestRecorded(test_id=id, winner=request.winner)

    @serves(api.GET_EXPLORATION_SUMMARY)
    def summary(self, request: api.InProfile) -> api.Exploration:
        return exploration(self._store.get(request.profile_name))

    @serves(api.REMEMBER)
    def remember(self, request: api.NewMemory) -> api.Remembered:
        memory = api.Memory(id=str(uuid4()), created_at=now(), **request.model_dump(exclude={"profile_name"}))
        with self._store.editing(request.profile_name) as profile:
            profile.tags.memories.append(memory)
        return api.Remembered(id=memory.id, text=memory.text, category=memory.category)

    @serves(api.RECALL)
    def recall(self, request: api.Recall) -> list[api.Memory]:
        return recall(self._store.get(request.profile_name).tags.memories, request.query, request.limit)

    @serves(api.FORGET)
    def forget(self, request: api.MemoryId) -> api.Forgotten:
        id = request.memory_id.strip()
        with self._store.editing(request.profile_name) as profile:
            kept = [each for each in profile.tags.memories if each.id != id]
            if len(kept) == len(profile.tags.memories):
                raise BusError(Code.NOT_FOUND, f"{profile.name} has no such memory. recall lists them with their ids.")
            profile.tags.memories = kept
        return api.Forgotten(id=id)

    @serves(api.NOTE_OBSERVATION)
    def note(self, request: api.Observation) -> api.Noted:
        self._observations[self._store.get(request.profile_name).name].append(request.text)
        return api.Noted(text=request.text)

    @serves(api.LIST_OBSERVATIONS)
    def observations(self, request: api.InProfile) -> list[str]:
        return list(self._observations[self._store.get(request.profile_name).name])
