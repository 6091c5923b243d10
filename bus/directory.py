"""The hub's record of who serves what. It outlives an actor, so that a call to a dead one can name it."""

import difflib
import time
from dataclasses import dataclass, field

from bus.api import Hello, Member
from bus.connection import EFFECTS_OF, Role
from bus.declare import Effect, Spec
from bus.errors import BusError, Code
from bus.listener import Peer

_REJOINING_S = 30


@dataclass(eq=False, slots=True)
class Server:
    peer: Peer
    hello: Hello
    operations: dict[str, Spec]
    joined_at: float = field(default_factory=time.time)
    hung: bool = False
    open_calls: int = 0

    def absence(self) -> str:
        return f"{self.hello.name} {'has stopped answering' if self.hung else 'is not running'}"


class Directory:
    def __init__(self, *, after_a_crash: bool = False) -> None:
        self._complete_at = time.monotonic() + _REJOINING_S * after_a_crash
        self.by_name: dict[str, Server] = {}
        self.by_peer: dict[Peer, Server] = {}
        self._by_operation: dict[str, list[Server]] = {}

    def join(self, peer: Peer, hello: Hello) -> None:
        for other in self.by_peer.values():
            if other.peer is peer or other.hello.name == hello.name:
                raise BusError(Code.CONFLICT, f"An actor named {other.hello.name} has already joined.")
            for ours in hello.operations:
                if any(_clash(ours, theirs) for theirs in other.operations.values()):
                    raise BusError(Code.CONFLICT, f"{other.hello.name} has the name or route of {ours.name}.")
        server = Server(peer, hello, {spec.name: spec for spec in hello.operations})
        self.by_name.pop(hello.name, None)  # The newest goes last, and wins in the catalogue.
        self.by_name[hello.name] = self.by_peer[peer] = server
        self._by_operation = {}
        for each in self.by_name.values():
            for name in each.operations:
                self._by_operation.setdefault(name, []).append(each)

    def choose(self, operation: str, to: str | None, role: Role) -> Server:
        """The actor that takes this call: the named one, or the least busy that serves it."""
        servers = self._by_operation.get(operation, [])
        if to is not None:
            if to not in self.by_name:
                raise BusError(Code.UNAVAILABLE, f"{to} is not running. See `synapse status`.")
            servers = [server for server in servers if server.hello.name == to]
        if not servers:
            close = difflib.get_close_matches(operation, self._by_operation, 1) if to is None else []
            advice = f"Did you mean {close[0]}?" if close else "`synapse call` lists the operations."
            if to is None and time.monotonic() < self._complete_at:  # `not_found` would pass for the actor's answer.
                reason = f"The hub has just restarted, and no actor that serves {operation} has joined it yet."
                raise BusError(Code.UNAVAILABLE, f"{reason} Try again shortly.")
            raise BusError(Code.NOT_FOUND, f"No running actor serves {operation}. {advice}")
        server = servers[0] if len(servers) == 1 else min(servers, key=lambda each: (each.peer.gone, each.open_calls))
        effect = server.operations[operation].effect
        if effect not in EFFECTS_OF[role]:
            needs = "a person" if effect is Effect.PERSON else f"a key that may {effect}"
            raise BusError(Code.FORBIDDEN, f"{operation} needs {needs}, and this key has the role {role}.")
        if server.peer.gone:
            raise BusError(Code.UNAVAILABLE, f"{server.absence()}. Try again shortly, or see `synapse status`.")
        if server.open_calls >= server.hello.mailbox and effect is not Effect.STOP:
            raise BusError(Code.BUSY, f"{server.hello.name} has {server.open_calls} calls waiting. Try again shortly.")
        return server

    def roster(self) -> list[Member]:
        return [
            Member(
                name=name,
                pid=server.hello.pid,
                state="hung" if server.hung else "gone" if server.peer.gone else "ready",
                joined_at=server.joined_at,
            )
            for name, server in self.by_name.items()
        ]

    def catalogue(self) -> list[Spec]:
        listed = {
            name: spec
            for server in self.by_name.values()
            for name, spec in server.operations.items()
            if spec.lasting or not server.peer.gone
        }
        return list(listed.values())


def _clash(ours: Spec, theirs: Spec) -> bool:
    """Several actors may serve one operation, if they declare it alike."""
    if ours.name == theirs.name:
        return ours != theirs
    return not set(ours.routes).isdisjoint(theirs.routes)
