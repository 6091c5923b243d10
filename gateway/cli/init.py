"""`synapse init`: look around, ask a few questions, and write a settings file."""

import argparse
import os
from pathlib import Path
from urllib.parse import urlsplit

from actors.code.location import git_root
from actors.files import write_atomically
from actors.home import SETTINGS_FILE
from actors.installed import shell_line
from actors.sensors.api import Strap
from actors.settings.agent import AgentSettings
from actors.settings.device import InstanceSettings
from actors.settings.load import settings_from
from actors.setup import restim
from actors.setup.providers import find_providers
from actors.setup.settings_text import DeviceChoices, quoted, settings_text
from actors.setup.straps import find_straps
from actors.yaml_file import parse_documents
from bus import BusError, Code
from bus.declare import validated
from bus.loop import run
from gateway.cli import COMMANDS

_STREAMS = ("as5311", "pressure", "imu")
_WEBSOCKET_PORT = 12346
_SCAN_S = 5


class _Questions:
    """With `asking` off, each gets its default answer."""

    def __init__(self, *, asking: bool) -> None:
        self.asking = asking

    def text(self, prompt: str) -> str:
        try:
            return input(f"{prompt} ").strip() if self.asking else ""
        except EOFError:
            raise BusError(Code.REJECTED, "The answers ended, so nothing was written. --yes asks nothing.") from None

    def yes(self, question: str, *, default: bool) -> bool:
        meanings = {"": default, "y": True, "yes": True, "n": False, "no": False}
        while (answer := self.text(f"{question} [{'Y/n' if default else 'y/N'}]").lower()) not in meanings:
            print("Answer y or n.")
        return meanings[answer]

    def pick(self, question: str, options: list[str]) -> int | None:
        for number, option in enumerate(options, 1):
            print(f"  {number}. {option}")
        meanings = {"": None} | {str(index + 1): index for index in range(len(options))}
        while (answer := self.text(f"{question} [a number, or Enter for none]") if options else "") not in meanings:
            print(f"Answer 1 to {len(options)}.")
        return meanings[answer]


def _typed_path(text: str) -> Path:
    """File managers paste a path in quotes, or with its spaces escaped."""
    text = text.strip().strip("\"'").replace("\\ ", " ")
    return Path(os.path.abspath(os.path.expanduser(text)))


def _vault(options: argparse.Namespace, ask: _Questions) -> Path | None:
    if options.vault:
        if not (vault := _typed_path(options.vault)).is_dir():
            raise BusError(Code.NOT_FOUND, f"--vault: {vault} is not a folder.")
        return vault
    usual = _typed_path(os.environ.get("OBSIDIAN_VAULT") or "~/Documents/Obsidian Vault")
    if usual.is_dir() and ask.yes(f"Search the notes in {usual}?", default=True):
        return usual
    while answer := ask.text("A folder of Markdown notes to search [Enter for none]:"):
        if (vault := _typed_path(answer)).is_dir():
            return vault
        print(f"{vault} is not a folder.")
    return None


def _repos(options: argparse.Namespace) -> list[Path]:
    repos = [_typed_path(each) for each in options.repo] or list(filter(None, [git_root(Path.cwd())]))
    for repo in repos:
        if not repo.is_dir():
            raise BusError(Code.NOT_FOUND, f"--repo: {repo} is not a folder.")
        print(f"The code in {repo} will be served.")
    return repos


def _ini_at(text: str) -> Path | None:
    path = _typed_path(text)
    return next((each for each in (path, path / restim.INI_NAME) if each.is_file()), None)


def _ini(options: argparse.Namespace, ask: _Questions) -> Path | None:
    if options.ini:
        if ini := _ini_at(options.ini):
            return ini
        raise BusError(Code.NOT_FOUND, f"--ini: there is no file at {_typed_path(options.ini)}.")
    found = restim.find_inis(Path.cwd(), Path.home())
    if len(found) == 1 and ask.yes(f"Is {found[0]} the one that your Restim uses?", default=True):
        return found[0]
    if len(found) > 1:  # Never guessed: another copy's ids and limits could be wrong for this one.
        print(f"There are several {restim.INI_NAME} files, newest first. --ini chooses one.")
        if (index := ask.pick("Which does your Restim use?", list(map(quoted, found)))) is not None:
            return found[index]
    while answer := ask.text(f"Restim's folder or its {restim.INI_NAME} [Enter for none]:"):
        if ini := _ini_at(answer):
            return ini
        print(f"There is no {restim.INI_NAME} at {_typed_path(answer)}.")
    return None


def _agent(options: argparse.Namespace, ask: _Questions) -> AgentSettings:
    urls = {"ollama_url": options.ollama_url, "lm_studio_url": options.lm_studio_url}
    choices, labels = [], []
    for provider in run(find_providers(**urls)):
        print(f"{provider.name}: {provider.error or f'{len(provider.models)} models at {provider.base_url}.'}")
        for model in provider.models:
            choices.append({"provider": provider.name, "model": model})
            tools = ", calls tools" if model in provider.tool_capable_models else ""
            labels.append(f"{quoted(model)} ({provider.name}{tools})")
    index = ask.pick("Which model should the chat use? With none, Synapse picks one.", labels)
    return validated(AgentSettings, urls | ({} if index is None else choices[index]))


