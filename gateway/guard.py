"""The one guard in front of every door: Host, Origin, key and body size."""

import asyncio
import hmac
from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from actors.settings.doors import is_loopback
from bus import BusError, Code, log
from gateway.replies import error_response
from gateway.room import SMALL_BYTES, Room, weight

MAX_BODY_BYTES = 4 << 20
MAX_BODY_WAIT_S = 30
_TOO_LARGE = f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send less at once."


class Guard:
    """`key_for` gives the setting's name and the key that a path needs; an empty key needs nothing."""

    def __init__(self, app: ASGIApp, key_for: Callable[[str], tuple[str, str]], *, loopback: bool) -> None:
        self._app, self._key_for, self._loopback = app, key_for, loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        with closing(Room()) as room:
            try:
                self._check_site(connection)
                self._check_key(connection)
                if scope["type"] == "http":
                    receive = await _with_capped_body(connection, receive, room)
            except BusError as error:
                log.warning("refused at the door", code=error.code, reason=error.message)
                if scope["type"] == "websocket":
                    await send({"type": "websocket.close"})  # Before the handshake, this is a 403.
                else:
                    headers = {"WWW-Authenticate": "Bearer"} if error.code is Code.UNAUTHORIZED else None
                    await error_response(error, scope["path"], headers)(scope, receive, send)
                return
            if receive is not _client_left:
                await self._app(scope, receive, send)

    def _check_site(self, connection: HTTPConnection) -> None:
        """A web page reaches us under a name of its own (DNS rebinding), or under ours with its Origin."""
        host = connection.headers.get("host", "").lower()
        # Any other bind has a key, which a rebound page lacks, and names that we cannot know.
        if self._loopback and not is_loopback(_hostname(host)):
            raise BusError(Code.FORBIDDEN, "This Host is not served. Use localhost or 127.0.0.1.")
        origin = connection.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise BusError(Code.FORBIDDEN, "Pages from another origin may not call Synapse.")

    def _check_key(self, connection: HTTPConnection) -> None:
        setting, key = self._key_for(connection.scope["path"])
        if not key:
            return
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        offers = [connection.headers.get("x-api-key", ""), connection.query_params.get("api_key", "")]
        offers.append(token.strip() if scheme.lower() == "bearer" else "")
        if not any(hmac.compare_digest(offer.encode(), key.encode()) for offer in offers):
            raise BusError(Code.UNAUTHORIZED, f"Send {setting} as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")


def _hostname(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


async def _client_left() -> Message:
    return {"type": "http.disconnect"}


async def _with_capped_body(connection: HTTPConnection, receive: Receive, room: Room) -> Receive:
    """Read the whole body now, so that no door can begin on one that turns out too large."""

    def admit(size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise BusError(Code.TOO_LARGE, _TOO_LARGE)
        room.grow_to(size, refusable=size > SMALL_BYTES)

    admit(int(connection.headers.get("content-length", 0)))
    parts = bytearray()
    message: Message = {"more_body": True}
    try:
        async with asyncio.timeout(MAX_BODY_WAIT_S):  # Or a client that stalls would keep its room for good.
            while message.get("more_body"):
                if (message := await receive())["type"] == "http.disconnect":
                    return _client_left
                parts += message.get("body", b"")
                admit(len(parts))
    except TimeoutError:
        raise BusError(Code.REJECTED, f"The body did not arrive within {MAX_BODY_WAIT_S} s.") from None
    body = bytes(parts)
    room.grow_to(size := weight(body), refusable=size > SMALL_BYTES)
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
