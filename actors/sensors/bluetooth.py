"""Heart-rate straps through bleak. Run as a program it scans, so that no other process has to load bleak."""

import asyncio
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bleak import BleakClient, BleakScanner
from bleak.exc import BleakBluetoothNotAvailableError

from actors.sensors.decoding import NoReading, is_same_address

_SERVICE = "0000180d-0000-1000-8000-00805f9b34fb"
_MEASUREMENT = "00002a37-0000-1000-8000-00805f9b34fb"
_SEARCH_S = 10
_SILENT_S = 10
_NO_BLUETOOTH = "Bluetooth is not available", "Check that this machine has it, and that it is on."


@contextmanager
def _explained(what: str, advice: str) -> Iterator[None]:
    """bleak lets through the errors of each platform's own stack, which share no base."""
    try:
        yield
    except Exception as error:
        cause = error.args[0] if isinstance(error, BleakBluetoothNotAvailableError) else error
        raise NoReading(f"{what} ({str(cause).rstrip('.') or type(error).__name__}). {advice}") from None


class StrapLink:
    def __init__(self, address: str, label: str) -> None:
        self._address, self._label = address, label or address

    def _is_ours(self, address: str, services: list[str]) -> bool:
        return is_same_address(address, self._address) if self._address else _SERVICE in services

    async def listen(self, on_packet: Callable[[bytes], object]) -> None:
        def notified(characteristic: object, packet: bytearray) -> None:
            spoke.set()
            on_packet(bytes(packet))

        with _explained(*_NO_BLUETOOTH):
            device = await BleakScanner.find_device_by_filter(
                lambda device, advert: self._is_ours(device.address, advert.service_uuids),
                _SEARCH_S,
                service_uuids=[_SERVICE],
            )
        if device is None:
            missing = f"{self._label} was not" if self._label else "No heart-rate strap was"
            raise NoReading(f"{missing} found. Put it on, and close other apps that use it.")
        # After a drop, somebody else's strap must not stand in for this one.
        self._address, self._label = device.address, self._label or device.address
        spoke = asyncio.Event()
        with _explained(f"The connection to {self._label} failed", "Keep the strap on and within reach."):
            async with BleakClient(device, lambda client: spoke.set(), services=[_SERVICE]) as client:
                await client.start_notify(_MEASUREMENT, notified)
                while client.is_connected:
                    await asyncio.wait_for(spoke.wait(), _SILENT_S)
                    spoke.clear()
        raise NoReading(f"{self._label} disconnected.")


async def _scan(timeout_s: float) -> list[dict[str, str]]:
    try:
        with _explained(*_NO_BLUETOOTH):
            found = await BleakScanner.discover(timeout_s, return_adv=True, service_uuids=[_SERVICE])
    except NoReading as fault:
        return [{"error": str(fault)}]
    straps = [
        {"name": advert.local_name or device.name or "Unknown", "address": device.address}
        for device, advert in found.values()
        if _SERVICE in advert.service_uuids
    ]
    return sorted(straps, key=lambda strap: (strap["name"].casefold(), strap["address"]))


if __name__ == "__main__":
    print(json.dumps(asyncio.run(_scan(float(sys.argv[1])))))
