import subprocess

import pytest

from tests.gateway.mcp_clients.visitor import visiting
from tests.support.system import System


def repository(folder):
    """Each defines `boil` in a file named after itself."""
    subprocess.run(["git", "init", "-q", folder], check=True)
    (folder / "inner").mkdir()
    (folder / f"{folder.name}.py").write_text("def boil():\n    return 100\n")
    return folder


@pytest.fixture(scope="package")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    repos = [repository(folder / name) for name in ("kettle", "tea pot é")]
    with System(folder, {"code": {"repos": repos}}) as system, visiting(system):
        system.repos = repos
        yield system
