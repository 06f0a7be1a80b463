"""Hashes custom code: a file with its local imports, or one function with the values that it holds."""

import ast
import hashlib
import importlib.util
import inspect
import os
import re
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib.machinery import PathFinder
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from pytest_trust.data.anonymity import short_hash
from pytest_trust.textfiles import file_hash

WEIGHTS = re.compile(r"\.(bin|ckpt|engine|gguf|h5|joblib|keras|np[yz]|onnx|pb|pkl|pth?|safetensors|tflite)")

_DEEPEST = 6
# A changed picture's digest has Pillow's version in it, and numpy's arithmetic does not change.
_ACCOUNTED_FOR = {*sys.stdlib_module_names, "__main__", "PIL", "numpy", "pytest_trust"}


def local_sources(path: Path, module: str) -> dict[Path, bytes]:
    """Reads the file and every local module that it imports, directly or not."""
    depth = module.count(".") + (path.stem == "__init__" and bool(module))
    root = path.parents[depth]
    # Beside an installed package lies every other one; only its own modules count as local.
    only = module.partition(".")[0] if "site-packages" in root.parts else None
    sources: dict[Path, bytes] = {}
    queue = [path]
    while queue:
        file = queue.pop(0)
        if file in sources:
            continue
        sources[file] = file.read_bytes()
        package = file.relative_to(root).parent.parts if file.is_relative_to(root) else ()
        for name in imported(nodes_of(sources[file]), package):
            top = name.partition(".")[0]
            if only in (None, top) and top != "pytest_trust" and (local := module_file(name, [root])):
                queue.append(local)
    return sources


def named_weights(path: Path, sources: Iterable[bytes], arguments: Iterable[str]) -> list[Path]:
    """Lists the weight files that the code or its arguments name, also through an environment variable."""
    texts = set(arguments)
    for source in sources:
        constants = (node.value for node in nodes_of(source) if isinstance(node, ast.Constant))
        texts.update(value for value in constants if isinstance(value, str))
    texts |= {os.environ[name] for name in texts.intersection(os.environ)}
    return [weights for text in sorted(texts) for weights in weight_files(text, path.parent)]


def code_digest(path: Path, module: str, arguments: Iterable[str]) -> str:
    digest, sources = hashlib.sha256(), local_sources(path, module).values()
    for source in sources:
        digest.update(hashlib.sha256(source).digest())
    for weights in named_weights(path, sources, arguments):
        status = weights.stat()
        digest.update(os.fsencode(f"{weights.resolve()} {status.st_size} {status.st_mtime_ns}"))
    return digest.hexdigest()


def module_file(name: str, folders: Sequence[Path], *, installed: bool = False) -> Path | None:
    """Finds a module's file. Unlike importlib's `find_spec`, this runs none of its packages."""
    top, *rest = name.split(".")
    spec = PathFinder.find_spec(top, [os.fspath(folder) for folder in folders])
    if installed and not (spec and spec.origin):
        spec = importlib.util.find_spec(top) or spec
    for part in rest:
        if spec is None or spec.submodule_search_locations is None:
            return None
        # A namespace package's path object recomputes itself from sys.path; its present list is wanted.
        search_path = spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(getattr(search_path, "_path", search_path)))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


@lru_cache(maxsize=32)
def nodes_of(source: bytes) -> Sequence[ast.AST]:
    try:
        return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # a compiled module, or an error that importing it will report
        return []


def imported(nodes: Iterable[ast.AST], package: tuple[str, ...]) -> Iterator[str]:
    """Yields every module that the imports may run, their packages included."""
    for node in nodes:
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            names = [
                [*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names
            ]
        else:
            continue
        for parts in names:
            yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))


def weight_files(text: str, beside: Path) -> list[Path]:
    """Lists the weight files that a string names, as a file or as their folder."""
    if not text.strip("./\\ "):
        return []
    files: list[Path] = []
    for path in {Path(text).absolute(), beside / text}:
        try:
            candidates = list(path.iterdir()) if path.is_dir() else [path]
            files += [file for file in candidates if WEIGHTS.fullmatch(file.suffix) and file.is_file()]
        except (OSError, ValueError):  # most strings are prose, not paths
            continue
    return sorted(files)


@dataclass
class _Reading:
    package: str = ""  # an installed package whose code is hashed like custom code
    read: set[str] = field(default_factory=set)  # the modules that were hashed whole
    unread: set[str] = field(default_factory=set)  # those that count by name, or that a function imports


def code_hash(function: Any, *, read_installed: bool = True) -> str:
    """Hashes a function alike in every process, without comments or layout. Libraries count by name."""
    return short_hash(_state(function, _DEEPEST, _Reading(_package_of(function) if read_installed else "")))


def hash_with_libraries(function: Any) -> str:
    """Hashes a function and its libraries, so that stored answers outlive no change to what it calls."""
    reading = _Reading(_package_of(function))
    digest = short_hash(_state(function, _DEEPEST, reading))
    names, more = [*reading.read, *reading.unread], {}
    for name in names:  # it grows as imports are followed
        top = name.partition(".")[0]
        if top in _ACCOUNTED_FOR or not (file := _file_of(name)):
            continue
        if "site-packages" in file.parts:
            if top not in more:
                more[top] = _installed_files(file, top, with_data=top == reading.package)
            continue
        if name not in reading.read:
            more[name] = file_hash(file)
        package = tuple(name.split(".")[: None if file.stem == "__init__" else -1])
        names += set(imported(nodes_of(file.read_bytes()), package)) - {*names}
    return short_hash(digest, *(more[name] for name in sorted(more))) if more else digest


