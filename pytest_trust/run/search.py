"""Finding the test files that use the model, without importing any: the others may be slow or broken."""

import ast
import glob
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from pytest_trust.config.options import FIXTURES
from pytest_trust.models.custom.hashing import imported, module_file

_OF_ANOTHER_PROJECT = {".git", "pyvenv.cfg", "conda-meta"}
_SHORT = 1000  # bytes. A shorter installed module is always parsed, since it may re-export fixtures
_NEVER_TESTS = {*sys.stdlib_module_names, "pytest", "_pytest", "pytest_trust"}


@dataclass
class _Source:
    """What a file says about fixtures."""

    asked: set[str] = field(default_factory=set)  # by its tests
    always: set[str] = field(default_factory=set)  # by every test in its reach
    fixtures: dict[str, set[str]] = field(default_factory=dict)  # with those that each asks for
    imports: list[ast.stmt] = field(default_factory=list)


def _strings(call: ast.Call) -> list[str]:
    nodes = (node for child in [*call.args[:1], *call.keywords[:1]] for node in ast.walk(child))
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _calls(node: ast.AST, name: str) -> list[ast.Call]:
    return [
        child
        for child in ast.walk(node)
        if isinstance(child, ast.Call) and getattr(child.func, "attr", "") == name
    ]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for part in ("body", "orelse", "finalbody", "handlers"):
        for child in getattr(node, part, ()):
            yield child
            yield from _statements(child)


def _read(path: Path) -> _Source:
    source, content = _Source(), b""
    try:
        content = path.read_bytes()
        if (
            _is_installed(path)
            and len(content) > _SHORT
            and not re.search(rb"trust_(gate|model)|def model\b", content)
        ):
            return source  # or the search would go through all of torch
        tree = ast.parse(content)
    except (OSError, SyntaxError, ValueError):  # if it may hold a gate, importing it will say what is wrong
        return _Source(asked={name for name in FIXTURES if name.encode() in content})
    for node in ast.walk(tree) if re.search(rb"usefixtures|parametrize", content) else _statements(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            source.imports.append(node)
        elif isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "pytest_plugins":
            names = re.findall(r"'([\w.]+)'", ast.unparse(node.value))
            source.imports.append(ast.Import([ast.alias(name) for name in names]))
        elif isinstance(node, ast.Call) and (method := getattr(node.func, "attr", "")):
            if method == "usefixtures":
                source.asked.update(str(arg.value) for arg in node.args if isinstance(arg, ast.Constant))
            elif method == "parametrize":
                source.fixtures.update({name: set() for name in re.findall(r"\w+", " ".join(_strings(node)))})
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            needs = {arg.arg for arg in (*node.args.args, *node.args.kwonlyargs)}
            if b"getfixturevalue" in content:
                needs.update(name for call in _calls(node, "getfixturevalue") for name in _strings(call))
            marks = " ".join(map(ast.unparse, node.decorator_list))
            if "fixture" not in re.findall(r"\w+", marks):
                source.asked |= needs if node.name.startswith("test") else needs & {*FIXTURES}
                continue
            renamed = re.search(r"\bname='(\w+)'", marks)
            source.fixtures[renamed[1] if renamed else node.name] = needs
            source.always |= needs if "autouse=True" in marks else set()
    return source


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & {*path.parts})


class Search:
    def __init__(
        self, root: Path, setting: Callable[[str], Any], plugins: Mapping[str, str | None], data: Path | None
    ) -> None:
        """`setting` is pytest's `getini`. `plugins` are modules by name, with their files if known."""
        self._root, self._setting, self._data = root, setting, data
        self._read, self._locate = cache(_read), cache(module_file)
        self._imports = cache(self._imported_by)
        self._folders = (root, *(root / entry for entry in setting("pythonpath")))
        files = (file for name, file in plugins.items() if name.partition(".")[0] not in _NEVER_TESTS)
        self._plugins = [path for path in map(Path, filter(None, files)) if path.name != "conftest.py"]
        self._plugins += self._files_of((name for name, file in plugins.items() if not file), root)
        patterns = (str(root / entry) for entry in setting("testpaths"))
        paths = (name for pattern in patterns for name in glob.glob(pattern, recursive=True))  # noqa: PTH207
        self.testpaths = [Path(os.path.normpath(path)) for path in paths]

    def in_the_project(self) -> list[Path]:
        return self.under([self._root, *self.testpaths])

    def under(self, places: Iterable[Path]) -> list[Path]:
        files = dict.fromkeys(file for place in places for file in self._test_files(place))
        return list(filter(self._uses_the_model, files))

    def is_a_test_file(self, path: Path) -> bool:
        return path.suffix == ".py" and any(map(path.match, self._setting("python_files")))

    def _test_files(self, place: Path) -> Iterator[Path]:
        yield from [place] if place.suffix == ".py" and place.is_file() else ()
        left_out, seen = [*self._setting("norecursedirs"), "__pycache__"], set()
        for name, folders, files in os.walk(place, followlinks=True):
            folder = Path(name)
            is_foreign = folder == self._data or not _OF_ANOTHER_PROJECT.isdisjoint([*folders, *files])
            if folder.resolve() in seen or (is_foreign and folder != place):
                folders.clear()
                continue
            seen.add(folder.resolve())
            folders[:] = sorted(sub for sub in folders if not any(fnmatch(sub, rule) for rule in left_out))
            yield from filter(
                self.is_a_test_file, (folder / file for file in sorted(files) if file.endswith(".py"))
            )

    def _uses_the_model(self, path: Path) -> bool:
        conftests = [file for folder in path.parents if (file := folder / "conftest.py").is_file()]
        files = self._with_imports([path])
        sources = [self._read(file) for file in (*files, *self._with_imports(conftests), *self._plugins)]
        asked = {name for file in files for name in self._read(file).asked if name != "model"}
        asked.update(self._setting("usefixtures"), *(source.always for source in sources))
        # Outside a folder of tests, `def test(model, ...)` is likely to be part of a training script.
        folders = {parent.name for parent in path.parents if parent.is_relative_to(self._root)}
        if folders & {"test", "tests", *(Path(entry).name for entry in self._setting("testpaths"))}:
            asked |= self._read(path).asked
        reached = list(asked)
        for name in reached:  # it grows as fixtures are followed
            defined = [source.fixtures[name] for source in sources if name in source.fixtures]
            if name in FIXTURES or (name == "model" and not defined):
                return True
            reached += set().union(*defined) - {*reached}
        return False

    def _with_imports(self, paths: Sequence[Path]) -> list[Path]:
        """Returns the paths and all they import, since tests and fixtures can be imported or inherited."""
        files, seen = list(paths), set(paths)
        for path in files:  # it grows as imports are followed
            files += (new := self._imports(path) - seen)
            seen |= new
        return files

    def _imported_by(self, path: Path) -> set[Path]:
        base = next(parent for parent in path.parents if not (parent / "__init__.py").is_file())
        return self._files_of(imported(self._read(path).imports, path.relative_to(base).parent.parts), base)

    def _files_of(self, modules: Iterable[str], base: Path) -> set[Path]:
        files = set()
        for name in modules:
            if name.partition(".")[0] not in _NEVER_TESTS:
                with suppress(ImportError, ValueError):  # a module that was made in memory
                    files.add(self._locate(name, (base, *self._folders), installed=True))
        return {file for file in files if file and file.suffix == ".py"}
