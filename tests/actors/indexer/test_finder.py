import json
from unicodedata import normalize

import pytest

from actors.textsearch.tokens import count_tokens
from actors.upkeep.errors import Trouble
from tests.actors.indexer.notebook import Notebook

NOTES = {
    "Bread.md": "---\naliases: [Sourdough]\ntags: [food/baking]\nsource: grandmother\n---\nFlour and water.\n\n"
    "## Starter\nFeed the starter daily.\n\n### Trouble\nGrey liquid means hunger.\n\n"
    "## Baking\nA hot oven. [[Oven]]\n",
    "Kitchen/Oven.md": "# Oven\n#food It is hot and well-known. See [[bread#Starter|this]].",
    "Work/C#.md": "# C# tips\nC# has records. Water cooling is known well.",
    "Work/Cpp.md": "C++ templates, at https://example.org/a/b?q=1 since 2024-03-05. [up](../Bread.md) [[Unwritten]]",
    "Work/C.md": "Plain C, with an example. It was 2024, 05 times 03.",
    normalize("NFD", "Café 🙂.md"): "Crème brûlée and a resume.",
    "中文.md": "# 猫的习性\n猫喜欢晒太阳。知识管理很重要。",
    "Work/Index.md": "work index [[Index]]",
    "Kitchen/Index.md": "kitchen index",
    "Kitchen/List.md": "See [[Index]].\n[[Menu of today]]",
    "Empty.md": "",
}


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    return Notebook(tmp_path_factory.mktemp("notes"), NOTES).indexed()


def test_a_result_says_where_and_why(notes):
    (hit,) = notes.search("feeding")
    assert hit.pop("score") > 0
    path = str(notes.vault / "Bread.md")
    assert hit == {
        "title": "Bread",
        "section": "Starter",
        "path": path,
        "snippet": "**Feed** the starter daily.",
        "line": 8,
    }


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("How often should I be feeding it?", {"Bread.md"}),
        ("sourdough", {"Bread.md"}),
        ("grandmother", {"Bread.md"}),
        ("aliases", set()),
        ("empty", {"Empty.md"}),
        ('"and water"', {"Bread.md"}),
        ('"water and"', set()),
        ("water -flour", {"Work/C#.md"}),
        ('water -"water cooling"', {"Bread.md"}),
        ("-water", set()),
        ("hot tag:food/baking", {"Bread.md"}),
        ("hot tag:#FOOD", {"Bread.md", "Kitchen/Oven.md"}),
        ("hot tag:foo", set()),
        ("tag:food -tag:food/baking", {"Kitchen/Oven.md"}),
        ("water path:work/", {"Work/C#.md"}),
        ("water -path:Work", {"Bread.md"}),
        ("water path:%", set()),
        ("link:Bread", {"Kitchen/Oven.md", "Work/Cpp.md"}),
        ("link:[[Menu of today]]", {"Kitchen/List.md"}),
        ("link:Unwritten", {"Work/Cpp.md"}),
        ("well-known", {"Kitchen/Oven.md"}),
        ("oven-starter", {"Bread.md", "Kitchen/Oven.md"}),
        ("C++", {"Work/Cpp.md"}),
        ("c#", {"Work/C#.md"}),
        ("https://example.org/a/b?q=1", {"Work/Cpp.md"}),
        ("2024-03-05", {"Work/Cpp.md"}),
        ('"flour', {"Bread.md"}),
        ("flour'); DROP TABLE notes; --", {"Bread.md"}),
        ("flour AND (NEAR* ^", {"Bread.md"}),
        ("flour \udcff\0", {"Bread.md"}),
        ("猫", {"中文.md"}),
        ("太阳", {"中文.md"}),
        ("猫喜欢什么？", {"中文.md"}),
        ('"识管理"', {"中文.md"}),
        ("阳太", set()),
        ("creme brulee", {normalize("NFD", "Café 🙂.md")}),
        ("résumé path:café", {normalize("NFD", "Café 🙂.md")}),
        ("🙂", {normalize("NFD", "Café 🙂.md")}),
        ("", set()),
        ('"" ? -', set()),
    ],
)
def test_queries(notes, query, expected):
    assert set(notes.paths(query)) == expected


def test_a_note_of_that_name_comes_before_any_mention(tmp_path):
    notes = Notebook(tmp_path, {"Themes.md": "long " * 500, "Other.md": "# Themes\nthemes, themes"}).indexed()
    assert notes.paths("theme") == ["Other.md", "Themes.md"]
    assert notes.paths("themes") == ["Themes.md", "Other.md"]
    assert notes.paths("themes -long") == notes.paths("themes path:other") == ["Other.md"]


