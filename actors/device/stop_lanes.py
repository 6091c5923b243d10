"""The caller's side of the emergency stop: a connection of its own to each engine, with no hub in between."""

import asyncio

from actors.device.api import EmergencyStop, InstanceStop
from actors.engine import api as engine
from actors.engine import restim_rest
from bus import BusError, Client, Code, ConnectionFile, Role, log
from bus.declare import validated

_CONNECT_S = 0.3
_ANSWER_S = 2
_PATIENCE_S = 0.1  # With no word from an engine by then, Restim is told to stop from here as well.


class StopLanes:
    def __init__(self, file: ConnectionFile, role: Role) -> None:
        self._file, self._role = file, role
        self._lanes: dict[str, Client] = {}
        self._rest_urls: dict[str, str] = {}

    def open_lanes(self) -> list[str]:
        """Dial every engine in the connection file, and name those that answer."""
        addresses = self._file.addresses()
        self._rest_urls = {
            engine.PREFIX + name.removeprefix(engine.REST_PREFIX): url
            for name, url in addresses.items()
            if name.startswith(engine.REST_PREFIX)
        }
        for name in addresses:
            if name.startswith(engine.PREFIX) and name not in self._lanes:
                self._lanes[name] = Client(self._file, self._role, server=name)
        for name in self._lanes.keys() - addresses.keys():
            self._lanes.pop(name).close()
        return [name for name, lane in self._lanes.items() if lane.up]

    async def stop_all(self, request_id: str | None = None) -> EmergencyStop:
        # The lanes that are open go first, before the disk is touched. A caller that hangs up cancels nothing.
        stops = {name: asyncio.create_task(self._stop(name, request_id)) for name in self._lanes}
        await asyncio.sleep(0)
        try:
            self.open_lanes()
        except (BusError, OSError):
            if not stops:
                raise
        stops |= {name: asyncio.create_task(self._stop(name, request_id)) for name in self._lanes.keys() - stops.keys()}
        stops |= {
            name: asyncio.create_task(self._stop_restim(name, url))
            for name, url in self._rest_urls.items()
            if name not in stops
        }
        if not stops:
            raise BusError(
                Code.UNAVAILABLE, "No engine is running, so nothing was stopped. Use Restim's own stop button."
            )
        instances = await asyncio.shield(asyncio.gather(*stops.values()))
        log.warning("emergency stop", request_id=request_id)
        return EmergencyStop(status="failed" if any(each.error for each in instances) else "ok", instances=instances)

    async def stop_instead(self, error: BusError, request_id: str | None = None) -> BusError:
        """For a gentler stop that did not get through. The error to show, with what was done about it."""
        try:
            succeeded = (await self.stop_all(request_id)).status == "ok"
        except BusError:
            return error
        outcome = "succeeded" if succeeded else "was NOT confirmed: use Restim's own stop button"
        return BusError(error.code, f"{error.message} An emergency stop was made instead, and {outcome}.")

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.close()

    async def _stop_restim(self, name: str, rest_url: str) -> InstanceStop:
        stopped = await asyncio.to_thread(restim_rest.act, rest_url, "stop")
        fault = f"{name} is not running, so no zero was written."
        return InstanceStop(
            id=name.removeprefix(engine.PREFIX), zero_written=False, restim_stopped=stopped, error=fault
        )

    async def _stop(self, name: str, request_id: str | None) -> InstanceStop:
        async def stop_restim_ourselves() -> bool:
            await asyncio.sleep(_PATIENCE_S)
            return rest_url is not None and await asyncio.to_thread(restim_rest.act, rest_url, "stop")

        id, lane, rest_url = name.removeprefix(engine.PREFIX), self._lanes[name], self._rest_urls.get(name)
        backup = asyncio.create_task(stop_restim_ourselves())
        try:
            await lane.connected(_CONNECT_S)
            reply = await lane.call_named(engine.HALT.name, {}, timeout_s=_ANSWER_S, request_id=request_id)
        except BusError:
            fault = f"{name} did not answer, so no zero was written. Its last frame fades to 0 within 0.5 s."
            return InstanceStop(id=id, zero_written=False, restim_stopped=await backup, error=fault)
        backup.cancel()
        return InstanceStop(id=id, **dict(validated(engine.Stopped, reply)))
