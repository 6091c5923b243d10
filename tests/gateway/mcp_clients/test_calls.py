"""Progress, cancellation, roots and toolsets, on every transport and in both eras of the protocol."""

import asyncio
import json
import socket
import subprocess

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.shared.exceptions import MCPError

from tests.gateway.mcp_clients.conftest import repository
from tests.support.bus import eventually
from tests.support.system import SYNAPSE, System, wait_for

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")]


def stdio(system, cwd):
    arguments = [*SYNAPSE[1:], "--mcp-stdio", "--config", str(system.file)]
    return StdioServerParameters(command=SYNAPSE[0], args=arguments, env=system.env, cwd=cwd)


TRANSPORTS = {
    "streamable": lambda system, **options: Client(f"{system.url()}/mcp", **options),
    "streamable, older": lambda system, **options: Client(f"{system.url()}/mcp", mode="legacy", **options),
    "sse": lambda system, **options: Client(sse_client(f"{system.url()}/sse"), mode="legacy", **options),
    "stdio": lambda system, **options: Client(stdio(system, system.repos[0]), **options),
    "stdio, older": lambda system, **options: Client(stdio(system, system.repos[0]), mode="legacy", **options),
}


def offering(roots):
    async def list_roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=root.as_uri()) for root in roots])

    return list_roots


def happened(system, event):
    return system.http.get("/api/happened").json().get(event)


async def until(system, event):
    await eventually(lambda: asyncio.to_thread(happened, system, event))


async def where_boil_is(client, **arguments):
    found = (await client.call_tool("find_symbol", {"symbol": "boil", **arguments})).structured_content
    return found.get("code") or found["definitions"][0]["path"]


async def progress_of(client, name, arguments):
    async def note(*notification):
        heard.append(notification)

    heard = []
    assert not (await client.call_tool(name, arguments, progress_callback=note)).is_error
    return heard


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_progress_cancellation_and_roots(system, transport, tmp_path):
    roots, (kettle, pot) = [], system.repos
    async with TRANSPORTS[transport](system, list_roots_callback=offering(roots)) as client:
        steps = await progress_of(client, "test_tool_with_progress", {})
        assert [step[:2] for step in steps] == [(0, 100), (50, 100), (100, 100)]

        for name, seconds, outcome in [("work", 600, "cancelled"), ("slow_stop", 0.2, "finished")]:
            for with_progress in (None, lambda *notification: asyncio.sleep(0)):
                label = f"{transport} {name} {bool(with_progress)}"
                job = {"label": label, "seconds": seconds}
                call = asyncio.create_task(client.call_tool(name, job, progress_callback=with_progress))
                await until(system, f"{label} began")
                call.cancel()
                await until(system, f"{label} {outcome}")

        started_us = transport.startswith("stdio")
        assert await where_boil_is(client) == ("kettle.py" if started_us else "invalid")
        roots[:] = [tmp_path, pot / "inner", kettle]
        assert await where_boil_is(client) == "tea pot é.py"
        assert await where_boil_is(client, repo="kettle") == "kettle.py"
        roots[:] = [repository(tmp_path / "urn")]
        assert await where_boil_is(client) == ("urn.py" if started_us else "forbidden")


async def test_a_slow_tool_without_chunks_says_that_it_is_still_working(system):
    async with Client(f"{system.url()}/mcp") as client:
        heard = await progress_of(client, "work", {"label": "slow", "seconds": 1.3})
    assert heard[0] == (1, None, "Still working after 1 s.")


async def test_a_root_turns_the_code_tools_on_for_a_stdio_client_started_elsewhere(tmp_path):
    roots = offering([repository(tmp_path / "urn")])
    with System(tmp_path) as system:
        async with Client(stdio(system, tmp_path), mode="legacy", list_roots_callback=roots) as client:
            assert "find_symbol" in [tool.name for tool in (await client.list_tools()).tools]
            assert await where_boil_is(client) == "urn.py"


def request(name, label, seconds, **params):
    params |= {"name": name, "arguments": {"label": label, "seconds": seconds}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def test_a_stop_is_carried_out_for_a_client_that_hangs_up_at_once(system):
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    body = json.dumps(request("slow_stop", "hung up", 0.05, _meta=meta))
    head = [
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAccept: application/json\r\nContent-Type: application/json",
        "Mcp-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: slow_stop",
        f"Content-Length: {len(body)}\r\n\r\n{body}",
    ]
    with socket.create_connection(("127.0.0.1", system.settings["api"]["port"])) as connection:
        connection.sendall("\r\n".join(head).encode())
    wait_for(lambda: happened(system, "hung up finished"))

    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    lines = [request("slow_stop", "closed", 0.05, _meta=meta), cancel]
    system.run("--mcp-stdio", input="".join(f"{json.dumps(line)}\n" for line in lines))
    assert happened(system, "closed finished")


async def test_a_client_cancels_only_its_own_calls(system):
    def post(session, message):
        return system.http.post("/mcp", json=message, headers={"Mcp-Session-Id": session}).content

    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    calls = [asyncio.create_task(asyncio.to_thread(post, name, request("work", name, 600))) for name in "ab"]
    for name in "ab":
        await until(system, f"{name} began")
    for name, call in zip("ab", calls, strict=True):
        assert not happened(system, f"{name} cancelled")
        post(name, cancel)
        assert json.loads(await call)["error"]["message"] == "Request cancelled"
        await until(system, f"{name} cancelled")


async def test_an_unknown_toolset_is_named_with_the_choices_and_does_not_block_a_call(system):
    complaint = "There is no toolset cod. Choose from brain, code, device, notes, visitor."
    async with Client(f"{system.url()}/mcp?toolsets=Visitor, cod") as client:
        with pytest.raises(MCPError, match=complaint):
            await client.list_tools()
    stopped = system.http.post("/mcp?toolsets=visitor,cod", json=request("slow_stop", "misspelt", 0))
    assert stopped.json()["result"]["content"][0]["text"] == "Done."
    async with Client(f"{system.url()}/mcp?toolsets=device") as client:
        assert (await client.list_tools()).tools == []
    refused = system.run("--mcp-stdio", "--toolsets", "cod", check=False, stdin=subprocess.DEVNULL)
    assert refused.returncode == 1 and complaint in refused.stderr
