"""The code for Windows, as far as it can be tried elsewhere: each of its habits is acted out."""

import asyncio
import os
import subprocess
import sys

import pytest

from actors.files import write_atomically
from actors.installed import shell_line
from actors.settings.model import FileSettings
from actors.setup.straps import find_straps
from bus import ConnectionFile
from tests.actors.sensors.fake_radio import Radio
from tests.support.system import System


@pytest.mark.parametrize(
    ("given", "dialled"),
    [
        ("LocalHost:1", "http://127.0.0.1:1"),
        ("http://localhost:secret@localhost/localhost", "http://localhost:secret@127.0.0.1/localhost"),
        ("http://localhost.example.org", "http://localhost.example.org"),
    ],
)
def test_localhost_is_dialled_over_ipv4(monkeypatch, given, dialled):
    monkeypatch.setattr(sys, "platform", "win32")
    settings = FileSettings.model_validate({"restim": {}, "brain": {"ollama_url": given}})
    assert settings.brain.ollama_url == dialled
    assert settings.restim.instances[0].rest_url == "http://127.0.0.1:12348"
    assert not any("localhost" in url for url in (settings.agent.ollama_url, settings.sensors.imu.url))


def test_a_file_that_is_open_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    def refuses_every_other_time(draft, path, replace=os.replace):
        tries.append(path)
        if len(tries) % 2:
            raise PermissionError
        replace(draft, path)

    tries, file = [], ConnectionFile(tmp_path / "connection.json")
    file.create()
    monkeypatch.setattr(os, "replace", refuses_every_other_time)
    monkeypatch.setattr(sys, "platform", "win32")
    write_atomically(tmp_path / "note", "new")
    file.set_address("hub", "somewhere")
    assert ((tmp_path / "note").read_text(), file.addresses(), len(tries)) == ("new", {"hub": "somewhere"}, 4)


def test_a_command_to_type_is_quoted_for_its_shells(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_line(r"C:\a\pip", "jinja2>=3", r"C:\My Notes") == r'C:\a\pip "jinja2>=3" "C:\My Notes"'


def test_the_scan_needs_no_loop_that_can_start_processes(tmp_path, monkeypatch):
    for name, value in Radio(tmp_path, {"address": "AA:01", "name": "Strap"}).env.items():
        monkeypatch.setenv(name, value)
    with asyncio.Runner(loop_factory=asyncio.selector_events.BaseSelectorEventLoop) as runner:
        assert [strap.name for strap in runner.run(find_straps(0.01))] == ["Strap"]


def test_a_child_waits_on_its_pipe_away_from_descriptor_0():
    code = "import os; from actors.children import take_stdin; pipe = take_stdin(); print(os.read(0, 9), pipe.read())"
    assert subprocess.check_output([sys.executable, "-c", code], input="job", text=True) == "b'' b'job'\n"


def test_a_pipe_gets_utf_8_whatever_its_code_page(tmp_path):
    user = System(tmp_path, env={"PYTHONIOENCODING": "cp1252"})
    (tmp_path / "波形").mkdir()
    assert "波形: files: 0" in user.run("patterns", "check", "波形", encoding="utf-8").stdout
