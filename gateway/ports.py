"""The ports that the settings open, and why one cannot be."""

import errno
import socket
from dataclasses import dataclass, field, replace

from actors.launcher.api import Door
from actors.settings.model import Settings

_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Port:
    name: str  # Also the section that holds its `port` setting.
    host: str
    number: int
    twin: str = field(default="", compare=False)  # Another of ours that was given the same number.

    def bind(self) -> tuple[Door, socket.socket | None]:
        host = _LOOPBACK if self.host.lower() == "localhost" else self.host
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, self.number), family=family, backlog=1024)
        except OSError as error:
            if error.errno == errno.EADDRINUSE and self.twin:
                cause = f"{self.twin}.port is {self.number} too. Each needs its own, so change {self.name}.port."
            elif error.errno == errno.EADDRINUSE:
                cause = f"Port {self.number} is in use. Stop what uses it, or change {self.name}.port."
            else:
                cause = f"Cannot listen on {host}:{self.number}: {error.strerror}. Change the {self.name} settings."
            return Door(name=self.name, error=cause), None
        shown = {"0.0.0.0": _LOOPBACK, "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        return Door(name=self.name, url=f"http://{shown}:{listener.getsockname()[1]}"), listener


def ports_of(settings: Settings) -> list[Port]:
    ports = [Port("api", settings.api.host, settings.api.port)]
    if settings.mcp.enabled and settings.mcp.transport == "sse":
        ports.append(Port("mcp", _LOOPBACK if settings.mcp.localhost_only else "0.0.0.0", settings.mcp.port))
    if settings.only_part:
        ports.clear()
    if settings.brain:
        ports.append(Port("brain", _LOOPBACK, settings.brain.port))
    first = {port.number: port for port in reversed(ports)}
    return [port if first[port.number] is port else replace(port, twin=first[port.number].name) for port in ports]
