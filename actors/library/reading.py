"""From a pattern file to patterns and faults, and back. One bad document never costs its neighbours."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from actors.library.lint import doubts_about, spec_of
from actors.patterns.axes import Kind
from actors.patterns.model import Layer, Oscillator, Pattern, Step, Transition
from actors.spelling import advice_on, canonical
from actors.user_folder import format_fault, yaml_text
from actors.yaml_file import MAX_VALUES, Document, FileFault, KeyPath, faults_in, parse_documents
from bus import Model

MAX_VALUES_BY_ALIASES = 150_000  # In a whole file, which can hold thousands of documents.
_ANCHOR = re.compile(r"(?<![^\s\[{,:])&[\w-]")
_DOCUMENT_START = re.compile(r"(?<![^\r\n])(?=---(?:\s|\Z))")  # YAML allows it nowhere else, even in a string.
_DIRECTIVE = re.compile(r"^%(?=YAML )", re.MULTILINE)
_NAME = re.compile(r"""^name *: *["']?([^"'#\r\n]+)""", re.MULTILINE | re.IGNORECASE)
_HEADING = re.compile(r"(---[ \t]*(#.*)?\r?\n)?([ \t]*(#.*)?\r?\n)*")
_SPELLINGS = {"centre": "center"}
_COSMETIC = ("name", "description")
_CAN_BE_LEFT_OUT = (Kind.DOSE, Kind.POSITION)  # Without its volume, a pattern may play at the whole level.
_VOLUME_WORD = re.compile(r"vo|vol|volume(_api)?")


class Fault(NamedTuple):
    line: int  # Within its document.
    cause: str
    fatal: bool


@dataclass
class Entry:
    """One document. Without a pattern it still claims its name, so that no built-in plays in its place."""

    name: str
    document: Document
    pattern: Pattern | None = None
    faults: list[Fault] = field(default_factory=list)

    def blame(self, keys: KeyPath, cause: str, *, fatal: bool = False) -> None:
        where = f"{'.'.join(keys)}: " if keys else ""
        self.faults.append(Fault(self.document.line_of(keys) or 1, f"{where}{cause}", fatal))


class Part(NamedTuple):
    text: str  # Joined, a file's parts are the file.
    lines_before: int
    entry: Entry | None  # None if there are only comments.


def read_parts(path: Path, text: str) -> list[Part]:
    parts, lines, expanded = [], 0, 0
    for each in filter(None, _DOCUMENT_START.split(text)):
        entry: Entry | None
        if not (has_aliases := _ANCHOR.search(each) and "*" in each) or expanded <= MAX_VALUES_BY_ALIASES:
            entry = _read_document(path, each)
        else:
            cause = f"aliases above expand to over {MAX_VALUES_BY_ALIASES:,} values. Move this pattern to another file."
            entry = _unread(path, each, 1, cause)
        if has_aliases and entry:
            expanded += len(entry.document.lines) or MAX_VALUES  # One that failed may have taken all that it could.
        parts.append(Part(each, lines, entry))
        lines += len(each.splitlines())
    return parts


def _unread(path: Path, text: str, line: int, cause: str) -> Entry:
    name = named[1].strip() if (named := _NAME.search(text)) else path.stem
    return Entry(name, Document(path), faults=[Fault(line, cause, fatal=True)])


@lru_cache(256)  # An edit then costs one document, not its whole file.
def _read_document(path: Path, text: str) -> Entry | None:
    try:
        documents = parse_documents(_DIRECTIVE.sub("#", text).encode(), path)
    except FileFault as fault:
        return _unread(path, text, fault.line or 1, fault.cause)
    return read_entry(documents[0], path.stem) if documents else None


def read_entry(document: Document, default_name: str) -> Entry:
    entry = Entry(default_name, document)
    fields = _tidy(document.data, Pattern, (), entry)
    if isinstance(fields, dict):
        if isinstance(name := fields.get("name", ""), str):
            fields["name"] = entry.name = name.strip() or default_name
        if cause := format_fault(fields.pop("format", None)):
            entry.blame(("format",), cause, fatal=True)
    pattern = _validate(fields, entry)
    if pattern and not any(fault.fatal for fault in entry.faults):
        entry.pattern = pattern
        for keys, cause in doubts_about(pattern):
            entry.blame(keys, cause)
    return entry


def _tidy(data: Any, model: type[Model], keys: KeyPath, entry: Entry) -> Any:
    """The known keys in our spelling, without the empty ones. What has the wrong shape is left for the model."""
    if not isinstance(data, dict):
        return data
    known = [*model.model_fields, *(["format"] if model is Pattern else [])]
    fields: dict[str, Any] = {}
    for key, value in data.items():
        name = canonical(key).replace(" ", "_")
        fields[_SPELLINGS.get(name, name)] = value
    absent = [name for name in known if name not in fields]
    for name in [name for name in fields if name not in known]:
        del fields[name]
        cause, fatal = _about_unknown(name, absent, known)
        entry.blame((*keys, name), cause, fatal=fatal)
    for name, value in fields.items():
        if name in ("layers", "steps") and isinstance(value, list):
            kind = Layer if name == "layers" else Step
            fields[name] = [_tidy(each, kind, (*keys, name, str(n)), entry) for n, each in enumerate(value)]
        elif name == "axes" and isinstance(value, dict):
            fields[name] = {id: _tidy(each, Oscillator, (*keys, name, id), entry) for id, each in value.items()}
        elif name == "transition":
            fields[name] = _tidy(value, Transition, (*keys, name), entry)
        if name in ("axes", "static_axes") and isinstance(value, dict):
            for id in (id for id in value if canonical(id) == "vo"):
                entry.blame((*keys, name, id), "has the letter O. The volume is V0, with a zero.", fatal=True)
    if "steps" in fields and fields["steps"] is None:
        fields["steps"] = []
    return {name: value for name, value in fields.items() if value is not None}


def _about_unknown(key: str, absent: list[str], known: list[str]) -> tuple[str, bool]:
    """The cause, and whether it is fatal: the default that would stand in for `amplitud` is a full swing."""
    if key.isdigit():
        return "is not a key. Write decimals with a point, not a comma.", True
    if ":" in key:
        return "is not a key. Put a space after the colon.", True
    if _VOLUME_WORD.fullmatch(key) or ((spec := spec_of(key.upper())) and spec.kind not in _CAN_BE_LEFT_OUT):
        return "is not a key here. An axis, such as V0 for the volume, goes under static_axes or a layer's axes.", True
    meant = difflib.get_close_matches(key, absent, 1, 0.75) or [
        name for name in absent if len(key) >= 3 and (name.startswith(key) or key.startswith(name))
    ]
    if meant and meant[0] not in (*_COSMETIC, "format"):
        return f"is not a key. Did you mean {meant[0]}?", True
    return f"is not a key, and is ignored. {advice_on(key, known)}", False


def _validate(fields: Any, entry: Entry) -> Pattern | None:
    """A position or pulse axis with a number out of range is left out. The same would put a volume at full."""
    try:
        return Pattern.model_validate(fields)
    except ValidationError as error:
        left_out, fatal = set(), False
        for detail, (keys, cause) in zip(error.errors(), faults_in(error), strict=True):
            axis = _axis_of(keys)
            spec = spec_of(axis or "")
            if keys[-1:] == ("[key]",):
                keys, cause = keys[:-1], "is not an axis. Give a TCode id of two characters, such as V0, L0 or C0."
            elif axis and detail["type"] in ("less_than_equal", "greater_than_equal"):
                cause += "." + _as_share(axis, keys, float(detail["input"]))
                if spec and spec.kind in _CAN_BE_LEFT_OUT:
                    left_out.add(axis)
                    entry.blame(keys, f"{cause} The pattern leaves {axis} alone until then.")
                    continue
            fatal = True
            entry.blame(keys, cause, fatal=True)
    if fatal:
        return None
    for axes in _axis_maps(fields):
        for id in [id for id in axes if id.strip().upper() in left_out]:
            del axes[id]
    return _validate(fields, entry)


def _axis_maps(fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield fields.get("static_axes", {})
    yield from (layer.get("axes", {}) for layer in fields.get("layers", []))


def _axis_of(keys: KeyPath) -> str | None:
    """The axis whose value, centre or amplitude those keys name."""
    match keys:
        case ("static_axes", axis) | ("layers", _, "axes", axis, "center" | "amplitude"):
            return axis.strip().upper()
    return None


def _as_share(axis: str, keys: KeyPath, value: float) -> str:
    advice = " Values are 0..1 of the axis's range in Restim, never hertz, cycles or percent."
    if spec := spec_of(axis):
        low, high = spec.limits
        share = (value - (0 if keys[-1] == "amplitude" else low)) / (high - low)
        if 0 <= share <= 1:
            advice += f" With Restim's default limits, {low:g}..{high:g}, write {share:.3g}."
    return advice


def file_form(pattern: Pattern) -> dict[str, Any]:
    """As a person would write it: without defaults, but for those that are easier to read when there."""
    fields = pattern.model_dump(exclude_defaults=True, exclude={"is_sequence", "layers", "steps"})
    if pattern.is_sequence:
        if pattern.static_axes and not pattern.steps:  # It would be read back as a leaf, and play.
            fields["is_sequence"] = True
        return fields | {"steps": [step.model_dump(exclude_defaults=True) for step in pattern.steps]}
    layers = [
        layer.model_dump() | {"axes": {id: _brief(each) for id, each in layer.axes.items()}} for layer in pattern.layers
    ]
    return fields | {"layers": layers}


def _brief(oscillator: Oscillator) -> dict[str, Any]:
    shown = {*oscillator.model_dump(exclude_defaults=True), "waveform", "amplitude", "center"}
    return oscillator.model_dump(include=shown)


def rewritten(part: Part | None, pattern: Pattern) -> str:
    """That pattern as the text of a document, below the marker and the comments that headed the old one."""
    old = part.text if part else ""
    heading = match[0] if (match := _HEADING.match(old)) else ""
    if old.startswith("---") and not heading.startswith("---"):
        heading = "---\n"
    text = yaml_text(file_form(pattern))
    return heading + (text.replace("\n", "\r\n") if "\r\n" in old else text)
