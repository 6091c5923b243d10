"""One file's definitions, calls and imports. It looks at no other file, so an edit changes only its own rows."""

import pkgutil
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

from actors.code.imports import READERS, Import, text_of
from actors.code.languages import SELF, SUPER, UNKNOWN, Language
from actors.code.selection import is_test

_KINDS = frozenset(["function", "class", "constant", "test", "scope", "tests"])
_WRAPPERS = {
    "decorated_definition", "export_statement", "lexical_declaration", "variable_declaration", "expression_statement",
    "type_declaration", "const_declaration", "var_declaration",
}  # fmt: skip
_LEADERS = frozenset(["comment", "line_comment", "block_comment", "attribute_item", "decorator"])
_SELVES = frozenset(["self", "this", "cls", "Self"])
_PATH = re.compile(r"[\w$]+(?:(?:\.|::)[\w$]+)*")
_TYPE_NAME = re.compile(r"[\w$]+(?=\s*(?:[<\[]|$))")
_ARGUMENTS = re.compile(r"<.*?>|\[.*?\]|\w+\s*=\s*[\w.]+|\bimplements\b.*|\bextends\b", re.DOTALL)
_CALL_IN_MACRO = re.compile(rb'"(?:[^"\\]|\\.)*"|(?:\b(\w+)(?:\.|::)|(\.))?\b(\w+)\(')
_COMMENT_MARKS = re.compile(r"^[ \t]*(?:/\*+|\*+(?!/)|//[/!]?|#+)|\*+/|</?\w{1,6}>", re.MULTILINE)
_END_OF_SUMMARY = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s|\n\s*(?:\n|[@:]\w)")
_NOISE = re.compile(r"(?:^|\s)(?:#|//) .*|/\*.*?\*/|^(?:\s*@\w+(?:\(.*?\))?)+")
_FRESH_START = re.compile(rb"\n\n(?=(?:(?://|#|@).*\n){0,30}(?:def|async def|class|func|type) )")
_LONGEST = 300
# Processor time for a file, and for each MB: twenty times the usual. Unclosed brackets or comments can take hours.
PATIENCE_S, PATIENCE_S_A_MB = 1, 10
_CHUNK = 16_384


