"""How the brain's requests are read and its replies written, as its existing clients expect."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from actors.brain.terms import plain_choice, plain_phase
from bus import Model

Choice = Annotated[str, StringConstraints(max_length=200), BeforeValidator(plain_choice)]
PhaseChoice = Annotated[Choice, BeforeValidator(plain_phase)]

Id = Annotated[str, StringConstraints(min_length=1, max_length=2000)]
Name = Annotated[str, StringConstraints(max_length=2000, strip_whitespace=True)]
GivenName = Annotated[Name, StringConstraints(min_length=1)]
MOST_ITEMS = 10_000


def items(most: int = MOST_ITEMS) -> Any:
    return Field(default_factory=list, max_length=most)


def if_any(empty: Any = "") -> Any:
    """A field that is left out of a reply when it is empty."""
    return Field(empty, exclude_if=lambda value: not value)


class Request(Model):
    """Keys are read in any letter case and under their other spellings, and `null` means absent."""

    spellings: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        fields = {str(key).strip().lower(): value for key, value in data.items() if value is not None}
        for other, name in cls.spellings.items():
            if other in fields and not fields.get(name):
                fields[name] = fields[other]
        return cls.completed(fields)

    @classmethod
    def completed(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """For a request to derive the fields that a client left out."""
        return fields


def name_in(node_id: str) -> str:
    """`Name`, of `repo::dir/file.go::Name`."""
    return node_id.rpartition("::")[2] or node_id


def place_of(node_id: str) -> tuple[str, str]:
    """The project and the file in a node id. Either is empty if the id does not say."""
    project, *rest = node_id.split("::", 2)
    if not rest:
        return "scout:" if node_id.startswith("scout:") else "", ""
    return project, rest[0].replace("\\", "/") if len(rest) == 2 else ""
