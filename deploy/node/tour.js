// An example client, for a system that greeter.js has joined: node tour.js HOME/connection.json

import { existsSync } from "node:fs";
import { Client } from "./client.js";

// A client would wait for the file, which Synapse makes at its first start.
if (!existsSync(process.argv[2] ?? "")) {
  console.error(`There is no file "${process.argv[2] ?? ""}". Give the path of connection.json in Synapse's home.`);
  process.exit(1);
}

const bus = await new Client(process.argv[2], "observer").connected();

await bus.subscribe("greeter", ({ topic, value }) => console.log(topic, value));
console.log(await bus.call("greet", { name: "Ada" }));
for await (const { chunk, reply } of bus.stream("count_down", { from: 3 })) console.log(chunk?.text ?? reply);

bus.close();
