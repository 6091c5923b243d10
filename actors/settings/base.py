"""What every section of the settings shares: how keys, paths and choices are read."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from actors.spelling import advice_on, canonical


class FromEnvironment(str):
    """A value that a variable gave. As a path it is relative to the working directory, not to the file."""


def _absolute(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError("should be a path")
    base = Path() if isinstance(value, FromEnvironment) else (info.context or {}).get("folder", Path())
    try:
        return Path(base, Path(str(value).strip()).expanduser()).resolve()
    except (RuntimeError, OSError) as error:
        raise ValueError(f"is not a usable path: {error}") from None


def _dialled(address: str) -> str:
    """Windows tries `localhost` as ::1 first, and takes 2 s to be refused there: longer than a status stays fresh."""
    if sys.platform == "win32":
        address = re.sub(r"(?i)(^|://|@)localhost(?=[:/]|$)(?![^/]*@)", r"\g<1>127.0.0.1", address, count=1)
    return address


Dialled = AfterValidator(_dialled)  # For a host or a URL that we connect to.
SettingsPath = Annotated[Path, BeforeValidator(_absolute)]
OptionalPath = Annotated[SettingsPath | None, BeforeValidator(lambda value: value or None)]
Port = Annotated[int, Field(ge=0, le=65535)]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def fault_at(key: str, cause: str) -> PydanticCustomError:
    """For a model's validator to blame one key below it."""
    return PydanticCustomError("setting", "{cause}", {"key": key, "cause": cause})


def section_in(annotation: Any) -> "type[Section] | None":
    """The section in `X`, `X | None` or `list[X]`."""
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)), None)


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, validate_default=True, str_strip_whitespace=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        values: dict[str, object] = {}
        for key, value in data.items():
            if (name := canonical(key)) not in cls.model_fields:
                word = re.sub(r"(?s)(?<=\w)[\s:=].+", "...", str(key))  # To YAML, `auth_key:abc` is one word.
                raise fault_at(word, f"is not a setting. {advice_on(name, cls.model_fields)}")
            field = cls.model_fields[name]
            if value is not None:
                values[name] = value
            elif field.default is None and section_in(field.annotation):
                values[name] = {}  # A bare `notes:` still turns its part on.
        return values


def defaults() -> Any:
    """The default of a section that is always there. It is validated, so its paths follow the file too."""
    return Field(default_factory=dict)
