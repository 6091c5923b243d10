"""Which of a repository's files an import means. No build file is run, so layouts are recognised by their shape."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from posixpath import dirname, join

from actors.code.languages import LANGUAGES, language_of

_SCRIPT_SUFFIXES = [suffix for suffix, language in LANGUAGES.items() if language.family == "script"]
_SCRIPT_ENDINGS = [
    "",
    *(f"{index}{suffix}" for index in ("", "/index") for suffix in [*_SCRIPT_SUFFIXES, ".tsx", ".d.ts"]),
]
_SEPARATORS = {"python": ".", "java": ".", "rust": "::"}


def family_of(path: str) -> str:
    return language.family if (language := language_of(path)) else ""


def nearness(one: str, other: str) -> int:
    """How many folders they share."""
    folders = zip(one.split("/")[:-1], other.split("/")[:-1], strict=False)
    return sum(takewhile(bool, (ours == theirs for ours, theirs in folders)))


class Modules:
    def __init__(self, paths: Iterable[str], go_modules: dict[str, bytes]) -> None:
        self._paths = set(paths)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self._paths):
            folder, _, name = path.rpartition("/")
            self._by_name[name].append(path)
            self._by_folder[folder].append(path)
        named = ((re.search(rb'^module\s+"?([^\s"]+)', text, re.MULTILINE), path) for path, text in go_modules.items())
        self._go = sorted(((name[1].decode(errors="replace"), dirname(path)) for name, path in named if name))[::-1]

    def files(self, importer: str, module: str) -> list[str]:
        """One file, or those of a Go or Java package. None if the module is not the repository's."""
        found: list[str] = getattr(self, f"_{family_of(importer)}_files")(importer, module)
        return found

    def submodule(self, importer: str, module: str, name: str) -> list[str]:
        """For an imported name that may be a file of its own."""
        if not (name and (separator := _SEPARATORS.get(family_of(importer)))):
            return []
        return self.files(importer, module + separator * (not module.endswith(separator)) + name)

    def _first(self, *paths: str) -> list[str]:
        return [path for path in map(posixpath.normpath, paths) if path in self._paths][:1]

    def _ending(self, importer: str, *ends: str) -> list[str]:
        """The files whose paths end so, nearest first."""
        named = ((path, end) for end in ends for path in self._by_name.get(end.rpartition("/")[2], ()))
        found = [path for path, end in named if f"/{path}".endswith(f"/{end}")]
        return sorted(found, key=lambda path: (-nearness(path, importer), len(path)))

    def _python_files(self, importer: str, module: str) -> list[str]:
        stem = module.lstrip(".").replace(".", "/")
        if dots := len(module) - len(module.lstrip(".")):
            stem = join(dirname(importer), *[".."] * (dots - 1), stem)
            return self._first(join(stem, "__init__.py"), f"{stem}.py")
        for path in self._ending(importer, f"{stem}/__init__.py", f"{stem}.py"):
            top = path[: path.rindex(stem, 0, len(path.removesuffix("/__init__.py").removesuffix(".py")))]
            # `import json` does not mean some/package/json.py, nor a far folder's script.
            is_on_path = importer.startswith(top) or not top or top.endswith(("src/", "lib/"))
            is_package = f"{top}{stem.partition('/')[0]}/__init__.py" in self._paths
            if (not top or f"{top}__init__.py" not in self._paths) and (is_on_path or is_package):
                return [path]
        return []

    def _go_files(self, importer: str, module: str) -> list[str]:
        for name, folder in self._go:
            if f"{module}/".startswith(f"{name}/"):
                inside = self._by_folder.get(join(folder, module[len(name) + 1 :]).rstrip("/"), ())
                return [path for path in inside if path.endswith(".go") and not path.endswith("_test.go")]
        return []

    def _script_files(self, importer: str, module: str) -> list[str]:
        if not module:
            return [importer]
        stems = dict.fromkeys([module, re.sub(r"\.[cm]?jsx?$", "", module)])  # TypeScript imports x.ts as x.js
        choices = [stem + ending for stem in stems for ending in _SCRIPT_ENDINGS]
        if module.startswith("."):
            return self._first(*(join(dirname(importer), choice) for choice in choices))
        if module.startswith(("@/", "~/")):
            return self._ending(importer, *(choice[2:] for choice in choices))[:1]
        return self._first(*choices) if "/" in module else []

    def _java_files(self, importer: str, module: str) -> list[str]:
        stem = module.replace(".", "/")
        if found := self._ending(importer, f"{stem}.java"):
            return found[:1]
        folders = [folder for folder in self._by_folder if folder == stem or folder.endswith(f"/{stem}")]
        return [path for folder in folders for path in self._by_folder[folder] if path.endswith(".java")]

    def _c_files(self, importer: str, module: str) -> list[str]:
        return self._first(join(dirname(importer), module)) or self._ending(importer, module)[:1]

    def _rust_files(self, importer: str, module: str) -> list[str]:
        first, *rest = parts = module.split("::")
        is_top = importer.endswith(("/mod.rs", "/lib.rs", "/main.rs")) or importer in ("lib.rs", "main.rs")
        here = dirname(importer) if is_top else importer.removesuffix(".rs")
        if first == "crate":
            here, parts = dirname(importer), rest
            while here and not self._first(join(here, "lib.rs"), join(here, "main.rs")):
                here = dirname(here)
        elif first in ("self", "super"):
            while parts and parts[0] in ("self", "super"):
                here, parts = dirname(here) if parts[0] == "super" else here, parts[1:]
        elif not self._first(join(here, f"{first}.rs"), join(here, first, "mod.rs")):
            names = (first, first.replace("_", "-"), *first.split("_", 1)[1:])  # grep_cli may lie in crates/cli
            if not (crates := self._ending(importer, *(f"{name}/src/lib.rs" for name in names))):
                return []
            here, parts = dirname(crates[0]), rest
        stem = join(here, *parts)
        tops = () if parts else (join(stem, "lib.rs"), join(stem, "main.rs"))
        return self._first(f"{stem}.rs", join(stem, "mod.rs"), *tops)
