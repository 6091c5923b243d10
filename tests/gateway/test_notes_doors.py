"""Notes through a running system: HTTP, MCP and the bus."""

import asyncio
import json
import os
import signal

import pytest
from mcp import Client

from tests.actors.embed.minilm import endpoint
from tests.actors.indexer.notebook import Notebook
from tests.support.system import System, wait_for

NOTES = {"Bread.md": "Flour.\n\n## Starter\nFeed the starter daily.\n", "Car.md": "The sedan needs brakes. [[Bread]]"}


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doors")
    notes = Notebook(folder, NOTES | {"../secret.md": "secret", "bad.md": b"\0"})
    with System(folder, {"notes": {"vault": notes.vault}}) as system:
        system.notes = notes
        yield system


def search(system, q, **more):
    return system.http.get("/api/notes/search", params={"q": q, **more})


@pytest.mark.parametrize("query", ["feeding", "strater", "zzzz"])
def test_every_door_gives_the_same_results(system, query):
    async def over_mcp():
        async with Client(system.url() + "/mcp") as client:
            return json.loads((await client.call_tool("search_notes", {"q": query})).content[0].text)

    results = search(system, query).json()
    assert [hit["section"] for hit in results] == ([] if query == "zzzz" else ["Starter"])
    assert results == json.loads(system.run("search", query, "--json").stdout)
    assert results == system.call("search_notes", q=query) == asyncio.run(over_mcp())


def test_reading(system):
    reading = system.http.get("/api/notes/read", params={"path": "bread#starter"}).json()
    assert (reading["text"], reading["line"], reading["backlinks"]) == (
        "## Starter\nFeed the starter daily.\n",
        3,
        ["Car.md"],
    )
    assert reading == json.loads(system.run("read", "bread#starter", "--json").stdout)
    body = system.http.get("/api/notes/render", params={"path": "bread#starter"}).json()["body"]
    assert body == [["h2", {"line": 3}, "Starter"], ["p", {}, "Feed the starter daily."]]


@pytest.mark.parametrize(
    ("route", "status", "advice"),
    [
        ("read?path=../secret.md", 422, "outside the vault"),
        ("read?path=Nope", 404, "Search for it"),
        ("search?q=x&limit=0", 422, "limit"),
        ("search?q=x&hybrid=true", 503, "notes.embedding.model"),
    ],
)
def test_errors(system, route, status, advice):
    response = system.http.get("/api/notes/" + route)
    assert response.status_code == status
    assert advice in response.json()["detail"]


def test_the_index_command_goes_through_the_indexer_that_keeps_its_index(system, tmp_path):
    def rebuilds():
        return system.log.count("added=0 updated=2 deleted=0")

    wait_for(lambda: search(system, "flour").json())
    done = system.run("index", "--full")
    assert (done.stdout, "bad.md" in done.stderr) == ("index: +0 updated=2 skipped=0 deleted=0\n", True)
    assert rebuilds() == 1
    pointer = (system.home / "notes.json").read_bytes()
    for _ in range(2):
        system.run("index", "--full", "--vault", system.notes.vault, "--db", tmp_path / "other.db")
    (system.home / "notes.json").write_bytes(pointer)
    assert rebuilds() == 1


def test_edits_are_followed_even_across_a_crash(system):
    system.notes.write({"New.md": "privateword"})
    wait_for(lambda: search(system, "privateword").json())
    os.kill(pid := system.pid("indexer"), signal.SIGKILL)
    (system.notes.vault / "New.md").unlink()
    system.wait_until_replaced("indexer", pid)
    wait_for(lambda: search(system, "privateword").json() == [])
    report = system.http.post("/api/notes/index", json={"full": True}).json()
    assert (report["updated"], [problem["path"] for problem in report["problems"]]) == (2, ["bad.md"])
    wait_for(lambda: system.http.get("/api/notes/status").json()["current"])
    assert system.http.get("/api/notes/status").json()["sections"] == 3
    assert "bad.md" in system.log
    assert "privateword" not in system.log


def test_keywords_never_wait_for_the_model_and_hybrid_follows_edits(tmp_path):
    notes = Notebook(tmp_path, NOTES)

    def progress():
        status = system.http.get("/api/notes/embedding").json()
        return status["embedded"], status["sections"]

    with endpoint() as model:
        model.open.clear()
        with System(
            tmp_path, {"notes": {"vault": notes.vault, "embedding": {"url": model.url, "model": "m"}}}
        ) as system:
            wait_for(lambda: model.requests)
            assert progress() == (0, 3)
            assert search(system, "sedan").json()[0]["title"] == "Car"
            model.open.set()
            wait_for(lambda: progress() == (3, 3))
            results = search(system, "automobile", hybrid=True).json()
            assert results[0]["title"] == "Car"
            assert results == json.loads(system.run("search", "automobile", "--hybrid", "--json").stdout)
            notes.write({"Garden.md": "Tulips bloom in April."})
            wait_for(lambda: progress() == (4, 4))
            assert search(system, "flowers", hybrid=True).json()[0]["title"] == "Garden"
