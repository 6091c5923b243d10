"""Finding Restim and its `restim.ini`. Of its REST paths only the status is asked: any request to an action acts."""

import asyncio
import re
import socket
from pathlib import Path

from actors.engine import restim_rest
from actors.engine.calibration import MAX_INI_BYTES, read_ini
from actors.settings.device import InstanceSettings
from actors.setup.api import IniCheck

INI_NAME = "restim.ini"
_TIMEOUT_S = 2
_USUAL_FOLDERS = ("", "Desktop", "Downloads", "Documents", "Applications", "Library/Logs")
_PORT = re.compile(r"^[ \t]*(tcp|rest|websocket)-port[ \t]*=[ \t]*(\d{1,5})[ \t]*$", re.MULTILINE | re.IGNORECASE)


async def rest_answers(instance: InstanceSettings) -> bool:
    try:
        await asyncio.to_thread(restim_rest.status, instance.rest_url, _TIMEOUT_S)
    except (OSError, UnicodeError):
        return False
    return True


async def tcode_accepts(instance: InstanceSettings) -> bool:
    """It connects and leaves without a word."""
    try:
        (await asyncio.to_thread(socket.create_connection, (instance.host, instance.tcode_port), _TIMEOUT_S)).close()
    except (OSError, UnicodeError):
        return False
    return True


def check_ini(path: Path, *, level_on_external: bool = False) -> IniCheck:
    calibration, fault = read_ini(path)
    objection = calibration.objection(level_on_external) if calibration else fault
    return IniCheck(path=str(path), exists=path.is_file(), error=objection)


def find_inis(working_directory: Path, user_home: Path) -> list[Path]:
    """Newest first. Restim writes the file where it runs, which is usually the folder that it was unpacked to."""
    found = list(working_directory.glob(INI_NAME))
    for folder in (working_directory, *(user_home / name for name in _USUAL_FOLDERS)):
        for depth in ("", "*/"):
            found += folder.glob(f"[Rr][Ee][Ss][Tt][Ii][Mm]*/{depth}{INI_NAME}")
    return sorted({path.resolve() for path in found if path.is_file()}, key=lambda path: -path.stat().st_mtime)


def ports_in(ini: Path) -> dict[str, int]:
    """Those of `tcp`, `rest` and `websocket` that the file sets."""
    with ini.open(encoding="utf-8-sig", errors="replace") as file:
        ports = {name.lower(): int(port) for name, port in _PORT.findall(file.read(MAX_INI_BYTES))}
    return {name: port for name, port in ports.items() if 0 < port < 65536}
