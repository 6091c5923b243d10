"""A stand-in for Hugging Face and for GitHub's releases."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CONTENT = b"GGUF\x63\0\0\0" + bytes(range(256)) * 40  # Of a later version, which only a load judges.


class _Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("ETag", hashlib.sha256(CONTENT).hexdigest())
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("Content-Length", self.server.claimed_size)
        self.end_headers()

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        if "/tree/" in self.path:
            files = ("README.md", "mmproj-Q4_K_M.gguf", "m-Q8_0.gguf", "m-Q4_K_M.gguf")
            body = json.dumps([{"type": "file", "path": file, "size": 1, "oid": "0"} for file in files]).encode()
        else:
            body = self.server.pages.get(self.path, self.server.content)[start:]
            self.server.downloads += [(self.path.rpartition("/")[2], start)] if "/resolve/" in self.path else []
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.server.open.wait()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def model_hub(folder):
    """Its `env` sends downloads here. While `open` is clear, they stall."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.url, server.downloads, server.pages = f"http://127.0.0.1:{server.server_port}", [], {}
        server.content, server.claimed_size = CONTENT, len(CONTENT)
        server.env = {"HF_ENDPOINT": server.url, "HF_HOME": str(folder / "hf"), "NO_PROXY": "127.0.0.1"}
        server.open = threading.Event()
        server.open.set()
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.open.set()
        server.shutdown()
