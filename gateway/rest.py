"""REST routes, derived from the operations' declarations."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from typing import Any

from starlette.formparsers import MultiPartException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from actors.device.api import is_failed_stop
from bus import BusError, Code, Effect
from bus.client import new_request_id
from bus.declare import Spec
from gateway.guard import MAX_BODY_BYTES
from gateway.json_text import parse_object
from gateway.openapi import openapi
from gateway.replies import error_response, is_brain_path, json_response
from gateway.switchboard import Switchboard

_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)


def routes_of(specs: dict[str, Spec]) -> list[tuple[str, str, Spec]]:
    """Each method, path and operation. `{` sorts after the letters, so /patterns/play precedes /patterns/{name}."""
    routes = [(*route.partition(" ")[::2], spec) for spec in specs.values() for route in spec.routes]
    return sorted(routes, key=lambda route: route[1])


class Rest:
    """The routes under `/v1` for the brain's door, and all others for the main one."""

    def __init__(self, switchboard: Switchboard, *, brain: bool) -> None:
        self._switchboard, self._brain = switchboard, brain
        self._derived_from: dict[str, Spec] | None = None
        self._routes: list[Route] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._derived_from is not self._switchboard.specs:
            self._derive()
        allowed: set[str] = set()
        for route in [route for route in self._routes if route.path_regex.match(scope["path"])]:
            match, found = route.matches(scope)
            if match is Match.FULL:
                response = await route.endpoint(Request({**scope, **found}, receive))
                break
            if match is Match.PARTIAL:
                allowed |= route.methods or set()
        else:
            methods = ", ".join(sorted(allowed))
            if allowed:
                error = BusError(Code.REJECTED, f"This path takes {methods}.")
                response = error_response(error, scope["path"], {"Allow": methods}, status=405)
            else:
                error = BusError(Code.NOT_FOUND, "No such route. /openapi.json lists those of the parts that are on.")
                response = error_response(error, scope["path"])
        await response(scope, receive, send)

    def _derive(self) -> None:
        self._derived_from = self._switchboard.specs
        served = [
            (method, path, spec)
            for method, path, spec in routes_of(self._derived_from)
            if method != "WS" and is_brain_path(path) == self._brain
        ]

        async def describe(request: Request) -> Response:
            return json_response(openapi(served))

        self._routes = [Route(path, partial(self._answer, spec), methods=[method]) for method, path, spec in served]
        self._routes.append(Route("/openapi.json", describe))

    async def _answer(self, spec: Spec, request: Request) -> Response:
        given = request.headers.get("x-request-id", "")
        headers = {"X-Request-ID": given if _REQUEST_ID.fullmatch(given) else new_request_id()}
        try:
            arguments = await _arguments(spec, request)
            call = self._switchboard.call(spec.name, arguments, request_id=headers["X-Request-ID"])
            reply = await (_while_client_waits(call, request) if spec.effect is Effect.READ else call)
        except BusError as error:
            return error_response(error, request.scope["path"], headers)
        status = 503 if is_failed_stop(spec.name, reply) else spec.status
        return Response(None, 204, headers) if reply is None else json_response(reply, status, headers)


async def _arguments(spec: Spec, request: Request) -> dict[str, Any]:
    """The path outranks the body, and the body the query. A body that is no upload is JSON, whatever it claims."""
    fields = spec.request.get("properties", {})
    in_query = {
        name: _from_text(request.query_params.getlist(name), fields[name])
        for name in request.query_params
        if name in fields
    }
    in_path = {name: _from_text([text], fields.get(name, {})) for name, text in request.path_params.items()}
    try:
        return in_query | await _body(request) | in_path
    except BusError:
        if spec.effect is Effect.STOP:  # Broken JSON must not stand between a person and a stop.
            return in_query | in_path
        raise


async def _body(request: Request) -> dict[str, Any]:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return parse_object(await request.body())
    try:
        async with request.form(max_files=8, max_fields=64, max_part_size=MAX_BODY_BYTES) as form:
            return {
                name: part if isinstance(part, str) else (await part.read()).decode("utf-8-sig", "replace")
                for name, part in form.items()
            }
    except (MultiPartException, ValueError) as error:
        raise BusError(Code.INVALID, f"The form cannot be read: {error}") from None


def _from_text(texts: list[str], schema: dict[str, Any]) -> object:
    """A URL has only text. What does not convert is passed on, for the actor to refuse by name."""
    options = [option for option in (schema, *schema.get("anyOf", ())) if isinstance(option, dict)]
    kinds = [option.get("type") for option in options]
    if "array" in kinds:
        items = options[kinds.index("array")].get("items")
        return [_from_text([text], items if isinstance(items, dict) else {}) for text in texts]
    if "string" not in kinds and any(kind in kinds for kind in ("integer", "number", "boolean")):
        with suppress(BusError, KeyError):
            return parse_object(f'{{"value": {texts[-1].lower()}}}')["value"]
    return texts[-1]


async def _while_client_waits(call: Awaitable[Any], request: Request) -> Any:
    """Cancel a read that nobody waits for. Anything else is left to finish."""
    answer, hang_up = asyncio.ensure_future(call), asyncio.ensure_future(request.receive())
    hang_up.add_done_callback(lambda _: answer.cancel())
    try:
        return await answer
    except asyncio.CancelledError:
        if hang_up.done():
            raise BusError(Code.DEADLINE, "The client hung up.") from None
        raise
    finally:
        hang_up.cancel()
