// One connection to the hub: keys, framing, beats and reconnection. See docs/wire.md.

import { EventEmitter } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { decode, encode } from "@msgpack/msgpack";
import { Dealer } from "zeromq";

const BEAT_MS = 500;
const KNOCK_MS = 50;
const SILENCE_MS = 3000;
const MAX_BODY_BYTES = 8 << 20;

export class BusError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export function pack(value) {
  const body = encode(value, { ignoreUndefined: true });
  if (body.length > MAX_BODY_BYTES) throw new BusError("too_large", "The body is over 8 MiB. Send less at once.");
  return body;
}

/** Emits "up" for each new session, "down" when one is lost, and "message". */
export class Link extends EventEmitter {
  #file;
  #role;
  #socket;
  #dialled;
  #session;
  #silentMs = 0; // Counted in ticks, so that time spent frozen is not blamed on the hub.
  #timer;
  #closed = false;

  constructor(file, role) {
    super();
    if (typeof file !== "string") throw new BusError("invalid", "Give the path of connection.json in the home.");
    this.#file = file;
    this.#role = role;
    this.#tick();
  }

  get up() {
    return this.#session !== undefined;
  }

  /** Rejects at once if there is no connection: nothing is kept for later. */
  async send(message) {
    try {
      await this.#socket.send(encode({ v: 1, ...message }, { ignoreUndefined: true }));
    } catch {
      throw new BusError("unavailable", "The hub cannot be reached. Is Synapse running?");
    }
  }

  /** For a message that means nothing once the session is gone. */
  tell(message) {
    this.send(message).catch(() => {});
  }

  close() {
    clearTimeout(this.#timer);
    this.#closed = true;
    this.#hangUp();
  }

  #tick() {
    const ms = this.up ? BEAT_MS : KNOCK_MS;
    this.#timer = setTimeout(() => this.#tick(), ms);
    this.#silentMs += ms;
    if (this.#silentMs > SILENCE_MS || (this.up && !this.#socket.writable)) this.#hangUp();
    if (!this.up && !this.#closed && existsSync(this.#file)) this.#dial();
    this.tell({ type: "beat" });
  }

  /** Closing drops what is queued, so a hub that wakes up carries out nothing that we have given up on. */
  #hangUp() {
    this.#socket?.close();
    this.#socket = this.#dialled = undefined;
    this.#silentMs = 0;
    this.#lose();
  }

  #dial() {
    const { addresses, server, keys } = JSON.parse(readFileSync(this.#file, "utf8"));
    if (!keys[this.#role]) throw new BusError("unauthorized", `${this.#file} has no key for ${this.#role}.`);
    const target = `${addresses.hub} ${server.public}`;
    if (target === this.#dialled) return;
    this.#hangUp();
    this.#dialled = target;
    this.#socket = new Dealer({
      curveServerKey: server.public,
      curvePublicKey: keys[this.#role].public,
      curveSecretKey: keys[this.#role].secret,
      immediate: true,
      linger: 0,
      sendHighWaterMark: 100_000,
      sendTimeout: 0,
    });
    if (addresses.hub) this.#socket.connect(addresses.hub);
    this.#read(this.#socket);
  }

  async #read(socket) {
    for await (const [frame] of socket) {
      const message = decode(frame);
      this.#silentMs = 0;
      if (message.type !== "beat") {
        this.emit("message", message);
      } else if (message.session !== this.#session) {
        this.#lose();
        this.#session = message.session;
        this.emit("up");
      }
    }
  }

  #lose() {
    if (!this.up) return;
    this.#session = undefined;
    this.emit("down");
  }
}
