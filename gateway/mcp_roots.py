"""An MCP client's roots, and the repository that they make the default of `repo`."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from actors.code.location import git_root, real
from bus.declare import Spec

ROOTS = "mcp.roots"  # Names the answer, in a request's input responses or in its ASGI scope.
ROOTS_WAIT_S = 3


def lacks_repo(spec: Spec, arguments: dict[str, Any]) -> bool:
    return spec.toolset == "code" and "repo" in spec.request.get("properties", {}) and not arguments.get("repo")


def folders_in(answer: object) -> list[Path]:
    """The local folders in an answer to `roots/list`. Whatever else it holds is passed over."""
    roots = answer.get("roots") if isinstance(answer, dict) else getattr(answer, "roots", None)
    folders = []
    for root in roots if isinstance(roots, list) else []:
        with suppress(ValueError):
            uri = types.Root.model_validate(root).uri
            if uri.path and not uri.host:
                folders.append(real(url2pathname(uri.path)))
    return folders


def question_for(
    context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
) -> types.InputRequiredResult | None:
    """From 2026-07-28 a server asks in its result, and the client calls again with the answer."""
    if context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS or params.input_responses or not _has_roots(context):
        return None
    return types.InputRequiredResult(input_requests={ROOTS: types.ListRootsRequest()})


async def roots_of(context: ServerRequestContext[Any, Any], answers: dict[str, Any] | None = None) -> list[Path]:
    """Asked each time, so they are never out of date."""
    if answers:
        return folders_in(answers.get(ROOTS))
    if context.request and ROOTS in context.request.scope:
        return folders_in(context.request.scope[ROOTS])
    if _has_roots(context):
        with suppress(MCPError, ValueError):  # It claimed them, and does not answer.
            along = ServerMessageMetadata(related_request_id=context.request_id)
            question = types.ListRootsRequest()
            return folders_in(await context.session.send_request(question, types.ListRootsResult, ROOTS_WAIT_S, along))
    return []


def default_repo(roots: list[Path], served: Iterable[Path]) -> Path | None:
    """The first root in a served folder. Else the first in a repository: a refusal beats another one's code."""
    folders = set(served)
    in_served = (root for root in roots if not folders.isdisjoint((root, *root.parents)))
    return next(in_served, None) or next(filter(git_root, roots), None)


def _has_roots(context: ServerRequestContext[Any, Any]) -> bool:
    capabilities = context.session.client_capabilities
    return capabilities is not None and capabilities.roots is not None
