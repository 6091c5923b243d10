"""The ids and limits in Restim's `restim.ini`. The file can hold passwords, so nothing else leaves this module."""

import configparser
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from actors.patterns.axes import AXES, EXTERNAL, KEY_OF_DEFAULT_ID, VOLUME, AxisSpec
from bus import BusError, Code

MAX_INI_BYTES = 1 << 20
MAX_INI_LINES = 5000  # Restim writes a few hundred. The engine reads an upload between two frames.
_WHERE = 'in Restim under Setup > Preferences > "Funscript / T-Code"'


@dataclass(frozen=True)
class Axis:
    spec: AxisSpec
    id: str  # Empty if no command reaches it.
    low: float
    high: float
    funscript: str


@dataclass(frozen=True)
class Calibration:
    axes: dict[str, Axis]
    keys_given: frozenset[str] = field(default=frozenset(), compare=False)

    @cached_property
    def _keys(self) -> dict[str, str]:
        mapped = {key: axis for key, axis in self.axes.items() if axis.id}
        keys = {id: key for id, key in KEY_OF_DEFAULT_ID.items() if key in mapped}
        keys |= {key: key for key in mapped} | {axis.id.upper(): key for key, axis in mapped.items()}
        # A pattern has one volume, whichever axis it names, and only the limiter drives the two real ones.
        return {name: VOLUME if key == EXTERNAL else key for name, key in keys.items()} | {"V0": VOLUME}

    def key_of(self, name: str) -> str | None:
        """The axis that a pattern means: by this owner's id, else by the default id, so shared patterns play."""
        return self._keys.get(name)

    def objection(self, level_on_external: bool) -> str | None:
        """Why it would be unsafe to arm, with the fix."""
        for key in (VOLUME, EXTERNAL):
            axis, carries_level = self.axes[key], key == VOLUME or level_on_external
            if carries_level and not axis.id:
                return f"{key} has no TCode id of its own. Give it one {_WHERE}."
            if carries_level and axis.low != 0:
                return f"{key} has a minimum of {axis.low:g}, so zero is not silence. Set it to 0 {_WHERE}."
            if axis.id and not 0 <= axis.high <= 1:
                return f"{key} has a maximum of {axis.high:g}, which defeats the ceiling. Set it to 1 or less {_WHERE}."
        return None


def parse_ini(text: str) -> Calibration:
    lines = text.splitlines() if len(text) <= MAX_INI_BYTES else None
    if lines is None or len(lines) > MAX_INI_LINES:
        size = f"{MAX_INI_BYTES >> 20} MiB or {MAX_INI_LINES:,} lines"
        raise BusError(Code.TOO_LARGE, f"This is not a restim.ini: it is over {size}. Check which file it is.")
    # Qt has no section whose keys all others inherit.
    parser = configparser.ConfigParser(delimiters=["="], interpolation=None, strict=False, default_section="")
    try:
        parser.read_file(" ".join(line.split()) for line in lines)  # A run of spaces would take it quadratic time.
    except configparser.Error:  # Its message would quote the line.
        raise BusError(Code.INVALID, "This is not a restim.ini, or it is half written.") from None
    sections = {name.lower(): dict(parser[name]) for name in parser}
    if not sections.keys() & {"device_configuration", "funscript_configuration"}:
        raise BusError(Code.INVALID, "This is not a restim.ini, or Restim's device has not been set up yet.")
    section = sections.get("funscript_configuration", {})
    axes, taken = {}, {""}
    for key, spec in AXES.items():
        given = {
            name.partition("\\")[2]: value.strip('"')
            for name, value in section.items()
            if name.startswith(f"{key.lower()}\\")
        }
        id = given.get("tcode_axis", spec.default_id)
        if len(id) != 2 or not (id.isascii() and id.isalnum()) or id in taken:
            id = ""
        taken.add(id)
        low = _limit(given.get("limit_min", spec.limits[0]), f"{key}\\limit_min")
        high = _limit(given.get("limit_max", spec.limits[1]), f"{key}\\limit_max")
        axes[key] = Axis(spec, id, low, high, given.get("funscript_names", spec.funscript).partition(",")[0].strip())
    return Calibration(axes, frozenset(section))


def read_ini(path: Path) -> tuple[Calibration | None, str | None]:
    """The calibration, or what is wrong with the file."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_INI_BYTES + 1)
        if text.strip():
            return parse_ini(text), None
        return None, f"{path} is empty. Start Restim once, so that it writes the file."
    except OSError as error:
        advice = "Set restim.ini_path to the restim.ini in Restim's folder."
        return None, f"{path} cannot be read ({error.strerror}), so Restim's ids are unknown. {advice}"
    except BusError as error:
        return None, f"{path}: {error.message}"


def _limit(value: str | float, name: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except ValueError:
        pass
    raise BusError(Code.INVALID, f"{name} is not a number such as 0.8. Set it again {_WHERE}.")


DEFAULTS = parse_ini("[device_configuration]")
