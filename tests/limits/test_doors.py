import json
import select
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from bus.wire import MAX_BODY_BYTES as MAX_REPLY_BYTES
from bus.wire import MAX_VALUES
from gateway import server
from gateway.guard import MAX_BODY_BYTES
from gateway.relay import MAX_TOPICS
from gateway.room import MAX_HELD_BYTES
from gateway.websocket import MAX_OPEN
from tests.limits.trial import Crowd, refusal, request, status_on, stops_at_once
from tests.support.system import wait_for

SAVE = "/api/notes/index"  # Any route with a body will do.
LARGEST = MAX_REPLY_BYTES - 10


def socket_to(system):
    return connect(system.url().replace("http", "ws") + "/ws/bus", proxy=None, max_size=None, max_queue=1)


def ask(socket, **message):
    socket.send(json.dumps(message))
    while (answer := json.loads(socket.recv(30)))["type"] == "event":
        pass
    return answer


@pytest.fixture(scope="module")
def filler(capped_system):
    with subprocess.Popen([sys.executable, Path(__file__).with_name("filler.py")], env=capped_system.env) as actor:
        try:
            wait_for(lambda: capped_system.http.get("/api/fill?size=1").is_success)
            yield
        finally:
            actor.kill()


def test_a_body_has_a_size_and_a_count_of_values_and_a_depth(system):
    def post(text):
        return system.http.post(SAVE, content=b'{"extra":%s}' % text)

    assert post(b'"%s"' % (b"," * (MAX_BODY_BYTES - 20))).is_success
    assert "4 MiB" in refusal(post(b'"%s"' % (b"x" * 10 * MAX_BODY_BYTES)), 413)
    assert "4 MiB" in refusal(system.http.post(SAVE, content=(b" " * (1 << 20) for _ in range(40))), 413)
    assert post(b"[%s0]" % (b"0," * (MAX_VALUES - 10))).is_success
    assert "250,000 values" in refusal(post(b"[%s0]" % (b"[]," * (MAX_BODY_BYTES // 4))), 413)
    assert post(b"[" * 100 + b"]" * 100).is_success
    assert "nests too deeply" in refusal(post(b"[" * 100_000 + b"]" * 100_000), 422)


def test_a_websocket_message_has_the_same_limits(system):
    with socket_to(system) as socket:
        assert ask(socket, id=1, op="get_status", body={"extra": "x" * (MAX_BODY_BYTES - 100)})["type"] == "reply"
        assert ask(socket, id=2, op="get_status", body={"extra": [0] * 4 * MAX_VALUES})["code"] == "too_large"
        with pytest.raises(ConnectionClosed):
            ask(socket, id=3, op="get_status", body={"extra": "x" * 5 * MAX_BODY_BYTES})


def test_headers_have_a_size(system):
    assert system.http.get("/api/status", headers={"Cookie": "x" * (server.MAX_HEAD_BYTES - 1000)}).is_success
    with Crowd(system) as crowd:
        endless = crowd.send(b"GET /api/status HTTP/1.1\r\nCookie: " + b"x" * 100 * server.MAX_HEAD_BYTES)
        assert status_on(endless) == 413
        long = b"x" * server.MAX_HEAD_BYTES
        for head in (b"GET /api/status?%b HTTP/1.1" % long, b"GET /api/status HTTP/1.1\r\nCookie: " + long):
            assert status_on(crowd.send(head + b"\r\n\r\n")) == 413


def test_large_bodies_wait_their_turn_and_a_stop_does_not(system):
    with Crowd(system) as crowd:
        half_sent = [crowd.send(request("POST", SAVE, b" " * 1000, MAX_BODY_BYTES)) for _ in range(200)]
        admitted = MAX_HELD_BYTES // MAX_BODY_BYTES
        wait_for(lambda: len(select.select(half_sent, [], [], 0)[0]) == 200 - admitted)
        assert {status_on(each) for each in half_sent[admitted + 5 :]} == {429}
        with socket_to(system) as socket:
            assert ask(socket, id=1, op="get_status", body={"extra": "x" * (1 << 20)})["code"] == "busy"
        long_plea = {"message": "é, " * 6000 + "stop"}
        assert system.http.post("/api/agent/chat", content=json.dumps(long_plea)).is_success
        wait_for(lambda: system.restim.volume() == 0)
    wait_for(lambda: system.http.post(SAVE, content=b" " * MAX_BODY_BYTES).is_success)


def test_a_new_connection_displaces_an_idle_one(system):
    me = psutil.Process()
    me.rlimit(psutil.RLIMIT_NOFILE, (me.rlimit(psutil.RLIMIT_NOFILE)[1],) * 2)
    with Crowd(system) as crowd:
        busy = crowd.send(request("POST", SAVE, b"{", 2))
        system.http.get("/api/status")  # By its answer, the one before it has been read.
        idle = [crowd.send() for _ in range(2 * server.MAX_CONNECTIONS)]
        stops_at_once(system)
        with suppress(ConnectionResetError):
            assert idle[0].recv(1) == b""
        busy.sendall(b"}")
        idle[-server.MAX_CONNECTIONS + 10].sendall(request("GET", "/api/status"))
        assert status_on(busy) == status_on(idle[-server.MAX_CONNECTIONS + 10]) == 200


def test_requests_sent_without_waiting_are_answered_up_to_a_count(system):
    with Crowd(system) as crowd:
        connection, answers = crowd.send(request("GET", "/nowhere") * 4 * server.MAX_PIPELINED), b""
        with suppress(ConnectionResetError):
            while received := connection.recv(1 << 16):
                answers += received
    assert answers.count(b"HTTP/1.1 404") == server.MAX_PIPELINED + 1
    assert answers.count(b"connection: close") == 1


def test_websockets_that_never_read_cost_little_and_are_counted(system):
    catalogues = [{"id": id, "type": "subscribe", "topic": "bus"} for id in range(MAX_OPEN)]
    with Crowd(system) as crowd:
        statuses = [crowd.websocket(catalogues if n < 4 else ()) for n in range(2 * server.MAX_WEBSOCKETS)]
        assert Counter(statuses) == {101: server.MAX_WEBSOCKETS, 429: server.MAX_WEBSOCKETS}
        stops_at_once(system)
    with Crowd(system) as crowd:
        wait_for(lambda: crowd.websocket() == 101)


def test_a_full_websocket_refuses_all_but_a_stop(system):
    def follow(socket, numbers):
        return {ask(socket, id=n, type="subscribe", topic=f"topic{n}").get("code") for n in numbers}

    with socket_to(system) as first, socket_to(system) as second, socket_to(system) as third:
        assert follow(first, range(MAX_OPEN)) == follow(second, range(MAX_OPEN, MAX_TOPICS)) == {None}
        assert follow(third, [-1]) == {"busy"}
        assert follow(third, [0]) == {None}
        assert ask(first, id="more", op="get_status")["code"] == "busy"
        for stop in ("stop_pattern", "disarm", "emergency_stop"):
            assert ask(first, id=stop, op=stop)["type"] == "reply"


def test_replies_that_a_websocket_leaves_unread_become_refusals(system, filler):
    with socket_to(system) as socket:
        for id in range(15):
            socket.send(json.dumps({"id": id, "op": "fill", "body": {"size": LARGEST}}))
            assert system.http.get("/api/fill?size=1000").is_success  # Answered after it, and never refused.
        codes = Counter(json.loads(socket.recv(30)).get("code") for _ in range(15))
    assert set(codes) == {None, "busy"}


def test_a_client_that_leaves_too_much_unread_is_hung_up_on(system, filler):
    def connected():
        return sum(each.status == psutil.CONN_ESTABLISHED for each in gateway.net_connections())

    gateway = psutil.Process(system.pid("gateway"))
    assert "8 MiB" in refusal(system.http.get(f"/api/fill?size={5 * LARGEST}"), 413)
    with Crowd(system) as crowd:
        before = connected()
        for _ in range(24):
            assert status_on(crowd.send(request("GET", f"/api/fill?size={LARGEST}"))) == 200
        wait_for(lambda: connected() - before < 20)
