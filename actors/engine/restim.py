"""The engine's contact with Restim. All that can block runs in threads, which hand their results to the loop."""

import queue
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from actors.engine import restim_rest
from actors.engine.calibration import Calibration, read_ini
from actors.engine.limiter import FORGET_AFTER_S, STATUS_FRESH_S, RestimStatus
from actors.settings.device import EngineSettings, InstanceSettings

_POLL_S = 0.1
_POLL_AT_REST_S = 0.2


def _in_thread(work: Callable[[], object]) -> None:
    threading.Thread(target=work, daemon=True).start()


class Restim:
    """The loop reads `status` and `status_error`, which the polling thread replaces whole."""

    def __init__(self, instance: InstanceSettings, engine: EngineSettings) -> None:
        self._instance, self._engine = instance, engine
        self.status: RestimStatus | None = None
        self.status_error: str | None = "The engine connects on first use."
        self.started = self.watch_closely = False
        self._socket: socket.socket | None = None
        self._dialled: queue.SimpleQueue[socket.socket] = queue.SimpleQueue()
        self._wanted, self._answers_again = threading.Event(), threading.Event()

    def start(self) -> None:
        if not self.started:
            self.started = True
            self._wanted.set()
            _in_thread(self._dial_forever)
            _in_thread(self._poll_forever)

    @property
    def connected(self) -> bool:
        return self._socket is not None

    def take_new_connection(self) -> bool:
        if self._dialled.empty():
            return False
        self._socket = self._dialled.get()
        return True

    def write(self, lines: bytes) -> bool:
        """All of it now, or the connection ends: a line that waited would be stale."""
        if self._socket is None:
            return False
        try:
            with suppress(BlockingIOError):
                if not self._socket.recv(4096):  # Restim never speaks, so this is how a close shows.
                    raise ConnectionResetError
            if self._socket.send(lines) == len(lines):
                return True
        except OSError:
            pass
        self.hang_up()
        return False

    def hang_up(self) -> None:
        if self._socket:
            with suppress(OSError):  # A reset, so that what is still unsent is never delivered.
                linger = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self._socket.close()
            self._socket = None
            self._wanted.set()

    def act(self, action: str) -> Future[bool]:
        """On a thread of its own, so that a stop waits behind nothing."""
        done: Future[bool] = Future()
        _in_thread(lambda: done.set_result(restim_rest.act(self._instance.rest_url, action)))
        return done

    def _dial_forever(self) -> None:
        delay_ms = self._engine.reconnect_delay_ms
        while self._wanted.wait():
            self._answers_again.clear()
            try:
                connection = socket.create_connection((self._instance.host, self._instance.tcode_port), timeout=2)
            except (OSError, UnicodeError):
                # A restarted Restim is back at full volume, so do not sit out the delay once it shows itself.
                self._answers_again.wait(delay_ms / 1000)
                delay_ms = min(delay_ms * 2, self._engine.max_reconnect_delay_ms)
                continue
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if sys.platform == "linux":  # Give up on lines that the network has held back.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(FORGET_AFTER_S * 1000))
            connection.setblocking(False)
            delay_ms = self._engine.reconnect_delay_ms
            self._wanted.clear()
            self._dialled.put(connection)
            time.sleep(_POLL_S)  # A server that hangs up at once must not make us spin.

    def _poll_forever(self) -> None:
        url = self._instance.rest_url
        while True:
            asked_at = time.perf_counter()
            try:
                status, simulated = restim_rest.status(url, STATUS_FRESH_S)
            except OSError as error:
                self.status_error = f"No status from {url}: {error}."
            else:
                self.status = RestimStatus(asked_at, status.playing, status.volume.ui, status.volume.device, simulated)
                self.status_error = None
                self._answers_again.set()
            # Without a connection, an answer is the first sign that Restim is back.
            time.sleep(_POLL_AT_REST_S if self.connected and not self.watch_closely else _POLL_S)


class IniFile:
    """`latest` is what `Engine.calibrate` takes. Polled, since Restim's folder may be a network share."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._keys: frozenset[str] = frozenset()
        self._seen = self._signature()
        self.latest = self._read()
        self.reads = 0
        self._asked = threading.Event()
        _in_thread(self._watch)

    def read_again(self) -> None:
        """And take it as it is, on a person's word."""
        self._keys, self._seen = frozenset(), ()
        self._asked.set()

    def _read(self) -> tuple[Calibration | None, str | None, bool]:
        calibration, fault = read_ini(self._path)
        # Restim never drops a key, and a file that is cut short would read as the defaults.
        if calibration and not calibration.keys_given >= self._keys:
            advice = "If that is meant, run `synapse call reload_ini`."
            return None, f"{self._path} has lost keys, so it may be half written. {advice}", False
        self._keys = calibration.keys_given if calibration else self._keys
        return calibration, fault, self._seen is None

    def _signature(self) -> tuple[int, ...] | None:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_mtime_ns, stat.st_size, stat.st_ino

    def _watch(self) -> None:
        while True:
            if self._asked.wait(_POLL_S):
                self._asked.clear()
            if (signature := self._signature()) != self._seen:
                self._seen = signature
                self.latest = self._read()
                self.reads += 1
