"""The Bluetooth scan, in a process of its own: a radio's driver can hang or crash whatever loads it."""

import asyncio
import subprocess
import sys

from pydantic import TypeAdapter, ValidationError

from actors.sensors.api import ScanFault, Strap

_TO_START_AND_END_S = 20


async def find_straps(timeout_s: float) -> list[Strap | ScanFault]:
    command = [sys.executable, "-P", "-m", "actors.sensors.bluetooth", str(timeout_s)]
    # Not through asyncio: on Windows, the loop that can watch ZeroMQ cannot start a process.
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    try:
        printed, _ = await asyncio.wait_for(asyncio.to_thread(process.communicate), timeout_s + _TO_START_AND_END_S)
        return TypeAdapter(list[Strap | ScanFault]).validate_json(printed)
    except (TimeoutError, ValidationError):
        return [ScanFault(error="The scan crashed or hung. Check that Bluetooth is on, and that Synapse may use it.")]
    finally:
        process.kill()  # The thread then reaps it.
