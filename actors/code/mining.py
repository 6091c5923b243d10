"""Reads from git which definitions each commit changed. A commit is read once, and on its own."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from actors.code import git, store
from actors.code.history import Key
from actors.code.languages import LANGUAGES
from actors.code.selection import is_source
from actors.code.terms import spelled_out
from actors.textsearch import postings

_MOST_COMMITS = 1000
_MOST_CHANGES = 200
# Git has no rule of its own for JavaScript.
_SCRIPT_RULE = "\n".join(
    [
        r"!^[ \t]*(if|for|while|switch|catch|return|else|await|super)[ (]",
        r"^((export )?(default )?(async )?(function|class|const|let|var|interface|type)[ *].*)$",
        r"^(export default .*\{)$",
        r"^[ \t]{1,4}(([a-z]+ )*[#A-Za-z_$][A-Za-z0-9_$]*(<.*>)?(\(.*\{|\(|[:= ].*=> \{))$",
        r"^([A-Za-z_$][A-Za-z0-9_$.]* = (async )?function.*)$",
    ]
).replace(r"\t", "\t")
_NAMED = re.compile(
    rb"\bexport (default) (?:async )?(?:function\*? ?\(|class (?:extends |\{)|\w*\(|\w+ =>)"
    rb"|\b(?:def|class|fn|func(?: \([^)]*\))?|function\*?|struct|enum|trait|interface|type) ([\w$]+)"
    rb"|\b(?:const|let|var) ([\w$]+)(?=:| =)|([\w$]+)(?:<.*>)?(?:\(| = |: )"
)
_DEFINING = re.compile(
    rb"[+-]\s*+(?:(?:[a-z]++(?:\(\w+\))? )*?(?:def|fn|func(?: \([^)]*\))?|function\*?) ([\w$]+)"
    rb"|(?!(?:else|return|new|if|for|while|switch|match|go|defer|await)\b)(?:[\w<>\[\]]++ \**)+(\w++)\([^;]*\{$)"
)
_NO_CODE = re.compile(rb"[+-]\s*(?:$|//|/\*|\*[ /\n]|#[ \[]|@)")
_Row = tuple[str, int, str, str]


def mine(root: Path, folder: Path, *, afresh: bool) -> bool:
    """Hold the write lock. Says whether anything changed."""
    wanted: list[str] = []
    with suppress(git.GitFailed):  # no commit yet
        if git.is_tracked(root):
            wanted = git.run(root, "rev-list", "--no-merges", f"-{_MOST_COMMITS}", "HEAD", "--").decode().split()
    with closing(store.open_to_write(folder / store.HISTORY, afresh=afresh)) as db, db:
        if [id for (id,) in db.execute("SELECT id FROM commits ORDER BY rowid")] == wanted:
            return False
        known = {row[0]: row for row in db.execute("DELETE FROM commits RETURNING *")}
        if missing := [id for id in wanted if id not in known]:
            with suppress(git.GitFailed):  # a partial clone lacks old files, and they are not fetched
                for row in _read(root, folder, missing):
                    known[row[0]] = row
        rows = [known.get(id, (id, 0, "", "[]")) for id in wanted]
        db.executemany("INSERT INTO commits VALUES (?, ?, ?, ?)", rows)
        for old in postings.read_segments(db).values():
            postings.delete_documents(db, (postings.id_span(old.id)[0] + place for place in range(old.size)))
        if rows:
            from actors.textsearch.build import build_segment  # numpy is slow to import

            postings.add_segment(db, build_segment((spelled_out(row[2].encode()), ()) for row in rows))
    return True


def _read(root: Path, folder: Path, ids: list[str]) -> Iterator[_Row]:
    attributes = folder / "attributes"
    attributes.write_text("".join(f"*{suffix} diff={each.driver}\n" for suffix, each in LANGUAGES.items()))
    settings = ["-c", f"core.attributesFile={attributes}", "-c", f"diff.script.xfuncname={_SCRIPT_RULE}"]
    options = ["--stdin", "-r", "-U0", "--relative", "--no-textconv", "--no-ext-diff", "--diff-filter=M"]
    form = "--format=%x01%H %ct %s%n%w(0,1,1)%b"
    paths = [f"*{suffix}" for suffix in LANGUAGES]
    given = "".join(f"{id}\n" for id in ids).encode()
    with git.reading(root, *settings, "diff-tree", *options, form, "--", *paths, given=given) as lines:
        yield from commits_in(lines)


def commits_in(lines: Iterable[bytes]) -> Iterator[_Row]:
    header, body, path, changes = list[str](), b"", "", dict[Key, None]()
    heading: bytes | None = None  # of a hunk that has not yet been put down to a definition
    has_code = False  # a comment or a decorator is mostly about the definition below, which git does not name

    def note(match: re.Match[bytes] | None) -> None:
        if match and path and len(changes) < _MOST_CHANGES:
            changes[path, match[match.lastindex or 0].decode()] = None

    def row() -> _Row:
        message = f"{header[2]} {header[2]} {body.decode(errors='replace')}" if changes else ""
        return header[0], int(header[1] or 0), message, json.dumps(list(changes))

    for line in lines:
        if line.startswith((b"+", b"-")):
            if line.startswith(b"+++ b/") and not path:
                if is_source(named := line[6:].rstrip(b"\t\n").decode(errors="replace")):
                    path = named
                    changes.update({(path, ""): None} if len(changes) < _MOST_CHANGES else {})
            # A hunk that defines a function is about that one, and not the one above it that git names.
            elif b"(" in line and (defined := _DEFINING.match(line[:300])):
                note(defined)
                heading = None
            has_code = has_code or not _NO_CODE.match(line)
            continue
        if heading and has_code:
            note(_NAMED.search(heading))
        has_code = False
        heading = line[:300].partition(b" @@")[2] if line.startswith(b"@@") else None
        if line.startswith(b"\x01"):
            if header:
                yield row()
            header, body, path, changes = line[1:500].decode(errors="replace").split(" ", 2), b"", "", {}
        elif line.startswith(b"diff "):
            path = ""
        elif line.startswith(b" ") and len(body) < 300:
            body += line[:300]
    if heading and has_code:
        note(_NAMED.search(heading))
    if header:
        yield row()
