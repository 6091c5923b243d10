"""A system with every part on, the simulated Restim, and the model servers that it calls."""

import asyncio
import subprocess
import threading
from collections import deque
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from actors.simulator.feeds import Feeds, path_of
from tests.actors.agent.scripted import ScriptedModel, call
from tests.actors.brain.scripted import Script, handler_for
from tests.support.restim import SimulatedRestim
from tests.support.system import System

FILES = 8  # Of the vault, and of the repository.


def _ollama():
    script = Script()
    script.says, script.models = {"summary": "Adds two numbers.", "tags": []}, ["words:t", "vectors:t"]
    script.asked = deque(maxlen=1)
    return handler_for(script)


class _Quiet(ThreadingHTTPServer):
    def handle_error(self, *arguments):
        """A caller that is killed resets its connection, or leaves half a request."""


class _PushyModel(ScriptedModel):
    """In every turn, it turns the output on."""

    def __init__(self):
        super().__init__()
        self.requests, self.times, self.answers = deque(maxlen=1), deque(maxlen=1), self

    def popleft(self):
        def answer():
            has_acted = self.requests[-1]["messages"][-1]["role"] == "tool"
            return "Done." if has_acted else [call("set_volume", value=0.5)]

        return answer


def _write_sources(folder):
    vault, repo = folder / "vault", folder / "repo"
    for each in (vault, repo):
        each.mkdir()
    for number in range(FILES):
        (vault / f"note{number}.md").write_text(f"# Note {number}\n\nHow to brew oolong.\n")
        (repo / f"part{number}.py").write_text("")
    (repo / "tea.py").write_text('def brew_tea(leaves):\n    """Brew the tea."""\n    return leaves\n')
    subprocess.run(["git", "init", "--quiet", repo], check=True)
    return vault, repo


def _brain(ollama_url, real_models):
    if not real_models:
        return {"backend": "ollama", "ollama_url": ollama_url, "model": "words:t", "embed_model": "vectors:t"}
    from tests.support.models import tiny_embedder, tiny_model

    return {"backend": "local", "gguf_path": tiny_model(), "embed_model_path": tiny_embedder(), "threads": 1}


@contextmanager
def staged(folder, sources, *, real_models):
    """All that the system writes is in `folder`, its log too. The vault and the repository are in `sources`."""
    vault, repo = _write_sources(sources)
    with SimulatedRestim() as restim, _PushyModel().serving() as model, _Quiet(("127.0.0.1", 0), _ollama()) as ollama:
        threading.Thread(target=ollama.serve_forever, args=[0.05], daemon=True).start()
        ollama_url = f"http://127.0.0.1:{ollama.server_port}"
        asyncio.run_coroutine_threadsafe(Feeds(restim.simulator).run(), restim.loop)
        strap = f"ws://127.0.0.1:{restim.ports.websocket}{path_of('heart_rate')}"
        settings = {
            "notes": {"vault": vault, "embedding": {"url": f"{ollama_url}/api/embed", "model": "vectors:t"}},
            "code": {"repos": [repo], "summaries": 1},
            "brain": {**_brain(ollama_url, real_models), "embedding_enabled": True, "timeout_ms": 20_000},
            "agent": {"provider": "lm_studio", "ollama_url": "", "lm_studio_url": model.url},
            "sensors": {"heart_rate": {"enabled": True, "url": strap}},
            "restim": {"instances": [restim.instance()]},
        }
        system = System(folder, settings)
        system.restim, system.vault, system.repo = restim, vault, repo
        try:
            with system:
                yield system
        finally:
            ollama.shutdown()
