"""A reader of the manual: a user's folder with notes, a repository and Restim, and a shell to type into."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.actors.agent.scripted import ScriptedModel
from tests.actors.code.project import shop_with_history
from tests.manual.pages import ROOT
from tests.support.restim import SimulatedRestim
from tests.support.system import System, free_port, wait_for

_SHOWN_HOME = "/home/me"
_NOTES = {
    "Bread.md": "# Bread\n\n## Starter\nFeed the starter daily.\n",
    "Outage.md": "The retry backoff was too short.\n",
}
_INI = "[device_configuration]\ndevice_type=1\n[network]\ntcp-port={ports.tcode}\nrest-port={ports.rest}\n"
_STAYS = re.compile(r"synapse$|(synapse (up|watch|simulate|actor|tap(?!.*--last))|brain serve)\b")
_ADDRESS = re.compile(r"\w+://[^\s/'\",]+|\b(?:localhost|\d+\.\d+\.\d+\.\d+|\[[\d:]+\])(?::\d+)?")
_LOOPBACK = re.compile(r"\b(localhost|127\.0\.0\.1):(\d+)\b")
# The next command goes on in this one's folder, with its variables.
_HAND_ON = """trap '"$0" -ISc "import json, os; print(json.dumps(dict(os.environ)))" >"$1"' EXIT\n"""


class Reader:
    """Every port that Synapse would bind or call by default is replaced, in commands and in settings alike."""

    def __init__(self, folder, restim, provider_url):
        self.folder, self.user = folder, folder / "me"
        self.home, self.project = self.user / ".local/share/synapse", shop_with_history(self.user / "src/shop")
        self.restim, self._background = restim, []
        theirs, provider = restim.ports, int(provider_url.rpartition(":")[2])
        self.ports = {usual: free_port() for usual in (8080, 8081, 11435)}
        self.ports |= {
            11434: provider,
            1234: provider,
            12346: theirs.websocket,
            12347: theirs.tcode,
            12348: theirs.rest,
        }
        for name, text in _NOTES.items():
            self.save(f"~/Notes/{name}", text)
        self.save("~/restim/restim.ini", _INI.format(ports=theirs))
        self.save("~/.curlrc", "silent\nshow-error\nfail-with-body\nnoproxy = *\n")
        self.save(".git/info/exclude", "/deploy\n")
        (self.project.root / "deploy").symlink_to(ROOT / "deploy")
        settings = {
            "API_PORT": self.ports[8080],
            "MCP_PORT": self.ports[8081],
            "BRAIN_PORT": self.ports[11435],
            "RESTIM_INSTANCES": json.dumps([restim.instance()]),
            **dict.fromkeys(("BRAIN_OLLAMA_URL", "AGENT_OLLAMA_URL", "AGENT_LM_STUDIO_URL"), provider_url),
            **{
                f"SENSORS_{name.upper()}_URL": f"ws://127.0.0.1:{theirs.websocket}/sensors/{name}"
                for name in ("as5311", "pressure", "imu", "heart_rate")
            },
        }
        self._first_env = {name: value for name, value in System(folder).env.items() if not name.startswith("XDG_")}
        self._overrides = {f"SYNAPSE_{name}": str(value) for name, value in settings.items()}
        self._first_env |= self._overrides
        self._first_env |= {"HOME": str(self.user), "SYNAPSE_HOME": str(self.home), "PWD": str(self.project.root)}
        self._first_env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = self._first_env
        # These two take their addresses from flags, not from the settings.
        self._flags = {
            "synapse init": f"--yes --no-bluetooth --ollama-url {provider_url} --lm-studio-url {provider_url} "
            f"--tcode-port {theirs.tcode} --rest-port {theirs.rest} --websocket-port {theirs.websocket}",
            "synapse simulate": "--tcode-port 0 --rest-port 0 --websocket-port 0",
        }

    def mapped(self, text):
        text = _LOOPBACK.sub(lambda at: f"127.0.0.1:{self.ports.get(int(at[2]), 'unmapped')}", text)
        return text.replace(_SHOWN_HOME, str(self.user))

    def as_shown(self, text):
        usual = {str(ours): usual for usual, ours in self.ports.items()}
        text = _LOOPBACK.sub(lambda at: f"{at[1]}:{usual.get(at[2], at[2])}", text)
        return text.replace(str(self.user), _SHOWN_HOME)

    def save(self, name, text):
        path = self.user / name[2:] if name.startswith("~/") else self.project.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.mapped(text), "utf-8")
        return path

    def type(self, command):
        """Its exit status and output. One that stays in the foreground is left running once it has printed a line."""
        stays, carries = _STAYS.match(command), re.search(r"\b(cd|export) ", command)
        command = self.mapped(command)
        for start, flags in self._flags.items():
            command = command.replace(start, f"{start} {flags}")
        if command.startswith("synapse deploy"):  # It only writes files, and refuses variables that they would lose.
            command = f"unset {' '.join(self._overrides)}; {command}"
        ours = {f"127.0.0.1:{port}" for port in self.ports.values()}
        foreign = [each for each in _ADDRESS.findall(command) if each.rpartition("/")[2] not in ours]
        assert not foreign, f"The tests did not start {foreign}, so they do not run: {command}"
        state, output = self.folder / "state.json", self.folder / f"output-{len(self._background)}"
        script = f"{_HAND_ON if carries else ''}{'exec ' if stays else ''}{command}"
        with output.open("w") as file, (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", script, sys.executable, state],
                env=self.env,
                cwd=self.env["PWD"],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=log if stays else file,
                process_group=0,
            )
        self._background.append(process)
        if stays:
            wait_for(lambda: process.poll() is not None or output.read_text("utf-8").endswith("\n"), 60)
        else:
            process.wait(120)
        if carries:
            self.env = json.loads(state.read_text())
        failure = (self.folder / "log").read_text("utf-8") if stays and process.returncode else ""
        return process.returncode or 0, self.as_shown(output.read_text("utf-8") + failure)

    @contextmanager
    def terminal(self):
        """What is started in it ends with it, and its folder and variables are its own."""
        earlier = len(self._background)
        try:
            yield self
        finally:
            self.env = self._first_env
            for process in reversed(self._background[earlier:]):
                if process.poll() is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGTERM)
                    process.wait(30)


@contextmanager
def new_reader(folder):
    with ExitStack() as stack:
        restim, provider = stack.enter_context(SimulatedRestim()), stack.enter_context(ScriptedModel().serving())
        yield stack.enter_context(Reader(folder.resolve(), restim, provider.url).terminal())
