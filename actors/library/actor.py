"""The library actor: reads and edits patterns, and says when one has changed."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from actors.engine import api as engine
from actors.folder_actor import FolderActor, serves
from actors.library import api, edits
from actors.library.preview import curves
from actors.library.reading import file_form, read_entry
from actors.library.store import Store
from actors.library.watch import stirrings
from actors.patterns.model import Layer, Oscillator, Pattern, Program, Step
from actors.patterns.timeline import program_of
from actors.settings.model import Settings
from actors.yaml_file import Document
from bus import BusError, Code, Empty, Place, handles, log
from bus.declare import ReplyT, validated

_SNAPSHOT = "snapshot"


def _detail(layer: Layer) -> api.LayerDetail:
    return api.LayerDetail(**dict(layer), axis_count=len(layer.axes))


def _from_file_form(fields: dict[str, Any] | None, default_name: str) -> tuple[Pattern, list[str]]:
    """With its warnings."""
    entry = read_entry(Document(Path(), fields), default_name)
    if entry.pattern is None:
        raise BusError(Code.INVALID, "\n".join([fault.cause for fault in entry.faults if fault.fatal][:5]))
    return entry.pattern, [fault.cause for fault in entry.faults]


class Library(FolderActor):
    def __init__(self, place: Place, settings: Settings) -> None:
        super().__init__(place)
        self._settings, self._store = settings, Store(settings.patterns.directory)
        self._published = self._checked = 0
        self._logged: set[str] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.alongside(self._watch()):
            yield

    async def _watch(self) -> None:
        async for _ in stirrings(self._store.folder.path):
            with suppress(BusError):  # Each call says why the folder cannot be read.
                await self.work(self._log_new_problems)

    def _log_new_problems(self) -> None:
        if self._checked != self._store.revision:
            problems = list(map(str, self._store.problems()))
            for problem in [each for each in problems if each not in self._logged][:100]:
                log.warning("a pattern file has a problem", problem=problem)
            self._checked, self._logged = self._store.revision, set(problems)

    def refresh(self) -> None:
        self._store.refresh()

    async def work(self, job: Callable[[], ReplyT], *, refresh: bool = True) -> ReplyT:
        try:
            return await super().work(job, refresh=refresh)
        finally:
            if self._published != self._store.revision:
                self._published = self._store.revision
                self.bus.publish(api.CHANGED, Empty())

    def _warnings(self, name: str) -> list[str]:
        return [problem.cause for problem in self._store.problems_of(name)]

    @serves(api.LIST_PATTERNS)
    def list_patterns(self, request: Empty) -> list[api.PatternSummary]:
        return [
            api.PatternSummary(**dict(pattern), layer_count=len(pattern.layers), step_count=len(pattern.steps))
            for _, pattern in sorted(self._store.patterns.items())
        ]

    @serves(api.GET_PATTERN)
    def get_pattern(self, request: api.PatternName) -> api.PatternDetail:
        pattern = self._store.get(request.name)
        return api.PatternDetail(**dict(pattern) | {"layers": list(map(_detail, pattern.layers))})

    @serves(api.DESCRIBE_PATTERN)
    def describe_pattern(self, request: api.PatternName) -> dict[str, Any]:
        return file_form(self._store.get(request.name))

    @serves(api.GET_PROGRAM)
    def program(self, request: api.PatternName) -> Program:
        return self._store.program(request.name)

    @serves(api.CHECK_PATTERNS)
    def check(self, request: Empty) -> list[api.Problem]:
        return self._store.problems()

    @serves(api.PREVIEW_PATTERN)
    def preview(self, request: api.Preview) -> api.Curves:
        if request.name is not None:
            program, warnings = self._store.program(request.name), self._warnings(request.name)
        else:
            pattern, warnings = _from_file_form(request.pattern, "(preview)")
            program = program_of(pattern.name, self._store.patterns | {pattern.name: pattern})
        drawn = curves(program, self._settings, request.duration_s, request.points)
        return drawn.model_copy(update={"warnings": warnings})

    @serves(api.CREATE_PATTERN)
    def create_pattern(self, request: api.NewPattern) -> api.PatternName:
        self._store.create(Pattern(**edits.given(request, Pattern)))
        return api.PatternName(name=request.name)

    @serves(api.CREATE_SEQUENCE)
    def create_sequence(self, request: api.NewSequence) -> api.PatternName:
        self._store.create(Pattern(**edits.given(request, Pattern), is_sequence=True))
        return api.PatternName(name=request.name)

    @handles(api.SNAPSHOT_PATTERN)
    async def snapshot(self, request: api.NewSnapshot) -> api.Snapshot:
        instances = list(self._settings.restim.enabled) if self._settings.restim else []
        instance = request.instance or ("primary" if "primary" in instances else instances[0])
        if instance not in instances:
            raise BusError(Code.NOT_FOUND, f"There is no instance {instance[:50]}. There is: {', '.join(instances)}.")
        held = await self.bus.call(engine.SNAPSHOT, Empty(), to=engine.PREFIX + instance)
        layer = validated(Layer, {"name": _SNAPSHOT, "axes": held.axes})
        pattern = Pattern(
            name=request.name, description=request.description or f"A snapshot of {instance}.", layers=[layer]
        )

        def save() -> None:  # It may replace an earlier snapshot, and nothing else.
            old = self._store.patterns.get(pattern.name)
            self._store.create(pattern, replace=old is not None and [each.name for each in old.layers] == [_SNAPSHOT])

        await self.work(save)
        return api.Snapshot(name=pattern.name)

    @serves(api.SAVE_PATTERN)
    def save_pattern(self, request: api.WholePattern) -> api.PatternSaved:
        pattern, warnings = _from_file_form(request.pattern, "")
        if request.replaces is None:
            validated(api.NewPattern, {"name": pattern.name})  # It becomes a file's name.
            self._store.create(pattern)
        else:
            with self._store.editing(pattern.name) as saved:
                if file_form(saved) != request.replaces:
                    advice = "Save yours under another name, or discard your edits."
                    raise BusError(Code.CONFLICT, f"{pattern.name} was changed since you read it. {advice}")
                for field, value in pattern:
                    setattr(saved, field, value)
        return api.PatternSaved(name=pattern.name, warnings=[*dict.fromkeys(warnings + self._warnings(pattern.name))])

    @serves(api.MODIFY_PATTERN)
    def modify_pattern(self, request: api.PatternChange) -> api.PatternName:
        with self._store.editing(request.name) as pattern:
            for field, value in request.model_dump(exclude={"name"}, exclude_none=True).items():
                setattr(pattern, field, value)
        return api.PatternName(name=pattern.name)

    @serves(api.DELETE_PATTERN)
    def delete_pattern(self, request: api.PatternName) -> api.PatternDeleted:
        name = self._store.delete(request.name)
        users = [each.name for each in self._store.patterns.values() if any(s.pattern == name for s in each.steps)]
        warnings = [f"{user} has a step that names {name}, and cannot be played now." for user in users]
        return api.PatternDeleted(status="deleted", name=name, warnings=warnings)

    @serves(api.LIST_LAYERS)
    def list_layers(self, request: api.InPattern) -> list[api.LayerSummary]:
        return [api.LayerSummary(**dict(_detail(layer))) for layer in self._store.get(request.pattern_name).layers]

    @serves(api.ADD_LAYER)
    def add_layer(self, request: api.NewLayer) -> api.LayerSaved:
        with self._store.editing(request.pattern_name) as pattern:
            edits.add_layer(pattern, Layer(name=request.layer_name or "", **edits.given(request, Layer)))
        name = self._store.get(pattern.name).layers[-1].name
        return api.LayerSaved(layer_name=name, warnings=self._warnings(pattern.name))

    def _layer(self, request: api.InLayer) -> Layer:
        return edits.layer_in(self._store.get(request.pattern_name), request.layer_name)

    @serves(api.DESCRIBE_LAYER)
    def describe_layer(self, request: api.InLayer) -> api.LayerDetail:
        return _detail(self._layer(request))

    @serves(api.MODIFY_LAYER)
    def modify_layer(self, request: api.LayerChange) -> api.LayerSaved:
        with self._store.editing(request.pattern_name) as pattern:
            layer = edits.layer_in(pattern, request.layer_name)
            layer.blend = request.blend or layer.blend
            edits.rename_layer(pattern, layer, request.new_name or layer.name)
        return api.LayerSaved(layer_name=layer.name, warnings=self._warnings(pattern.name))

    @serves(api.DELETE_LAYER)
    def delete_layer(self, request: api.InLayer) -> api.Gone:
        return api.Gone(status="deleted", warnings=self._drop_layer(request))

    @serves(api.REMOVE_LAYER)
    def remove_layer(self, request: api.InLayer) -> api.Gone:
        return api.Gone(status="removed", warnings=self._drop_layer(request))

    def _drop_layer(self, request: api.InLayer) -> list[str]:
        with self._store.editing(request.pattern_name) as pattern:
            del pattern.layers[edits.layer_index(pattern, request.layer_name)]
        return self._warnings(pattern.name)

    @serves(api.MOVE_LAYER)
    def move_layer(self, request: api.LayerMove) -> api.Placed:
        with self._store.editing(request.pattern_name) as pattern:
            index = edits.move(pattern.layers, edits.layer_index(pattern, request.layer_name), request.index)
        return api.Placed(index=index, warnings=self._warnings(pattern.name))

    @serves(api.LIST_LAYER_AXES)
    def list_axes(self, request: api.InLayer) -> dict[str, Oscillator]:
        return self._layer(request).axes

    @serves(api.GET_LAYER_AXIS)
    def get_axis(self, request: api.InAxis) -> Oscillator:
        return edits.oscillator_in(self._layer(request), request.tcode_id)

    @serves(api.SET_LAYER_AXIS)
    def set_axis(self, request: api.NewAxis) -> api.AxisSaved:
        with self._store.editing(request.pattern_name) as pattern:
            layer = edits.layer_in(pattern, request.layer_name)
            layer.axes[request.tcode_id] = Oscillator(**edits.given(request, Oscillator))
        return api.AxisSaved(tcode_id=request.tcode_id, warnings=self._warnings(pattern.name))

    @serves(api.MODIFY_LAYER_AXIS)
    def modify_axis(self, request: api.AxisChange) -> api.AxisSaved:
        with self._store.editing(request.pattern_name) as pattern:
            layer = edits.layer_in(pattern, request.layer_name)
            old = edits.oscillator_in(layer, request.tcode_id)
            layer.axes[request.tcode_id] = edits.changed_oscillator(old, edits.given(request, Oscillator))
        return api.AxisSaved(tcode_id=request.tcode_id, warnings=self._warnings(pattern.name))

    @serves(api.DELETE_LAYER_AXIS)
    def delete_axis(self, request: api.InAxis) -> api.Gone:
        return api.Gone(status="deleted", warnings=self._drop_axis(request))

    @serves(api.REMOVE_LAYER_AXIS)
    def remove_axis(self, request: api.InAxis) -> api.Gone:
        return api.Gone(status="removed", warnings=self._drop_axis(request))

    def _drop_axis(self, request: api.InAxis) -> list[str]:
        with self._store.editing(request.pattern_name) as pattern:
            layer = edits.layer_in(pattern, request.layer_name)
            edits.oscillator_in(layer, request.tcode_id)
            del layer.axes[request.tcode_id]
        return self._warnings(pattern.name)

    @serves(api.LIST_STEPS)
    def list_steps(self, request: api.InPattern) -> list[api.StepDetail]:
        steps = self._store.get(request.pattern_name).steps
        return [api.StepDetail(**dict(step), index=index) for index, step in enumerate(steps)]

    @serves(api.ADD_STEP)
    def add_step(self, request: api.NewStep) -> api.Placed:
        with self._store.editing(request.pattern_name) as pattern:
            edits.add_step(pattern, Step(**edits.given(request, Step)))
        return api.Placed(index=len(pattern.steps) - 1, warnings=self._warnings(pattern.name))

    @serves(api.GET_STEP)
    def get_step(self, request: api.InStep) -> api.StepDetail:
        step = edits.step_in(self._store.get(request.pattern_name), request.step_index)
        return api.StepDetail(**dict(step), index=request.step_index)

    @serves(api.MODIFY_STEP)
    def modify_step(self, request: api.StepChange) -> api.Placed:
        with self._store.editing(request.pattern_name) as pattern:
            old = edits.step_in(pattern, request.step_index)
            pattern.steps[request.step_index] = old.model_copy(update=edits.given(request, Step))
        return api.Placed(index=request.step_index, warnings=self._warnings(pattern.name))

    @serves(api.DELETE_STEP)
    def delete_step(self, request: api.InStep) -> api.Gone:
        return api.Gone(status="deleted", warnings=self._drop_step(request))

    @serves(api.REMOVE_STEP)
    def remove_step(self, request: api.InStep) -> api.Gone:
        return api.Gone(status="removed", warnings=self._drop_step(request))

    def _drop_step(self, request: api.InStep) -> list[str]:
        with self._store.editing(request.pattern_name) as pattern:
            edits.step_in(pattern, request.step_index)
            del pattern.steps[request.step_index]
        return self._warnings(pattern.name)

    @serves(api.MOVE_STEP)
    def move_step(self, request: api.StepMove) -> api.Placed:
        with self._store.editing(request.pattern_name) as pattern:
            edits.step_in(pattern, request.step_index)
            index = edits.move(pattern.steps, request.step_index, request.new_index)
        return api.Placed(index=index, warnings=self._warnings(pattern.name))
