// An example actor: node greeter.js HOME/connection.json

import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Actor } from "./actor.js";
import { BusError } from "./client.js";

let greeted = 0;

const greet = {
  name: "greet",
  description: "Say hello.",
  effect: "read",
  request: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
  reply: { type: "object", properties: { greeting: { type: "string" } }, required: ["greeting"] },
  routes: ["GET /api/greet/{name}"],
  toolset: "greetings",
  handle({ name }) {
    if (typeof name !== "string") throw new BusError("invalid", "name: give a string.");
    actor.publish("greeter.count", { greeted: ++greeted });
    return { greeting: `Hello, ${name}` };
  },
};

const countDown = {
  name: "count_down",
  description: "Count down to zero, ten a second.",
  effect: "read",
  request: { type: "object", properties: { from: { type: "integer", minimum: 1, maximum: 50 } }, required: ["from"] },
  chunk: { type: "object", properties: { text: { type: "string" } } },
  reply: { type: "string" },
  toolset: "greetings",
  async handle({ from }, { emit, signal }) {
    if (!Number.isInteger(from) || from < 1 || from > 50) throw new BusError("invalid", "from: give 1 to 50.");
    for (let left = from; left > 0; left--) {
      await emit({ text: String(left) });
      await sleep(100, undefined, { signal });
    }
    return "Lift-off";
  },
};

const actor = new Actor(process.argv[2], "greeter", [greet, countDown]);
if (!existsSync(process.argv[2])) console.error(`Waiting for ${process.argv[2]}, which Synapse makes at its first start.`);
await actor.joined;
console.log("greeter has joined");
