"""The gateway's process: one HTTP server behind all doors, and the stop button's heartbeat."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from starlette.types import ASGIApp, Receive, Scope, Send

from actors.agent.safe_word import SafeWords
from actors.engine.api import STOP_BUTTON, StopButton
from actors.launcher.api import DOORS
from actors.settings.model import Settings
from bus import Actor, Client, Place, Role, log
from gateway.declared import declared_by
from gateway.doors import plan_doors
from gateway.mcp_door import McpDoor
from gateway.server import Server
from gateway.switchboard import Switchboard


class Gateway(Actor):
    def __init__(self, place: Place, settings: Settings) -> None:
        super().__init__(place)
        self._settings = settings
        self._app_on_port: dict[int, ASGIApp] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        declared = declared_by(self._settings)
        with (
            Client(self.place.file, Role.MODEL) as models_bus,
            closing(Switchboard(self.bus, self.place.role, declared)) as person,
            closing(Switchboard(models_bus, Role.MODEL, declared)) as model,
        ):
            person.safe_words = SafeWords(self._settings.agent.safe_words) if self._settings.restim else None
            await person.follow_catalogue()
            await model.follow_catalogue()
            async with self._listening(person, McpDoor(model, expected=self._settings.mcp.enabled)):
                await models_bus.connected(1)
                yield

    @asynccontextmanager
    async def _listening(self, person: Switchboard, mcp: McpDoor) -> AsyncIterator[None]:
        doors, listeners = [], []
        for plan in plan_doors(self._settings, person, mcp):
            door, listener = plan.bind()
            doors.append(door)
            if listener:
                listeners.append(listener)
                self._app_on_port[listener.getsockname()[1]] = plan.guarded()
            else:
                log.error("door closed", door=door.name, reason=door.error)
        self.bus.publish(DOORS, doors)
        server = Server(self._route_by_port)
        async with self.alongside(
            mcp.run(), self._show_stop_button(person, any(door.name == "api" and door.url for door in doors))
        ):
            serving = asyncio.create_task(server.serve(listeners))
            serving.add_done_callback(lambda _: self.stop())
            yield
            server.should_exit = True
            await serving

    async def _route_by_port(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app_on_port[scope["server"][1]](scope, receive, send)

    async def _show_stop_button(self, person: Switchboard, api_is_open: bool) -> None:
        """An engine stays armed only while this says that a person's stop would reach it."""
        assert STOP_BUTTON.rate_hz
        while api_is_open and self._settings.restim:
            self.bus.publish(STOP_BUTTON, StopButton(reaches=person.lanes.open_lanes()))
            await asyncio.sleep(1 / STOP_BUTTON.rate_hz)
