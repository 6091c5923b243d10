"""What the pages link to, and what they name, exists."""

import re
import shlex
from functools import cache
from itertools import pairwise
from urllib.parse import unquote

import pytest
import yaml

from actors.settings.load import every_key, settings_from
from actors.settings.model import FileSettings
from actors.yaml_file import parse_documents
from bus.declare import operations_in
from gateway import reference
from gateway.command_reference import parsers
from gateway.declared import every_api
from tests.manual.pages import PAGES, ROOT, Command, inline, steps, tokens

CHANGELOG = ROOT / "CHANGELOG.md"
WRITTEN = [page for page in (*PAGES, CHANGELOG) if page.name not in ("commands.md", "operations.md", "settings.md")]
SOURCE = [
    path
    for folder in ("bus", "actors", "gateway", "deploy")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".py", ".js", ".mjs") and "node_modules" not in path.parts
]
ON_DEMAND = [path for name in ("benchmarks", "chaos", "installs") for path in (ROOT / "tests" / name).rglob("*.py")]
# Named by the manual, but another program's or an example's.
FOREIGN = {"notes_fts", "third_party", "/v1/status", "synapse call greet", "/api/greet/Ada"}
SETTINGS = {".".join(keys[:count]) for keys in every_key() for count in range(1, len(keys) + 1)}
each_page = pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.stem)


def test_the_reference_pages_are_current():
    pages = reference.pages()
    assert {name: (ROOT / "docs" / name).read_text("utf-8") for name in pages} == pages, "run `make docs`"


def anchors(page):
    """As GitHub makes them."""
    titles = (text.content for opening, text in pairwise(tokens(page)) if opening.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def targets(page):
    links = [each.attrs["href"] for each in inline(page, "link_open")] + [e.attrs["src"] for e in inline(page, "image")]
    inward = (unquote(link).partition("#") for link in links if not re.match(r"\w+://", link))
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in inward]


def broken_links(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in targets(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@each_page
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_the_readme_leads_to_every_page():
    assert set((ROOT / "docs").glob("*.md")) - {file for file, _ in targets(ROOT / "README.md")} == set()


@each_page
def test_examples_of_settings_load(page, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNAPSE_HOME", str(tmp_path))
    for text in (token.content for token in tokens(page) if token.info == "yaml"):
        keys = next(yaml.safe_load_all(text)).keys()
        if text.startswith("# synapse.yaml") or (not text.startswith("#") and keys & FileSettings.model_fields):
            settings_from(parse_documents(text.encode(), tmp_path / "synapse.yaml")[0], {})


@cache
def flags_by_command():
    return {parser.prog: set(parser._option_string_actions) for parser in parsers()}


@cache
def specs():
    return [operation.spec for api in every_api().values() for operation in operations_in(api)]


@cache
def words_in(*paths):
    return {word for path in paths for word in re.findall(r"[\w/-][\w./-]*\w|\w", path.read_text("utf-8"))}


@cache
def source_words():
    whole = words_in(*SOURCE)
    return whole | {part for word in whole for part in re.split(r"[./-]", word)}


def is_command(text):
    words = text.replace("[", " ").replace("]", " ").partition(" -- ")[0].split()
    words = words[1:] if words[:2] == ["synapse", "brain"] else words
    known = flags_by_command()
    name = next((name for count in (3, 2) if (name := " ".join(words[:count])) in known), None)
    if name is None:  # The program alone, a group of commands, or a placeholder.
        if len(words) > 1 and not (words[1][0] == "-" or words[1].isupper() or words[1:] in (["code"], ["help"])):
            return False
        flags = {"--version", *(flag for each in known.values() for flag in each)}
    else:
        flags = known[name]
    if name == "synapse call" and words[2:] and re.fullmatch(r"[a-z_.]+", words[2]):
        return words[2] in {spec.name for spec in specs()}
    return {word.partition("=")[0] for word in words[2:] if re.match(r"--\w", word)} <= flags


def is_route(method, path):
    """It may also be the start of some, such as `/api/agent`."""
    routes = [route.split() for spec in specs() for route in spec.routes]
    shapes = [(re.sub(r"\{.*?\}", "{}", f"{known}/"), verb) for verb, known in routes]
    wanted = re.sub(r"\{.*?\}", "{}", f"{path}/")
    if method:
        return (wanted, method) in shapes
    return any(shape.startswith(wanted) for shape, _ in shapes)


def exists(text):
    """True also for what is not a name of ours."""
    if text in FOREIGN:
        return True
    if re.match(r"(synapse|brain)( |$)", text):
        return is_command(text)
    if module := re.match(r"python -m ([\w.]+)", text):
        path = ROOT / module[1].replace(".", "/")
        files = list(path.glob("*.py")) or [path.with_suffix(".py")]
        return files[0].exists() and set(re.findall(r"(?<= )--[\w-]+", text)) <= words_in(*files)
    if flag := re.match(r"--[a-z][\w-]*", text):
        return any(flag[0] in known for known in (source_words(), words_in(*ON_DEMAND), *flags_by_command().values()))
    if route := re.match(r"(?:([A-Z]+) )?(/(?:api|v1)(?:/[\w{}:-]+)*)(?:[? ]|$)", text):
        return is_route(*route.groups())
    if re.fullmatch(r"(?:actors|bus|gateway|tests|deploy|docs)/[\w./-]*", text):
        return (ROOT / text).exists()
    if variable := re.match(r"SYNAPSE_(\w+)(?:=|$)", text):
        return (
            variable[1].lower() in {key.replace(".", "_") for key in SETTINGS}
            or variable[0].rstrip("=") in source_words()
        )
    if (key := re.match(r"(\w+)\.(?!py$)[a-z_.]+\w(?=:|$)", text)) and key[1] in FileSettings.model_fields:
        return key[0] in SETTINGS or key[0] in source_words()  # A topic, a process or a file may look like a key.
    if name := re.match(r"[a-z]+(?:_[a-z0-9]+)+(?=[(:]|$)", text):
        return name[0] in source_words()
    return True


@each_page
def test_what_a_page_names_exists(page):
    typed = [step.text for step in steps(page) if isinstance(step, Command)]
    plain = [" ".join(word for word in shlex.split(text, comments=True) if " " not in word) for text in typed]
    named = [each.content for each in inline(page, "code_inline")] + plain
    assert [text for text in named if not exists(text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "synapse serch x",
        "synapse search --full",
        "synapse code index [--json]",
        "synapse call set_volumes",
        "brain sumaries",
        "--fulll",
        "GET /api/arm",
        "/v1/injest",
        "safety.max_volum",
        "SYNAPSE_API_PROT=1",
        "get_contexts",
        "actors/engine/limits.py",
        "python -m tests.benchmarks.none",
        "python -m tests.benchmarks.brain --none",
    ],
)
def test_a_wrong_name_is_noticed(text):
    assert not exists(text)


def test_a_wrong_link_is_noticed(tmp_path):
    (page := tmp_path / "a.md").write_text("# A `b`, c\n[1](#a-b-c) [2](a.md#b) [3](b.md) ![4](b.png)")
    assert broken_links(page) == ["a.md#b", "b.md#", "b.png#"]