def _strap(ask: _Questions) -> Strap | None:
    print(f"Scanning for heart-rate straps for {_SCAN_S} s.", flush=True)
    found = run(find_straps(_SCAN_S))
    straps = [each for each in found if isinstance(each, Strap)]
    if not straps:
        print(next((each.error for each in found if not isinstance(each, Strap)), "None was found."))
    # Never by default: it could be a neighbour's.
    index = ask.pick("Which is yours?", [f"{quoted(strap.name)} at {strap.address}" for strap in straps])
    return None if index is None else straps[index]


def _device(options: argparse.Namespace, ask: _Questions) -> DeviceChoices | None:
    if options.device is False or not (options.device or ask.yes("Set up Restim?", default=True)):
        return None
    ini = _ini(options, ask)
    ports = restim.ports_in(ini) if ini else {}
    given = {"tcode_port": options.tcode_port or ports.get("tcp"), "rest_port": options.rest_port or ports.get("rest")}
    instance = validated(InstanceSettings, {"host": options.host, **given})
    if answers := run(restim.rest_answers(instance)):
        print(f"Restim answers at {instance.rest_url}.")
    else:
        print(f"Restim does not answer at {instance.rest_url}. Arming needs it running, v1.59 or later, with REST on.")
    if not (ask.asking or options.device or answers or ini):
        return None
    objection = restim.check_ini(ini).error if ini else "Arming is refused until restim.ini_path is set."
    print(objection or f"{ini} is fit for arming.")
    device = DeviceChoices(instance, ini)
    if ask.yes("Do you have sensors on a FOC-Stim?", default=False):
        port = options.websocket_port or ports.get("websocket", _WEBSOCKET_PORT)
        base = f"ws://{urlsplit(instance.rest_url).netloc.rpartition(':')[0]}:{port}/sensors"
        device.streams = {name: f"{base}/{name}" for name in _STREAMS if ask.yes(f"Read {name}?", default=False)}
    if options.bluetooth and ask.yes("Look for a Bluetooth heart-rate strap?", default=True):
        device.strap = _strap(ask)
    device.agent = _agent(options, ask)
    return device


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("synapse init", description=COMMANDS["init"][2])
    either, agent = argparse.BooleanOptionalAction, AgentSettings()
    parser.add_argument("--output", "-o", metavar="FILE", default=SETTINGS_FILE, help="default: %(default)s")
    parser.add_argument("--yes", "-y", action="store_true", help="ask nothing, and turn on what is found")
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    parser.add_argument("--vault", metavar="FOLDER", help="the Markdown notes to search")
    parser.add_argument("--code", action=either, help="context for code; on by default")
    parser.add_argument("--repo", action="append", default=[], metavar="FOLDER", help="default: the one you are in")
    parser.add_argument("--device", action=either, help="by default on if Restim or its restim.ini is found")
    parser.add_argument("--bluetooth", action=either, default=True, help="scan for heart-rate straps")
    parser.add_argument("--ini", metavar="FILE", help="restim.ini, or its folder")
    parser.add_argument("--host", help="where Restim runs; default: this machine")
    for name in ("tcode", "rest", "websocket"):
        parser.add_argument(f"--{name}-port", type=int, metavar="N", help="default: as in restim.ini")
    parser.add_argument("--ollama-url", metavar="URL", default=agent.ollama_url, help="default: %(default)s")
    parser.add_argument("--lm-studio-url", metavar="URL", default=agent.lm_studio_url, help="default: %(default)s")
    return parser


def init(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    ask, output = _Questions(asking=not options.yes), _typed_path(options.output)
    if output.is_dir():
        output /= SETTINGS_FILE
    replacing = options.force or (output.exists() and ask.yes(f"{output} exists. Replace it?", default=False))
    kept = BusError(Code.CONFLICT, f"{output} exists, and was left as it is. Give --force, or another --output.")
    if output.exists() and not replacing:
        raise kept
    vault = _vault(options, ask)
    code = ask.yes("Turn on context for code?", default=True) if options.code is None else options.code
    repos = _repos(options) if code else None
    device = _device(options, ask)
    if not (vault or code or device):
        raise BusError(Code.REJECTED, "No part was turned on, so nothing was written.")
    text = settings_text(vault, repos, device)
    settings_from(parse_documents(text.encode(), output)[0], {})  # A file that would not load is never written.
    if output.exists() and not replacing:  # It appeared while we were asking.
        raise kept
    write_atomically(output, text)
    parts = ", ".join(name for name, on in (("notes", vault), ("code", code), ("device", device)) if on)
    config = "" if output == Path(SETTINGS_FILE).absolute() else f" --config {shell_line(output)}"
    print(f"Wrote {output} with {parts}. Start it with: synapse up{config}")
    return 0
