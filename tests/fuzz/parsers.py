"""Every parser of ours as a function of bytes, with samples to mutate. It may raise only what its caller explains."""

import json
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path

import msgpack

from actors.agent.history import read_history
from actors.agent.safe_word import SafeWords
from actors.brain import model_free, prune, verify, wording
from actors.brain.api.tasks import Entity, Neighbourhood
from actors.brain.paths import PathPattern, normal
from actors.code import rules, selection, terms
from actors.code.extract import extract
from actors.code.languages import language_of
from actors.code.mining import commits_in
from actors.code.modules import Modules
from actors.engine.calibration import parse_ini
from actors.indexer.markdown import parse_note
from actors.indexer.rendering import render
from actors.indexer.vault import Vault
from actors.library.reading import read_parts
from actors.llm import dialects, gguf_file, schemas, tools
from actors.llm.api import Answer, Tool
from actors.llm.endpoint import Endpoint
from actors.patterns.script import Script, source_of_script
from actors.profiles import store as profiles
from actors.recorder import funscript
from actors.recorder.folder import ScriptSet
from actors.recorder.journal import Journal
from actors.sensors.decoding import NoReading, decoder_for
from actors.settings.load import load
from actors.settings.sensors import SensorSettings
from actors.setup.restim import ports_in
from actors.simulator import model as simulator
from actors.textsearch.query import parse_query
from actors.textsearch.snippet import Highlighter
from actors.textsearch.words import index_terms, words
from actors.upkeep.errors import Trouble
from actors.yaml_file import FileFault
from bus import BusError, wire
from bus.api import Hello
from bus.declare import pack, validated
from gateway.json_text import count_values, parse_object


@dataclass(frozen=True)
class Parser:
    read: Callable[[bytes, Path], object]  # Given the input, and a folder of its own.
    refusals: tuple[type[Exception], ...]
    samples: list[bytes]

    def accepts(self, data, folder):
        with suppress(*self.refusals):
            self.read(data, folder)
            return True
        return False


PARSERS = {}


def parser(*samples, refuses=(), name=None):
    def register(read):
        as_bytes = [each if isinstance(each, bytes) else each.encode() for each in samples]
        PARSERS[name or read.__name__] = Parser(read, refuses if isinstance(refuses, tuple) else (refuses,), as_bytes)

    return register


def _text(data):
    return data.decode(errors="replace")


