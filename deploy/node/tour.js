// An example client, for a system that greeter.js has joined: node tour.js HOME/connection.json

import { Client } from "./client.js";

const bus = await new Client(process.argv[2], "observer").connected();

await bus.subscribe("greeter", ({ topic, value }) => console.log(topic, value));
console.log(await bus.call("greet", { name: "Ada" }));
for await (const { chunk, reply } of bus.stream("count_down", { from: 3 })) console.log(chunk?.text ?? reply);

bus.close();
