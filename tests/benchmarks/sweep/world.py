"""A real system with every part on, over generated data. Restim is simulated, and the models' answers are scripted."""

from contextlib import contextmanager

from tests.actors.agent.scripted import agent_system
from tests.actors.brain.scripted import scripted_server
from tests.benchmarks.sweep.data import generate
from tests.support.system import wait_for

_ANSWER = {
    "summary": "Checks the order against the stock.",
    "insight": "It is where an order is checked.",
    "explanation": "The page would depend on SQL.",
    "fix": "Go through the store.",
    "suggestion": "Work on the other folder.",
}


@contextmanager
def world(folder, scale):
    settings = generate(folder, scale)
    with scripted_server() as (script, models):
        script.says = _ANSWER
        settings["brain"] |= models | {"embedding_enabled": True, "embed_model": "vectors:t"}
        settings["notes"]["embedding"] = {"url": models["ollama_url"] + "/api/embed", "model": "vectors:t"}
        with agent_system(folder, settings) as system:

            def settled():
                notes, vectors = (system.http.get(f"/api/notes/{what}").json() for what in ("status", "embedding"))
                assert not vectors.get("trouble"), vectors
                return notes["current"] and vectors["embedded"] == notes["sections"]

            wait_for(settled, 120, 0.1)
            yield system
