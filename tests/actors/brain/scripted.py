"""A server in Ollama's shape whose answers a test writes, and a brain that uses it."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.system import System

MODELS = {"model_ingest": "m0:t", "model_guardian": "m1:t", "model_enrich": "m2:t", "model_orchestrate": "m3:t"}


class Script:
    """`says` is the next answer: an object, or raw text. While `open` is clear, no answer is given."""

    def __init__(self):
        self.open = threading.Event()
        self.reset()

    def reset(self):
        self.says, self.asked, self.models = {}, [], [*MODELS.values(), "vectors:t"]
        self.open.set()

    @property
    def last_prompt(self):
        return self.asked[-1]["messages"][-1]["content"]


def handler_for(script):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer({"models": [{"name": name, "digest": name} for name in script.models]})

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/api/embed":
                return self.answer({"embeddings": [[len(text), 1, 0] for text in request["input"]]})
            text = script.says if isinstance(script.says, str) else json.dumps(script.says)
            script.asked.append(request)
            script.open.wait()
            return self.answer({"message": {"content": text}, "done": True, "done_reason": "stop"})

        def answer(self, body):
            with suppress(ConnectionError):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode() + b"\n")

        def log_message(self, *arguments):
            pass

    return Handler


@contextmanager
def scripted_server():
    """The script, and the `brain` section that uses it."""
    script = Script()
    with ThreadingHTTPServer(("127.0.0.1", 0), handler_for(script)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield script, {"backend": "ollama", "ollama_url": url, "cache_results": False, **MODELS}
        finally:
            script.open.set()
            server.shutdown()


@contextmanager
def scripted_brain(folder, **keys):
    with scripted_server() as (script, section), System(folder, {"brain": section | keys}) as system:
        system.script = script
        yield system


def post(system, route, **body):
    reply = system.brain.post(f"/v1/{route}", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def get(system, route, **query):
    reply = system.brain.get(f"/v1/{route}", params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()
