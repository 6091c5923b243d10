"""MCP tools and resources, derived from the operations' declarations. Every transport calls with a model's key."""

import asyncio
import itertools
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from starlette.routing import compile_path

from actors.code.api import REPOS
from actors.device.api import is_failed_stop
from actors.spelling import advice_on
from bus import BusError, Code, Effect, Empty
from bus.declare import Spec
from gateway.json_text import json_text
from gateway.mcp_roots import default_repo, lacks_repo, question_for, roots_of
from gateway.mcp_tools import result, tool
from gateway.openapi import product_version
from gateway.switchboard import Switchboard
from gateway.toolsets import check_toolsets, for_a_model

Context = ServerRequestContext[Any, Any]
_Page = types.PaginatedRequestParams | None
_STILL_WORKING_S = 1


class McpServer:
    """Without `toolsets`, each HTTP request's query names them."""

    def __init__(self, switchboard: Switchboard, toolsets: str | None = None) -> None:
        self.switchboard, self._toolsets = switchboard, toolsets
        self.sdk: Server[Any] = Server(
            "Synapse",
            version=product_version(),
            on_list_tools=self.list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_templates,
            on_read_resource=self._read_resource,
            get_tool_input_schema=lambda name: spec.request if (spec := switchboard.specs.get(name)) else None,
        )

    async def serve(self, reader: Any, writer: Any) -> None:
        await self.sdk.run(reader, writer, self.sdk.create_initialization_options())

    async def prepare(self) -> None:
        """Runs before every tool but a stop."""

    async def repo_for(self, roots: list[Path]) -> Path | None:
        """Over HTTP a root only chooses among the served folders. It admits none."""
        served = await self.switchboard.bus.call(REPOS, Empty()) if roots else []
        return default_repo(roots, (Path(each.repo) for each in served))

    async def list_tools(self, context: Context, params: _Page) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool(spec) for spec in self._listed(context) if spec.toolset])

    def _chosen(self, context: Context) -> str:
        if self._toolsets is None and context.request:
            return ",".join(context.request.query_params.getlist("toolsets"))
        return self._toolsets or ""

    def _visible(self, context: Context) -> list[Spec]:
        return for_a_model(self.switchboard.specs.values(), self._chosen(context))

    def _listed(self, context: Context) -> list[Spec]:
        """Only a list refuses an unknown toolset: a stop must go through when another toolset's actor has left."""
        try:
            check_toolsets(self.switchboard.specs, self._chosen(context))
        except BusError as error:
            raise MCPError(types.INVALID_PARAMS, error.message) from None
        return self._visible(context)

    def _tool_named(self, context: Context, name: str) -> Spec:
        spec = self.switchboard.specs.get(name)
        if spec and spec.toolset and for_a_model([spec], self._chosen(context)):
            return spec
        check_toolsets(self.switchboard.specs, self._chosen(context))
        tools = [spec.name for spec in self._visible(context) if spec.toolset]
        raise BusError(Code.NOT_FOUND, f"There is no tool {name[:100]}. {advice_on(name, tools)}")

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        request = dict(params.arguments or {})
        try:
            spec = self._tool_named(context, params.name)
            if spec.effect is Effect.STOP:
                with anyio.CancelScope(shield=True):
                    reply = await self.switchboard.call(spec.name, request)
                return result(reply, is_error=is_failed_stop(spec.name, reply))
            await self.prepare()
            if lacks_repo(spec, request):
                if question := question_for(context, params):
                    return question
                request["repo"] = str(await self.repo_for(await roots_of(context, params.input_responses)) or "")
            if context.meta and context.meta.get("progress_token") is not None:
                return result(await self._call_with_progress(context, spec, request))
            return result(await self.switchboard.call(spec.name, request))
        except BusError as error:
            return result({"error": error.message, "code": error.code}, is_error=True)

    async def _call_with_progress(self, context: Context, spec: Spec, request: dict[str, Any]) -> Any:
        """One notification for each chunk. A slow tool without chunks counts seconds, so that its client waits on."""
        done: float | None = None

        async def on_chunk(chunk: Any) -> None:
            nonlocal done
            match chunk:
                case {"progress": int(progress) | float(progress)}:
                    total = chunk.get("total") if isinstance(chunk.get("total"), int | float) else None
                case _:
                    progress, total = (done or 0) + 1, None
            if done is None or progress > done:  # MCP has it rise each time.
                done = progress
                await context.session.report_progress(progress, total, _message_in(chunk))

        async def count_seconds() -> None:
            for seconds in itertools.count(_STILL_WORKING_S, _STILL_WORKING_S):
                await asyncio.sleep(_STILL_WORKING_S)
                await context.session.report_progress(seconds, None, f"Still working after {seconds} s.")

        if spec.chunk is not None:
            return await self.switchboard.call(spec.name, request, on_chunk=on_chunk)
        counting = asyncio.create_task(count_seconds())
        try:
            return await self.switchboard.call(spec.name, request)
        finally:
            counting.cancel()

    def _resources(self, context: Context, *, templates: bool) -> list[tuple[str, dict[str, Any]]]:
        return [
            (spec.resource, {"name": spec.name, "description": spec.description, "mime_type": spec.media_type})
            for spec in self._listed(context)
            if spec.resource and ("{" in spec.resource) == templates
        ]

    async def _list_resources(self, context: Context, params: _Page) -> types.ListResourcesResult:
        found = self._resources(context, templates=False)
        return types.ListResourcesResult(resources=[types.Resource(uri=uri, **fields) for uri, fields in found])

    async def _list_templates(self, context: Context, params: _Page) -> types.ListResourceTemplatesResult:
        found = self._resources(context, templates=True)
        templates = [types.ResourceTemplate(uri_template=uri, **fields) for uri, fields in found]
        return types.ListResourceTemplatesResult(resource_templates=templates)

    async def _read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        about = {"uri": params.uri[:200]}
        for spec in self._visible(context):
            if spec.resource and (arguments := _arguments_in(params.uri, spec.resource)) is not None:
                try:
                    value = await self.switchboard.call(spec.name, arguments)
                except BusError as error:
                    is_callers = error.code in (Code.NOT_FOUND, Code.INVALID, Code.REJECTED)
                    code = types.INVALID_PARAMS if is_callers else types.INTERNAL_ERROR
                    raise MCPError(code, error.message, about) from None
                text = value if isinstance(value, str) else json_text(value)
                content = types.TextResourceContents(uri=params.uri, mime_type=spec.media_type, text=text)
                return types.ReadResourceResult(contents=[content])
        raise MCPError(types.INVALID_PARAMS, f"There is no resource {about['uri']}.", about)


def _message_in(chunk: Any) -> str:
    match chunk:
        case str(text) | {"message": str(text)} | {"text": str(text)}:
            return text
    return json_text(chunk)


def _arguments_in(uri: str, template: str) -> dict[str, str] | None:
    match = compile_path("/" + template)[0].match("/" + uri)
    return {name: unquote(value) for name, value in match.groupdict().items()} if match else None
