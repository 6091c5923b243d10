"""Uses every part through every door, and misuses it, with a canary in all that is private. Runs sealed."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from websockets.sync.client import connect

from tests.actors.agent.scripted import agent_system, call
from tests.actors.code.project import Project
from tests.support.restim import post, turn_on
from tests.support.system import System, free_port, wait_for

CANARY = "zqcanary"
TEXT = f"{CANARY} is private"
KEY = f"key-{CANARY}"
SOURCE = f'def {CANARY}_total(cart):\n    """{TEXT}"""\n    return "{TEXT}"\n'
# These end the system, never answer, ask to download, use a radio, or would only wake more models.
_NOT_SWEPT = (
    "shut_down",
    "turn_on",
    "reload",
    "stay",
    "watch_",
    "pull_model",
    "ble_scan",
    "wake",
    "llm.",
    "agent_eval",
)
_HANDSHAKE = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "tour", "version": "1"}}


@contextmanager
def indiscreet_server():
    """A model server that fails, and quotes the key and the prompt as it does."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self, status=200, body=b'{"data": [{"id": "any"}]}'):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            prompt = self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET(500, self.headers["Authorization"].encode() + prompt)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


def rpc(method, id=1, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})


def use_notes_and_code(system):
    wait_for(lambda: system.http.get("/api/notes/embedding").json().get("embedded"), 200)
    assert CANARY in system.http.get("/api/notes/search", params={"q": TEXT, "hybrid": True}).text
    assert CANARY in system.http.get("/api/notes/render?path=Diary").text
    assert CANARY in json.dumps(post(system, "/code/context", task=TEXT))
    assert system.http.get("/").is_success


def use_local_model(system):
    prompt = {"messages": [{"role": "user", "content": TEXT}], "max_tokens": 2}
    system.call("wake_actor", name="llm.0")
    assert system.call("llm.0.generate", **prompt)["output_tokens"]


def use_device(system):
    turn_on(system, above=0)
    post(system, "/sessions/start", name="take")
    post(system, "/patterns", name="mine")
    calls = [call("remember", text=TEXT), call("set_volume", value=TEXT), call("search_notes", q=TEXT)]
    system.model.will(calls, TEXT, 500)
    assert CANARY in json.dumps(post(system, "/agent/chat", message=TEXT))
    assert not system.http.post("/api/agent/chat", json={"message": TEXT}).is_success
    post(system, "/sessions/stop")


def use_mcp(system):
    headers = {"Authorization": f"Bearer {KEY}", "Accept": "application/json, text/event-stream"}
    good = rpc("tools/call", name="search_notes", arguments={"q": TEXT})
    bad = [rpc("tools/call", 2, name=[TEXT]), rpc(TEXT, 3), rpc("notifications/progress", 0, progress=TEXT), {TEXT: 1}]
    answers = [system.http.post("/mcp", json=message, headers=headers).text for message in (good, *bad)]
    assert "Diary" in answers[0]
    messages = [rpc("initialize", 9, **_HANDSHAKE), rpc("notifications/initialized", 0), *bad, good]
    typed = "".join(f"{line}\n" for line in (*map(json.dumps, messages), TEXT))
    Path("stdio.log").write_text(system.run("--mcp-stdio", "--config", system.file, input=typed).stderr)


def use_commands(system):
    """Those that store something, in a home where nothing runs."""
    alone = System(Path("alone").absolute(), {"brain": {}})
    vault, repo = system.settings["notes"]["vault"], system.settings["code"]["repos"][0]
    alone.run("index", "--vault", vault, "--db", alone.folder / "new/folder/notes.db")
    alone.run("search", CANARY)
    alone.run("context", TEXT, "--repo", repo)
    alone.run("brain", "config", "llama-server-key", KEY)
    alone.run("brain", "sdlc", "phase", "testing")
    alone.run("models", "list")
    alone.run("init", "--yes", "--output", "new/written.yaml")
    assert "notes" in system.run("doctor", check=False).stdout.lower()


def use_a_failing_server(system, url):
    system.settings["brain"] |= {"backend": "llama-server", "llama_server_url": url, "gguf_path": ""}
    system.write_settings()
    before = {name: system.pid(name) for name in ("brain", "gateway", "agent", "code")}
    system.run("call", "reload_settings")
    for name, pid in before.items():
        system.wait_until_replaced(name, pid)
    assert system.brain.post("/v1/ingest", json={"node_id": "a", "code": SOURCE}).is_success
    wait_for(lambda: "went without a model" in system.log, 120)


def sweep(system):
    """Every operation, with the canary for each text that it needs, and then where no text belongs."""
    with connect(f"{system.url().replace('http', 'ws')}/ws/bus?api_key={KEY}", proxy=None, max_size=None) as socket:
        socket.send(json.dumps({"id": "all", "type": "subscribe", "topic": "bus.operations"}))
        specs = [json.loads(socket.recv(60)) for _ in range(2)][1]["body"]
        specs = [spec for spec in specs if not spec["name"].startswith(_NOT_SWEPT)]
        assert len(specs) > 100
        for id, spec in enumerate(specs):
            fields, needed = spec["request"].get("properties", {}), spec["request"].get("required", [])
            for body in (dict.fromkeys(needed, TEXT), {field: {TEXT: [TEXT]} for field in fields}):
                socket.send(json.dumps({"id": id, "op": spec["name"], "body": body}))
                while (answer := json.loads(socket.recv(120)))["id"] != id or answer["type"] == "chunk":
                    pass
                assert answer.get("code") != "internal", answer
    for path in (f"/api/{TEXT}", f"/api/status?api_key={TEXT}"):
        assert not system.http.get(path, headers={"X-API-Key": TEXT}).is_success
    assert not system.http.post("/api/code/context", content=f'{{"task": "{TEXT}').is_success


def main():
    notes = {"Diary.md": f"# {TEXT}\n{TEXT}", "Bad.md": TEXT.encode() + b"\xff"}
    vault = Project(Path("given/vault"), notes, git=False)
    repo = Project(Path("given/repo"), {"cart.py": SOURCE, "broken.py": f"def ({TEXT}"})
    repo.commit(TEXT)
    Path("given.json").write_text(json.dumps([str(path.absolute()) for path in Path("given").rglob("*")]))
    settings = {
        "notes": {"vault": vault.root, "embedding": {"model": os.environ["TOUR_ONNX"]}},
        "code": {"repos": [repo.root]},
        "brain": {"gguf_path": os.environ["TOUR_MODEL"], "answer_within_ms": 100, "llama_server_key": KEY},
        "sensors": {"as5311": {"enabled": True, "url": f"ws://localhost:{free_port()}/?key={KEY}"}},
        "agent": {"provider": "lm_studio"},
        "api": {"auth_key": KEY},
        "mcp": {"bearer_token": KEY},
    }
    with agent_system(Path("system").absolute(), settings) as system, ThreadPoolExecutor(5) as pool:
        list(
            pool.map(lambda use: use(system), (use_notes_and_code, use_local_model, use_device, use_mcp, use_commands))
        )
        os.kill(crashed := system.pid("profiles"), signal.SIGABRT)
        with indiscreet_server() as url:
            use_a_failing_server(system, url)
            system.wait_until_replaced("profiles", crashed)
            sweep(system)
        # While it runs, as some files exist only then.
        modes = {str(path): path.stat().st_mode for path in Path.cwd().glob("*/**/*") if path.exists()}
        Path("modes.json").write_text(json.dumps(modes))


if __name__ == "__main__":
    main()