@dataclass(slots=True)
class Definition:
    kind: str  # function, class, constant, or module for the rest of the file
    name: str
    owner: str
    line: int
    start: int  # in bytes, with its comments and decorators
    end: int
    is_test: bool
    signature: str = ""
    summary: str = ""
    bases: str = ""
    calls: dict[tuple[str, str], int] = field(default_factory=dict)  # the line of each (name, receiver)
    inner: list["Definition"] = field(default_factory=list)

    @property
    def qualified(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    def own_text(self, source: bytes) -> bytes:
        """Without the definitions inside it."""
        edges = [self.start, *(edge for each in self.inner for edge in (each.start, each.end)), self.end]
        return b" ".join(source[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


class Extracted(NamedTuple):
    definitions: list[Definition]  # the module first
    imports: dict[Import, int]  # with the line of each


@cache
def _tools(language: Language) -> tuple[tree_sitter.Language, tree_sitter.Query]:
    grammar = tree_sitter.Language(pkgutil.resolve_name(language.grammar)())
    return grammar, tree_sitter.Query(grammar, language.query)


def _root(parser: tree_sitter.Parser, source: bytes, is_late: Callable[[], bool]) -> Iterator[Node]:
    """Only a parse that reads by callback can be cut short. The second reuses its tree, whose text is slow to get."""
    if len(source) <= _CHUNK:
        yield parser.parse(source).root_node
    elif (tree := parser.parse(lambda at, _: b"" if is_late() else source[at : at + _CHUNK])) and not is_late():
        yield parser.parse(source, tree).root_node


def _parsed(source: bytes, grammar: tree_sitter.Language, family: str, is_late: Callable[[], bool]) -> Iterator[Node]:
    """In Python and Go an open bracket swallows the rest of the file, so a broken file is parsed in pieces."""
    if not (root := next(_root(tree_sitter.Parser(grammar), source, is_late), None)):
        return
    cuts = list[int]()
    if root.has_error and family in ("python", "go"):
        broken = [root] if root.is_error else [each for each in root.children if each.has_error]
        cuts = [cut.end() for each in broken for cut in _FRESH_START.finditer(source, each.start_byte, each.end_byte)]
    if not cuts:
        yield root
        return
    row = 0
    for start, end in pairwise([0, *cuts, len(source)]):
        first_row, row = row, row + source.count(b"\n", start, end)
        piece = tree_sitter.Range((first_row, 0), (row + 1, 0), start, end)
        yield from _root(tree_sitter.Parser(grammar, included_ranges=[piece]), source, is_late)


def extract(path: str, source: bytes, language: Language) -> Extracted:
    grammar, query = _tools(language)
    cursor = tree_sitter.QueryCursor(query)
    cursor.set_max_start_depth(500)  # a query takes quadratic time in the depth
    module = Definition("module", path.rpartition("/")[2], "", 1, 0, len(source), is_test(path))
    imports: dict[Import, int] = {}
    calls: list[tuple[int, int, str, str]] = []
    found: list[tuple[Node, str, dict[str, list[Node]]]] = []
    gives_up = time.thread_time() + PATIENCE_S + PATIENCE_S_A_MB * len(source) / 1e6

    def is_late(at: int = 0) -> bool:
        return time.thread_time() > gives_up

    roots = _parsed(source, grammar, language.family, is_late)
    for _, captures in chain.from_iterable(cursor.matches(root, progress_callback=is_late) for root in roots):
        if "call" in captures:
            node = captures["call"][0]
            receiver = _receiver(captures["receiver"][0]) if "receiver" in captures else ""
            calls.append((node.start_byte, node.start_point[0] + 1, text_of(node), receiver))
        elif "import" in captures:
            node = captures["import"][0]
            for each in READERS[language.family](node):
                imports.setdefault(each, node.start_point[0] + 1)
        elif "tokens" in captures:  # Rust's grammar does not parse a macro's arguments
            node = captures["tokens"][0]
            for before, dot, name in _CALL_IN_MACRO.findall(node.text or b""):
                if name:
                    receiver = before.decode() or UNKNOWN * len(dot)
                    calls.append((node.start_byte, node.start_point[0] + 1, name.decode(), receiver))
        elif kinds := _KINDS.intersection(captures):
            (kind,) = kinds
            found.append((captures[kind][0], kind, captures))
    definitions = _nested(module, found, source, language)
    _share_out(calls, definitions)
    for definition in definitions:
        _apply_declarations(definition, source, language)
    return Extracted(definitions, imports)


def _receiver(node: Node) -> str:
    text = text_of(node) if node.end_byte - node.start_byte < 100 else ""
    if text in _SELVES:
        return SELF
    if text == SUPER or (text == "super" and text_of(node.next_sibling) != "::"):
        return SUPER
    return text if _PATH.fullmatch(text) else UNKNOWN


def _nested(
    module: Definition, found: list[tuple[Node, str, dict[str, list[Node]]]], source: bytes, language: Language
) -> list[Definition]:
    """What is defined inside a function is part of that function."""
    definitions, around = [module], [module]
    for node, kind, captures in sorted(found, key=lambda each: (each[0].start_byte, each[1] == "constant")):
        while node.start_byte >= around[-1].end and len(around) > 1:
            around.pop()
        parent, name = around[-1], _name(kind, captures)
        if parent.kind == "function" or not name or (parent.name == name and parent.kind == kind):
            continue
        if kind == "constant" and (name == "_" or source.find(b"require(", node.start_byte, node.end_byte) >= 0):
            continue
        owner = parent.qualified if parent.kind in ("class", "scope", "constant") else ""
        if "owner" in captures:
            owner = _type_name(text_of(captures["owner"][0]).removesuffix(".prototype"))
            owner = "" if owner in ("exports", "module", "this") else owner
        start, comment = _lead(node)
        in_test = parent.is_test or kind in ("test", "tests") or b"test]" in source[start : node.start_byte]
        line = (captures.get("name") or captures["declarator"])[0].start_point[0] + 1
        made = Definition("function" if kind == "test" else kind, name, owner, line, start, node.end_byte, in_test)
        if kind not in ("scope", "tests"):
            body = captures["body"][0] if "body" in captures else None
            made.signature = _signature(source, node, body)
            made.summary = _summary((_docstring(body) if language.family == "python" else "") or comment)
            if "bases" in captures:
                made.bases = " ".join(_PATH.findall(_ARGUMENTS.sub("", text_of(captures["bases"][0]))))
            holder = next(each for each in reversed(around) if each.kind not in ("scope", "tests"))
            made.start = max(start, holder.inner[-1].end if holder.inner else holder.start)
            holder.inner.append(made)
            definitions.append(made)
        around.append(made)
    return definitions


def _name(kind: str, captures: dict[str, list[Node]]) -> str:
    if "declarator" in captures:  # C wraps a name in its pointers and parameters
        node = captures["declarator"][0]
        while inner := node.child_by_field_name("declarator"):
            node = inner
        return text_of(node).strip("()* ")[:_LONGEST]
    name = text_of(captures["name"][0])[:_LONGEST]
    return _type_name(name) if kind == "scope" else " ".join(name.split())


def _type_name(text: str) -> str:
    """`Pool`, of `*db.Pool[T]`."""
    match = _TYPE_NAME.search(text[:_LONGEST])
    return match[0] if match else ""


def _lead(node: Node) -> tuple[int, str]:
    """Where a definition starts with its decorators and comments, and the text of those comments."""
    while (parent := node.parent) and parent.type in _WRAPPERS:
        if parent.named_child_count > 1 and parent.type not in ("decorated_definition", "export_statement"):
            break
        node = parent
    comments = []
    while (before := node.prev_sibling) and before.type in _LEADERS:
        last_row = before.end_point[0] - (before.end_point[1] == 0)
        earlier = before.prev_sibling
        trails = earlier and earlier.end_point[0] == before.start_point[0] and earlier.end_point[1]
        if last_row < node.start_point[0] - 1 or (trails and "comment" in before.type):
            break
        if "comment" in before.type:
            comments.append(text_of(before).rstrip())
        node = before
    return node.start_byte, _COMMENT_MARKS.sub("", "\n".join(reversed(comments))[:2000])


def _docstring(body: Node | None) -> str:
    statement = body.child(0) if body and body.child_count else None
    string = statement.child(0) if statement and statement.type == "expression_statement" else None
    return text_of(string.child(1)).strip("\"'") if string and string.type == "string" else ""


def _summary(doc: str) -> str:
    return " ".join(_END_OF_SUMMARY.split(doc[:2000].strip(), 1)[0].split())[:_LONGEST]


def _signature(source: bytes, node: Node, body: Node | None) -> str:
    text = source[node.start_byte : min(body.start_byte if body else node.end_byte, node.start_byte + 2000)]
    lines = text.decode(errors="replace") if body else text.partition(b"\n")[0].decode(errors="replace")
    flat = " ".join(_NOISE.sub("", lines).split()).replace("( ", "(").replace(", )", ")").replace(" )", ")")
    return flat.removesuffix("=>").rstrip(" {:;\\")[:_LONGEST]


def _share_out(calls: list[tuple[int, int, str, str]], definitions: list[Definition]) -> None:
    """Gives each call to the innermost definition around it."""
    waiting, around = definitions[:0:-1], definitions[:1]
    for at, line, name, receiver in sorted(calls):
        while waiting and waiting[-1].start <= at:
            around.append(waiting.pop())
        while around[-1].end <= at and len(around) > 1:
            around.pop()
        around[-1].calls.setdefault((name, receiver), line)


def _apply_declarations(definition: Definition, source: bytes, language: Language) -> None:
    """Replaces a receiver by its declared type, and drops calls of a parameter."""
    if definition.kind != "function" or not definition.calls:
        return
    text = definition.signature
    parameters = set(re.findall(r"[(,] ?\**(\w+)(?=[ ,:=)])", text)) if language.family != "java" else set()
    if language.family == "java":
        text = source[definition.start : definition.end].decode(errors="replace")
    types: dict[str, str] = {}
    for match in re.finditer(language.typed, text):
        if types.setdefault(match["variable"], match["type"]) != match["type"]:
            types[match["variable"]] = UNKNOWN
    calls: dict[tuple[str, str], int] = {}
    for (name, receiver), line in definition.calls.items():
        if receiver != SELF:
            receiver = types.get(receiver, UNKNOWN if receiver in parameters else receiver)
        if receiver or name not in parameters:
            calls.setdefault((name, receiver), line)
    definition.calls = calls
