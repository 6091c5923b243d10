"""What every door shares: the operations that exist, and the one way to call them."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from actors.agent.api import CHAT
from actors.agent.safe_word import SafeWords
from actors.device.api import DISARM, EMERGENCY_STOP, STOP_PATTERN, STOP_PLAYBACK
from actors.device.stop_lanes import StopLanes
from actors.runtime import connection_file
from bus import BusError, Client, Code, Event, Role, log
from bus.api import CATALOGUE
from bus.client import new_request_id
from bus.declare import Effect, Spec, plain
from gateway.relay import Relay
from gateway.waking import wake_server_of

_GENTLE_STOPS = {DISARM.name, STOP_PATTERN.name, STOP_PLAYBACK.name}


class Switchboard:
    """Calls with one role's key. `specs` is replaced, never changed, so a door can tell when to derive again."""

    def __init__(self, bus: Client, role: Role, declared: dict[str, Spec] | None = None) -> None:
        self.bus = bus
        self.specs = declared or {}
        self.relay = Relay(bus)
        self.lanes = StopLanes(connection_file(), role)
        self.safe_words: SafeWords | None = None
        self._registered: set[str] = set()

    async def follow_catalogue(self) -> None:
        await self.bus.subscribe(CATALOGUE, self._on_catalogue)

    async def call(
        self,
        name: str,
        arguments: dict[str, Any],
        *,
        request_id: str | None = None,
        to: str | None = None,
        timeout_s: float | None = None,
        on_chunk: Callable[[Any], Awaitable[object]] | None = None,
    ) -> Any:
        request_id = request_id or new_request_id()
        await wake_server_of(name, self.bus)
        spec = self.specs.get(name)
        try:
            if name == EMERGENCY_STOP.name:
                reply = plain(EMERGENCY_STOP.reply, await self.lanes.stop_all(request_id))
            else:
                timeout_s = timeout_s or (spec.timeout_s if spec else 10)
                options: dict[str, Any] = {
                    "to": to,
                    "timeout_s": timeout_s,
                    "on_chunk": on_chunk,
                    "request_id": request_id,
                }
                send = partial(self.bus.call_named, name, arguments, **options)
                if self.safe_words and name == CHAT.name:  # Here too, for when the agent or the hub is down.
                    reply = await self.safe_words.before(send, arguments.get("message"), self.lanes)
                else:
                    reply = await send()
        except BusError as error:
            log.info("refused", op=name, code=error.code, request_id=request_id)
            not_started = error.code is Code.NOT_FOUND and spec and name not in self._registered
            if name in _GENTLE_STOPS and (not_started or error.code in (Code.UNAVAILABLE, Code.DEADLINE)):
                raise await self.lanes.stop_instead(error, request_id) from None
            if not_started:
                advice = "Try again shortly, or see `synapse status`."
                raise BusError(Code.UNAVAILABLE, f"The actor that serves {name} has not started. {advice}") from None
            raise
        (log.debug if spec and spec.effect is Effect.READ else log.info)("passed on", op=name, request_id=request_id)
        return reply

    def is_a_stop(self, name: str, arguments: dict[str, Any]) -> bool:
        if name == CHAT.name and self.safe_words:
            return bool(self.safe_words.found_in(arguments.get("message")))
        return name == EMERGENCY_STOP.name

    def close(self) -> None:
        self.lanes.close()

    def _on_catalogue(self, event: Event[list[Spec]]) -> None:
        self._registered = {spec.name for spec in event.value}
        # While one of our own actors restarts, its route says so instead of vanishing.
        lasting = {name: spec for name, spec in self.specs.items() if spec.lasting}
        self.specs = lasting | {spec.name: spec for spec in event.value}
