"""Which operations a model sees, given a list of toolsets such as "notes,code". An empty list means all."""

from collections.abc import Iterable

from bus import BusError, Code, Effect
from bus.declare import Spec

BUILT_IN = {"notes", "code", "brain", "device"}  # Known even while their part is off.


def _names_in(toolsets: str) -> set[str]:
    return set(toolsets.lower().replace(",", " ").split())


def for_a_model(specs: Iterable[Spec], toolsets: str) -> list[Spec]:
    wanted = _names_in(toolsets)
    allowed = [spec for spec in specs if spec.effect is not Effect.PERSON]
    return [spec for spec in allowed if not wanted or not spec.toolset or spec.toolset.lower() in wanted]


def check_toolsets(specs: dict[str, Spec], toolsets: str) -> None:
    known = BUILT_IN | {spec.toolset.lower() for spec in specs.values() if spec.toolset}
    if unknown := sorted(_names_in(toolsets) - known):
        raise BusError(Code.INVALID, f"There is no toolset {unknown[0][:100]}. Choose from {', '.join(sorted(known))}.")
