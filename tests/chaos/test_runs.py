"""The short form of the chaos run, and a full disk step by step."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.disk import own_namespace

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGSTOP")


def python(*arguments, within=()):
    command = [*within, sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_short_run_breaks_nothing():
    report = python("tests.chaos", "--seconds", 9, "--seed", 1, "--lenient", "--scripted", "--verbose")
    assert all(f"] kill {name}\n" in report for name in ("hub", "gateway", "engine.primary", "launcher"))
    assert "] long freeze hub" in report
    assert "] full disk" in report or "The disk was never full" in report
    for counted in ("http", "websocket", "mcp", "bus", "searches", "writes", "frames with output", "databases"):
        assert re.search(f"[:,] {counted} [1-9]", report), counted


def test_a_full_disk_refuses_clearly_loses_nothing_and_heals(tmp_path):
    if not (unshare := own_namespace()):
        pytest.skip("this user cannot mount a tmpfs with `unshare`")
    python("tests.chaos.full_disk", tmp_path, within=unshare)
