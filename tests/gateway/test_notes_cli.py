"""The four commands, each as its own process, with no system running."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from tests.actors.embed.minilm import ONNX
from tests.actors.indexer.notebook import Notebook
from tests.support.system import System, is_alive, wait_for

NOTES = {"Bread.md": "Flour.\n\n## Starter\nFeed the starter daily.\n", "Hat.md": "A daily hat \x1b[31m."}


@pytest.fixture
def notes(tmp_path):
    return Notebook(tmp_path, NOTES)


@pytest.fixture
def cli(tmp_path):
    return System(tmp_path, env={"HOME": str(tmp_path)})


def titles(cli, *arguments):
    return [hit["title"] for hit in json.loads(cli.run("search", "--json", *arguments).stdout)]


def libraries_of(cli, *arguments):
    """Those that a command imports, besides the standard library. It must find the word "daily"."""
    script = """import sys; before = set(sys.modules); from gateway.cli import main; main()
print(*sorted({name.split(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names))"""
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], env=cli.env, text=True)
    assert "daily" in printed
    return printed.splitlines()[-1].split()


def test_index_search_and_read_as_synaptic_link_prints_them(cli, notes):
    assert cli.run("index", "--vault", "vault", "--db", "my.db").stdout == "index: +2 updated=0 skipped=0 deleted=0\n"
    assert cli.run("index").stdout == "index: +0 updated=0 skipped=2 deleted=0\n"
    path = notes.vault / "Bread.md"
    assert cli.run("search", "feeding").stdout == f"## Bread § Starter\n   {path}\n   **Feed** the starter daily.\n\n"
    (hit,) = json.loads(cli.run("search", "daily", "--limit", "1", "--json").stdout)
    assert list(hit) == ["title", "section", "path", "snippet", "line", "score"]
    assert cli.run("search", "zzzz", "--json").stdout == "[]\n"
    assert cli.run("read", path).stdout == NOTES["Bread.md"]
    assert titles(cli, "daily", "-hat") == titles(cli, "-hat daily") == titles(cli, "--feed") == ["Bread"]
    assert "\x1b" not in cli.run("search", "hat").stdout
    assert "near spellings" in cli.run("search", "strater").stderr


def test_another_vault_than_the_variable_names_is_not_answered_from(cli, notes, tmp_path):
    cli.run("index", "--vault", notes.vault, "--db", notes.database)
    cli.env["OBSIDIAN_VAULT"] = str(Notebook(tmp_path / "other", {"Bread.md": "rye"}).vault)
    for command in ("search", "read"):
        done = cli.run(command, "bread", check=False)
        assert (done.returncode, done.stdout) == (1, "") and "is the index of" in done.stderr
    assert titles(cli, "flour", "--db", notes.database) == titles(cli, "flour", "--vault", notes.vault) == ["Bread"]


def test_a_path_is_read_before_there_is_an_index(cli, notes):
    assert cli.run("read", "Bread.md", "--vault", notes.vault).stdout == NOTES["Bread.md"]


def test_the_environment_and_the_settings_name_the_vault_and_the_database(cli, notes, tmp_path):
    cli.file.write_text("notes: {vault: vault, db: from-file.db}")
    cli.run("index")
    assert titles(cli, "flour") == ["Bread"]
    other = Notebook(tmp_path / "other", {"Rye.md": "flour"})
    cli.run("index", "--vault", other.vault)
    assert titles(cli, "flour") == ["Rye"]
    assert titles(cli, "flour", "--db", "from-file.db") == ["Bread"]
    cli.env |= {"OBSIDIAN_VAULT": str(notes.vault), "SYNAPTIC_DB": str(notes.database)}
    cli.run("index")
    assert notes.paths("flour") == ["Bread.md"]


def test_a_search_takes_the_database_from_the_settings_in_the_home(cli, notes, tmp_path):
    other = Notebook(tmp_path / "other", {"Rye.md": "flour"})
    notes.sync()
    cli.run("index", "--vault", other.vault, "--db", other.database)
    settings = cli.home / "synapse.yaml"
    settings.write_text(f"notes: {{db: {notes.database}}}")
    assert titles(cli, "flour") == ["Bread"]
    assert cli.run("read", "bread").stdout == NOTES["Bread.md"]
    assert libraries_of(cli, "search", "daily") == ["actors", "gateway"]
    assert titles(cli, "flour", "--vault", other.vault) == ["Rye"]
    settings.write_text("notes:")
    assert titles(cli, "flour") == ["Rye"]
    settings.write_text("notes: {bd: x}")
    assert "synapse.yaml:1" in cli.run("search", "flour", check=False).stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("index", "--vault PATH"),
        ("index --vault nowhere", "not a folder"),
        ("index --vault nowhere --db notes.db", "not a folder"),
        ("index --vault vault --db vault/Hat.md", "left alone"),
        ("index --vault vault --db vault/Hat.md/x.db", "Cannot use the index"),
        ("watch --vault nowhere", "not a folder"),
        ("search x", "synapse index"),
        ("search x --db notes.db --vault elsewhere", "is the index of"),
        ("search x --db notes.db --hybrid", "notes.embedding.model"),
        ("read ../log --db notes.db", "outside the vault"),
    ],
)
def test_a_mistake_gets_one_line_of_advice(cli, notes, arguments, advice):
    notes.sync()
    done = cli.run(*arguments.split(), check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert advice in done.stderr


@pytest.mark.parametrize("arguments", [["search", 'strater "feed the" -tag:x'], ["read", "bread#starter"]])
def test_search_and_read_import_only_the_standard_library(cli, notes, arguments):
    notes.sync()
    assert libraries_of(cli, *arguments, "--db", notes.database) == ["actors", "gateway"]


def test_hybrid_search_needs_no_system(cli, notes):
    cli.run("index", "--vault", notes.vault)
    cli.env["SYNAPSE_NOTES_EMBEDDING_MODEL"] = ONNX
    assert titles(cli, "headwear") == []
    assert titles(cli, "headwear", "--hybrid")[0] == "Hat"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_watch_follows_edits_and_leaves_nothing_behind(cli, notes, stop):
    with cli.spawn("watch", "--vault", notes.vault, "--db", notes.database) as watch:
        try:
            assert watch.stdout.readline().startswith("index: +2")
            notes.write({"New.md": "rye"})
            wait_for(lambda: notes.paths("rye"))
            assert "skipped=3" in cli.run("index").stdout
            assert "A running Synapse" in cli.run("index", "--vault", ".", "--db", notes.database, check=False).stderr
            (child,) = psutil.Process(watch.pid).children()
        finally:
            watch.send_signal(stop)
    assert watch.returncode == (0 if stop == signal.SIGTERM else -stop)
    wait_for(lambda: not is_alive(child.pid))


def test_searches_answer_throughout_a_rebuild_and_a_kill_leaves_a_usable_index(cli, notes, tmp_path):
    filler = " ".join(f"word{number}" for number in range(500))
    notes.write({f"{number}.md": f"marker {filler}" for number in range(400)}).sync()
    log = tmp_path / "notes.db-wal"
    for moment in ("writing", "first commit", "never"):
        with closing(sqlite3.connect(notes.database)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            newest = db.execute("SELECT max(id) FROM segments").fetchone()
            with cli.spawn("index", "--full", "--vault", notes.vault, "--db", notes.database) as rebuild:
                while rebuild.poll() is None:
                    if moment == "writing" and log.stat().st_size:
                        rebuild.kill()
                    if moment == "first commit" and db.execute("SELECT max(id) FROM segments").fetchone() != newest:
                        rebuild.kill()
                    if moment == "never":
                        assert len(notes.search("marker", 1000)) == 400
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert len(notes.paths("flour")) == 1
        assert len(notes.search("marker", 1000)) == 400
    assert rebuild.returncode == 0
