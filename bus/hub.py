"""The hub: routes each call to an actor and its answers back, by the envelope alone."""

import itertools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

import zmq

from bus import wire
from bus.api import CATALOGUE, ROSTER, Hello
from bus.connection import EFFECTS_OF, HUB, ROLES_THAT_SERVE, ConnectionFile, Role
from bus.declare import Effect, pack, validated
from bus.directory import Directory, Server
from bus.errors import BusError, Code
from bus.listener import Listener, Peer
from bus.logs import log
from bus.topics import Topics

# Waking a sleeping core is most of a round trip, and after a call or a reply the next message is usually close.
# With several calls open, the cores are awake anyway and have better uses.
_AWAKE_S = 0.0003 if (os.cpu_count() or 1) > 1 else 0


@dataclass(slots=True)
class _OpenCall:
    id: int  # As the actor knows it.
    server: Server
    caller: Peer
    callers_id: int
    operation: str
    request_id: str
    deadline: float


class Hub:
    """It listens on loopback, and `also_on` that address. A worker's names must all begin with `worker_prefix`."""

    def __init__(self, file: ConnectionFile, also_on: str | None = None, worker_prefix: str = "worker.") -> None:
        self._directory = Directory(after_a_crash=HUB in file.addresses())
        self._listener = Listener(file, HUB, self._on_leave, also_on)
        self._worker_prefix = worker_prefix
        self._send = self._listener.send
        self._topics = Topics(self._send)
        self._ids = itertools.count(1)
        self._calls: dict[int, _OpenCall] = {}
        self._calls_by_caller: dict[tuple[Peer, int], _OpenCall] = {}
        self._handlers: dict[str, Callable[[Peer, wire.Message], None]] = {
            "hello": self._on_hello,
            "call": self._on_call,
            "cancel": self._on_cancel,
            "credit": self._on_credit,
            "chunk": self._on_answer,
            "reply": self._on_answer,
            "error": self._on_answer,
            "subscribe": self._on_subscribe,
            "publish": self._on_publish,
            "event": self._on_event,
        }

    def run(self, stopping: Callable[[], bool]) -> None:
        # A blocking read with a timeout is one system call fewer per message than a poll.
        self._listener.socket.rcvtimeo = int(wire.BEAT_S * 1000 / 2)
        self._announce()
        next_beat = 0.0
        while not stopping():
            try:
                if received := self._listener.receive():
                    self._handle(*received)
                    if received[1]["type"] in ("call", "reply") and len(self._calls) <= 1:
                        self._listener.stay_awake(_AWAKE_S)
            except zmq.Again:
                pass
            if (now := time.monotonic()) >= next_beat:
                next_beat = now + wire.BEAT_S * 0.9
                self._beat(now)
        self._listener.close()

    def _handle(self, peer: Peer, message: wire.Message) -> None:
        try:
            self._handlers[message["type"]](peer, message)
        except BusError as error:
            # An overload must not also flood the log.
            (log.debug if error.code in (Code.BUSY, Code.UNAVAILABLE) else log.warning)(
                "refused", role=peer.role, reason=error.message, request_id=message.get("request_id")
            )
            if isinstance(message.get("id"), int):
                self._send(peer, wire.error_message(message["id"], error))

    def _on_call(self, peer: Peer, message: wire.Message) -> None:
        callers_id, operation = message["id"], message["op"]
        if (peer, callers_id) in self._calls_by_caller:
            raise BusError(Code.INVALID, "This `id` belongs to a call that is still open. Use a new one.")
        id, request_id = next(self._ids), message.get("request_id") or os.urandom(8).hex()
        stamps = {"id": id, "role": peer.role.value, "request_id": request_id, "at": message.get("at") or time.time()}
        while True:  # An actor that this send finds dead has received nothing, so another may take the call.
            server = self._directory.choose(operation, message.get("to"), peer.role)
            if self._send(server.peer, message | stamps):
                break
            if not server.peer.gone:
                raise BusError(Code.BUSY, f"{server.hello.name} is not reading its calls. Try again shortly.")
        call = _OpenCall(id, server, peer, callers_id, operation, request_id, time.monotonic() + message["ms"] / 1000)
        self._calls[id] = self._calls_by_caller[peer, callers_id] = call
        server.open_calls += 1

    def _on_answer(self, peer: Peer, message: wire.Message) -> None:
        call = self._calls.get(message["id"])
        if call is None or call.server.peer is not peer:
            return  # Late, after a cancel or the deadline.
        message["id"] = call.callers_id
        delivered = self._send(call.caller, message)
        if message["type"] != "chunk":
            self._close(call)
        elif not delivered:
            self._cancel(call)  # A stream with a hole in it is worth nothing.

    def _on_cancel(self, peer: Peer, message: wire.Message) -> None:
        self._topics.unsubscribe(peer, message["id"])
        if call := self._calls_by_caller.get((peer, message["id"])):
            self._cancel(call)

    def _on_credit(self, peer: Peer, message: wire.Message) -> None:
        if call := self._calls_by_caller.get((peer, message["id"])):
            self._send(call.server.peer, {"type": "credit", "id": call.id, "n": message["n"]})

    def _on_hello(self, peer: Peer, message: wire.Message) -> None:
        if peer.role not in ROLES_THAT_SERVE:
            raise BusError(Code.FORBIDDEN, f"A key with the role {peer.role} cannot join as an actor.")
        hello = validated(Hello, wire.unpack_request(message["body"]))
        self._confine_worker(peer, hello.name, *(spec.name for spec in hello.operations))
        if peer.role is Role.WORKER and any(spec.routes or spec.toolset or spec.resource for spec in hello.operations):
            raise BusError(Code.FORBIDDEN, "A worker's operations cannot have routes, tools or resources.")
        if namesake := self._directory.by_name.get(hello.name):
            self._listener.probe(namesake.peer)  # It may have died since the last beat.
        self._directory.join(peer, hello)
        self._announce()
        self._send(peer, {"type": "reply", "id": message["id"], "body": wire.EMPTY_BODY})

    def _on_subscribe(self, peer: Peer, message: wire.Message) -> None:
        if Effect.READ not in EFFECTS_OF[peer.role]:
            raise BusError(Code.FORBIDDEN, f"A key with the role {peer.role} cannot subscribe.")
        self._topics.subscribe(peer, message["id"], message["topic"])
        self._send(peer, {"type": "reply", "id": message["id"], "body": wire.EMPTY_BODY})

    def _on_publish(self, peer: Peer, message: wire.Message) -> None:
        server = self._directory.by_peer.get(peer)
        if server is None or message["topic"].startswith("bus."):
            raise BusError(Code.FORBIDDEN, "Only an actor that has said hello may publish, and not under `bus.`.")
        self._confine_worker(peer, message["topic"])
        self._topics.publish(message["topic"], server.hello.name, message["body"])

    def _confine_worker(self, peer: Peer, *names: str) -> None:
        if peer.role is Role.WORKER and not all(name.startswith(self._worker_prefix) for name in names):
            raise BusError(Code.FORBIDDEN, f"A worker's key is only for names that begin with `{self._worker_prefix}`.")

    def _on_event(self, peer: Peer, message: wire.Message) -> None:
        raise BusError(Code.INVALID, "Only the hub sends events. Use `publish`.")

    def _on_leave(self, peer: Peer) -> None:
        self._topics.forget(peer)
        server = self._directory.by_peer.pop(peer, None)
        for call in list(self._calls.values()):
            if call.caller is peer:
                self._cancel(call)
            elif call.server is server:
                reason = f"{call.server.absence()}, and may or may not have carried out {call.operation}."
                self._fail(call, BusError(Code.UNAVAILABLE, f"{reason} See `synapse status`."))
        if server and not all(spec.lasting for spec in server.hello.operations):
            self._announce()
        elif server:
            self._topics.publish(ROSTER.name, HUB, pack(ROSTER.value, self._directory.roster()))

    def _beat(self, now: float) -> None:
        self._listener.beat()
        for peer, server in list(self._directory.by_peer.items()):
            if peer.missed_beats > wire.MISSED_BEATS_WHEN_HUNG:
                log.warning("an actor has stopped answering", name=server.hello.name)
                server.hung = True
                self._listener.forget(peer)
        for call in [call for call in self._calls.values() if call.deadline < now]:
            self._fail(call, BusError(Code.DEADLINE, f"{call.operation} did not finish in time."))

    def _announce(self) -> None:
        self._topics.publish(CATALOGUE.name, HUB, pack(CATALOGUE.value, self._directory.catalogue()))
        self._topics.publish(ROSTER.name, HUB, pack(ROSTER.value, self._directory.roster()))

    def _fail(self, call: _OpenCall, error: BusError) -> None:
        if call.id in self._calls:
            log.warning("call failed", op=call.operation, code=error.code, request_id=call.request_id)
            self._cancel(call)
            self._send(call.caller, wire.error_message(call.callers_id, error))

    def _cancel(self, call: _OpenCall) -> None:
        if self._close(call):
            self._send(call.server.peer, {"type": "cancel", "id": call.id})

    def _close(self, call: _OpenCall) -> bool:
        """False if it was closed already: any send can find a peer gone, and close that peer's calls."""
        if self._calls.pop(call.id, None) is None:
            return False
        del self._calls_by_caller[call.caller, call.callers_id]
        call.server.open_calls -= 1
        return True
