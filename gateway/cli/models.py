"""`synapse models`: list, pull and remove the chosen backend's models. No system has to run."""

import json

from actors.llm import choice, shelf
from actors.settings.llm import ModelSettings
from gateway.cli.brain import brain_section
from gateway.cli.common import parser_for


def pull_model(settings: ModelSettings, name: str) -> None:
    print(f"{shelf.add(settings, name)} is ready.")


def models(arguments: list[str]) -> int:
    parser = parser_for("models")
    parser.add_argument("action", nargs="?", default="list", choices=["list", "pull", "rm"])
    parser.add_argument("names", nargs="*", metavar="NAME", help="from the list, or OWNER/REPOSITORY[:FILE] to pull")
    parser.add_argument("--json", action="store_true", help="list as JSON")
    options = parser.parse_intermixed_args(arguments)
    if (options.action == "list") == bool(options.names):
        parser.error("pull and rm take names, and list takes none")
    settings = brain_section(options.config)
    if options.action == "list":
        _list(settings, options.json)
    for name in options.names:
        if options.action == "pull":
            pull_model(settings, name)
        else:
            print(f"Removed {shelf.remove(settings, name.strip())}.")
    return 0


def _list(settings: ModelSettings, as_json: bool) -> None:
    rows = shelf.rows(settings)
    if as_json:
        print(json.dumps([row.model_dump(exclude={"pulling", "error"}) for row in rows]))
        return
    print(f"Backend {settings.backend}" + (f", in {choice.model_dir(settings)}" if choice.uses_files(settings) else ""))
    width = max(len(row.name) for row in rows)
    for row in rows:
        state = "installed" if row.installed else "not pulled"
        print(f"{row.name:<{width}}  {row.bytes / 1e9:5.1f} GB  {state:<10}  {', '.join(row.used_by)}".rstrip())
