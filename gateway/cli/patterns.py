"""`synapse patterns check`, which needs no running system."""

import json
from pathlib import Path

from actors.home import settings_file
from actors.library.store import Store
from actors.settings.load import load
from bus import BusError, Code
from gateway.cli.common import parser_for


def patterns(argv: list[str]) -> int:
    parser = parser_for("patterns")
    parser.add_argument("action", choices=["check"])
    parser.add_argument("folder", nargs="?", metavar="FOLDER", help="or one file; patterns.directory by default")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_intermixed_args(argv)
    target = (
        Path(options.folder).expanduser() if options.folder else load(settings_file(options.config)).patterns.directory
    )
    if options.folder and not target.exists():
        raise BusError(Code.NOT_FOUND, f"There is no folder {target}.")
    one_file = target.is_file()
    store = Store(target.parent if one_file else target)  # A file's steps may name its neighbours.
    store.refresh()
    if one_file and target.name not in store.folder.files:
        raise BusError(
            Code.REJECTED, f"{target} is not read as patterns. Its name must end in .yaml and not start with a dot."
        )
    problems = [each for each in store.problems() if not one_file or Path(each.file) == target]
    if options.json:
        print(json.dumps([each.model_dump() for each in problems], indent=2))
    else:
        errors, files = sum(each.severity == "error" for each in problems), 1 if one_file else len(store.folder.files)
        print(*problems, f"{target}: files: {files}, errors: {errors}, warnings: {len(problems) - errors}", sep="\n")
    return int(bool(problems))
