"""`synapse models` and `brain setup`, against a stand-in for Hugging Face and for GitHub's releases."""

import hashlib
import io
import json
import platform
import subprocess
import sys
import tarfile

import pytest

from actors.llm import catalog, release
from actors.settings.llm import ModelSettings
from bus import BusError
from tests.support.model_hub import CONTENT, model_hub
from tests.support.models import tiny_model
from tests.support.system import System, wait_for


@pytest.fixture
def hub(tmp_path):
    with model_hub(tmp_path) as server:
        yield server


@pytest.fixture
def user(tmp_path, hub):
    return System(tmp_path, env=hub.env | {"SYNAPSES_GPU_LAYERS": "0"})


def installed(user):
    return [row["name"] for row in json.loads(user.run("models", "list", "--json").stdout) if row["installed"]]


def test_a_pull_resumes_and_is_listed_and_removed(user, hub):
    (user.home / "models").mkdir(parents=True)
    (user.home / "models/.m-Q4_K_M.gguf.part").write_bytes(CONTENT[:1000])
    user.run("models", "pull", "someone/m-GGUF", "https://huggingface.co/someone/m-GGUF/blob/main/m-Q4_K_M.gguf")
    assert hub.downloads == [("m-Q4_K_M.gguf", 1000)]
    assert (user.home / "models/m-Q4_K_M.gguf").read_bytes() == CONTENT
    assert installed(user) == ["m-Q4_K_M"]
    assert "from someone/m-GGUF" in user.run("models", "pull", "another/m-GGUF", check=False).stderr
    (outside := user.folder / "mine.gguf").write_bytes(CONTENT)
    assert user.run("models", "rm", "m-q4_k_m", "../../mine.gguf", check=False).returncode == 1
    assert outside.exists() and not list((user.home / "models").glob("*.gguf"))


def test_a_download_with_the_wrong_checksum_is_not_kept(user, hub):
    hub.content = CONTENT[::-1]
    assert "wrong checksum" in user.run("models", "pull", "qwen2.5-coder:1.5b", check=False).stderr
    assert not list((user.home / "models").glob("*gguf*"))


def test_setup_downloads_no_gigabytes_unasked(user, hub):
    hub.claimed_size = 4_700_000_000
    refused = user.run("brain", "setup", "--local", check=False, stdin=subprocess.DEVNULL)
    assert (refused.returncode, hub.downloads) == (1, [])
    assert "--yes" in refused.stderr
    hub.claimed_size = len(CONTENT)
    assert user.run("brain", "setup", "--with-embeddings", "--yes").stdout.count("ready.") == 4
    assert (catalog.EMBEDDER.file, 0) in hub.downloads
    assert json.loads((user.home / "brain.json").read_text())["embedding_enabled"] is True


def test_config_download_makes_its_file_the_model(user):
    user.home.mkdir()
    (user.home / "brain.json").write_text('{"backend": "local", "hf_repo": "a/b", "hf_filename": "sil.gguf", "x": 1}')
    assert "Run `brain" not in user.run("brain", "--config", user.file, "config", "download").stderr
    saved = json.loads((user.home / "brain.json").read_text())
    assert (saved["gguf_path"], saved["x"]) == (str(user.home / "models/sil.gguf"), 1)
    user.run("brain", "config", "backend", "ollama")
    assert "ollama serves its own models" in user.run("brain", "config", "download").stderr


def test_a_pull_over_http_runs_in_the_background_and_reports_its_failure(tmp_path, hub, user):
    def row(name):
        rows = system.http.get("/api/models").json()["models"]
        return next(row for row in rows if row["name"] == name)

    with System(tmp_path, {"brain": {}}, user.env) as system:
        system.call("wake_actor", name="models")
        hub.open.clear()
        for name in ("qwen2.5-coder:3b", "nonsense"):
            assert system.http.post("/api/models/pull", json={"name": name}).status_code == 202
        assert "No model is called" in wait_for(lambda: row("nonsense")["error"])
        wait_for(lambda: row("qwen2.5-coder:3b")["pulling"] == {"done": 0, "total": len(CONTENT)})
        hub.open.set()
        wait_for(lambda: row("qwen2.5-coder:3b")["installed"] and not row("qwen2.5-coder:3b")["pulling"])
        assert "tier 0" in row("qwen2.5-coder:3b")["used_by"]


def test_benchmark_prints_each_tier(tmp_path):
    user = System(
        tmp_path, {"brain": {"model": str(tiny_model()), "model_enrich": "absent", "threads": 1, "parallel": 4}}
    )
    rows = user.run("brain", "benchmark", check=False).stdout.splitlines()
    assert all(float(figure) > 0 for figure in rows[1].split()[3:]) and len(rows[1].split()) == 8
    assert "absent is not at" in rows[3]
    assert "timeout-ms" in rows[-1]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in program is a shell script")
def test_the_official_release_is_checked_and_unpacked(hub, tmp_path):
    archive, program = io.BytesIO(), b"#!/bin/sh\necho served\n"
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        (entry := tarfile.TarInfo("llama-b1/llama-server")).size = len(program)
        tar.addfile(entry, io.BytesIO(program))
    hub.content = archive.getvalue()

    def install(digest):
        name = "llama-b1" + release.asset_endings(sys.platform, platform.machine(), False)[-2]
        asset = {"name": name, "size": len(hub.content), "digest": digest, "browser_download_url": f"{hub.url}/file"}
        hub.pages["/tags/b1"] = json.dumps({"tag_name": "b1", "assets": [asset]}).encode()
        return release.install(ModelSettings(llama_bin_dir=tmp_path / "bin", llama_cpp_version="b1"), hub.url)

    with pytest.raises(BusError, match="wrong checksum"):
        install("sha256:0")
    assert not list((tmp_path / "bin").iterdir())
    assert subprocess.check_output([install(f"sha256:{hashlib.sha256(hub.content).hexdigest()}")]) == b"served\n"
