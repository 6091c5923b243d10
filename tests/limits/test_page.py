"""Each figure in docs/limits.md is followed by a comment that names its constant."""

import pkgutil
import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text("utf-8")
_FIGURE = re.compile(r"(\d[\d,.]*)(?: (KiB|MiB|MB))?<!-- (\S+) -->")
_UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "MB": 10**6}


def test_the_figures_are_those_of_the_source():
    stated = {name: float(number.replace(",", "")) * _UNITS[unit] for number, unit, name in _FIGURE.findall(PAGE)}
    assert stated == {name: pkgutil.resolve_name(name) for name in stated}


def test_every_figure_in_the_table_names_its_constant():
    rows = [line for line in _FIGURE.sub("", PAGE).splitlines() if line.startswith("|")]
    assert len(rows) > 30 and [row for row in rows if re.search(r"\d|<!--", row)] == []
