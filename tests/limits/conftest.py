"""One real system with a cap on each process's memory. Every trial must leave it whole, and able to stop."""

import psutil
import pytest

from tests.limits.trial import CAP_BYTES, stops_at_once
from tests.support.restim import device_system, turn_on


@pytest.fixture(scope="session")
def capped_system(tmp_path_factory):
    if not hasattr(psutil, "RLIMIT_DATA"):
        pytest.skip("needs Linux's cap on memory")
    folder = tmp_path_factory.mktemp("limits")
    for name in ("vault", "patterns", "sessions", "repo"):
        (folder / name).mkdir()
    settings = {
        "notes": {"vault": folder / "vault"},
        "code": {"repos": [folder / "repo"]},
        "agent": {"provider": "builtin"},
        "brain": {},
        "patterns": {"directory": folder / "patterns"},
        "sessions": {"directory": folder / "sessions"},
    }
    with device_system(folder, settings) as system:
        launcher = psutil.Process(system.launcher.pid)
        for process in (launcher, *launcher.children(recursive=True)):  # What they start later inherits it.
            process.rlimit(psutil.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        yield system


@pytest.fixture
def system(capped_system):
    """With the output on."""
    logged = len(capped_system.log)
    turn_on(capped_system, above=0)
    yield capped_system
    stops_at_once(capped_system)
    assert {name: actor["last_error"] for name, actor in capped_system.actors().items() if actor["restarts"]} == {}
    assert "MemoryError" not in capped_system.log[logged:]
