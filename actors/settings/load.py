"""Finds the settings file, lays the environment over it, and says where each mistake is."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from actors.home import SETTINGS_FILE, home
from actors.settings.base import FromEnvironment, Section, section_in
from actors.settings.brain_json import lay_over_brain_json
from actors.settings.model import FileSettings, Settings
from actors.spelling import canonical
from actors.yaml_file import Document, FileFault, KeyPath, faults_in, parse_documents, read_documents
from bus import BusError, Code

_PREFIX = "SYNAPSE_"
# Weaker than the file, because they are set for other programs too.
_FALLBACKS = {"OBSIDIAN_VAULT": ("notes", "vault"), "SYNAPTIC_DB": ("notes", "db")}


def load(file: Path | None, environment: Mapping[str, str] = os.environ) -> Settings:
    try:
        document = _only_document(file) if file else Document(home() / SETTINGS_FILE, {})
        return settings_from(document, environment).model_copy(update={"file": file and file.resolve()})
    except FileFault as fault:
        raise BusError(Code.INVALID, str(fault)) from None


def settings_from(document: Document, environment: Mapping[str, str]) -> Settings:
    variables: dict[KeyPath, str] = {}
    for variable, value in sorted(environment.items()):
        if keys := _keys_of_variable(variable):
            variables[keys] = variable
            _put(document.data, keys, _read_variable(variable, value, keys), variable)
    for variable, keys in _FALLBACKS.items():
        part_is_on = variable == "OBSIDIAN_VAULT" or keys[0] in map(canonical, document.data)
        if environment.get(variable) and part_is_on:
            _put(document.data, keys, FromEnvironment(environment[variable]), variable, replace=False)
    lay_over_brain_json(document.data, environment)
    try:
        read = FileSettings.model_validate(document.data, context={"folder": document.path.parent})
    except ValidationError as error:
        lines = []
        for keys, cause in faults_in(error):
            setter = next((name for path, name in variables.items() if keys[: len(path)] == path), None)
            fault = f"{'.'.join(keys)}: {cause}"
            lines.append(
                f"{setter}: {fault}" if setter else str(FileFault(document.path, document.line_of(keys), fault))
            )
        raise BusError(Code.INVALID, "\n".join(lines)) from None
    return Settings.model_construct(**dict(read))


def variables_in_force() -> list[str]:
    return sorted(
        name for name, value in os.environ.items() if _keys_of_variable(name) or (value and name in _FALLBACKS)
    )


def _only_document(file: Path) -> Document:
    document, *others = read_documents(file) or [Document(file, {})]
    if others:
        raise FileFault(file, others[0].line_of(()), "holds a second document. Remove the `---` before it.")
    if not isinstance(document.data, dict):
        raise FileFault(file, document.line_of(()), "should hold sections such as `notes:`, with keys below them.")
    return document


def every_key(section: type[Section] = FileSettings, above: KeyPath = ()) -> dict[KeyPath, Any]:
    """Each key that takes a value, with its field. A list of sections appears whole, and as its item `0`."""
    keys: dict[KeyPath, Any] = {}
    for name, field in section.model_fields.items():
        inner, is_list = section_in(field.annotation), get_origin(field.annotation) is list
        if inner is None or is_list:
            keys[*above, name] = field
        if inner:
            keys |= every_key(inner, (*above, name, "0") if is_list else (*above, name))
    return keys


def _keys_of_variable(variable: str) -> KeyPath | None:
    if not variable.upper().startswith(_PREFIX) or variable == "SYNAPSE_HOME":
        return None
    words = variable.upper().removeprefix(_PREFIX).split("_")
    index = next((word for word in words if word.isdecimal()), "0")
    known = {_PREFIX + "_".join(keys).upper(): keys for keys in every_key()}
    general = _PREFIX + "_".join("0" if word.isdecimal() else word for word in words)
    if general in known:
        return tuple(index if key == "0" else key for key in known[general])
    # Other programs use this prefix too, so only what looks meant for us is a mistake.
    meant_for_us = words[0].lower() in FileSettings.model_fields
    close = difflib.get_close_matches(general, [*known, "SYNAPSE_HOME"], 1, cutoff=0 if meant_for_us else 0.88)
    if close := close or [name for name in known if len(words) > 1 and name.endswith("_" + "_".join(words))]:
        raise BusError(Code.INVALID, f"{variable} is not a setting. Did you mean {close[0]}?")
    return None


def _read_variable(variable: str, value: str, keys: KeyPath) -> object:
    field = every_key().get(keys)
    if field and get_origin(field.annotation) is list:
        documents = parse_documents(os.fsencode(value), Path(variable))
        return documents[0].data if documents else []
    return FromEnvironment(value.strip())


def _put(data: Any, keys: KeyPath, value: object, variable: str, *, replace: bool = True) -> None:
    key: Any
    if isinstance(data, list) and keys[0].isdecimal():
        if (key := int(keys[0])) > len(data):
            raise BusError(Code.INVALID, f"{variable} skips a number. The next item is {len(data)}.")
        if key == len(data):
            data.append(None)
    elif isinstance(data, dict):
        key = next((written for written in data if canonical(written) == keys[0]), keys[0])
        data.setdefault(key, None)
    else:
        return  # The file has the wrong shape here, and validation will say so.
    if len(keys) > 1:
        if data[key] is None:
            data[key] = [] if keys[1].isdecimal() else {}
        _put(data[key], keys[1:], value, variable, replace=replace)
    elif replace or not data[key]:
        data[key] = value
