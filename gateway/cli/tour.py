"""`synapse demo --check`: one real job for each part, all through the gateway."""

import inspect
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import httpx

from actors.files import write_atomically
from actors.simulator.model import RestimModel
from bus import BusError, Code

_PATIENCE_S = 15
_TRIES = 10  # Each waits a while for a first index, which on a busy machine may not be enough.
MODEL_PATIENCE_S = 500  # The model gives way to every other program, so on a busy machine it is very slow.


def _require(condition: object, failure: str) -> None:
    if not condition:
        raise BusError(Code.INTERNAL, f"The check failed: {failure}")


def _wait_for(condition: Callable[[], object], failure: str) -> None:
    gives_up = time.monotonic() + _PATIENCE_S
    while not condition():
        _require(time.monotonic() < gives_up, failure)
        time.sleep(0.02)


def tour(doors: dict[str, str | None], restim: RestimModel, *, has_model: bool) -> None:
    def ask(method: str, path: str, **body: object) -> Any:
        url = doors.get("brain" if path.startswith("/v1/") else "api")
        _require(url, f"no door is open for {path}.")
        for _ in range(_TRIES):
            response = http.request(method, f"{url}{path}", json=body or None)
            if "being indexed" not in response.text or response.is_success:
                break
        _require(response.is_success, f"{method} {path} answered {response.status_code}: {response.text}")
        return response.json()

    with httpx.Client(timeout=MODEL_PATIENCE_S + _PATIENCE_S, trust_env=False) as http:
        hits = ask("GET", "/api/notes/search?q=emergency+stop&limit=3")
        _require(hits, "the search found nothing.")
        note = ask("GET", f"/api/notes/read?path={quote(hits[0]['path'])}")
        _require("emergency" in str(note).lower(), "the note that was found does not hold the words.")
        print(f"notes   'emergency stop' found {hits[0]['title']} § {hits[0]['section']}", flush=True)

        node, name = "synapse::actors/files.py::write_atomically", write_atomically.__name__
        code = inspect.getsource(write_atomically)
        ingested = ask("POST", "/v1/ingest", node_id=node, node_name=name, node_type="function", code=code)
        reason = ask("GET", "/v1/health").get("reason") or "It was too slow, or its answer was of no use."
        _require(ingested["llm_used"] == has_model, f"the model gave no summary. {reason}")
        stored = ask("GET", f"/v1/summary/{quote(node, safe='')}")["summary"]
        _require(stored and stored == ingested["summary"], "the summary was not stored.")
        how = f"the model summarised {name}" if has_model else f"with no model, {name} was described from its source"
        print(f"code    {how}: {stored}", flush=True)

        packet = ask("POST", "/api/code/context", task="write a file atomically")
        _require(name in [symbol["name"] for symbol in packet["symbols"]], f"the context packet lacks {name}.")
        print(f"code    a packet of {packet['tokens']} tokens names {len(packet['symbols'])} definitions", flush=True)

        ask("POST", "/api/arm")
        ask("POST", "/api/restim/start")
        ask("POST", "/api/volume", value=0.3)
        ask("POST", "/api/patterns/play", name="circle")
        beta = restim.axes["POSITION_BETA"]
        _wait_for(lambda: restim.output(time.monotonic()) > 0.05 and beta.at(time.monotonic()), "nothing played.")
        volume = restim.volume(time.monotonic())
        ask("POST", "/api/patterns/stop")
        _wait_for(lambda: restim.volume(time.monotonic()) == 0, "the volume did not return to 0.")
        _require(ask("POST", "/api/emergency-stop")["status"] == "ok" and not restim.playing, "Restim did not stop.")
        print(f"device  'circle' rose to volume {volume:.2f} in the simulator, and stopped at 0", flush=True)
