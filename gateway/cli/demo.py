"""`synapse demo`: every part at once, with a simulated Restim, this project's docs and code, and a tiny model."""

import asyncio
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from actors.home import SETTINGS_FILE, home
from actors.installed import how_to_add, shell_line
from actors.launcher.api import SystemStatus
from actors.llm import catalog, choice, pull
from actors.runtime import LAUNCHER, only_copy
from actors.settings.llm import ModelSettings
from actors.settings.load import settings_from
from actors.settings.model import Settings
from actors.simulator.model import RestimModel
from actors.simulator.server import HOST, Ports, Simulator
from actors.yaml_file import Document
from bus import BusError, Code
from bus.loop import run
from gateway.cli.common import parser_for
from gateway.cli.system import announce, launch
from gateway.cli.tour import MODEL_PATIENCE_S, tour

_DOCS = Path(__file__).parents[2] / "docs"
# No other variable is heeded, since one could point the demo at a real Restim or at real data.
_HEEDED = ("SYNAPSE_API_", "SYNAPSE_MCP_", "SYNAPSE_LOGGING_", "SYNAPSE_BRAIN_PORT")


def _settings(model: Path | None, restim: Ports, *, check: bool) -> Settings:
    any_port = {"port": 0} if check else {}
    patience = {"timeout_ms": MODEL_PATIENCE_S * 1000} if check else {}
    sections = {
        "api": dict(any_port),
        "mcp": dict(any_port),
        "logging": {"level": "error" if check else "warning"},
        "notes": {"vault": _DOCS, "db": "notes.db"},
        "code": {"repos": [_DOCS.parent / "actors"], "summaries": 0},
        "brain": {"backend": "local", "gguf_path": model, "db_path": "brain.db", **any_port, **patience},
        "agent": {"provider": "builtin", "ollama_url": "", "lm_studio_url": ""},
        "restim": {"instances": [{"host": HOST, "tcode_port": restim.tcode, "rest_port": restim.rest}]},
    }
    variables = {name: value for name, value in os.environ.items() if name.startswith(_HEEDED) and not check}
    return settings_from(Document(home() / "demo" / SETTINGS_FILE, sections), variables)


def _model() -> Path | None:
    """Nothing is downloaded that could not be run."""
    if not choice.runner_obstacle(ModelSettings()):
        return pull.ensure(ModelSettings(), catalog.TINY.name)
    print(
        "Left out: the language model, and so summaries and chat, as the `llama` extra is not installed.\n"
        f"To add it, which needs a C++ compiler: {how_to_add('llama')}",
        flush=True,
    )
    return None


async def _invite(system: SystemStatus) -> bool:
    await announce(system)
    if not (api := next((door.url for door in system.doors if door.name == "api"), None)):
        raise BusError(Code.CONFLICT, "The demo needs its API port. Choose a free one with SYNAPSE_API_PORT.")
    synapse = shell_line(sys.argv[0]) if Path(sys.argv[0]).stem == "synapse" else "synapse"
    print(
        f"""
Restim is simulated, and the notes and the code are this project's own. Ctrl-C stops everything.
The web page is at {api}/

Add it to an MCP client:
  claude mcp add --transport http synapse {api}/mcp

Or try, in another terminal:
  curl '{api}/api/notes/search?q=emergency+stop'
  {synapse} status
  {synapse} arm && {synapse} call start_playback && {synapse} call set_volume '{{"value": 0.3}}'
  {synapse} tap device.state""",
        flush=True,
    )
    return True


def demo(arguments: list[str]) -> int:
    async def check(system: SystemStatus) -> bool:
        doors = {door.name: door.url for door in system.doors}
        await asyncio.to_thread(tour, doors, simulator.model, has_model=model is not None)
        toured.append(True)
        return False

    async def main() -> None:
        async with simulator.running():
            settings = _settings(model, simulator.ports, check=options.check)
            await launch(settings, check if options.check else _invite)

    parser = parser_for("demo", config=False)
    parser.add_argument("--check", action="store_true", help="search, summarise, play and stop, then exit")
    options = parser.parse_args(arguments)
    toured: list[bool] = []
    with ExitStack() as stack:
        if not options.check:
            with only_copy(LAUNCHER):  # Say so before any download.
                pass
        model = _model()
        if options.check:  # A home of its own, so that it can run beside a system that is in use.
            os.environ["SYNAPSE_HOME"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="synapse-"))
        # On free ports, so that the engine cannot meet a real Restim on the usual ones.
        simulator = Simulator(RestimModel(master=0.5), Ports(0, 0, 0))
        run(main())
    return int(options.check and not toured)
