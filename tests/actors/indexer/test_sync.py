import os
import random
import shutil
import sqlite3
import stat
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from actors.indexer import store
from actors.indexer.finder import Finder
from actors.indexer.sync import sync, tidy
from actors.upkeep.errors import Trouble
from tests.actors.indexer.notebook import Notebook

NOTE = "---\ntitle: Plan\ntags: [work]\n---\nIntro\n\n## Café\nCrème brûlée\n\nNext\n----\nmore\n"


def sql(database, script):
    with closing(sqlite3.connect(database)) as db, db:
        return [db.execute(statement).fetchall() for statement in script.split(";")][-1]


def test_only_what_changed_is_indexed_again(tmp_path):
    notes = Notebook(tmp_path, {"a.md": "apple", "b.md": "banana", "c.md": "cherry"})
    assert notes.sync()[:4] == (3, 0, 0, 0)
    assert notes.sync()[:4] == (0, 0, 3, 0)
    (notes.vault / "c.md").unlink()
    assert notes.write({"a.md": "apricot", "d.md": "date"}).sync()[:4] == (1, 1, 1, 1)
    assert sorted(notes.paths("apricot banana date")) == ["a.md", "b.md", "d.md"]
    assert notes.paths("apple cherry") == []
    assert notes.sync(full=True)[:4] == (0, 3, 0, 0)


def test_the_file_has_a_plain_row_for_each_section_and_is_private(tmp_path):
    notes = Notebook(tmp_path, {"a.md": NOTE}).indexed()
    rows = sql(notes.database, "SELECT path, heading, line, text FROM sections JOIN notes ON notes.id = note")
    assert rows == [("a.md", "", 5, "Intro"), ("a.md", "Café", 7, "Crème brûlée"), ("a.md", "Next", 10, "more")]
    notes.search("intro")
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("notes.db*")} == {0o600}
    assert [(file.name, file.read_text()) for file in notes.vault.iterdir()] == [("a.md", NOTE)]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + NOTE,
        NOTE.replace("\n", "\r\n"),
        NOTE.replace("\n", "\r"),
        NOTE.replace("\n", "  \n"),
        NOTE.rstrip(),
        NOTE.replace("brûlée", "brûlée\0"),
    ],
)
def test_a_note_is_the_same_however_it_was_saved(tmp_path, saved):
    notes = Notebook(tmp_path, {"a.MD": saved}).indexed()
    (hit,) = notes.search("creme tag:work")
    assert (hit["title"], hit["section"], hit["line"], hit["snippet"]) == ("Plan", "Café", 7, "**Crème** brûlée")
    assert notes.read("plan#next")["text"].split() == ["Next", "----", "more"]


def test_drafts_dot_folders_and_excluded_files_are_left_out(tmp_path):
    left_out = [
        "_draft_a.md",
        "x/_draft_b.md",
        ".trash/a.md",
        "x/.git/a.md",
        "a.txt",
        "archive/a.md",
        "x/a.excalidraw.md",
    ]
    kept = ["a_draft_.md", "x/Archive/a.md", "folder.md/a.md"]
    notes = Notebook(tmp_path, dict.fromkeys(left_out + kept, "word")).indexed()
    notes.write({".obsidian/app.json": '\ufeff{"userIgnoreFilters": ["Archive/", "/\\\\.excalidraw/", " "]}'}).sync()
    assert sorted(notes.paths("word")) == sorted(kept)


@pytest.mark.parametrize("settings", ["{", "[]", '{"userIgnoreFilters": "x"}', '{"userIgnoreFilters": ["/(/"]}'])
def test_unreadable_exclusions_stop_the_run_rather_than_leak(tmp_path, settings):
    with pytest.raises(Trouble, match=r"app\.json"):
        Notebook(tmp_path, {".obsidian/app.json": settings, "a.md": "word"}).sync()


def test_each_bad_file_is_reported_and_the_rest_are_indexed(tmp_path):
    bad = {"wide.md": "word".encode("utf-16"), "huge.md": b"word " * 2_000_001, "deep.md": "#\n" * 50_001}
    notes = Notebook(tmp_path, bad | {"good.md": "word", "latin.md": b"word caf\xe9", "../out/a.md": "word"})
    for link, target in {"loop": ".", "self.md": "self.md", "twin.md": "good.md", "out": "../out"}.items():
        (notes.vault / link).symlink_to(target)
    os.mkfifo(notes.vault / "pipe.md")
    expected = {*bad, "latin.md", "out"}
    if sys.platform == "linux":
        notes.write({"\udcff.md": "word"})
        expected.add("\\xff.md")
    assert {problem.path for problem in notes.sync().problems} == expected
    assert sorted(notes.paths("word")) == ["good.md", "latin.md"]
    assert notes.write({"good.md": b"word\0"}).sync().deleted == 1
    assert notes.paths("word") == ["latin.md"]


def test_a_reader_sees_the_progress_of_a_large_run(tmp_path):
    notes, seen = Notebook(tmp_path, {f"{number}.md": "word" for number in range(101)}), []
    notes.sync(progress=lambda *_: seen.append(notes.finder.progress()))
    assert [*seen, notes.finder.progress()] == [(0, 101), (101, 101), (0, 0)]


def test_more_sections_than_a_segment_holds(tmp_path):
    notes = Notebook(tmp_path, {f"{name}.md": "# h\n" * 33_000 + name for name in ("first", "second")}).indexed()
    assert [hit["line"] for hit in notes.search('"h second"', 1)] == [33_000]
    assert notes.finder.counts() == (2, 66_000)


