"""Hashes the user's code as far as reading it can tell: its file, its local imports, the weights it names."""

import ast
import hashlib
import importlib.util
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path

WEIGHTS = re.compile(r"\.(bin|ckpt|engine|gguf|h5|joblib|keras|np[yz]|onnx|pb|pkl|pth?|safetensors|tflite)")


def local_sources(path: Path, module: str) -> dict[Path, bytes]:
    """The file, and every module from beside it that it imports, directly or not."""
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
    """The weight files that the code or its arguments name, directly or through an environment variable."""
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
    """Where a module is. Unlike importlib's `find_spec`, this runs none of its packages."""
    top, *rest = name.split(".")
    spec = PathFinder.find_spec(top, [os.fspath(folder) for folder in folders])
    if installed and not (spec and spec.origin):
        spec = importlib.util.find_spec(top) or spec
    for part in rest:
        if spec is None or spec.submodule_search_locations is None:
            return None
        # A namespace package's path object recomputes itself from sys.path; its present list is wanted.
        found = spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(getattr(found, "_path", found)))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def nodes_of(source: bytes) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # a compiled module, or an error that importing it will report
        return []


def imported(nodes: Iterable[ast.AST], package: tuple[str, ...]) -> Iterator[str]:
    """Every module that the imports may run, their packages included."""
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
    """The weight files that a string names, as a file or as their folder."""
    if not text.strip("./\\ "):
        return []
    found: list[Path] = []
    for path in {Path(text).absolute(), beside / text}:
        try:
            candidates = list(path.iterdir()) if path.is_dir() else [path]
            found += [file for file in candidates if WEIGHTS.fullmatch(file.suffix) and file.is_file()]
        except (OSError, ValueError):  # most strings are prose, not paths
            continue
    return sorted(found)
