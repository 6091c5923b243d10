"""`make installs`: installs the last commit in every way that docs/install.md names, and tries each copy."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
import traceback
from itertools import product
from pathlib import Path
from typing import NamedTuple

from tests.installs.checks import CHECKOUT, Installed

NAME = "synapse-runtime"


class Case(NamedTuple):
    python: str
    source: str
    tool: str
    extras: str

    def __str__(self):
        return f"{self.python} {self.source} {self.tool} {self.extras or 'plain'}"


def cases(oldest, newest):
    every = product((oldest, newest), ("wheel", "git"), ("pip", "pipx", "uv"), ("", "llama"))
    others = (newest, "sdist", "pip", ""), (oldest, "wheel", "lowest", "llama,onnx")
    return [Case(*each) for each in (*every, *others)]


def run(*command, env=None, cwd=None):
    done = subprocess.run([*map(str, command)], env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, f"{shlex.join(done.args)}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def build(folder, commit):
    """The clone and its URL, and the sdist and the wheel. The wheel is made from the sdist."""
    run("git", "clone", "--quiet", CHECKOUT, clone := folder / "clone")
    run("git", "checkout", "--quiet", "-B", "tried", commit, cwd=clone)
    run("uv", "build", "--python", sys.executable, "--out-dir", dist := folder / "dist", clone)
    files = {"wheel": next(dist.glob("*.whl")).as_uri(), "sdist": next(dist.glob("*.tar.gz")).as_uri()}
    return clone, files | {"git": f"git+file://localhost{clone}"}  # Python 3.11's own pip wants a host.


def environment(folder, wheels):
    """Each tool installs under `folder`. Only llama-cpp-python is pinned, to the wheel that `make` compiled."""
    pin = re.search(r"(?mi)^llama.cpp.python==.*", (CHECKOUT / "constraints.txt").read_text())[0]
    (folder / "pin.txt").write_text(pin)
    places = {"PIPX_HOME": "pipx", "PIPX_BIN_DIR": "bin", "PIPX_MAN_DIR": "man", "PIP_CONSTRAINT": "pin.txt"}
    places |= {"UV_TOOL_DIR": "uv", "UV_TOOL_BIN_DIR": "bin", "UV_CONSTRAINT": "pin.txt"}
    ours = {name: str(folder / place) for name, place in places.items()}
    return os.environ | ours | {"PIP_FIND_LINKS": wheels, "UV_FIND_LINKS": wheels, "PIPX_DEFAULT_BACKEND": "pip"}


def commands(case, python, wanted, folder):
    """The folder that `synapse` lands in, and how to install, upgrade and uninstall."""
    if case.tool == "pipx":
        install = ["pipx", "install", "--python", python, wanted]
        return folder / "bin", install, [*install, "--force"], ["pipx", "uninstall", NAME]
    if case.tool == "uv":
        install = ["uv", "tool", "install", "--python", python, wanted]
        return folder / "bin", install, [*install, "--reinstall"], ["uv", "tool", "uninstall", NAME]
    run(python, "-m", "venv", folder / "env")
    pip = folder / "env/bin/pip"
    install = [pip, "install", wanted]
    if case.tool == "lowest":  # As the project itself, so that its dependencies count as direct.
        install = ["uv", "pip", "install", "--python", pip.with_name("python"), "--resolution", "lowest-direct", wanted]
        install += ["--requirements", "pyproject.toml", "--extra", "llama", "--extra", "onnx"]
        return pip.parent, install, None, None
    return pip.parent, install, [*install, "--force-reinstall"], [pip, "uninstall", "--yes", NAME]


def try_out(case, clone, sources, folder, wheels):
    env, python = environment(folder, wheels), run("uv", "python", "find", "--system", "--no-project", case.python)
    wanted = f"{NAME}{f'[{case.extras}]' if case.extras else ''} @ {sources[case.source]}"
    where, install, upgrade, uninstall = commands(case, python, wanted, folder)
    run(*install, env=env, cwd=clone if case.tool == "lowest" else folder)
    installed = Installed(where, folder / "user", clone)
    assert "serve" in installed.run("brain", "--help")
    installed.check_tour(llama="llama" in case.extras, download=case.tool == "lowest")
    installed.check_page_and_patterns()
    if not case.extras:
        run(*shlex.split(installed.command_that_adds_llama()), env=env, cwd=folder)
    assert not installed.problems(status=0)
    if case.source == "git" and case.extras:
        (clone / "gateway/cli/newer.py").write_text(f"# {time.time()}")
        run("git", "add", ".", cwd=clone)
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Newer", cwd=clone)
        run(*upgrade, env=env, cwd=folder)
        assert next(folder.glob("**/gateway/cli/newer.py")).read_text() == (clone / "gateway/cli/newer.py").read_text()
        assert not installed.problems(status=0)
    if uninstall:
        run(*uninstall, env=env, cwd=folder)
        assert not (where / "synapse").exists() and installed.home.exists()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--oldest", default="3.11", help="a version that is on PATH, or a path")
    parser.add_argument("--newest", default="3.15", help="likewise")
    parser.add_argument("--wheels", required=True, help="the folder with the compiled llama-cpp-python")
    parser.add_argument("--commit", default="HEAD")
    parser.add_argument("--only", default="", metavar="REGEX", help="such as 'git pipx'")
    options = parser.parse_args()
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # For uv and pipx.
    chosen = [case for case in cases(options.oldest, options.newest) if re.search(options.only, str(case))]
    failed = 0
    with tempfile.TemporaryDirectory(prefix="synapse-build-") as built:
        clone, sources = build(Path(built), run("git", "rev-parse", options.commit, cwd=CHECKOUT))
        for case in chosen:
            with tempfile.TemporaryDirectory(prefix="synapse-install-") as folder:
                try:
                    try_out(case, clone, sources, Path(folder), options.wheels)
                    print(f"ok      {case}", flush=True)
                except Exception:
                    failed += 1
                    print(f"FAILED  {case}\n{traceback.format_exc()}", flush=True)
    print(f"{len(chosen) - failed} passed, {failed} failed")
    return bool(failed or not chosen)


if __name__ == "__main__":
    sys.exit(main())
