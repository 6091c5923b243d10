// Calls, streams and subscriptions on the Synapse bus. See docs/wire.md.

import { EventEmitter, on, once } from "node:events";
import { decode } from "@msgpack/msgpack";
import { BusError, Link, pack } from "./link.js";

export { BusError };

const WINDOW = 32;
const DEFAULT_MS = 10_000;

export class Client {
  #file;
  #nextId = 1;
  #open = new Map(); // By id: what to do with each message about it.
  #subscriptions = new Map(); // By id: the topic, to ask for again in a new session.

  /** `file` is the home's connection.json, and `role` names one of its keys. */
  constructor(file, role = "model") {
    this.#file = file;
    this.link = new Link(file, role);
    this.link.on("message", (message) => {
      if (["reply", "error", "chunk", "event"].includes(message.type)) this.#open.get(message.id)?.(message);
    });
    this.link.on("up", () => {
      for (const [id, topic] of this.#subscriptions) this.link.tell({ type: "subscribe", id, topic });
    });
    this.link.on("down", () => {
      const lost = { type: "error", code: "unavailable", message: "The hub went away. The call may have been carried out." };
      for (const [id, receive] of this.#open) if (!this.#subscriptions.has(id)) receive(lost);
    });
  }

  /** Waits for the hub, and closes the client if none answers in time. */
  async connected(ms = DEFAULT_MS) {
    try {
      if (!this.link.up) await once(this.link, "up", { signal: AbortSignal.timeout(ms) });
    } catch {
      this.close();
      throw new BusError("unavailable", `No hub answers through ${this.#file}. Is Synapse running?`);
    }
    return this;
  }

  /** Options: `ms` (the deadline), `signal` (cancels), `to`, `request_id` and `at`. */
  call(op, request = {}, options = {}) {
    return this.ask({ type: "call", op }, request, options);
  }

  /** Yields `{chunk}` for each chunk, then `{reply}`. Leaving the loop cancels the call. */
  stream(op, request = {}, options = {}) {
    return this.#exchange({ type: "call", op, window: WINDOW }, request, options);
  }

  /** Sends any message that is answered once. */
  async ask(message, body, options = {}) {
    for await (const { reply } of this.#exchange(message, body, options)) return reply;
  }

  /** Resolves, once the last values have come, to a function that ends the subscription. It outlives the hub. */
  async subscribe(topic, onEvent) {
    const id = this.#nextId++;
    const end = () => {
      this.#subscriptions.delete(id);
      this.#open.delete(id);
      this.link.tell({ type: "cancel", id });
    };
    await new Promise((resolve, reject) => {
      this.#subscriptions.set(id, topic);
      this.#open.set(id, ({ type, topic, from, n, age_ms, body, code, message }) => {
        if (type === "event") return onEvent({ topic, from, n, age_ms, value: decode(body) });
        if (type === "reply") return resolve();
        end();
        reject(new BusError(code, message));
      });
      if (this.link.up) this.link.tell({ type: "subscribe", id, topic });
    });
    return end;
  }

  close() {
    this.link.close();
  }

  async *#exchange(message, body, { ms = DEFAULT_MS, signal, to, request_id, at = Date.now() / 1000 }) {
    signal?.throwIfAborted();
    const id = this.#nextId++;
    const inbox = new EventEmitter();
    const answers = on(inbox, "answer", { signal });
    const receive = (answer) => inbox.emit("answer", answer);
    const timer = setTimeout(receive, ms, { type: "late" });
    let ended = false;
    let chunks = 0;
    this.#open.set(id, receive);
    try {
      if (!this.link.up) throw new BusError("unavailable", "The hub cannot be reached. Is Synapse running?");
      await this.link.send({ ...message, id, body: pack(body), ms: Math.ceil(ms), to, request_id, at });
      for await (const [answer] of answers) {
        if (answer.type === "late") throw new BusError("deadline", `No answer came within ${ms} ms.`);
        ended = answer.type !== "chunk";
        if (answer.type === "error") throw new BusError(answer.code, answer.message);
        if (!ended && answer.n !== chunks++) throw new BusError("unavailable", "Part of the stream was lost. Call again.");
        yield { [answer.type]: decode(answer.body) };
        if (ended) return;
        this.link.tell({ type: "credit", id, n: 1 });
      }
    } finally {
      clearTimeout(timer);
      answers.return();
      this.#open.delete(id);
      if (!ended) this.link.tell({ type: "cancel", id });
    }
  }
}
