// Most MCP clients are built on this SDK. Unlike Python's, it holds a failure to the output schema too.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, root] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { capabilities: { roots: {} } });
client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: root }] }));
await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));

async function until(event) {
  while (!(await (await fetch(`${url}/api/happened`)).json())[event]) await sleep(10);
}

const { tools } = await client.listTools();
assert.ok(tools.find(({ name }) => name === "find_symbol").outputSchema);
const find = async (args) => (await client.callTool({ name: "find_symbol", arguments: args })).structuredContent;
for (const found of await Promise.all([1, 2, 3].map(() => find({ symbol: "boil" })))) {
  assert.equal(found.definitions[0].path, "tea pot é.py");
}
assert.equal((await find({})).code, "invalid");

const stop = new AbortController();
const working = client.callTool({ name: "work", arguments: { label: "ts", seconds: 600 } }, undefined, { signal: stop.signal });
await until("ts began");
stop.abort();
await assert.rejects(working);
await until("ts cancelled");
await client.close();
