"""The connection file: addresses, keys and roles, for the owner only. No other module touches a key."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import zmq
from zmq.utils import z85

from bus.effects import Effect
from bus.errors import BusError, Code
from bus.patience import patiently

FILE_VERSION = 1
HUB = "hub"


class Role(StrEnum):
    PERSON = "person"
    MODEL = "model"
    OBSERVER = "observer"
    ACTOR = "actor"
    WORKER = "worker"  # For another machine: serves under one prefix, and sees nothing else.


EFFECTS_OF: dict[Role, set[Effect]] = {
    Role.PERSON: set(Effect),
    Role.MODEL: {Effect.READ, Effect.STOP, Effect.WRITE, Effect.ACTUATE},
    Role.OBSERVER: {Effect.READ, Effect.STOP},
    Role.ACTOR: {Effect.READ, Effect.STOP, Effect.WRITE, Effect.ACTUATE},
    Role.WORKER: set(),
}
ROLES_THAT_SERVE = {Role.PERSON, Role.ACTOR, Role.WORKER}


def _key_pair() -> dict[str, str]:
    public, secret = zmq.curve_keypair()
    return {"public": public.decode(), "secret": secret.decode()}


@dataclass(frozen=True)
class ConnectionFile:
    """Keys last as long as the file. An address is there while its server runs, or after it crashed."""

    path: Path

    def exists(self) -> bool:
        return self.path.exists()

    def create(self) -> None:
        """Make the keys, unless another process has."""
        if not self.exists():
            with self._editing():
                pass

    def addresses(self) -> dict[str, str]:
        return dict(self._read()["addresses"]) if self.exists() else {}

    def set_address(self, name: str, address: str | None) -> None:
        """A process must be able to restart and to leave on a full disk."""
        if address is None:
            with suppress(OSError, BusError), self._editing() as content:  # What stays is no more than a crash leaves.
                content["addresses"].pop(name, None)
        elif self.addresses().get(name) != address:
            with self._editing() as content:
                content["addresses"][name] = address

    def secure_server(self, socket: zmq.Socket[bytes]) -> None:
        socket.curve_secretkey = self._read()["server"]["secret"].encode()
        socket.curve_server = True

    def secure_client(self, socket: zmq.Socket[bytes], role: Role) -> None:
        content = self._read()
        socket.curve_serverkey = content["server"]["public"].encode()
        socket.curve_publickey = content["keys"][role]["public"].encode()
        socket.curve_secretkey = content["keys"][role]["secret"].encode()

    def invitation(self, role: Role, hub_address: str) -> str:
        """A connection file that holds that role's key and no other secret."""
        content = self._read()
        server, keys = {"public": content["server"]["public"]}, {role.value: content["keys"][role]}
        return json.dumps({"version": FILE_VERSION, "addresses": {HUB: hub_address}, "server": server, "keys": keys})

    def allow_list(self) -> dict[bytes, Role]:
        return {z85.decode(pair["public"].encode()): Role(role) for role, pair in self._read()["keys"].items()}

    def _read(self) -> dict[str, Any]:
        try:
            content: dict[str, Any] = json.loads(patiently(self.path.read_bytes))
            if content["version"] == FILE_VERSION and content.keys() >= {"addresses", "server", "keys"}:
                return content
        except (ValueError, KeyError, TypeError):
            pass
        raise BusError(Code.UNAVAILABLE, f"{self.path} is damaged or from a newer Synapse. Delete it and start again.")

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Any]]:
        from filelock import FileLock  # Slow to import, and clients only read.

        with FileLock(self.path.with_suffix(".lock")):
            if self.exists():
                content = self._read()
            else:
                keys = {role.value: _key_pair() for role in Role}
                content = {"version": FILE_VERSION, "addresses": {}, "server": _key_pair(), "keys": keys}
            yield content
            # A temporary file is born readable by its owner alone.
            descriptor, draft = tempfile.mkstemp(dir=self.path.parent)
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    json.dump(content, file, indent=2)
                    file.flush()
                    os.fsync(descriptor)
                patiently(lambda: os.replace(draft, self.path))
            except OSError as error:
                os.unlink(draft)
                raise BusError(Code.UNAVAILABLE, f"Cannot write {self.path}: {error.strerror}.") from None


@dataclass(frozen=True)
class Place:
    """Who a process is on the bus."""

    name: str
    file: ConnectionFile
    role: Role
