"""Operations whose actor runs only while it is wanted."""

from contextlib import suppress

from bus import BusError, Client

_SERVED_ON_DEMAND = {"list_models": "models", "pull_model": "models"}
_WAKE_S = 30


async def wake_server_of(operation: str, bus: Client) -> None:
    if sleeper := _SERVED_ON_DEMAND.get(operation):
        with suppress(BusError):  # It may run without a launcher. If not, the call says what is wrong.
            await bus.call_named("wake_actor", {"name": sleeper}, timeout_s=_WAKE_S)