def _package_of(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__module__", "")).partition(".")[0]


def _file_of(module: str) -> Path | None:
    try:
        return module_file(module, [], installed=True)
    except (ImportError, ValueError):  # a module that was made in memory
        return None


def _installed_files(file: Path, top: str, *, with_data: bool) -> str:
    """Hashes an installed package's files: its version would miss a rebuilt and reinstalled package."""
    installed = (parent for parent in reversed(file.parents) if "site-packages" in parent.parts)
    folder = next((parent for parent in installed if parent.name == top), None)
    files = sorted(folder.rglob("*" if with_data else "*.py")) if folder else [file]
    return short_hash(*(file_hash(path) for path in files if path.is_file() and path.suffix != ".pyc"))


def _state(value: Any, depth: int, reading: _Reading) -> str:
    def of(*parts: Any) -> list[str]:
        return [_state(part, depth - 1, reading) for part in parts] if depth else []

    if isinstance(value, str | bytes | int | float | None):
        return repr(value)
    if isinstance(value, re.Pattern):
        return repr((value.pattern, value.flags))
    if isinstance(value, PurePath):  # its folder differs between machines
        return value.name
    if isinstance(value, set | frozenset):
        return short_hash(*sorted(of(*value)))
    if isinstance(value, list | tuple | Mapping):
        return short_hash(*of(*(value.items() if isinstance(value, Mapping) else value)))
    if isinstance(value, partial):
        return short_hash(*of(value.func, value.args, value.keywords))
    if inspect.ismethod(value) or (inspect.isbuiltin(value) and not inspect.ismodule(value.__self__)):
        return short_hash(value.__name__, *of(value.__self__))
    if inspect.isroutine(value) or isinstance(value, type | ModuleType):
        value = inspect.unwrap(value) if inspect.isroutine(value) else value
        module = value.__name__ if isinstance(value, ModuleType) else str(getattr(value, "__module__", ""))
        if not _is_the_users(value, module.partition(".")[0] == reading.package):
            reading.unread.add(module)
            return str(getattr(value, "__qualname__", value.__name__))
        code, read, inner = _code_of(value)
        reading.unread.update(inner)
        if isinstance(value, ModuleType):
            reading.read.add(module)
        held = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
        defaults = [getattr(value, name, None) for name in ("__defaults__", "__kwdefaults__")]
        return short_hash(code, *of(*held, *defaults, *read))
    if hasattr(value, "tobytes"):
        return short_hash(value.tobytes().hex())
    return short_hash(*of(type(value), getattr(value, "__dict__", None)))


def _is_the_users(definition: Any, in_the_package: bool) -> bool:
    if inspect.isfunction(definition):
        file = definition.__code__.co_filename
    else:
        file = getattr(inspect.getmodule(definition), "__file__", None) or ""
    parts = PurePath(file).parts
    if "site-packages" in parts:
        return in_the_package and file.endswith(".py") and "pytest_trust" not in parts
    return bool(file) and not (
        "pytest_trust" in parts
        or PurePath(file).is_relative_to(PurePath(ast.__file__).parent)
        or file.startswith("<frozen")
    )


def _code_of(definition: Any) -> tuple[str, list[Any], list[str]]:
    """Returns a hash of a definition and the statements it uses, the values they read, and their imports."""
    try:
        lines, first = inspect.findsource(definition)
    except (OSError, TypeError):
        file = Path(getattr(inspect.getmodule(definition), "__file__", None) or "")
        if inspect.isroutine(definition) or not file.is_file():
            return uuid.uuid4().hex, [], []  # it was typed at a prompt, so a change cannot be detected
        return file_hash(file), [], []  # an empty module, or a class that a call made
    statements = ast.parse("".join(lines)).body
    if isinstance(definition, ModuleType):
        return short_hash(*map(ast.unparse, statements)), [], []
    used, read = [next(node for node in statements if (node.end_lineno or 0) > first)], set()
    for statement in used:  # it grows as names are followed
        names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        read |= names - _changed_by(statement)
        used += [node for node in statements if node not in used and read & _changed_by(node)]
    known = getattr(definition, "__globals__", None) or vars(inspect.getmodule(definition))
    defined = {node.name for node in used if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    values = [known[name] for name in sorted(read - defined) if name in known]
    nodes = (node for statement in used for node in ast.walk(statement))
    package = tuple(filter(None, (known.get("__package__") or "").split(".")))
    return short_hash(*map(ast.unparse, used)), values, list(imported(nodes, package))


def _changed_by(statement: ast.stmt) -> set[str]:
    """Returns the names that a top-level statement defines or may alter."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    targets = [
        node.value if isinstance(node, ast.Expr) else node
        for node in ast.walk(statement)
        if isinstance(node, ast.Expr) or isinstance(getattr(node, "ctx", None), ast.Store)
    ]
    return {re.split(r"\W", ast.unparse(target))[0] for target in targets}
