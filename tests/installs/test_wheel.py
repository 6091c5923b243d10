"""The quick case of `make installs`: the wheel alone, beside the libraries that it declares and no others."""

import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import PathDistribution, distribution
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from tests.installs.checks import CHECKOUT, Installed


def lend(wanted, extras, site, seen):
    """Links in what it requires from our own environment, which needs no network and no compiling."""
    for need in map(Requirement, wanted.requires or ()):
        applies = not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if applies and (key := (need.name, *need.extras)) not in seen:
            seen.add(key)
            ours = distribution(need.name)
            for top in {file.parts[0] for file in ours.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(ours.locate_file(top))
            lend(ours, need.extras, site, seen)


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_the_wheel_runs_the_demo_without_the_llama_extra(tmp_path):
    (wheel,) = WheelBuilder(str(CHECKOUT)).build(directory=str(tmp_path), versions=["standard"])
    venv.create(prefix := tmp_path / "env", symlinks=True)
    install = ["--python", prefix / "bin/python", "install", "--quiet", "--no-deps", "--no-index", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    lend(PathDistribution(next(site.glob("*.dist-info"))), (), site, set())

    installed = Installed(prefix / "bin", tmp_path / "user")
    installed.check_tour(llama=False)
    installed.check_page_and_patterns()
    assert installed.command_that_adds_llama().startswith(f"{prefix}/bin/python -m pip install ")