@pytest.mark.parametrize("seed", range(3))
def test_an_edited_index_equals_a_fresh_one(tmp_path, seed):
    rng, notes = random.Random(seed), Notebook(tmp_path, {"z/x/keep.md": "ant cat dog #tag 猫 [[n1]]"}).indexed()
    vocabulary = ["ant", "bee", "cat", "dog", "#tag", "[[n1]]", "\n# elk\n", "猫狗"]
    for _ in range(60):
        path = f"{rng.choice('xy')}/n{rng.randrange(8)}.md"
        if rng.random() < 0.05:
            shutil.rmtree(notes.vault / (path := path[0]), ignore_errors=True)
        elif rng.random() < 0.2:
            (notes.vault / path).unlink(missing_ok=True)
        else:
            notes.write({path: " ".join(rng.choices(vocabulary, k=rng.randrange(30)))})
        notes.sync(touched={path})
        tidy(notes.database, notes.vault)
    sync(tmp_path / "fresh.db", notes.vault)
    for query in ("ant bee", '"cat dog" -elk', "tag:tag 猫", "link:n1", "path:x/ dog"):
        ours, fresh = notes.search(query, 1000), Finder(tmp_path / "fresh.db").search(query, 1000)
        assert sorted(map(str, ours)) == sorted(map(str, fresh)) != []
    assert sql(notes.database, "SELECT count(*) FROM segments")[0][0] <= 4


def test_an_unmounted_vault_keeps_its_index_but_an_emptied_one_does_not(tmp_path):
    notes = Notebook(tmp_path, {"a.md": "word"}).indexed()
    disk = notes.vault.rename(tmp_path / "disk")
    with pytest.raises(Trouble, match="not a folder"):
        notes.sync()
    notes.vault.mkdir()
    with pytest.raises(Trouble, match="unmounted"):
        notes.sync()
    assert notes.paths("word") == ["a.md"]
    disk.replace(notes.vault)
    (notes.vault / "a.md").unlink()
    assert notes.sync().deleted == 1


def test_synaptic_links_index_is_moved_aside(tmp_path):
    notes = Notebook(tmp_path, {"a.md": "word"})
    earlier = tmp_path / "notes.db.synaptic-link"
    earlier.write_text("an earlier one")
    sql(notes.database, "CREATE VIRTUAL TABLE notes_fts USING fts5(path, content); CREATE TABLE file_meta (path)")
    theirs = notes.database.read_bytes()
    with pytest.raises(Trouble, match="synapse index"):
        notes.search("word")
    assert notes.sync().moved_aside.read_bytes() == theirs
    assert earlier.read_text() == "an earlier one"
    assert notes.paths("word") == ["a.md"]


@pytest.mark.parametrize(
    "script",
    [
        None,
        "CREATE TABLE notes (x)",
        "PRAGMA journal_mode = WAL; CREATE TABLE notes_fts (x); CREATE TABLE file_meta (x); CREATE TABLE mine (x)",
    ],
)
def test_any_other_file_is_left_alone(tmp_path, script):
    notes = Notebook(tmp_path, {"a.md": "word"})
    sql(notes.database, script) if script else notes.database.write_text("my thesis")
    before = notes.database.read_bytes()
    with pytest.raises(Trouble, match="left alone"):
        notes.sync(full=True)
    assert notes.database.read_bytes() == before
    assert sorted(file.name for file in tmp_path.iterdir()) == ["notes.db", "vault"]


def test_an_index_in_another_format_is_rebuilt_and_an_open_reader_follows(tmp_path):
    notes = Notebook(tmp_path, {"a.md": "word"}).indexed()
    assert notes.paths("word") == ["a.md"]
    sql(notes.database, "PRAGMA user_version = 1; PRAGMA wal_checkpoint")
    assert store.vault_of(notes.database) == notes.vault
    assert notes.write({"b.md": "word"}).sync().added == 2
    assert sorted(notes.paths("word")) == ["a.md", "b.md"]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:20_000], lambda data: data[:9000] + b"\xff" * (len(data) - 9000)]
)
def test_a_damaged_index_says_so_and_is_rebuilt(tmp_path, damage):
    notes = Notebook(tmp_path, {"a.md": "word"}).indexed()
    notes.database.write_bytes(damage(notes.database.read_bytes()))
    with pytest.raises(Trouble, match="damaged"):
        notes.search("word")
    notes.sync(full=True)
    assert notes.paths("word") == ["a.md"]


@pytest.fixture
def ordinary_folder():
    """Root can read anything, so a test run by root acts as another user."""
    with tempfile.TemporaryDirectory() as folder:
        Notebook(Path(folder, "first"), {"a.md": "word"}).sync()  # makes the imports that the other user could not
        user = os.geteuid()
        os.chown(folder, user or 65534, -1)
        os.seteuid(user or 65534)
        try:
            yield Path(folder)
        finally:
            os.seteuid(user)


def test_an_unreadable_note_leaves_the_index_but_an_unlistable_folder_does_not(ordinary_folder):
    notes = Notebook(ordinary_folder, {"a.md": "word", "b.md": "word", "shut/c.md": "word"}).indexed()
    for name in ("b.md", "shut"):
        (notes.vault / name).chmod(0)
    assert sorted(notes.sync().problems) == [("b.md", "Permission denied"), ("shut/", "Permission denied")]
    assert sorted(notes.paths("word")) == ["a.md", "shut/c.md"]
    (notes.vault / "b.md").chmod(0o600)
    assert notes.sync().added == 1
