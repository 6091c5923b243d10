"""What has to hold of any installed copy. It runs far from the checkout, in a home of its own."""

import json
import os
import re
import subprocess
from pathlib import Path

import httpx
import yaml

from tests.support.models import tiny_model
from tests.support.system import System

CHECKOUT = Path(__file__).parents[2]


class Installed:
    def __init__(self, commands, folder, source=CHECKOUT):
        """`commands` is the folder with `synapse` in it, and `source` the tree that it was built from."""
        self.commands, self.source, self.folder = commands, source, folder
        user = System(folder, {"brain": {"gguf_path": tiny_model()}})
        self.home, self.env = user.home, {name: value for name, value in user.env.items() if name[:6] != "PYTHON"}
        self.home.mkdir(mode=0o700, exist_ok=True)

    def run(self, program, *arguments, status=0):
        command = [self.commands / program, *arguments]
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr and "Warning" not in done.stderr, done.stderr
        return done.stdout

    def check_tour(self, *, llama, download=False):
        if llama and not download:
            os.symlink(tiny_model().parent, self.home / "models")
        tour = self.run("synapse", "demo", "--check")
        assert ("the model summarised" in tour, "Left out: the language model" in tour) == (llama, not llama), tour
        assert "stopped at 0" in tour and (self.home / "models").exists() == llama

    def check_page_and_patterns(self):
        env = self.env | {f"SYNAPSE_{door}_PORT": "0" for door in ("API", "MCP", "BRAIN")}
        command = [self.commands / "synapse", "demo"]
        with subprocess.Popen(command, env=env, cwd=self.folder, stdout=subprocess.PIPE, text=True) as demo:
            try:
                url = next(found[1] for line in demo.stdout if (found := re.match(r"The web page is at (\S+)", line)))
                with httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60) as http:
                    self._check_served(http)
            finally:
                demo.terminate()
                demo.communicate()

    def _check_served(self, http):
        static = self.source / "gateway/page/static"
        assert http.get("/").content == (static / "index.html").read_bytes()
        for file in filter(Path.is_file, static.rglob("*")):
            assert http.get(f"/page/{file.relative_to(static).as_posix()}").content == file.read_bytes(), file
        files = (self.source / "patterns").glob("*.yaml")
        written = {each.get("name", file.stem) for file in files for each in yaml.safe_load_all(file.read_bytes())}
        listed = {pattern["name"] for pattern in http.get("/api/patterns").json()}
        assert listed and listed == written, listed ^ written

    def problems(self, status):
        found = json.loads(self.run("synapse", "doctor", "--json", status=status))["findings"]
        return [each for each in found if each["status"] == "problem"]

    def command_that_adds_llama(self):
        (problem,) = self.problems(status=1)
        assert "llama-cpp-python" in problem["message"]
        return problem["fix"].split("`")[1]
