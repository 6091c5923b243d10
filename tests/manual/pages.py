"""The manual as the tests see it: each page's prose, and the files and commands in its blocks."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_NOT_COMMANDS = {"text", "json", "yaml", "toml", "ini", "js", "xml", "python"}
_FILE_NAME = re.compile(r"(?:#|//) ([\w~./-]+\.[a-z]+)\b")


@dataclass
class File:
    path: str
    text: str


@dataclass
class Command:
    text: str
    output: str | None  # Only a `console` block shows it.

    @property
    def status(self):
        return int(stated[1]) if (stated := re.search(r"# exits with (\d+)", self.text)) else 0

    def shows(self, output):
        """`...` stands for any text. Space at the end of a line or of the whole is not compared."""
        pattern = ".*".join(map(re.escape, _trimmed(self.output).split("...")))
        return bool(re.fullmatch(pattern, _trimmed(output), re.DOTALL))


def _trimmed(text):
    return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or [] if child.type == kind]


def steps(page):
    """What a reader saves and types, in order."""
    return [step for token in tokens(page) if token.type == "fence" for step in steps_in(token.info, token.content)]


def steps_in(language, text):
    if language in ("sh", "console", "powershell"):
        return _commands(text, prompt="$ " if language == "console" else "")
    if named := _FILE_NAME.match(text):
        return [File(named[1], text)]
    assert language in _NOT_COMMANDS, (
        f"Mark this block as sh, console or text, or begin it with its file's name:\n{text}"
    )
    return []


def _commands(text, prompt):
    commands = []
    for line in text.splitlines():
        if commands and _goes_on(commands[-1].text):
            commands[-1].text += f"\n{line}"
        elif prompt and not line.startswith(prompt):
            commands[-1].output += f"{line}\n"
        elif line.strip() and not line.startswith("#"):
            commands.append(Command(line.removeprefix(prompt), "" if prompt else None))
    return commands


def _goes_on(command):
    try:
        return shlex.split(command, comments=True)[-1] in ("|", "&&")
    except ValueError:  # An open quote, or a backslash at the end.
        return True
