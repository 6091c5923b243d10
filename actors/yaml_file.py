"""YAML as people write it, into pydantic models, with every fault traced to its line.

Scalars stay text until a model reads them, so that YAML 1.1 cannot turn the key `0123` into 83, or `no` into False.
"""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from actors.spelling import canonical

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 100_000  # Counted with aliases expanded, as is the next.
MAX_CHARACTERS = 4_000_000
_TOO_DEEP = f"nests deeper than {MAX_DEPTH} levels."
_TOO_MUCH = f"expands to over {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters. Split it, or use fewer aliases."
_EXPLAINED_BYTES = 50_000  # The parser that explains a fault well takes half a second for that much.
_NO_BREAK = "\N{NO-BREAK SPACE}"
_RETYPE = " It holds a no-break space, as text copied from a web page does: retype the spaces."
_SECRET = re.compile(r"(key|token|url)$")  # A fault is logged, so it quotes no such value.

KeyPath = tuple[str, ...]


class FileFault(Exception):
    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}" if line else f"{path}: {cause}")
        self.path, self.line, self.cause = path, line, cause


@dataclass
class Document:
    path: Path
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    free: str | None = None

    def line_of(self, keys: Iterable[object]) -> int | None:
        """The line of that key, or of the nearest one above it that the file has."""
        path = tuple(map(canonical, keys))
        return next((self.lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in self.lines), None)


def faults_in(error: ValidationError) -> Iterator[tuple[KeyPath, str]]:
    """Each fault's key and its cause in plain words. A validator names a key below its model in `ctx["key"]`."""
    for fault in error.errors():
        keys = tuple(map(str, fault["loc"]))
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if below := fault.get("ctx", {}).get("key"):
            keys += tuple(below.split("."))
        elif fault["type"] in ("model_type", "dict_type"):
            cause = "should hold `key: value` lines, indented below it"
            cause += f".{_RETYPE}" if isinstance(fault["input"], str) and _NO_BREAK in fault["input"] else ""
        elif fault["type"] == "missing":
            cause = "is missing; add it"
        elif fault["type"] != "value_error" and isinstance(fault["input"], str) and not _SECRET.search("".join(keys)):
            cause = f"{cause.partition(', unable to')[0]}, not {fault['input'][:60]!r}"
        yield keys, cause


def read_documents(path: Path) -> list[Document]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FileFault(path, None, f"is over {MAX_BYTES >> 20} MiB. Split it or trim it.")
        return parse_documents(path.read_bytes(), path)
    except OSError as error:
        raise FileFault(path, None, f"cannot be read: {error.strerror}.") from None


def _compose(content: bytes, path: Path, loader: Any) -> list[yaml.Node]:
    """Counted first: deep nesting overflows libyaml's stack, and a node takes hundreds of times its text's room."""
    depth = values = 0
    for event in yaml.parse(content, loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        values += isinstance(event, yaml.NodeEvent)
        if depth > MAX_DEPTH + 1 or values > 2 * MAX_VALUES:  # Here a key counts too.
            line = event.start_mark.line + 1 if event.start_mark else None
            raise FileFault(path, line, _TOO_DEEP if depth > MAX_DEPTH else _TOO_MUCH)
    return list(yaml.compose_all(content, loader))


def _roots(content: bytes, path: Path) -> list[yaml.Node]:
    """libyaml is ten times faster, but its errors say less, and PyYAML can be built without it."""
    try:
        return _compose(content, path, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        if len(content) > _EXPLAINED_BYTES or "Unicode character escape" in str(error):  # The other lets that through.
            raise
    return _compose(content, path, yaml.SafeLoader)


@dataclass
class _Budget:
    values: int = MAX_VALUES
    characters: int = MAX_CHARACTERS

    def spend(self, node: yaml.Node) -> bool:
        texts = [key for key, _ in node.value] if isinstance(node, yaml.MappingNode) else [node]
        self.values -= 1
        self.characters -= sum(len(each.value) for each in texts if isinstance(each, yaml.ScalarNode))
        return self.values >= 0 and self.characters >= 0


def _typed(node: yaml.ScalarNode) -> Any:
    """A flag or a number where JSON has one for it, and otherwise the text."""
    if node.tag.endswith((":bool", ":int", ":float")):
        with suppress(ValueError, LookupError):
            if -(2**63) <= (value := yaml.constructor.SafeConstructor().construct_object(node)) < 2**64:
                return value
            return value if isinstance(value, float) and math.isfinite(value) else node.value
    return node.value


def parse_documents(content: bytes, path: Path, free: str | None = None) -> list[Document]:
    """No model reads what is below the top-level key `free`, so there numbers are numbers and keys are exact."""
    try:
        roots = _roots(content, path)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        advice = " Indent with spaces, not tabs." if r"'\t'" in str(error.problem) else ""
        advice += _RETYPE if _NO_BREAK.encode() in content else ""
        problem = re.sub(
            r"(alias|handle) '.*", r"\1. Put quotes round a value that begins with * or !", str(error.problem)
        )
        raise FileFault(path, mark.line + 1 if mark else None, f"is not YAML: {problem}.{advice}") from None
    except yaml.YAMLError:
        raise FileFault(path, None, "is not plain text in UTF-8. Save it as UTF-8.") from None
    budget = _Budget()
    documents = [Document(path, lines={(): root.start_mark.line + 1}, free=free) for root in roots]
    for document, root in zip(documents, roots, strict=True):
        document.data = _plain(root, (), document, budget, 0)
    return [document for document in documents if document.data is not None]


def _plain(node: yaml.Node, keys: KeyPath, document: Document, budget: _Budget, depth: int) -> Any:
    def fault(at: yaml.Node, cause: str) -> FileFault:
        return FileFault(document.path, at.start_mark.line + 1, cause)

    def below(key: object, at: yaml.Node, child: yaml.Node) -> Any:
        document.lines[*keys, canonical(key)] = at.start_mark.line + 1
        return _plain(child, (*keys, canonical(key)), document, budget, depth + 1)

    if depth > MAX_DEPTH or not budget.spend(node):
        raise fault(node, _TOO_DEEP if depth > MAX_DEPTH else _TOO_MUCH)
    if node.tag.startswith("!") and isinstance(node, yaml.ScalarNode):  # Or `auth_key: !abc` would be no key at all.
        raise fault(node, "YAML takes a word that begins with ! for a tag. Put quotes round the value.")
    is_free = keys[:1] == (document.free,)
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else _typed(node) if is_free else node.value
    if isinstance(node, yaml.SequenceNode):
        return [below(index, item, item) for index, item in enumerate(node.value)]
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    seen: set[str] = set()
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise fault(key, "a key must be a plain word.")
        if key.tag.endswith(":merge"):
            for source in reversed(value.value if isinstance(value, yaml.SequenceNode) else [value]):
                if not isinstance(source, yaml.MappingNode):
                    raise fault(source, "`<<` takes a mapping.")
                merged |= _plain(source, keys, document, budget, depth + 1)
        elif key.value in own if is_free else canonical(key.value) in seen:
            raise fault(key, f"{'.'.join((*keys, key.value))} is given twice. Keep one.")
        else:
            seen.add(canonical(key.value))
            own[key.value] = below(key.value, key, value)
    return merged | own
