"""Faults that no tour can cause on purpose: bugs, and mistakes in the settings."""

import subprocess
import sys

import pytest

from actors.settings.load import load
from bus import BusError

_FAIL_IN_EVERY_WAY = """
import asyncio, logging, sys, threading, warnings
from bus import Model, log
from bus.logs import configure_logs

configure_logs("sample", sys.argv[1])
words = sys.argv[2]

class Counted(Model):
    count: int

class Messy:
    def __del__(self):
        raise KeyError(words)

async def fail():
    try:
        Counted(count=words)
    except ValueError as error:
        raise ExceptionGroup(words, [LookupError(words)]) from error

async def leave_a_task():
    await asyncio.wait([asyncio.create_task(fail())])

asyncio.run(leave_a_task())
(thread := threading.Thread(target=float, args=[words])).start()
thread.join()
Messy()
warnings.warn(words)
logging.getLogger("library").warning(f"cannot read {words}")
log.error("handler failed", exc_info=FileNotFoundError(2, "No such file", "a.md"))
raise RuntimeError(words)
"""


def logged(level):
    command = [sys.executable, "-c", _FAIL_IN_EVERY_WAY, level, "zqcanary"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120).stderr


def test_a_failure_is_logged_by_its_kind_and_place_and_with_its_words_only_for_debugging():
    usual = logged("info")
    assert "zqcanary" not in usual
    kinds = ("ValidationError", "LookupError", "ValueError", "KeyError", "UserWarning", "RuntimeError")
    assert [each for each in (*kinds, "library=library", "No such file a.md", "in fail") if each not in usual] == []
    assert sum("zqcanary" in line for line in logged("debug").splitlines()) == 6


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("brain: {llama_server_key: sk zqcanary}", "llama_server_key: String should match"),
        ("brain: {ollama_url: 'ftp://me:zqcanary@host'}", "ollama_url: String should match"),
        ("api:\n  auth_key: *zqcanary", "Put quotes round"),
        ("api:\n  auth_key: !zqcanary", "Put quotes round"),  # This one was read as no key at all.
        ("api: {auth_key:zqcanary}", "Did you mean auth_key"),
    ],
)
def test_a_mistake_in_the_settings_is_explained_without_quoting_a_key(tmp_path, text, said):
    (tmp_path / "synapse.yaml").write_text(text)
    with pytest.raises(BusError, match=said) as fault:
        load(tmp_path / "synapse.yaml", {"BRAIN_CONFIG": str(tmp_path / "none")})
    assert "zqcanary" not in fault.value.message
