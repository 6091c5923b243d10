"""Each page's commands are typed in order, and must succeed and print what the page shows."""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.actors.brain.original_file import write_original
from tests.manual.not_run import NOT_RUN
from tests.manual.pages import PAGES, Command, File, steps, steps_in
from tests.manual.reader import new_reader
from tests.support.models import tiny_model
from tests.support.system import wait_for

EVERY_PART = """
notes: {vault: ~/Notes}
code: {repos: [~/src/shop], summaries: 0}
restim: {ini_path: ~/restim/restim.ini}
patterns: {directory: ~/src/shop/patterns}
agent: {provider: lm_studio}
"""
STARTS_ITS_OWN = re.compile(r"synapse$|synapse (up|down|demo)\b")


def with_synaptic_link(reader):
    with closing(sqlite3.connect(reader.save("~/.synaptic-link/synapse.db", ""))) as db:
        db.executescript("CREATE VIRTUAL TABLE notes_fts USING fts5(path, content); CREATE TABLE file_meta (path)")


def with_synapses_intelligence(reader):
    for folder in (reader.home, reader.user / "backup"):
        write_original(folder / "brain.sqlite")
    (reader.home / "brain.json").write_text('{"model": "qwen3.5:4b", "intelligence_mode": "optimal"}')


# These pages say that they need no running system, so they get none. Nor does one that starts or stops its own.
WITHOUT_A_SYSTEM = {
    "notes": None,
    "code": None,
    "from-synaptic-link": with_synaptic_link,
    "from-synapses-intelligence": with_synapses_intelligence,
}


def is_run(step):
    return isinstance(step, Command) and not any(re.match(pattern, step.text) for pattern in NOT_RUN)


def follow(reader, page_steps):
    saved = []
    for step in page_steps:
        if isinstance(step, File):
            saved.append(reader.save(step.path, step.text))
        elif is_run(step):
            status, output = reader.type(step.text)
            assert status == step.status, f"$ {step.text}\n{output}"
            assert step.output is None or step.shows(output), f"$ {step.text}\n{output}\nThe page has:\n{step.output}"
    for path in saved:
        path.unlink(missing_ok=True)


@pytest.fixture(scope="module")
def beside_a_system(tmp_path_factory):
    with new_reader(tmp_path_factory.mktemp("manual")) as reader:
        reader.save("~/.local/share/synapse/synapse.yaml", EVERY_PART)
        (reader.home / "models").mkdir()
        (reader.home / "models" / tiny_model().name).symlink_to(tiny_model())
        assert reader.type("synapse up")[1].startswith("Synapse is ready")
        wait_for(lambda: reader.type("curl localhost:8080/api/setup/check")[1].startswith('{"ok":true'))
        yield reader


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_of(page, request, tmp_path):
    page_steps = steps(page)
    if page.stem in WITHOUT_A_SYSTEM or any(is_run(step) and STARTS_ITS_OWN.match(step.text) for step in page_steps):
        with new_reader(tmp_path) as reader:
            if prepare := WITHOUT_A_SYSTEM.get(page.stem):
                prepare(reader)
            follow(reader, page_steps)
    elif any(map(is_run, page_steps)):
        with request.getfixturevalue("beside_a_system").terminal() as reader:
            follow(reader, page_steps)


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("$ true | false", "true | false"),
        ("$ true # exits with 1", "true"),
        ("$ echo one; echo two\none", "The page has"),
        ("$ echo localhost:9", "did not start"),
        ("$ echo https://example.org/", "did not start"),
    ],
)
def test_a_wrong_page_fails(block, complaint, beside_a_system):
    with pytest.raises(AssertionError, match=re.escape(complaint)):
        follow(beside_a_system, steps_in("console", block))


def test_a_command_goes_on_where_the_last_left_off(beside_a_system):
    block = (
        "$ cd ~/Notes; export WORD='two\nlines'\n$ echo $PWD \\\n  $WORD localhost:8080\n/home/me/Notes two ...:8080"
    )
    with beside_a_system.terminal() as reader:
        follow(reader, steps_in("console", block))
        assert reader.env["WORD"] == "two\nlines"
