import json
import socket
from contextlib import ExitStack, suppress

from tests.support.system import wait_for

CAP_BYTES = 512 << 20
_UPGRADE = (
    b"GET /ws/bus HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


def stops_at_once(system):
    """On a new connection, as a person's would be."""
    with Crowd(system) as person:
        assert status_on(person.send(request("POST", "/api/emergency-stop", b"{}"))) == 200
    wait_for(lambda: system.restim.volume() == 0)


def request(method, path, body=b"", announced=None):
    return (
        f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {announced or len(body)}\r\n\r\n".encode()
        + body
    )


def status_on(connection):
    return int(connection.recv(4096).split()[1])


def refusal(response, status):
    assert response.status_code == status, response.text[:300]
    return response.json().get("detail") or response.json()["error"]


class Crowd(ExitStack):
    """Clients that send what they like and read only when told to."""

    def __init__(self, system):
        super().__init__()
        self._port = system.settings["api"]["port"]

    def send(self, data=b""):
        connection = self.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        connection.settimeout(30)
        connection.connect(("127.0.0.1", self._port))
        with suppress(ConnectionError):
            connection.sendall(data)
        return connection

    def websocket(self, messages=()):
        """The status of its handshake."""
        status = status_on(connection := self.send(_UPGRADE))
        for text in map(json.dumps, messages):
            connection.sendall(b"\x81\xfe" + len(text.ljust(126)).to_bytes(2) + bytes(4) + text.ljust(126).encode())
        return status
