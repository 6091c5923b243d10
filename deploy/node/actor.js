// Serves operations on the Synapse bus. The gateway gives them their routes and MCP tools. See docs/wire.md.

import { EventEmitter, once } from "node:events";
import { decode } from "@msgpack/msgpack";
import { Client } from "./client.js";
import { BusError, pack } from "./link.js";

export class Actor extends Client {
  #handlers;
  #running = new Map(); // By the hub's id.

  /**
   * Each operation is its declaration with a `handle(request, {emit, signal, role, request_id})`, which must check the
   * request. `signal` aborts when the caller gives up. `joined` resolves once the hub has taken it on; a refusal
   * ends the process.
   */
  constructor(file, name, operations) {
    super(file, "actor");
    this.#handlers = new Map(operations.map(({ name, handle }) => [name, handle]));
    const hello = { name, pid: process.pid, mailbox: 256, operations: operations.map(({ handle, ...declared }) => declared) };
    this.joined = new Promise((resolve) => {
      this.link.on("up", () =>
        this.ask({ type: "hello" }, hello).then(resolve, (error) => {
          if (error.code !== "unavailable") throw error; // After an outage the next session is greeted in its turn.
        }),
      );
    });
    this.link.on("down", () => this.#running.forEach((call) => call.stop.abort()));
    this.link.on("message", (message) => {
      const call = this.#running.get(message.id);
      if (message.type === "call") this.#serve(message);
      if (message.type === "cancel") call?.stop.abort();
      if (message.type === "credit" && call) {
        call.credit += message.n;
        call.events.emit("credit");
      }
    });
  }

  publish(topic, value) {
    this.link.tell({ type: "publish", topic, body: pack(value) });
  }

  async #serve({ id, op, body, ms, window, role, request_id }) {
    const call = { stop: new AbortController(), credit: window, events: new EventEmitter() };
    const { signal } = call.stop;
    let n = 0;
    const emit = async (chunk) => {
      signal.throwIfAborted();
      if (!window) return; // This caller wants the reply alone.
      while (call.credit < 1) await once(call.events, "credit", { signal });
      call.credit -= 1;
      await this.link.send({ type: "chunk", id, n: n++, body: pack(chunk) });
    };
    this.#running.set(id, call);
    const timer = setTimeout(() => call.stop.abort(), ms);
    try {
      const reply = await this.#handlers.get(op)(decode(body), { emit, signal, role, request_id });
      if (!signal.aborted) this.link.tell({ type: "reply", id, body: pack(reply ?? null) });
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof BusError)) console.error(request_id, error);
      const { code, message } = error instanceof BusError ? error : { code: "internal", message: `${op} failed. See its log.` };
      this.link.tell({ type: "error", id, code, message });
    } finally {
      clearTimeout(timer);
      if (this.#running.get(id) === call) this.#running.delete(id);
    }
  }
}
