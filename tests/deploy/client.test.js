// Run by test_node.py, against a system that the Python sample actor and greeter.js have joined.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Actor } from "./actor.js";
import { Client } from "./client.js";

const file = process.env.CONNECTION_FILE;
const bus = await new Client(file, "model").connected(30_000);
after(() => bus.close());

async function eventually(condition) {
  while (!(await condition())) await sleep(10);
}

const tally = () => bus.call("tally");

test("a call is answered, and many at once each get their own answer", async () => {
  const values = Array.from({ length: 2000 }, (_, value) => value + 0.5);
  for (let at = 0; at < values.length; at += 8) {
    const some = values.slice(at, at + 8);
    assert.deepEqual(await Promise.all(some.map(async (value) => (await bus.call("echo", { value })).value)), some);
  }
});

test("a failure has its code", async () => {
  await assert.rejects(bus.call("echo", { value: "many" }), { code: "invalid", message: /value/ });
  await assert.rejects(bus.call("allow"), { code: "forbidden" });
  await assert.rejects(bus.call("nothing"), { code: "not_found" });
  await assert.rejects(bus.call("echo", { value: "x".repeat(9 << 20) }), { code: "too_large" });
  await assert.rejects(new Client(`${file}.missing`).connected(20), { code: "unavailable", message: /missing/ });
});

test("a stream longer than its window comes whole and in order", async () => {
  const got = [];
  for await (const { chunk, reply } of bus.stream("count", { value: 300 })) got.push(chunk?.value ?? reply);
  assert.deepEqual(got, [...Array(300).keys(), {}]);
});

test("a slow reader holds the actor back", async () => {
  for await (const _ of bus.stream("count", { value: 300 })) {
    await eventually(async () => (await tally()).emitted >= 32);
    assert.equal((await tally()).emitted, 32);
    break;
  }
});

test("a signal and a deadline each cancel the handler", async () => {
  const before = await tally();
  const stop = new AbortController();
  const waiting = assert.rejects(bus.call("wait", { value: 600 }, { signal: stop.signal, ms: 600_000 }), { name: "AbortError" });
  await eventually(async () => (await tally()).started > before.started);
  stop.abort();
  await waiting;
  await assert.rejects(bus.call("wait", { value: 600 }, { ms: 100 }), { code: "deadline" });
  await eventually(async () => (await tally()).cancelled === before.cancelled + 2);
});

test("a subscription gives the last value, then new ones, until it is ended", async () => {
  const heard = [];
  await bus.call("shout", { value: 1 });
  const end = await bus.subscribe("sample", ({ topic, from, value }) => heard.push([topic, from, value.value]));
  await bus.call("shout", { value: 2 });
  end();
  await bus.call("shout", { value: 3 });
  assert.deepEqual(heard, [1, 2].map((value) => ["sample.news", "guest", value]));
});

test("a Node actor waits for credit, hears a cancel and hides a bug", async (context) => {
  const declared = { description: "", effect: "read", request: { type: "object" }, reply: {} };
  let emitted = 0;
  let signal;
  const actor = new Actor(file, "flood", [
    {
      ...declared,
      name: "flood",
      chunk: {},
      async handle(request, call) {
        for (signal = call.signal; ; emitted++) await call.emit(emitted);
      },
    },
    { ...declared, name: "bug", handle: () => assert.fail("private words") },
  ]);
  context.after(() => actor.close());
  context.mock.method(console, "error", () => {});
  await actor.joined;
  for await (const { chunk } of bus.stream("flood")) if (chunk === 100) break;
  if (!signal.aborted) await once(signal, "abort");
  assert.ok(emitted > 100 && emitted <= 133, `${emitted} were emitted`);
  await assert.rejects(bus.call("bug"), { code: "internal", message: "bug failed. See its log." });
});

test("calls fail with the hub, and a subscription outlives it", async () => {
  const heard = [];
  await bus.subscribe("sample.news", ({ value }) => heard.push(value.value));
  const { actors } = await bus.call("list_actors");
  const lost = assert.rejects(bus.call("wait", { value: 600 }, { ms: 600_000 }), { code: "unavailable" });
  process.kill(actors.find(({ name }) => name === "hub").pid, "SIGKILL");
  await lost;
  await eventually(() => bus.call("shout", { value: 4 }).catch(() => false));
  await eventually(() => heard.includes(4));
});
