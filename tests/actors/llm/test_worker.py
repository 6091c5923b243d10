"""The workers in a running system."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from actors.llm.api import Texts
from bus import BusError, Code
from tests.actors.llm.samples import ENDLESS, ask, models_of
from tests.support.models import tiny_embedder, tiny_model
from tests.support.system import SYNAPSE, System, free_port, is_alive, wait_for

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    brain = {"model": str(tiny_model()), "model_orchestrate": str(folder / "architect.gguf"), "threads": 1, "idle_s": 3}
    brain |= {"context_tokens": 2048, "parallel": 2, "embedding_enabled": True, "embed_model_path": tiny_embedder()}
    with System(folder, {"brain": brain}) as system:
        yield system


def answered(system, worker="llm.0"):
    return sum("answered" in line and worker in line for line in system.log.splitlines())


async def endless(models, text):
    """A generation that has begun, and will not end by itself."""
    begun = asyncio.Event()

    async def on_chunk(delta):
        begun.set()

    task = asyncio.create_task(models.generate(0, ask(text, json_schema=ENDLESS, max_tokens=1900), on_chunk=on_chunk))
    await asyncio.wait_for(begun.wait(), 60)
    return task


async def test_a_worker_starts_on_first_use_leaves_when_idle_and_keeps_its_answers(system):
    async with models_of(system) as models:
        assert (await models.readiness(2)).available
        assert {actor["state"] for name, actor in system.actors().items() if name.startswith("llm.")} == {"idle"}
        first = await models.generate(2, ask("Hello?"))
        pid, actors = system.pid("llm.0"), system.actors()
        assert actors["llm.2"]["state"] == "idle", "tiers with one model share a worker"
        assert max(os.getpriority(os.PRIO_PROCESS, each.id) for each in psutil.Process(pid).threads()) >= 10
        await asyncio.to_thread(wait_for, lambda: system.actors()["llm.0"]["state"] == "idle" and not is_alive(pid))
        again = await models.generate(0, ask("Hello?"))
        assert (first.cached, again.cached, again.text) == (False, True, first.text)
        assert system.actors()["llm.0"]["restarts"] == 0
        for change in ({"version": "2"}, {"cache": False}, {"temperature": 0.7}):
            assert not (await models.generate(0, ask("Hello?", **change))).cached


async def test_identical_requests_are_merged_and_each_caller_gets_the_whole_stream(system):
    async def streamed():
        pieces = []

        async def on_chunk(delta):
            pieces.append(delta.text)

        answer = await models.generate(
            0, ask("Twins?", json_schema=ENDLESS, max_tokens=40, cache=False), on_chunk=on_chunk
        )
        assert "".join(pieces) == answer.text and len(pieces) > 1
        return answer.text

    async with models_of(system) as models:
        await models.generate(0, ask("Hello?"))
        before = answered(system)
        leaver, *stayers = [asyncio.create_task(streamed()) for _ in range(4)]
        await asyncio.sleep(0.02)
        leaver.cancel()
        assert len(set(await asyncio.gather(*stayers))) == 1
        assert wait_for(lambda: answered(system) - before) == 1  # The log is written after the reply.


async def test_cancelling_frees_the_slots(system):
    async with models_of(system) as models:
        before = answered(system)
        for task in [await endless(models, "One."), await endless(models, "Two.")]:
            task.cancel()
        await models.generate(0, ask("Now me.", max_tokens=2))
        assert wait_for(lambda: answered(system) - before) == 1  # The log is written after the reply.


async def test_a_missing_or_damaged_model_fails_only_its_own_requests(system):
    path = system.folder / "architect.gguf"
    cut_short = tiny_model().read_bytes()[:3_000_000]
    unknown = tiny_model().read_bytes().replace(b"llama", b"other", 1)  # Its architecture: only a load can tell.
    async with models_of(system) as models:
        faults = (None, "is not at"), (b"<html>", "not a GGUF"), (cut_short, "cut short"), (unknown, "Cannot load")
        for content, cause in faults:
            if content:
                path.write_bytes(content)
            with pytest.raises(BusError, match=cause) as failure:
                await models.generate(3, ask("Hello?"))
            assert failure.value.code is Code.UNAVAILABLE
            assert cause in (await models.readiness(3)).reason
        shutil.copy(tiny_model(), path)
        assert (await models.readiness(3)).available
        assert (await models.generate(3, ask("Hello?", max_tokens=2))).model == "architect"
        assert system.actors()["llm.3"]["restarts"] == 0


async def test_a_crash_in_native_code_fails_that_request_and_no_later_one(system):
    async with models_of(system) as models:
        task, pid = await endless(models, "Three."), system.pid("llm.0")
        os.kill(pid, signal.SIGSEGV)
        with pytest.raises(BusError, match=r"llm\.0"):
            await task
        assert system.brain.get("/v1/health").status_code == 200
        await asyncio.to_thread(system.wait_until_replaced, "llm.0", pid)
        assert (await models.generate(0, ask("Still there?", max_tokens=2))).text


async def test_embeddings_keep_their_order_and_meaning(system):
    texts = ["a cat sleeps", "", "tax law " * 5000, *(f"number {n}" for n in range(40)), "the kitten is napping"]
    async with models_of(system) as models:
        vectors = (await models.embed(Texts(texts=texts))).vectors
        (alone,) = (await models.embed(Texts(texts=texts[-1:]))).vectors
    nearness = [sum(a * b for a, b in zip(alone, vector, strict=True)) for vector in vectors]
    assert len(vectors) == len(texts) and nearness[-1] == pytest.approx(1, abs=1e-3)
    assert max(nearness[:-1]) == nearness[0]


@pytest.fixture
def other_machine():
    """The command prefix of a network namespace, and our address as seen from it."""
    name, net = f"syn{os.getpid()}", f"10.213.{os.getpid() % 250}"
    if sys.platform != "linux" or not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name]).returncode:
        pytest.skip("needs iproute2, and the right to make a network namespace")
    try:
        for command in (
            f"link add {name} type veth peer name eth0 netns {name}",
            f"address add {net}.1/30 dev {name}",
            f"link set {name} up",
            f"-n {name} address add {net}.2/30 dev eth0",
            f"-n {name} link set eth0 up",
        ):
            subprocess.run(["ip", *command.split()], check=True)
        yield ["ip", "netns", "exec", name], f"{net}.1"
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


async def test_workers_on_another_machine_share_a_tier_and_the_local_one_takes_over(tmp_path, other_machine):
    inside, address = other_machine
    small = {"threads": 1, "context_tokens": 256}
    settings = {"brain": small | {"gguf_path": tiny_model()}, "bus": {"host": address, "port": free_port()}}
    with System(tmp_path / "here", settings) as system:
        (invitation := tmp_path / "invitation.json").write_text(system.run("invite").stdout)
        workers = []
        try:
            for name in ("left", "right"):
                (model := tmp_path / f"{name}.gguf").symlink_to(tiny_model())
                there = System(tmp_path / name, {"brain": small | {"model": str(model)}})
                command = [*inside, *SYNAPSE, "actor", "llm.0", "--connection", invitation, "--as", f"llm.0.{name}"]
                workers.append(subprocess.Popen(command, env=there.env, cwd=there.folder))
            wait_for(lambda: {"llm.0.left", "llm.0.right"} <= set(system.actors()))
            async with models_of(system) as models:
                answers = await asyncio.gather(*(models.generate(0, ask(f"{n}?", max_tokens=2)) for n in range(4)))
                assert {answer.model for answer in answers} == {"left", "right"}
                assert system.actors()["llm.0"]["state"] == "idle"
                for worker in workers:
                    worker.terminate()
                    await asyncio.to_thread(worker.wait)
                assert (await models.generate(0, ask("And now?", max_tokens=2))).model == "smollm2:135m"
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
