"""A profile as YAML. Its memories and tests are most of it and seldom change, so the text of each is kept."""

import re
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from actors.profiles.api import Profile
from actors.user_folder import yaml_text
from actors.yaml_file import MAX_DEPTH, MAX_VALUES
from bus import Model

_LISTS = ("memories", "ab_tests")
_RECORD_DEPTH = 3  # Below the profile, `tags` and its list.
_RECORD = re.compile(r"^  - .*\n(?:(?:   .*)?\n)*", re.MULTILINE)
_Written = tuple[Model, str, int]  # The record is held, so that no other can have its id.


def _count_values(value: object, depth: int = 0) -> int:
    if depth > MAX_DEPTH:
        return MAX_VALUES + 1
    below = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(_count_values(each, depth + 1) for each in below)


class Texts:
    """It knows the records of the last profile that it was given, by identity: they are frozen."""

    def __init__(self) -> None:
        self._known: dict[str, dict[int, _Written]] = {name: {} for name in _LISTS}

    def of(self, profile: Profile) -> tuple[str, int]:
        """The text, and how many values a reader will count in it."""
        fields: dict[str, Any] = profile.model_dump(exclude={"tags": set(_LISTS)})
        lists = {name: records for name in _LISTS if (records := getattr(profile.tags, name))}
        marks = {name: f"x{uuid4().hex}" for name in lists}
        fields["tags"] = {name: [mark] for name, mark in marks.items()} | fields["tags"]
        text, values = yaml_text(fields), _count_values(fields) - len(marks)
        for name, records in lists.items():
            written = self._written(name, records)
            text = text.replace(f"  - {marks[name]}\n", "".join([each[1] for each in written]))
            values += sum([each[2] for each in written])
        return text, values

    def _written(self, name: str, records: Sequence[Model]) -> list[_Written]:
        known = self._known[name]
        if new := [record for record in records if id(record) not in known]:
            dumped = [record.model_dump() for record in new]
            texts = _RECORD.findall(yaml_text({"tags": {name: dumped}}))
            for record, fields, text in zip(new, dumped, texts, strict=True):
                known[id(record)] = (record, text, _count_values(fields, _RECORD_DEPTH))
        written = [known[id(record)] for record in records]
        self._known[name] = {id(each[0]): each for each in written}
        return written