@pytest.mark.parametrize(("query", "how"), [("emplat", "words that contain it"), ("tmeplates", "near spellings")])
def test_a_fallback_says_so(notes, query, how):
    (hit,) = notes.search(query)
    assert "**templates**" in hit["snippet"]
    assert hit["note"] == f'No note has the word "{query}"; searched for {how}: templates.'


def test_results_fit_any_budget_or_it_is_refused(notes):
    everything, counts = notes.search("hot water index"), set()
    for budget in range(0, 700, 7):
        try:
            results = notes.search("hot water index", budget=budget)
        except Trouble as error:
            assert "too small" in str(error)
            assert not counts
            continue
        assert count_tokens(json.dumps(results, ensure_ascii=False)) <= budget
        assert [hit["path"] for hit in results] == [hit["path"] for hit in everything[: len(results)]]
        counts.add(len(results))
    assert counts == set(range(1, len(everything) + 1))


@pytest.mark.parametrize(("query", "limit"), [("x" * 10_001, 1), ("-a " * 65, 1), ("a", 0), ("a", 1001)])
def test_what_is_past_a_limit_is_refused(notes, query, limit):
    with pytest.raises(Trouble):
        notes.search(query, limit)


@pytest.mark.parametrize("name", ["Bread.md", "bread", "Sourdough", "[[Bread|x]]", "{}/Bread.md", "Work/../Bread.md"])
def test_a_note_is_read_by_any_of_its_names(notes, name):
    reading = notes.read(name.format(notes.vault))
    assert reading["text"] == NOTES["Bread.md"]
    assert reading["backlinks"] == ["Kitchen/Oven.md", "Work/Cpp.md"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bread#starter", "## Starter\nFeed the starter daily.\n\n### Trouble\nGrey liquid means hunger.\n"),
        ("Bread.md#Starter#Trouble", "### Trouble\nGrey liquid means hunger.\n"),
        ("Work/C#.md#C# tips", NOTES["Work/C#.md"] + "\n"),
        ("![[C#]]", NOTES["Work/C#.md"]),
        ("Bread § Trouble", "### Trouble\nGrey liquid means hunger.\n"),
        ("C#", NOTES["Work/C#.md"]),
        ("café 🙂", "Crème brûlée and a resume."),
        ("kitchen/index.MD", "kitchen index"),
    ],
)
def test_sections_and_awkward_names(notes, name, text):
    assert notes.read(name)["text"] == text


def test_a_link_to_a_shared_name_means_the_nearest_note(notes):
    assert notes.read("Kitchen/Index")["backlinks"] == ["Kitchen/List.md"]
    assert notes.read("Work/Index")["backlinks"] == []


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Index", "Kitchen/Index.md, Work/Index.md"),
        ("Bread#Nope", "Starter, Trouble, Baking"),
        ("Nope", "No note"),
        ("", "No note"),
        ("x" * 1000, "No note"),
    ],
)
def test_a_read_that_fails_says_what_there_is(notes, name, advice):
    with pytest.raises(Trouble, match=advice):
        notes.read(name)


def test_a_read_is_cut_to_its_budget(notes):
    reading = notes.read("Bread", 30)
    assert reading["truncated"]
    assert count_tokens(reading["text"]) <= 30
    assert NOTES["Bread.md"].startswith(reading["text"].rpartition("\n")[0])
    assert not notes.read("Bread", 3000)["truncated"]


def test_nothing_outside_the_vault_or_left_out_of_it_is_read(tmp_path):
    secrets = ["../secret.md", "../vault-2/secret.md", ".obsidian/secret.md", "_draft_a.md", "Private/a.md", "key.txt"]
    notes = Notebook(tmp_path, dict.fromkeys(secrets, "secret") | {"swapped.md": "open", "real.md": "open"})
    notes.write({".obsidian/app.json": '{"userIgnoreFilters": ["Private/"]}'}).sync()
    (notes.vault / "swapped.md").unlink()
    links = {"swapped.md": "../secret.md", "door": "..", "inner.md": ".obsidian/secret.md", "alias.md": "real.md"}
    for link, target in links.items():
        (notes.vault / link).symlink_to(target)
    for name in [*secrets, str(tmp_path / "secret.md"), "swapped", "swapped.md", "door/secret.md", "inner.md", "a\0"]:
        with pytest.raises(Trouble):
            notes.read(name)
    assert notes.read("alias.md")["text"] == "open"


def test_a_query_in_the_syntax_of_fts5_is_told_how_to_exclude(tmp_path):
    notes = Notebook(tmp_path, {"a.md": "bread with rye"})
    notes.sync()
    assert "-word" in notes.search("bread NOT rye")[0]["note"]
    assert "note" not in notes.search("bread not rye")[0]
