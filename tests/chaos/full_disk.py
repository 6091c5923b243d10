"""What a user sees while the disk is full, and after. test_runs.py starts this in a mount namespace of its own."""

import shutil
import sys
import time
from pathlib import Path

import psutil
import pytest

from actors.code import store as code_store
from actors.upkeep.errors import Trouble
from bus import BusError, ConnectionFile
from tests.chaos.disk import small_disk
from tests.chaos.stage import staged
from tests.support.restim import post, state, turn_on
from tests.support.system import wait_for


def refused_for_room(response):
    assert response.status_code == 503, response.text
    assert "No space left" in response.text or "disk is full" in response.text, response.text


def main(sources):
    (folder := sources / "disk").mkdir()
    with small_disk(folder) as disk, staged(folder, sources, real_models=False) as system:
        http = system.http

        def get(path):
            return http.get(f"/api{path}").json()

        wait_for(lambda: get("/notes/status")["current"], 120)
        turn_on(system, above=0)
        post(system, "/sessions/start", name="long")
        began = time.monotonic()

        disk.fill()
        (system.vault / "new.md").write_text("sencha " * 100_000)
        refused_for_room(http.post("/api/patterns", json={"name": "new"}))
        refused_for_room(http.post("/api/profiles", json={"name": "new"}))
        refused_for_room(system.brain.post("/v1/adr", json={"id": "new", "title": "t", "decision": "d" * 90_000}))
        assert post(system, "/agent/chat", message="Hello from a full disk.")["ended"] == "answered"
        wait_for(lambda: get("/notes/status")["trouble"], 120)
        if not (searched := http.get("/api/notes/search?q=oolong")).is_success:  # It does if the index is still open.
            refused_for_room(searched)
        assert "disk is full" in get("/notes/status")["trouble"]
        psutil.Process(pid := system.pid("engine.primary")).kill()
        system.wait_until_replaced("engine.primary", pid)
        wait_for(lambda: state(system)["connected"])
        assert post(system, "/emergency-stop")["status"] == "ok"
        disk.fill()
        system.call("wake_actor", name="llm.0")
        assert system.call("llm.0.generate", messages=[{"role": "user", "content": "Hello"}])["text"]
        recorded_s = time.monotonic() - began
        refused_for_room(http.post("/api/sessions/stop"))

        disk.free()
        recording = wait_for(lambda: (found := get("/sessions/long"))["files"] and not found.get("error") and found)
        assert recording["duration_s"] >= recorded_s and not recording["recovered"], recording
        wait_for(lambda: get("/notes/search?q=sencha"), 120)
        wait_for((history := system.home / "agent/history.json").exists)
        assert "Hello from a full disk." in history.read_text()
        post(system, "/patterns", name="new")

        disk.fill()
        system.stop()
        assert not [*folder.rglob("tmp*"), *folder.rglob("*.tmp"), *system.home.glob("run/*.error")]
        (index,) = system.home.glob("code/*/code.db")
        disk.free()
        shutil.copy(index, closed := folder / "code.db")  # Without a WAL's files, which a reader has to make.
        disk.fill()
        with pytest.raises(Trouble, match="disk is full"), code_store.explained(folder):
            code_store.is_current(closed)
        with pytest.raises(BusError, match="No space left"):
            ConnectionFile(system.home / "connection.json").set_address("new", "tcp://127.0.0.1:1")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
