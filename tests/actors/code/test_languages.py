"""Definitions, calls and imports in each language."""

import random

import pytest

from actors.code import lookups
from actors.code.extract import extract
from actors.code.languages import language_of
from actors.code.mining import commits_in
from tests.actors.code.project import Project

# For each: its files; a caller, and all that it calls; a definition's line, signature and summary; a test of that.
CASES = {
    "python": (
        {
            "src/app/__init__.py": "from .store import Store as Db\n",
            "src/app/json.py": "def loads(text): pass\n",
            "src/app/util.py": '@cache\ndef wait(\n    ms: int,  # short\n) -> None:\n    """Sleeps. A while."""\n',
            "src/app/store.py": "class Base:\n    def open(self): pass\nclass Store(Base):\n    def put(self): pass\n"
            "    def drop(self): pass\nclass Other:\n    def drop(self): pass\n    def put(self): pass\n",
            "src/app/main.py": "import json\nfrom app import Db, util\ndef hook(): pass\nclass Job(Db):\n"
            "    def run(self, db: Db, other, hook):\n        util.wait(1); self.open(); db.put(); other.drop()\n"
            "        json.loads(''); hook(); len([])\n",
            "tests/test_util.py": "from app.util import wait as pause\ndef test_wait():\n    pause(1)\n",
        },
        "Job.run",
        "src/app/util.py:wait src/app/store.py:Base.open src/app/store.py:Store.put src/app/store.py:Store.drop? "
        "src/app/store.py:Other.drop?",
        ("wait", 2, "def wait(ms: int) -> None", "Sleeps."),
        "test_wait",
    ),
    "go": (
        {
            "go.mod": "module example.org/app\n",
            "errors/errors.go": "package errors\nfunc New() {}\n",
            "util/util.go": "package util\n\n// Wait sleeps. A while.\nfunc Wait(ms int) error { return nil }\n",
            "util/util_test.go": "package util\nfunc TestWait(t *testing.T) { Wait(1) }\n",
            "job.go": "package main\ntype Job[T any] struct{}\nfunc (j *Job[T]) open() {}\nfunc near() {}\n"
            "func (j Job[T]) Drop() {}\n",
            "main.go": 'package main\nimport (\n"errors"\nu "example.org/app/util"\n)\n'
            "func (j *Job[T]) Run() { u.Wait(1); j.open(); near(); errors.New(); find().Drop() }\n",
        },
        "Job.Run",
        "util/util.go:Wait job.go:Job.open job.go:near job.go:Job.Drop?",
        ("Wait", 4, "func Wait(ms int) error", "Wait sleeps."),
        "TestWait",
    ),
    "typescript": (
        {
            "src/util/wait.ts": "/**\n * Sleeps. A while.\n */\nexport const wait = async (ms: number) => {}\n",
            "src/util/index.ts": "export * from './wait.js'\n",
            "src/base.ts": "export abstract class Base { open() {} }\nexport function join() {}\n",
            "src/view.tsx": "export default function View() { return <p/> }\n",
            "src/job.tsx": "import { wait as pause } from './util'\nimport * as b from '@/base'\n"
            "import View from './view'\nimport { join } from 'path'\nclass Job extends b.Base {\n"
            " run = () => { pause(1); this.open(); join()\n"
            "return <View/> } }\n",
            "src/wait.test.ts": "import { wait } from './util/wait'\n"
            "describe('x', () => { it('waits', () => wait(1)) })",
        },
        "Job.run",
        "src/util/wait.ts:wait src/base.ts:Base.open src/view.tsx:View",
        ("wait", 4, "wait = async (ms: number)", "Sleeps."),
        "waits",
    ),
    "javascript": (
        {
            "lib/util.js": "// Sleeps.\nexports.wait = function (ms) {}\nfunction tick() {}\n",
            "lib/job.js": "const util = require('./util')\nconst { tick } = require('./util')\nfunction Job() {}\n"
            "Job.prototype.open = function () {}\n"
            "Job.prototype.run = function () { util.wait(); tick(); this.open() }\n",
            "test/util.js": "const { wait } = require('../lib/util')\ntest('waits', function () { wait() })\n",
        },
        "Job.run",
        "lib/util.js:wait lib/util.js:tick lib/job.js:Job.open",
        ("wait", 2, "exports.wait = function (ms)", "Sleeps."),
        "waits",
    ),
    "rust": (
        {
            "src/lib.rs": "mod job;\nmod util;\npub fn top() {}\n",
            "src/util.rs": "\n/// Sleeps. A while.\n#[inline]\npub fn wait(ms: u64) -> bool { true }\npub struct Db;\n"
            "impl Db { pub fn new() {} pub fn put(&self) {} }\n#[cfg(test)]\nmod tests {\n use super::*;\n #[test]\n"
            " fn waits() { assert!(wait(1)); }\n}\n",
            "src/job.rs": "use crate::util::{self, Db};\nstruct Job<T>(T);\nimpl<T> Job<T> {\n fn open(&self) {}\n"
            " fn run(&self, db: &Db) { util::wait(1); self.open();"
            " Db::new(); Vec::new(); db.put(); super::top(); }\n}\n",
        },
        "Job::run",
        "src/util.rs:wait src/job.rs:Job.open src/util.rs:Db.new src/util.rs:Db.put src/lib.rs:top",
        ("wait", 4, "pub fn wait(ms: u64) -> bool", "Sleeps."),
        "waits",
    ),
    "java": (
        {
            "src/main/java/org/util/Clock.java": "package org.util;\npublic class Clock {\n /** Sleeps. A while. */\n"
            " @Deprecated\n public static void pause(int ms) {}\n void tick() {}\n}\n",
            "src/main/java/org/Base.java": "package org;\nclass Base { void open() {} void add(int x) {} }\n",
            "src/main/java/org/Job.java": "package org;\nimport java.util.List;\nimport org.util.Clock;\n"
            "class Job extends Base { void run(List<Integer> all) { Clock.pause(1); open(); all.add(1);\n"
            " Clock own = new Clock(); own.tick(); } }\n",
            "src/test/java/org/ClockTest.java": "package org;\nimport static org.util.Clock.pause;\n"
            "class ClockTest { @Test void pauses() { pause(1); } }\n",
        },
        "Job.run",
        "src/main/java/org/util/Clock.java:Clock.pause src/main/java/org/Base.java:Base.open "
        "src/main/java/org/util/Clock.java:Clock src/main/java/org/util/Clock.java:Clock.tick",
        ("pause", 5, "public static void pause(int ms)", "Sleeps."),
        "pauses",
    ),
    "c": (
        {
            "util.c": "/* Sleeps. A while. */\nchar *pause_ms(int ms) { return 0; }\nstatic void near(void) {}\n"
            "static void hidden(void) {}\n",
            "unix.c": "void poll_once(void) {}\n",
            "win.c": "void poll_once(void) {}\n",
            "job.c": "static void near(void) {}\nint run(void) { pause_ms(1); near(); hidden(); poll_once(); }\n",
            "test/util.c": "void test_pause(void) { pause_ms(1); }\n",
        },
        "run",
        "util.c:pause_ms job.c:near unix.c:poll_once? win.c:poll_once?",
        ("pause_ms", 2, "char *pause_ms(int ms)", "Sleeps."),
        "test_pause",
    ),
}
SAVED = {"clean": lambda text: text.encode(), "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("language", CASES)
def test_definitions_calls_and_tests(tmp_path, language, saved):
    files, caller, calls, (name, *described), test = CASES[language]
    project = Project(tmp_path / "repo", {path: SAVED[saved](text) for path, text in files.items()})
    assert project.calls(caller) == set(calls.split())
    with project.view() as view:
        (symbol,) = lookups.find(view.index, name)
        assert [symbol.line, symbol.signature, symbol.summary] == described
        callers = {(each.name, bool(each.is_test), call.resolved) for each, call in lookups.callers(view.index, symbol)}
        assert callers == {(lookups.find(view.index, caller)[0].name, False, True), (test, True, True)}


GENERIC_GO = "package a\nfunc one[T any]() {}\nfunc two[T any](x T) {}\nfunc three[K, V any]() {}\n"


@pytest.mark.parametrize(
    ("files", "calls"),
    [
        (
            {
                "a.js": "function one() {}\nexport { one as first }\nexport default function two() {}\n",
                "b/index.ts": "class Three {}\nexport default Three\n",
                "c.jsx": "function Four() {}\nexport default memo(Four)\n",
                "d.js": "export default function other() {}\nexport function unused() {}\n",
                "run.tsx": "import second, { first } from './a'\nimport Third from './b'\nimport Four from './c'\n"
                "import { gone } from './d'\nfunction run() { first(); second(); new Third(); gone(); <Four/> }\n",
            },
            "a.js:one a.js:two b/index.ts:Three c.jsx:Four",
        ),
        (
            {"a.go": GENERIC_GO + "func run() { one[int](); two[int](1); three[int, int]() }\n"},
            "a.go:one a.go:two a.go:three",
        ),
        (
            {
                "util.rs": "pub fn one<T>() {}\n",
                "lib.rs": "mod util;\nstruct S;\nfn three<T>() {}\nimpl S { fn two<T>(&self) {}\n"
                "fn run(&self) { util::one::<u8>(); self.two::<u8>(); three::<u8>(); } }\n",
            },
            "util.rs:one lib.rs:S.two lib.rs:three",
        ),
        (
            {"A.java": "class A { void one() {} static void two() {}\nvoid run() { x.map(this::one, A::two); } }"},
            "A.java:A.one A.java:A.two",
        ),
    ],
)
def test_calls_under_another_name_with_type_arguments_or_by_reference(tmp_path, files, calls):
    project = Project(tmp_path / "repo", files)
    assert project.calls("run") == set(calls.split())
    with project.view() as view:
        for callee in calls.split():
            (symbol,) = lookups.find(view.index, callee)
            assert [each.name for each, _ in lookups.callers(view.index, symbol)] == ["run"]


@pytest.mark.parametrize("reference", ["{}/a.py:3", "{}/a.py:two", "a.py:3:5", "a.py:2-3"])
def test_a_place_is_taken_as_editors_write_it(tmp_path, reference):
    with Project(tmp_path / "repo", {"a.py": "def one(): pass\ndef two():\n    pass\n"}).view() as view:
        assert [each.name for each in lookups.find_some(view, reference.format(view.root))] == ["two"]


def test_what_follows_a_syntax_error_or_a_stray_byte_is_still_found(tmp_path):
    files = {"a.py": b"def broken(:\n    caf\xe9 = = 1\n\ndef whole():\n    pass\n", "b.js": "(" * 1500 + "\nlet"}
    files["c.go"] = "package a\nfunc a() {\n if x {\n}\n\n// Fine.\nfunc whole() {}\n"
    with Project(tmp_path / "repo", files).view() as view:
        assert [each.line for each in lookups.find(view.index, "whole")] == [4, 7]


def test_imports_and_bases_that_go_round_in_a_circle_end(tmp_path):
    files = {
        "a.py": "from b import *\nfrom b import f, B\nclass A(B):\n    def run(self): f(); self.run2()\n",
        "b.py": "from a import *\nfrom a import f, A\nclass B(A): pass\nclass C:\n    def run2(self): pass\n",
    }
    assert Project(tmp_path / "repo", files).calls("run") == {"b.py:C.run2?"}


def test_mangled_source_and_diffs_never_crash_the_readers():
    chance = random.Random(7)
    samples = [
        (path, text.encode()) for files, *_ in CASES.values() for path, text in files.items() if path != "go.mod"
    ]
    for _ in range(1500):
        path, source = chance.choice(samples)
        for _ in range(chance.randint(1, 4)):
            at, other = chance.randrange(len(source) + 1), chance.choice(samples)[1]
            noise = chance.choice([b"", chance.randbytes(2), other[chance.randrange(len(other)) :][:20]])
            source = source[:at] + noise + source[at + chance.randrange(8) :]
        for each in extract(path, source, language_of(path)).definitions:
            assert 0 <= each.start <= each.end <= len(source) and each.name
        lines = [chance.choice([b"+", b"-", b"@@ -1 +1 @@", b"+++ b/"]) + line for line in source.split(b"\n")]
        assert len(list(commits_in([b"\x01abc 5 subject", b"+++ b/a.py", *lines]))) == 1


@pytest.mark.parametrize("ending", ["js", "tsx"])
@pytest.mark.parametrize(
    "value",
    [
        "function (n) {\n  return help(1)\n}",
        "async function*(n) {\n  yield help(1)\n}",
        "async (n) => {\n  return help(1)\n}",
        "memo((n) => {\n  return help(1)\n})",
        "class extends Base {\n  static n = help(1)\n}",
    ],
)
def test_an_anonymous_default_export_is_called_default(tmp_path, ending, value):
    project = Project(
        tmp_path / "repo",
        {
            f"it.{ending}": f"function help() {{}}\n/** Does it. */\nexport default {value}\n",
            "other.js": "export default () => 1\n",
            "run.js": "import go from './it'\nimport other from './other'\nfunction run() { go() }\n"
            "function rest() { other() }\n",
        },
    )
    project.commit("Start")
    project.replace(f"it.{ending}", "help(1)", "help(2)")
    project.commit("Change")
    assert project.calls("run") == {f"it.{ending}:default"}
    assert project.calls(f"it.{ending}:default") == {f"it.{ending}:help"}
    with project.view() as view:
        (export,) = lookups.find(view.index, f"it.{ending}:default")
        assert (export.line, export.summary) == (3, "Does it.")
        assert [each.symbol.name for each in lookups.callers(view.index, export)] == ["run"]
        assert (f"it.{ending}", "default") in view.history.commits[0].changes


@pytest.mark.parametrize("value", ["function () {}", "() => {}", "class {}"])
@pytest.mark.parametrize("taking", ["const go = require('./it')", "import go from './it.js'"])
def test_what_is_assigned_to_module_exports_is_called_exports(tmp_path, value, taking):
    files = {"it.js": f"module.exports = {value}\n", "run.js": f"{taking}\nfunction run() {{ new go() }}\n"}
    project = Project(tmp_path / "repo", files)
    assert project.calls("run") == {"it.js:exports"}
    with project.view() as view:
        (export,) = lookups.find(view.index, "exports")
        assert [each.symbol.name for each in lookups.callers(view.index, export)] == ["run"]
