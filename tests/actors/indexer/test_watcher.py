import shutil
import subprocess
import threading
from contextlib import contextmanager

import pytest

from actors.indexer.watcher import Watcher
from actors.upkeep.errors import Trouble
from tests.actors.indexer.notebook import Notebook
from tests.support.system import wait_for


@contextmanager
def watching(notes):
    news = []
    watcher = Watcher(notes.database, notes.vault, news.append)
    thread = threading.Thread(target=watcher.run)
    thread.start()
    try:
        wait_for(lambda: news)
        yield news
    finally:
        watcher.stop()
        thread.join()


@pytest.fixture
def notes(tmp_path):
    notes = Notebook(tmp_path, {"a.md": "apple", "dir/sub/b.md": "banana"})
    with watching(notes) as notes.news:
        yield notes


def finds(notes, query, *paths):
    wait_for(lambda: sorted(notes.paths(query)) == sorted(paths))


def test_saves_renames_and_deletions(notes):
    notes.write({"a.md": "apricot"})
    finds(notes, "apricot", "a.md")
    notes.write({".a.md.tmp": "avocado"})
    (notes.vault / ".a.md.tmp").replace(notes.vault / "a.md")
    finds(notes, "avocado", "a.md")
    (notes.vault / "a.md").rename(notes.vault / "dir/c.md")
    finds(notes, "avocado", "dir/c.md")
    (notes.vault / "dir/c.md").rename(notes.vault / "dir/_draft_c.md")
    finds(notes, "avocado")
    notes.write({".obsidian/app.json": '{"userIgnoreFilters": ["dir/"]}'})
    finds(notes, "banana")


def test_folders_moved_about_out_and_in_stay_watched(notes, tmp_path):
    (notes.vault / "dir").rename(notes.vault / "moved")
    finds(notes, "banana", "moved/sub/b.md")
    notes.write({"moved/sub/b.md": "blueberry"})
    finds(notes, "blueberry", "moved/sub/b.md")
    (notes.vault / "moved").rename(tmp_path / "away")
    finds(notes, "blueberry")
    (tmp_path / "away").rename(notes.vault / "back")
    finds(notes, "blueberry", "back/sub/b.md")
    notes.write({"back/sub/b.md": "bilberry"})
    finds(notes, "bilberry", "back/sub/b.md")


def test_a_branch_switch(notes):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *arguments], cwd=notes.vault, check=True, capture_output=True)

    many = {f"new/{number % 7}/{number}.md": "cherry" for number in range(150)}
    for start, changes in ((["init", "-b", "one"], {}), (["switch", "-c", "two"], many | {"a.md": "apricot"})):
        git(*start)
        notes.write(changes)
        git("add", ".")
        git("commit", "-m", "notes")
    wait_for(lambda: notes.finder.counts()[0] == 152)
    git("switch", "one")
    finds(notes, "apple cherry", "a.md")
    git("switch", "two")
    wait_for(lambda: len(notes.search("cherry apricot", 1000)) == 151)


def test_a_vault_that_goes_away_and_comes_back(notes, tmp_path):
    disk = notes.vault.rename(tmp_path / "disk")
    notes.vault.mkdir()  # the bare mount point
    wait_for(lambda: isinstance(notes.news[-1], Trouble))
    assert notes.paths("apple") == ["a.md"]
    (disk / "a.md").write_text("apricot")
    disk.replace(notes.vault)
    finds(notes, "apricot", "a.md")
    notes.write({"dir/sub/b.md": "blueberry"})
    finds(notes, "blueberry", "dir/sub/b.md")


def test_a_vault_that_is_deleted_and_made_again(notes):
    shutil.rmtree(notes.vault)
    notes.write({"c.md": "cherry"})
    finds(notes, "apple banana cherry", "c.md")
    notes.write({"c.md": "coconut"})
    finds(notes, "coconut", "c.md")


def test_a_second_watcher_waits_and_takes_over(tmp_path):
    notes = Notebook(tmp_path, {"a.md": "apple"})
    first = watching(notes)
    first.__enter__()
    with watching(notes) as news:
        first.__exit__(None, None, None)
        assert "Waiting to take over" in str(news[0])
        notes.write({"a.md": "apricot"})
        finds(notes, "apricot", "a.md")


def test_a_save_that_could_not_be_indexed_is_taken_up_with_the_next(tmp_path, monkeypatch):
    def fail_once(watcher, worker, touched):
        monkeypatch.setattr(Watcher, "update", update)
        raise Trouble("The disk is full.")

    notes, update = Notebook(tmp_path, {"a.md": "apple", "b.md": "banana"}), Watcher.update
    monkeypatch.setattr("actors.upkeep.watcher._RETRY", 600)
    with watching(notes) as news:
        monkeypatch.setattr(Watcher, "update", fail_once)
        notes.write({"a.md": "apricot"})
        wait_for(lambda: any(isinstance(each, Trouble) for each in news))
        notes.write({"b.md": "blueberry"})
        finds(notes, "blueberry", "b.md")
        assert notes.paths("apricot") == ["a.md"]
