"""Definitions and the calls between them, in one state of the index.

The index holds each call as it was written. What it means is worked out here, when asked, so no stored row
depends on another file.
"""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from posixpath import basename, dirname
from typing import NamedTuple

from actors.code.languages import DEFAULT, EXPORTS, GO_MODULE, SELF, SUPER, UNKNOWN
from actors.code.modules import Modules, family_of
from actors.code.store import Symbol

_MOST_HOPS = 5  # through re-exports, or up through base classes
_CONSTRUCTORS = ("__init__", "constructor")


class Call(NamedTuple):
    name: str
    line: int
    targets: list[Symbol]  # the candidates, unless it is resolved
    resolved: bool  # by scopes, imports and declared types, and not by its name alone


class Caller(NamedTuple):
    symbol: Symbol
    call: Call


class Imported(NamedTuple):
    alias: str
    module: str
    name: str
    line: int


class _Meaning(NamedTuple):
    symbols: tuple[Symbol, ...] = ()
    files: tuple[str, ...] = ()  # of a module
    is_outside: bool = False


_NOTHING = _Meaning()


class Graph:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.named, self.imports, self.in_file = cache(self._named), cache(self._imports), cache(self._in_file)
        self._meaning, self._resolve = cache(self._find_meaning), cache(self._find_targets)
        self._top_level, self._by_name = cache(self._find_top_level), cache(self._find_by_name)
        self._files = cache(lambda importer, module: self.modules.files(importer, module))

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The number of definitions in each file."""
        return dict(self._db.execute("SELECT path, count FROM files WHERE count"))

    @cached_property
    def paths(self) -> list[str]:
        return list(self.sizes)

    @cached_property
    def modules(self) -> Modules:
        query = (
            "SELECT path, source FROM sources WHERE path IN (SELECT path FROM files WHERE NOT count AND path LIKE ?)"
        )
        return Modules(self.paths, dict(self._db.execute(query, (f"%{GO_MODULE}",))))

    def _symbols(self, condition: str, *values: object) -> list[Symbol]:
        return list(map(Symbol._make, self._db.execute(f"SELECT * FROM symbols WHERE {condition}", values)))

    def by_ids(self, ids: Iterable[int]) -> list[Symbol]:
        return self._symbols("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def named_in_any_case(self, name: str) -> list[Symbol]:
        found = self._symbols("name = ? COLLATE NOCASE AND kind != 'module'", name)
        return sorted(found, key=lambda each: each.place)

    def _named(self, name: str) -> list[Symbol]:
        return [each for each in self.named_in_any_case(name) if each.name == name]

    def _in_file(self, path: str) -> list[Symbol]:
        """The module first."""
        span = self._db.execute("SELECT first, first + count FROM files WHERE path = ?", (path,)).fetchone()
        return self._symbols("id >= ? AND id < ?", *span) if span else []

    def at(self, path: str, name: str) -> list[Symbol]:
        return self._symbols("name = ?1 COLLATE NOCASE AND name = ?1 AND path = ?2", name, path)

    def _imports(self, path: str) -> list[Imported]:
        rows = self._db.execute("SELECT alias, module, name, line FROM imports WHERE path = ? ORDER BY line", (path,))
        return list(map(Imported._make, rows))

    def imported_files(self, path: str, imported: Imported) -> list[str]:
        return self.modules.submodule(path, imported.module, imported.name) or self._files(path, imported.module)

    def source(self, symbol: Symbol) -> tuple[int, str]:
        """Its first line's number, and its text from the start of that line."""
        (source,) = self._db.execute("SELECT source FROM sources WHERE path = ?", (symbol.path,)).fetchone()
        start = source.rfind(b"\n", 0, symbol.start) + 1
        return source.count(b"\n", 0, start) + 1, source[start : symbol.end].decode(errors="replace")

    def calls(self, symbol: Symbol) -> list[Call]:
        """Those that may lead into the repository, in the order of the text."""
        query = "SELECT name, receiver, line FROM calls WHERE symbol = ? ORDER BY line, name, receiver"
        return [call for row in self._db.execute(query, (symbol.id,)) if (call := self._call(symbol, *row)).targets]

    def callers(self, symbol: Symbol, *, tests: bool, most: int) -> list[Caller]:
        """Resolved ones first. It looks at the `most` nearest calls of that name."""
        names = {symbol.name, *([symbol.owner.rpartition(".")[2]] if symbol.name in _CONSTRUCTORS else [])}
        renamed = "SELECT DISTINCT alias FROM imports WHERE name = ? AND alias != name AND name != ''"
        if not symbol.owner and symbol.name != DEFAULT:
            names.update(alias for (alias,) in self._db.execute(renamed, (symbol.name,)))
        if names & {DEFAULT, EXPORTS} and family_of(symbol.path) == "script":
            names.update(self._default_aliases(symbol.path))
        rows = self._db.execute(
            """SELECT symbols.*, calls.name, receiver, calls.line FROM calls JOIN symbols ON id = symbol
            WHERE calls.name IN (SELECT value FROM json_each(?1)) AND is_test = ?2
            ORDER BY path != ?3, instr(path, ?4) != 1, path, calls.line, start, receiver LIMIT ?5""",
            (json.dumps(sorted(names)), tests, symbol.path, dirname(symbol.path), most),
        )
        found = []
        for *columns, name, receiver, line in rows:
            call = self._call(caller := Symbol._make(columns), name, receiver, line)
            builds_it = symbol.name in _CONSTRUCTORS and any(_is_member(symbol, each) for each in call.targets)
            if caller != symbol and (builds_it or symbol in call.targets):
                found.append(Caller(caller, call))
        found.sort(key=lambda each: (not each.call.resolved, len(each.call.targets)))
        return list({each.symbol.id: each for each in reversed(found)}.values())[::-1]

    def _default_aliases(self, path: str) -> list[str]:
        """What other scripts call this one's default export, or the whole of it."""
        stem = basename(path.rpartition(".")[0].removesuffix("/index"))
        query = """SELECT path, module, alias FROM imports
            WHERE name IN (?, '') AND alias != name AND (instr(module, ?) OR rtrim(module, './') = '')"""
        rows = self._db.execute(query, (DEFAULT, stem))
        return [alias for importer, module, alias in rows if path in self._files(importer, module)]

    def most_used(self, most: int) -> list[Symbol]:
        """By the number of callers of a name, shared among the definitions that have it."""
        rows = self._db.execute(
            """WITH used AS (SELECT name, total(iif(receiver = ?, 0.1, 1)) AS times FROM calls GROUP BY name),
                defined AS (SELECT name, count(*) AS times FROM symbols GROUP BY name)
            SELECT symbols.* FROM symbols JOIN defined USING (name) LEFT JOIN used USING (name)
            WHERE kind IN ('function', 'class') AND NOT is_test
            ORDER BY used.times * iif(owner = '', 1, 0.25) / defined.times DESC, path, start LIMIT ?""",
            (UNKNOWN, most),
        )
        return list(map(Symbol._make, rows))

    def _call(self, caller: Symbol, name: str, receiver: str, line: int) -> Call:
        owner = caller.qualified if caller.kind == "class" else caller.owner
        targets, resolved = self._resolve(caller.path, owner, name, receiver)
        if not (resolved or caller.is_test):
            targets = [each for each in targets if not each.is_test]
        return Call(name, line, targets, resolved)

    def _find_targets(self, path: str, owner: str, name: str, receiver: str) -> tuple[list[Symbol], bool]:
        family, found = family_of(path), _NOTHING
        if receiver in (SELF, SUPER) or (family == "java" and not receiver):
            found = self._method(path, owner, name, _MOST_HOPS, inherited=receiver == SUPER)
        if not receiver and not found.symbols:
            found = self._meaning(path, name, _MOST_HOPS)
        elif receiver not in (SELF, SUPER, UNKNOWN, ""):
            found = self._member(self._dotted(path, receiver), name)
        if found.symbols or found.is_outside:
            return list(found.symbols), True
        if not receiver and family in ("python", "go"):  # a built-in or a local variable
            return [], False
        candidates = self._by_name(family, name, bool(receiver) or family == "java")
        return candidates, family == "c" and len(candidates) == 1  # the linker has no other choice

    def _find_by_name(self, family: str, name: str, is_member: bool) -> list[Symbol]:
        return [
            each
            for each in self.named(name)
            if bool(each.owner) == is_member and family_of(each.path) == family
            if not (family == "c" and each.path.endswith(".c") and each.signature.startswith(("static", "#")))
        ]

    def _find_top_level(self, name: str) -> dict[str, tuple[Symbol, ...]]:
        found: dict[str, tuple[Symbol, ...]] = {}
        for each in self.named(name):
            if not each.owner or (each.kind == "class" and each.path.endswith(".java")):
                found[each.path] = (*found.get(each.path, ()), each)
        return found

    def _find_meaning(self, path: str, name: str, hops: int) -> _Meaning:
        """What a bare name stands for in a file."""
        defined, family = self._top_level(name), family_of(path)
        if path in defined or not hops or family == "c":
            return _Meaning(defined.get(path, ()))
        for each in self.imports(path):
            if each.alias == name:
                return self._follow(path, each, hops - 1)
        if family in ("go", "java"):
            beside = [file for file in defined if _package(file) == _package(path) and family_of(file) == family]
            if beside:
                return _Meaning(tuple(symbol for file in beside for symbol in defined[file]))
        for each in self.imports(path) if defined else ():
            if each.alias == "*" and (found := self._inside(self._files(path, each.module), name, hops - 1)).symbols:
                return found
        return _NOTHING

    def _inside(self, files: Iterable[str], name: str, hops: int) -> _Meaning:
        files, defined = list(files), self._top_level(name)
        if own := tuple(symbol for file in files for symbol in defined.get(file, ())):
            return _Meaning(own)
        can_pass_on = files and family_of(files[0]) not in ("go", "java")
        return self._meaning(files[0], name, hops) if can_pass_on else _NOTHING

    def _follow(self, path: str, imported: Imported, hops: int) -> _Meaning:
        files = self._files(path, imported.module)
        if imported.name:
            submodule = self.modules.submodule(path, imported.module, imported.name)
            if family_of(path) == "java":
                members = (each for each in self.named(imported.name) if each.path in (submodule or files))
                return _Meaning(tuple(each for each in members if not submodule or not each.owner), (), not files)
            found = self._inside(files, imported.name, hops)
            if imported.name == DEFAULT and not found.symbols:
                found = self._whole_export(files, imported.alias, hops)
            if found != _NOTHING and (found.symbols or not submodule):
                return found
            return _Meaning(files=tuple(submodule), is_outside=not (files or submodule))
        exported = self._whole_export(files, imported.alias, hops).symbols if family_of(path) == "script" else ()
        return _Meaning(exported, tuple(files), not files)

    def _whole_export(self, files: list[str], alias: str, hops: int) -> _Meaning:
        """One that is wrapped, as in `memo(View)`, or assigned to `module.exports`, mostly keeps its name."""
        assigned = self._inside(files, EXPORTS, hops)
        return assigned if assigned.symbols else self._inside(files, alias, hops)

    def _dotted(self, path: str, receiver: str) -> _Meaning:
        if (whole := self._meaning(path, receiver, _MOST_HOPS)) != _NOTHING:  # as after `import a.b`
            return whole
        first, *rest = re.split(r"\.|::", receiver)
        found = self._meaning(path, first, _MOST_HOPS)
        if found == _NOTHING and family_of(path) == "rust":
            is_standard = first in ("std", "core", "Vec", "String", "Box", "Option", "Result", "Default")
            found = _Meaning(files=tuple(self._files(path, first)), is_outside=is_standard)
        for name in rest:
            found = self._member(found, name)
        return found

    def _member(self, holder: _Meaning, name: str) -> _Meaning:
        for each in holder.symbols:
            if (found := self._method(each.path, each.qualified, name, _MOST_HOPS)).symbols:
                return found
        if not holder.files:
            return _Meaning(is_outside=holder.is_outside)
        if (found := self._inside(holder.files, name, _MOST_HOPS)) != _NOTHING:
            return found
        file = holder.files[0]
        is_package = file.endswith((".rs", "__init__.py"))
        below = self.modules.submodule(file, "self" if file.endswith(".rs") else ".", name) if is_package else []
        return _Meaning(files=tuple(below))

    def _method(self, path: str, owner: str, name: str, hops: int, *, inherited: bool = False) -> _Meaning:
        if not (owner and hops and self.named(name)):
            return _NOTHING
        if not inherited:
            namesakes = [each for each in self.named(name) if each.owner == owner]
            own = [each for each in namesakes if each.path == path]
            if not own and path.endswith((".go", ".rs")):  # their methods may lie in any file of the package
                own = [each for each in namesakes if dirname(each.path) == dirname(path)]
            if own:
                return _Meaning(tuple(own))
        is_outside = False
        for base in self._bases(path, owner):
            parents = self._dotted(path, base)
            is_outside |= parents.is_outside
            for each in parents.symbols:
                if (found := self._method(each.path, each.qualified, name, hops - 1)).symbols:
                    return found
        return _Meaning(is_outside=is_outside or inherited)

    def _bases(self, path: str, owner: str) -> Iterator[str]:
        for each in self.named(owner.rpartition(".")[2]):
            if each.path == path and each.qualified == owner:
                yield from each.bases.split()


def _is_member(symbol: Symbol, of: Symbol) -> bool:
    return (symbol.path, symbol.owner) == (of.path, of.qualified)


def _package(path: str) -> str:
    return dirname(path).replace("src/test/", "src/main/")
