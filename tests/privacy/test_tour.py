"""What a system with every part on connects to, logs and stores. One tour gives the evidence for all three."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from actors.embed.models import _download
from tests.actors.embed.minilm import ONNX
from tests.privacy.sealed import ELSEWHERE, PROXY, RESOLVER, run_sealed
from tests.privacy.tour import CANARY
from tests.support.models import tiny_model

_ASK_THREE_BACKENDS = f"""
import urllib.request
from contextlib import suppress
from actors.llm.endpoint import endpoint_of
from actors.settings.llm import ModelSettings
from bus import BusError

for url, allowed in ("{ELSEWHERE}:1", ""), ("{ELSEWHERE}:2", "{ELSEWHERE}"), ("gpu.invalid", "gpu.invalid"):
    with suppress(BusError):
        endpoint_of(ModelSettings(backend="ollama", ollama_url=url, allowed_hosts=allowed)).models()
with suppress(OSError):
    urllib.request.urlopen("http://127.0.0.1:3")  # As a careless client would.
"""


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tour")
    env = {"TOUR_MODEL": str(tiny_model()), "TOUR_ONNX": str(_download(ONNX))}
    return SimpleNamespace(folder=folder, contacts=run_sealed(folder, "-m", "tests.privacy.tour", env=env))


def test_nothing_listens_or_connects_beyond_loopback_or_looks_up_a_name_or_uses_the_proxy(tour):
    assert {contact for contact in tour.contacts if not contact.stays_here} == set()
    assert len(tour.contacts) > 10
    assert list((tour.folder / "user").iterdir()) == []  # Where a library that reports keeps its device id.


def test_the_same_check_sees_an_allowed_remote_backend_a_look_up_and_a_proxy(tmp_path):
    leaving = {
        (each.host, each.port) for each in run_sealed(tmp_path, "-c", _ASK_THREE_BACKENDS) if not each.stays_here
    }
    assert leaving == {(ELSEWHERE, 2), (RESOLVER, 53), (PROXY, 3128)}


def test_no_log_holds_a_note_a_query_code_chat_a_memory_or_a_key(tour):
    home = tour.folder / "system/home"
    logs = [tour.folder / "system/log", tour.folder / "stdio.log", home / "agent/actions.log", *home.glob("run/*")]
    lines = [line for log in logs for line in log.read_text().splitlines()]
    assert [line for line in lines if CANARY in line.lower()] == []
    for trouble in ("bad note", "refused at the door", "restarting", "no reading", "remember(text=...)"):
        assert any(trouble in line for line in lines)


def test_whatever_is_stored_is_for_its_owner_alone(tour):
    modes = json.loads((tour.folder / "modes.json").read_text())
    by_the_tour = {str(tour.folder / name) for name in ("system/log", "system/synapse.yaml", "alone/synapse.yaml")}
    ours = modes.keys() - by_the_tour - set(json.loads((tour.folder / "given.json").read_text()))
    assert {path: oct(modes[path]) for path in ours if modes[path] & 0o077} == {}
    for kind in ("*-wal", "*-shm", "*.funscript", "patterns/*.yaml", "profiles/*.yaml", "written.yaml", "brain.json"):
        assert any(Path(path).match(kind) for path in ours), kind
