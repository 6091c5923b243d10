"""A real Synapse in a home of its own, on ports of its own."""

import itertools
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import yaml

SYNAPSE = [sys.executable, "-P", "-m", "gateway.cli"]
_OURS = ("SYNAPSE_", "OBSIDIAN_VAULT", "SYNAPTIC_DB", "BRAIN_CONFIG")
# Below those that the system hands out, and apart for each test worker, so that none is taken before it is used.
_FIRST_PORT = 20_000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 4 * 3000
_PORT_NUMBERS = itertools.count(os.getpid() * 101)


def wait_for(condition, timeout_s=30, every_s=0.02):
    """The first true value of `condition()`."""
    gives_up = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < gives_up, f"still false after {timeout_s} s: {condition}"
        time.sleep(every_s)
    return value


def free_port():
    while True:
        port = _FIRST_PORT + next(_PORT_NUMBERS) % 3000
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class System:
    """`with System(folder, {"notes": {...}}) as system` runs `synapse up` and waits until it is ready.

    `http` calls the main door, `brain` the brain's, and `run` the command line.
    """

    def __init__(self, folder, settings=None, env=None):
        self.folder = Path(folder)
        self.home, self.file, self.log_file = self.folder / "home", self.folder / "synapse.yaml", self.folder / "log"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_OURS)}
        self.env |= {"SYNAPSE_HOME": str(self.home), **(env or {})}
        self.settings = dict(settings or {})
        for door in ("api", "mcp", *(["brain"] if "brain" in self.settings else [])):
            self.settings[door] = {"port": free_port(), **(self.settings.get(door) or {})}
        self.folder.mkdir(parents=True, exist_ok=True)
        self.write_settings()
        self.launcher = None
        key = self.settings["api"].get("auth_key")
        self.http = self._client("api", {"X-API-Key": key} if key else {})
        self.brain = self._client("brain", {}) if "brain" in self.settings else None

    def _client(self, door, headers):
        return httpx.Client(base_url=self.url(door), headers=headers, timeout=120, trust_env=False, verify=False)

    def write_settings(self):
        self.file.write_text(yaml.safe_dump(json.loads(json.dumps(self.settings, default=str))))

    def url(self, door="api"):
        return f"http://127.0.0.1:{self.settings[door]['port']}"

    def run(self, *arguments, check=True, **options):
        command = [*SYNAPSE, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=300, **options
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def spawn(self, *arguments):
        with self.log_file.open("a") as log:
            command = [*SYNAPSE, *map(str, arguments)]
            return subprocess.Popen(
                command, env=self.env, cwd=self.folder, stdout=subprocess.PIPE, stderr=log, text=True
            )

    def call(self, operation, **request):
        return json.loads(self.run("call", operation, json.dumps(request)).stdout)

    def start(self):
        self.launcher = self.spawn("up")
        self.greeting = self.launcher.stdout.readline()
        assert self.greeting.startswith("Synapse is"), self.log
        return self

    def stop(self):
        if self.launcher:
            self.launcher.terminate()
            self.launcher.communicate(timeout=30)
            self.launcher = None

    @property
    def log(self):
        return self.log_file.read_text()

    def actors(self):
        """Each process's status by name; empty while the gateway or the hub is away."""
        try:
            return {actor["name"]: actor for actor in self.http.get("/api/actors").json().get("actors", [])}
        except httpx.TransportError:
            return {}

    def pid(self, name):
        return wait_for(lambda: self.actors().get(name, {}).get("pid"))

    def wait_until_replaced(self, name, old_pid):
        def replaced():
            actor = self.actors().get(name)
            return actor and actor["state"] == "ready" and actor["pid"] != old_pid and actor

        return wait_for(replaced)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *exception):
        self.stop()
