"""Node programs, with their npm packages installed once under ~/.cache/synapse."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "synapse/node")


def needs_node(major):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs node and npm")
    if int(subprocess.check_output(["node", "--version"], text=True)[1:].split(".")[0]) < major:
        pytest.skip(f"needs Node {major}")


def installed(project, folder):
    """`folder`, holding the project's scripts and the packages of its package.json."""
    manifest = (project / "package.json").read_bytes()
    cached = _CACHE / hashlib.sha256(manifest).hexdigest()[:16]
    cached.mkdir(parents=True, exist_ok=True)
    with FileLock(cached / "lock"):
        if not (cached / "done").exists():
            (cached / "package.json").write_bytes(manifest)
            install = [shutil.which("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(install, cwd=cached, check=True, timeout=600)
            (cached / "done").touch()
    for file in (project / "package.json", *project.glob("*.js")):
        shutil.copy(file, folder)
    (folder / "node_modules").symlink_to(cached / "node_modules", target_is_directory=True)
    return folder
