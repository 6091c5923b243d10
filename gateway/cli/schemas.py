"""`synapse schemas`. It needs no running system."""

from pathlib import Path

from actors.files import write_atomically
from actors.spelling import advice_on
from bus import BusError, Code
from gateway.cli.common import parser_for
from gateway.json_text import json_text
from gateway.schemas import every_schema


def schemas(arguments: list[str]) -> int:
    parser = parser_for("schemas", config=False)
    parser.add_argument("name", nargs="?", default="", help="`message`, `topics`, an operation or a topic; else all")
    parser.add_argument("--output", metavar="FOLDER", help="write a file for each, instead of printing them")
    options = parser.parse_args(arguments)
    every, wanted = every_schema(), options.name.strip(" /")
    chosen = {
        name: schema
        for name, schema in every.items()
        if not wanted or any(f"{name}/".startswith(f"{under}{wanted}/") for under in ("", "operations/", "topics/"))
    }
    if not chosen:
        advice = advice_on(wanted, {name.split("/")[:2][-1] for name in every})
        raise BusError(Code.NOT_FOUND, f"There is no schema {wanted[:100]}. {advice}")
    if not options.output:
        print(json_text(chosen, indent=2))
        return 0
    for name, schema in chosen.items():
        file = Path(options.output, f"{name}.json").expanduser()
        write_atomically(file, json_text(schema, indent=2) + "\n")
    print(f"Wrote {len(chosen)} schemas to {options.output}")
    return 0
