"""Mutated samples for every parser, and the inputs that longer runs of fuzzing found."""

import random
import time

import pytest

from actors.code import extract
from tests.fuzz.mutation import mutated
from tests.fuzz.parsers import PARSERS

_DEEP = b'{"a":' * 300 + b"1" + b"}" * 300
CRASHED = [
    ("layering_rules", b'"\\ud800": a'),
    ("settings", b"notes: {embedding: {model: %s, max_tokens: 0}}" % (b"a" * 5000)),
    ("excluded_notes", b'{"userIgnoreFilters": ["/a{99999999999}/"]}'),
    ("excluded_notes", b'{"userIgnoreFilters": ["/%s/"]}' % (b"(" * 2000)),
    ("excluded_notes", b"[" * 2000),
    ("ollama_stream", b"[" * 2000),
    ("ollama_stream", b'{"done": true, "eval_count": 1e999}'),
    ("ollama_stream", b'{"message": {"tool_calls": [{"function": {"name": "a", "arguments": %s}}]}}' % _DEEP),
    ("server_sent_events", b'data: {"usage": {"prompt_tokens": "many", "completion_tokens": 1}}'),
]
# Each took quadratic time: a minute or more at this size.
WERE_SLOW = [
    ("restim_ini", b"[device_configuration]\n" + b"\n" * 100_000 + b"a"),
    ("restim_ini", b"[device_configuration]\na" + b" " * 100_000 + b"b"),
    ("restim_ini", b"[device_configuration]\n" + b"a\n" * 500_000),
    ("git_history", b"+++ b/a.py\n@@ -1 +1 @@ " + b"a" * 100_000 + b"\n+b\n"),
    ("source_c", b"{\n" * 400_000),
    ("source_ts", b"/** \n" * 40_000),
]


@pytest.mark.parametrize("name", PARSERS)
def test_a_mutated_sample_is_read_or_refused(name, tmp_path):
    parser, chance = PARSERS[name], random.Random(name)
    assert all(parser.accepts(sample, tmp_path) for sample in parser.samples)
    for _ in range(40):
        parser.accepts(mutated(parser.samples, chance), tmp_path)


@pytest.mark.parametrize(("name", "data"), CRASHED, ids=range(len(CRASHED)))
def test_what_once_crashed_is_refused(name, data, tmp_path):
    assert not PARSERS[name].accepts(data, tmp_path)


@pytest.mark.parametrize(("name", "data"), WERE_SLOW, ids=range(len(WERE_SLOW)))
def test_what_once_took_minutes_ends(name, data, tmp_path, monkeypatch):
    monkeypatch.setattr(extract, "PATIENCE_S", 0.1)
    monkeypatch.setattr(extract, "PATIENCE_S_A_MB", 0)
    began = time.process_time()
    PARSERS[name].accepts(data, tmp_path)
    assert time.process_time() - began < 20
