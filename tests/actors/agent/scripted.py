"""An OpenAI-style server whose model says what a test tells it to, and a system whose agent uses it."""

import json
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.restim import device_system


def call(tool, **arguments):
    return {"name": tool, "arguments": json.dumps(arguments)}


class ScriptedModel:
    """Each answer is text, a list of calls, an HTTP status, or a function that returns one. Then it says "Done."."""

    def __init__(self):
        self.answers, self.requests, self.times = deque(), [], []
        self.gate = threading.Event()

    def will(self, *answers):
        self.gate.set()
        self.answers, self.requests, self.times, self.gate = deque(answers), [], [], threading.Event()

    def once_let_go(self, answer):
        """An answer that is being generated until `gate` is set."""
        return lambda: self.gate.wait(60) and answer

    def results(self):
        """Of the tools, as the model last saw them in this turn."""
        messages = self.requests[-1]["messages"]
        began = max(index for index, message in enumerate(messages) if message["role"] == "user")
        return [message["content"] for message in messages[began:] if message["role"] == "tool"]

    def offered(self):
        return {tool["function"]["name"] for tool in self.requests[-1].get("tools", [])}

    @contextmanager
    def serving(self):
        model = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, wbufsize = "HTTP/1.1", -1

            def send(self, status, body):
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def do_GET(self):
                listing = {"data": [{"id": "text-embedding"}, {"id": "scripted"}, {"id": "other"}]}
                self.send(200 if self.path == "/v1/models" else 404, json.dumps(listing).encode())

            def do_POST(self):
                model.times.append(time.perf_counter())
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                answer = model.answers.popleft() if model.answers else "Done."
                model.requests.append(request)
                answer = answer() if callable(answer) else answer
                if isinstance(answer, int):
                    return self.send(answer, b"out of memory")
                if isinstance(answer, str):
                    deltas = [{"content": answer[:3]}, {"content": answer[3:]}]
                else:
                    deltas = [{"tool_calls": [{"index": n, "function": each} for n, each in enumerate(answer)]}]
                choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]
                return self.send(200, "".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices).encode())

            def handle(self):
                with suppress(OSError, json.JSONDecodeError):  # The agent hangs up on a turn that was stopped.
                    super().handle()

            def finish(self):
                with suppress(OSError):
                    super().finish()

            def log_message(self, *arguments):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            server.block_on_close = False
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            self.url = f"http://127.0.0.1:{server.server_port}"
            yield self
            self.gate.set()
            server.shutdown()


@contextmanager
def agent_system(folder, settings=None):
    """Its `model` is the scripted one. Both providers' addresses are ours, so no model of the user's is ever asked."""
    with ScriptedModel().serving() as model:
        settings = dict(settings or {})
        settings["agent"] = {"ollama_url": model.url, "lm_studio_url": model.url, **settings.get("agent", {})}
        with device_system(folder, settings) as system:
            system.model = model
            yield system
