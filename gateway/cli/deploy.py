"""`synapse deploy`: a supervisor's files for this installation, this home and these settings."""

import os
import shlex
import sys
from pathlib import Path

from actors.files import write_atomically
from actors.home import home, settings_file
from actors.launcher.supervisors import FILES_FOR, Site, always_on
from actors.settings.load import load, variables_in_force
from bus import BusError, Code
from gateway.cli.common import parser_for

_HOW_TO_START = {
    "supervisord": "supervisord -c {folder}/supervisord.conf",
    "systemd": "systemctl --user daemon-reload && systemctl --user enable --now synapse.target",
    "launchd": "launchctl bootstrap gui/$(id -u) {folder}/synapse.*.plist",
}


def _this_site(file: Path | None) -> Site:
    # A supervisor's own PATH may lack git or llama-server.
    variables = (f"SYNAPSE_HOME={home()}", f"PATH={os.environ.get('PATH', os.defpath)}")
    program = ("/usr/bin/env", *variables, sys.executable, "-P", "-m", "gateway.cli")
    site = Site(always_on(load(file, {})), program, ("--config", str(file)) if file else ())
    unfit = [word for word in (*program, *site.options) if not word.isprintable()]
    if unfit or "=" in sys.executable:  # `env` would take it for a variable.
        raise BusError(Code.INVALID, f"A supervisor's file cannot hold {[*unfit, sys.executable][0]!r}. Rename it.")
    return site


def deploy(arguments: list[str]) -> int:
    parser = parser_for("deploy")
    parser.add_argument("supervisor", choices=FILES_FOR)
    parser.add_argument("folder", type=Path, help="such as ~/.config/systemd/user or ~/Library/LaunchAgents")
    parser.add_argument("--force", action="store_true", help="replace files that differ")
    options = parser.parse_args(arguments)
    if sys.platform == "win32":
        raise BusError(Code.REJECTED, "These supervisors do not run on Windows. Have Task Scheduler run `synapse up`.")
    if variables := variables_in_force():  # They can hold keys, and a command line is there for all to read.
        advice = "Move these settings into the settings file, and unset them."
        raise BusError(Code.REJECTED, f"A supervisor would not pass on {', '.join(variables)}. {advice}")
    folder = options.folder.expanduser().absolute()
    files = {
        folder / name: text
        for name, text in FILES_FOR[options.supervisor](_this_site(settings_file(options.config))).items()
    }
    for path, text in files.items():
        if path.exists() and path.read_bytes() != text.encode() and not options.force:
            raise BusError(Code.CONFLICT, f"{path} is there and differs. Add --force to replace it.")
    for path, text in files.items():
        write_atomically(path, text)
        print(f"Wrote {path}")
    print(f"Start it with: {_HOW_TO_START[options.supervisor].format(folder=shlex.quote(str(folder)))}")
    return 0
