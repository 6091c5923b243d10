"""The table of processes as files for supervisord, systemd and launchd.

Each runs one `synapse actor` for every process that is always on, and the launcher beside them. The launcher does
what none of the three can: it notices a hang, starts model workers on demand, and reloads settings.
"""

import plistlib
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from actors.files import write_atomically
from actors.runtime import LAUNCHER
from actors.settings.model import Settings
from actors.table import processes

_ORIGIN = "Written by `synapse deploy`. See docs/operating.md in Synapse."
_STOP_S = 10


@dataclass(frozen=True)
class Site:
    """How Synapse is run there. In `program`, a leading `~/` is the user's folder."""

    names: list[str]
    program: tuple[str, ...] = ("~/.local/bin/synapse",)  # Where pipx and uv put it.
    options: tuple[str, ...] = ()

    def command(self, name: str) -> list[str]:
        own = ("up", "--outside", ",".join(self.names)) if name == LAUNCHER else ("actor", name, "--wait")
        return [*self.program, *own, *self.options]


def always_on(settings: Settings) -> list[str]:
    return [name for name, row in processes(settings).items() if not row.on_demand]


def _spelt(command: list[str], quote: Callable[[str], str], users_folder: str) -> str:
    return " ".join(users_folder + quote(word[1:]) if word.startswith("~/") else quote(word) for word in command)


def _supervisord(site: Site) -> dict[str, str]:
    def quote(word: str) -> str:  # After a space, `#` and `;` begin a comment even in quotes.
        return shlex.quote(word).replace("%", "%%").replace(" #", " ''#").replace(" ;", " '';")

    programs = "".join(
        f"""
[program:{name}]
command={_spelt(site.command(name), quote, '"%(ENV_HOME)s"')}
startsecs=0
autorestart=true
stopwaitsecs={_STOP_S}
redirect_stderr=true
stdout_logfile=%(here)s/{name}.log
stdout_logfile_maxbytes=5MB
stdout_logfile_backups=1
"""
        for name in [*site.names, LAUNCHER]
    )
    text = f"""; {_ORIGIN}
[supervisord]
logfile=%(here)s/supervisord.log
pidfile=%(here)s/supervisord.pid
directory=%(here)s
umask=077

[unix_http_server]
file=%(here)s/supervisord.sock

[supervisorctl]
serverurl=unix://%(here)s/supervisord.sock

[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface

; As one group they are stopped together, not one after another.
[group:synapse]
programs={",".join([*site.names, LAUNCHER])}
{programs}"""
    return {"supervisord.conf": text}


def _systemd(site: Site) -> dict[str, str]:
    def quote(word: str) -> str:
        if word == "%i" or (shlex.quote(word) == word and "%" not in word):
            return word
        escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("$", "$$")
        return f'"{escaped}"'

    def service(name: str) -> str:
        return f"""# {_ORIGIN}
[Unit]
Description=Synapse: {name}
PartOf=synapse.target
StartLimitIntervalSec=0

[Service]
ExecStart={_spelt(site.command(name), quote, "%h")}
Restart=always
RestartSec=500ms
TimeoutStopSec={_STOP_S}
KillMode=mixed
SyslogIdentifier=synapse
"""

    wanted = "".join(f"Wants=synapse@{name}.service\n" for name in site.names)
    target = f"""# {_ORIGIN}
[Unit]
Description=Synapse
{wanted}Wants=synapse-launcher.service

[Install]
WantedBy=default.target
"""
    return {"synapse.target": target, "synapse@.service": service("%i"), "synapse-launcher.service": service(LAUNCHER)}


def _launchd(site: Site) -> dict[str, str]:
    def job(name: str) -> str:
        # launchd knows no `~`, so a shell starts it.
        script = f"exec {_spelt(site.command(name), shlex.quote, '~')} >>~/Library/Logs/synapse.log 2>&1"
        fields = {
            "Label": f"synapse.{name}",
            "ProgramArguments": ["/bin/sh", "-c", script],
            "KeepAlive": True,
            "ExitTimeOut": _STOP_S,
            "ProcessType": "Interactive",  # Or its timers are coalesced, and frames come late.
            "Umask": 0o077,
        }
        return plistlib.dumps(fields, sort_keys=False).decode()

    return {f"synapse.{name}.plist": job(name) for name in [*site.names, LAUNCHER]}


FILES_FOR: dict[str, Callable[[Site], dict[str, str]]] = {
    "supervisord": _supervisord,
    "systemd": _systemd,
    "launchd": _launchd,
}


def examples() -> dict[str, str]:
    """The files in `deploy/`, for every part."""
    parts = {"notes": {"embedding": {"model": "any/model"}}, "code": {}, "brain": {}, "restim": {}}
    site = Site(always_on(Settings.model_validate(parts)))
    return {f"{kind}/{name}": text for kind, files in FILES_FOR.items() for name, text in files(site).items()}


if __name__ == "__main__":
    for name, text in examples().items():
        write_atomically(Path(sys.argv[1], name), text)
