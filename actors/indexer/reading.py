"""Reads one note, or one section of it, fresh from disk."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypedDict

from actors.indexer import store
from actors.indexer.finder import Finder
from actors.indexer.labels import file_name
from actors.indexer.limits import LONGEST_REFERENCE, MOST_BACKLINKS, SMALLEST_BUDGET
from actors.indexer.markdown import Section, parse_note
from actors.indexer.vault import Vault, name_key
from actors.textsearch.tokens import clip, count_tokens
from actors.textsearch.words import words
from actors.upkeep.errors import Trouble

_CUT = "\n[… cut to fit the budget]"


class Reading(TypedDict):
    title: str
    section: str
    path: str
    line: int
    text: str
    truncated: bool
    backlinks: list[str]  # relative to the vault


def read_note(finder: Finder, reference: str, budget: int | None = None, root: Path | None = None) -> Reading:
    """`reference` is a path, a name, a title, an alias or a wikilink, with `#Heading` for one section.

    Given the vault's `root`, a path can be read before there is any index.
    """
    if len(reference) > LONGEST_REFERENCE or "\0" in reference:
        raise Trouble("That is not the path or title of a note.")
    if budget is not None and budget < SMALLEST_BUDGET:
        raise Trouble(f"The budget must be at least {SMALLEST_BUDGET} tokens.")
    reference = reference.encode(errors="replace").decode().strip()
    if reference.startswith(("[[", "![[")) and reference.endswith("]]"):
        reference = reference.removeprefix("!")[2:-2].partition("|")[0]
    backlinks = []
    if root and store.examine(finder.database) != "current":
        vault = Vault(root)
        path, heading = _locate(vault, reference, lambda name: [])
    else:
        with finder.snapshot() as index:
            vault = Vault(index.root)
            path, heading = _locate(vault, reference, index.names.called)
            backlinks = index.names.backlinks(path)[:MOST_BACKLINKS]
    try:
        text, _ = vault.read(path)
    except Trouble as error:
        raise Trouble(f"Cannot read {path}: {error}.") from None
    note = parse_note(text)
    line = 1
    if heading:
        section, end = _section_called(note.sections, heading, path)
        heading, line = section.heading, section.line
        text = "\n".join(text.split("\n")[line - 1 : end]).rstrip() + "\n"
    truncated = budget is not None and count_tokens(text) > budget
    if budget is not None and truncated:
        kept = clip(text, budget - count_tokens(_CUT))
        whole_lines = kept.rpartition("\n")[0]
        text = (whole_lines if 2 * len(whole_lines) > len(kept) else kept) + _CUT
    title = note.front_matter.title or file_name(path)
    return Reading(
        title=title,
        section=heading,
        path=str(vault.root / path),
        line=line,
        text=text,
        truncated=truncated,
        backlinks=backlinks,
    )


def rendered(reading: Reading) -> list[Any]:
    from actors.indexer.rendering import render  # its library is loaded only by the process that runs this

    return render(reading["text"], reading["line"])


def _splits(reference: str) -> Iterator[tuple[str, str]]:
    """Each way to read it as name and heading, longest name first: either may hold a `#`, as `C#.md` does."""
    yield reference, ""
    parts = reference.split("#", 10)
    for count in range(len(parts) - 1, 0, -1):
        yield "#".join(parts[:count]).strip(), "#".join(parts[count:]).strip()
    name, _, heading = reference.partition(" § ")  # as a search result is headed
    if heading:
        yield name, heading


def _locate(vault: Vault, reference: str, called: Callable[[str], list[str]]) -> tuple[str, str]:
    for name, heading in _splits(reference):
        spelt = [name, name + ".md", os.path.expanduser(name)]
        paths = _existing(vault, spelt)[:1] or _existing(vault, called(vault.inside(name) or name))
        paths = paths or _existing(vault, [os.path.join(os.getcwd(), name)])
        if len(paths) > 1:
            raise Trouble(f'{len(paths)} notes are called "{name}". Give its path: {", ".join(paths[:10])}')
        if paths:
            return paths[0], heading
    if vault.inside(os.path.expanduser(reference)) is None:
        raise Trouble(f'"{reference}" is outside the vault {vault.root}.')
    raise Trouble(f'No note "{reference}" in {vault.root}. Search for it to get its path.', "not_found")


def _existing(vault: Vault, candidates: list[str]) -> list[str]:
    """Those that really lead to a note of the vault. Every path that is read has passed here."""
    inside = filter(None, map(vault.inside, candidates))
    return [path for path in inside if vault.admits(path) and os.path.isfile(vault.root / path)]


def _section_called(sections: list[Section], heading: str, path: str) -> tuple[Section, int | None]:
    """The section, and the last line of its subsections. `Parent#Child` tells repeated headings apart."""
    found = _find(sections, heading, 1)
    if found is None and "#" in heading:
        found = 0
        for part in heading.split("#"):
            found = None if found is None else _find(sections, part.strip(), found + 1)
    if found is None:
        known = ", ".join(section.heading for section in sections[1:31]) or "none"
        raise Trouble(f'{path} has no section "{heading}". Its headings: {known}', "not_found")
    section = sections[found]
    return section, next((other.line - 1 for other in sections[found + 1 :] if other.level <= section.level), None)


def _find(sections: list[Section], heading: str, start: int) -> int | None:
    for key in (str, name_key, words):  # links leave out punctuation that Obsidian cannot put in them
        wanted = key(heading)
        for number in range(start, len(sections)):
            if wanted and key(sections[number].heading) == wanted:
                return number
    return None