def _saved(data, path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


_SPEC = {"name": "a", "description": "", "effect": "read", "request": {"type": "object", "properties": {"x": {}}}}
_HELLO = {"name": "a", "pid": 1, "mailbox": 2, "operations": [_SPEC | {"reply": {}, "routes": ["GET /api/{x}"]}]}


@parser(
    wire.encode({"type": "call", "id": 1, "op": "a", "ms": 5.0, "to": "b", "window": 2, "body": b"\x81\xa1a\x91\x01"}),
    wire.encode({"type": "hello", "id": 0, "body": msgpack.packb(_HELLO)}),
    wire.encode({"type": "error", "id": 1, "code": "busy", "message": "Later."}),
    refuses=BusError,
)
def wire_frame(data, folder):
    message = wire.decode(data)
    if message["type"] == "hello":
        pack(Hello, validated(Hello, wire.unpack_request(message["body"])))
    elif message["type"] == "error":
        wire.error_from(message)
    elif message["type"] == "call":
        wire.unpack_request(message["body"])


@parser('{"a": [1, -2.5e3, null, true], "b": {"c": "\\"\\u00e9, [", "d": []}}', refuses=BusError)
def json_request(data, folder):
    count_values(data)
    wire.pack_body(parse_object(data))


@parser(
    "notes:\n  vault: ~/a\n  embedding: {model: a/b}\ncode: {repos: [a, 'b']}\napi: &a {port: 80}\nmcp:\n  <<: *a\n",
    'restim:\n  instances:\n    - {id: a, host: "h"} # c\nsensors: {imu: {url: "ws://h:1"}}\nagent: {safe_words: [a]}',
    refuses=BusError,
)
def settings(data, folder):
    load(_saved(data, folder / "synapse.yaml"), {"BRAIN_CONFIG": str(folder / "none")})


@parser(
    '{"port": 1, "backend": "local", "db_path": "~/a", "ollama_url": "h:1", "allowed_hosts": ["a"]}', refuses=BusError
)
def brain_json(data, folder):
    load(None, {"BRAIN_CONFIG": str(_saved(data, folder / "brain.json"))})


@parser(*(path.read_bytes() for path in sorted(Path(__file__).parents[2].glob("patterns/[dft]*.yaml"))))
def pattern(data, folder):
    read_parts(folder / "a.yaml", _text(data))


@parser(
    "format: 1\nnotes: |\n  a # b\ntags: {a: 0x1F, b: [1.5, no, 1:30]}\npreferred_volume_range: [0.1, 0.5]\n"
    "memories:\n  - {id: a, text: b, category: idea, created_at: 2025-01-01T00:00:00Z}\n",
    refuses=FileFault,
)
def profile(data, folder):
    profiles._read(_saved(data, folder / "a.yaml"), _text(data))


@parser("layers: [a, [b, c/*]]\nrules:\n  - {id: a, files: '**/a', forbid: [b], severity: Warning}\n", refuses=Trouble)
def layering_rules(data, folder):
    rules._read.__wrapped__(_saved(data, folder / "rules.yaml"), None)


@parser('{"actions": [{"at": 5, "pos": 1.5}, {"at": "1", "pos": 100}], "a": {}}', refuses=BusError, name="funscript")
def _funscript(data, folder):
    if curve := funscript.parse(data, "a"):
        assert 0 <= curve.peak <= 1 and all(0 <= value <= 1 for _, value in curve.between(0, curve.ends + 1, 10))


@parser("AAAAAAAA6AMAAP//", refuses=BusError)
def packed_script(data, folder):
    assert 0 <= source_of_script(Script(name="a", tracks={"A": _text(data)})).at(0.5).values["A"] <= 1


@parser(
    '{"version":1,"instance_id":"a","started_at":"2025-01-01T00:00:00Z","suffixes":{"VOLUME_API":"volume"}}\n\n'
    '{"at":500,"kept":{"VOLUME_API":[[20,100]]},"newest":{"VOLUME_API":[400,900]}}\n',
    refuses=(ValueError, KeyError, OverflowError),  # The recorder logs these, and leaves the file.
)
def journal(data, folder):
    Journal(_saved(data, folder / "a.journal")).finish(recovered=True)


@parser('{"version": 1, "name": "a", "started_at": "2025-01-01T00:00:00Z", "duration_s": 1.5, "files": ["a"]}')
def recording_description(data, folder):
    ScriptSet("a", folder, meta_file=_saved(data, folder / "a.json")).session()


@parser('{"version": 1, "messages": [{"role": "assistant", "tool_calls": [{"name": "a", "arguments": {"b": 1}}]}]}')
def chat_history(data, folder):
    read_history(_saved(data, folder / "history.json")).as_chat()


@parser("V05000I20 L09999 A1-5I0\n", refuses=simulator.RestimExited)
def tcode(data, folder):
    assert all(0 <= command.value <= 1 for command in simulator.parse(data))


@parser(
    '[network]\ntcp-port=1\n[funscript_configuration]\nVOLUME_API\\tcode_axis=V0\nVOLUME_API\\limit_max="0.5"\n; a\n',
    refuses=BusError,
)
def restim_ini(data, folder):
    ports_in(_saved(data, folder / "restim.ini"))
    parse_ini(_text(data)).objection(True)


def _sensor(name, data, folder):
    assert 0 <= decoder_for(name, SensorSettings())(0, data)[0] <= 1


for _name, _sample in {
    "as5311": '{"x": 0.001}',
    "pressure": '{"pressure": 1e5}',
    "imu": json.dumps({f"{kind}_{axis}": 1.5 for kind in ("acc", "gyr") for axis in "xyz"}),
    "heart_rate": b"\x1f\x50\x00\x01\x00\x00\x04",
}.items():
    parser(_sample, refuses=NoReading, name=f"sensor_{_name}")(partial(_sensor, _name))

_NOTES = (
    "---\ntitle: \"A: b\" # c\naliases: [a, 'b''c']\ntags:\n  - a\n---\n# A #\n[[b#c|d]] ![e](<f%20g.md>) #h/i\n",
    "A\n===\n> ```a\n> b\n> ```\n~~~\nc\n~~~\n$$\nd\n$$ `e` ``f`` %%g%% <!-- h -->\n1. [x] *i* _j_\n\n|a|\n|-|\n|c|\n",
)


@parser(*_NOTES)
def note(data, folder):
    assert parse_note(_text(data)).sections


@parser(*_NOTES, "[a]: <b> 'c'\n[a] [b](c \"d\") <http://e> &amp; \\* ~~f~~\n")
def rendered_note(data, folder):
    wire.pack_body(render(_text(data)))


@parser('tag:a -path:"b c" link:[[d e]] “f g” e-mail C++ 東京都 Straße running -5')
def query(data, folder):
    ranked = parse_query(_text(data), ("tag", "path", "link")).ranked_words()
    Highlighter(ranked[:48]).snippet(_text(data))


@parser("Skies aren't naïve: ﬁne 3.14 C# 東京 ไทย snake_caseHTTPServer2")
def words_and_terms(data, folder):
    for word in words(_text(data)):
        index_terms(word)
    terms.terms_of(_text(data))


@parser('{"userIgnoreFilters": ["Private/", "/^a.{1,3}(b|c)[d-e]*$/"]}', refuses=Trouble)
def excluded_notes(data, folder):
    _saved(data, folder / ".obsidian/app.json")
    Vault(folder).admits("a/b.md")


@parser("src/**/*.{ts,tsx}\nsrc/a/b.ts", "./a\\[b-c]?{1..3}/\na/tests/test_b.py")
def path_pattern(data, folder):
    glob, _, path = _text(data).partition("\n")
    PathPattern(glob).matches(normal(path))
    selection.is_source(path), selection.is_test(path)


@parser(
    b"diff --git a/a.py b/a.py\n+++ b/a.py\n@@ -1 +1 @@ class A(B):\n-    def f(a):\n+ # b\n"
    b"@@ -2 +2 @@ func (a *B) c<T>(d) {\n+int *f(a) {\n@@ -3 +3 @@ export const a = b\n+c\n"
)
def git_history(data, folder):
    # Only the line that our own format asks for can begin with that byte.
    list(commits_in([b"\x01abc 5 subject\n", b" body\n", *BytesIO(data.replace(b"\x01", b""))]))


def _source(path, data, folder):
    selection.is_machine_made(data)
    found, modules = extract(path, data, language_of(path)), Modules([path, "a/b.py"], {"go.mod": data})
    assert all(0 <= each.start <= each.end <= len(data) for each in found.definitions)
    for each in found.imports:
        modules.files(path, each.module)


for _suffix, _sample in {
    "py": 'from ..a import (b as c)\nF: int = 1\n@g\nclass H(I):\n    """J."""\n    def k(self, l: M): self.n(o.p())\n',
    "go": 'package a\nimport (b "c/d")\n// E.\ntype E struct{ F }\nfunc (e *E[T]) G(h I) { e.J(b.K()) }\n',
    "ts": 'import a, {b as c} from "./d"\n/** H. */\nexport class I<T> extends J { k = (l: M) => n.o(require("p")) }\n',
    "rs": "use crate::a::{b as c, d::{e, *}};\n/// F.\n#[test]\nimpl<T> G for H<T> { fn i(&self) { j!(k.l(m::n)) } }",
    "java": "package a;\nimport static b.C.*;\n/** D. */\nclass E<T> extends F { @G void h(I i) { i.j(new K()); } }\n",
    "c": '#include "a/b.h"\n#define C(d) e\n/* F. */\ntypedef struct g { int h; } i;\nint *j(i *k) { k->l(m()); }\n',
}.items():
    parser(_sample, name=f"source_{_suffix}")(partial(_source, f"a.{_suffix}"))


def _stream(dialect, data):
    with Endpoint("http://localhost").plain_errors(OSError):
        for line in filter(bytes.strip, data.split(b"\n")):
            dialect.answer.text += dialect.take(_text(line))
    pack(Answer, dialect.answer)


@parser(
    '{"message": {"content": "a", "thinking": "b", "tool_calls": [{"function": {"name": "c", "arguments": {"d": 1}}}]}}'
    '\n{"done": true, "done_reason": "stop", "prompt_eval_count": 1, "eval_count": 2}\n',
    refuses=BusError,
)
def ollama_stream(data, folder):
    _stream(dialects.Ollama({}, 1), data)


@parser(
    'data: {"choices": [{"delta": {"content": "a", "tool_calls": [{"index": 0, "function": {"name": "b", '
    '"arguments": "{\\"c\\": 1}"}}]}}]}\n\n: d\ndata: {"choices": [{"finish_reason": "stop"}], "usage": '
    '{"prompt_tokens": 1, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 1}}}\ndata: [DONE]\n',
    refuses=BusError,
)
def server_sent_events(data, folder):
    _stream(dialects.OpenAi(), data)


@parser('```json\n{"name": "a", "arguments": {"b": ["c\\"", 1.5]}}```', '{"name": "a", "arguments": {"b": ["c')
def model_answer(data, folder):
    tools.may_be_a_bare_call(_text(data))
    tools.read_call(_text(data), [Tool(name="a", description="", parameters={})])
    schemas.ending_of(_text(data), {"type": "object", "required": ["name"]})


@parser("`a.b()` has 3 callers, and no tests. It calls fooBar in a/b.py (e.g. twice)! A cycle with c_d.")
def model_claims(data, folder):
    facts = verify.Facts(Neighbourhood(root_name="a", caller_names=["b"]))
    verify.check(_text(data), [_text(data)], facts, verify.Names("a b"))
    wording.sentences(_text(data))


@parser('/** A. */ @b\ndef c(d, e={}):\n    """F.\n\n    Args: g"""\n')
def code_summary(data, folder):
    model_free.summary(Entity(node_id="a", code=_text(data) or " "))


@parser("# A\n[Home](/a) | [Next](/b)\nAccept all cookies.\n```\nb\n```\n- ![c](d) Some words, and more. https://e\n")
def web_page(data, folder):
    prune.passages(_text(data))


@parser("Please STOOOP, that’s e-nough ﬁne")
def safe_word(data, folder):
    SafeWords(["stop", "that's enough"]).found_in(_text(data))


def _named(name):
    return struct.pack("<Q", len(name)) + name


@parser(
    b"GGUF" + struct.pack("<IQQ", 3, 1, 2) + _named(b"general.alignment") + struct.pack("<II", 4, 8)
    + _named(b"words") + struct.pack("<IIQ", 9, 8, 1) + _named(b"a")
    + _named(b"weights") + struct.pack("<IQIQ", 1, 2, 0, 0) + bytes(16)
)  # fmt: skip
def gguf(data, folder):
    gguf_file._fault.__wrapped__(_saved(data, folder / "a.gguf"), len(data), 0)
