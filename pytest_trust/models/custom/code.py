"""Finds a custom model's code without running it, and later loads it."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import re
import symtable
import sys
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_trust.errors import ModelError, UsageError, unknown_name
from pytest_trust.models.custom.hashing import code_digest, local_sources, module_file
from pytest_trust.models.debugging import debug
from pytest_trust.models.failures import describe
from pytest_trust.models.timing import loading

ENTRY_POINTS = "pytest_trust.models"
_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"

_last_loaded: dict[Path, bytes] = {}


class UserCodeError(ModelError):
    """The user's code raised. The message has the type, the text and the place."""


@dataclass(frozen=True)
class UserCode:
    name: str  # for messages and reports
    path: Path
    module: str  # empty where the user named a file
    attribute: str
    # What has been loaded and made, so that two kinds of request share one model.
    _held: dict[str, Any] = field(default_factory=dict, compare=False, repr=False, kw_only=True)

    def fingerprint(self, arguments: Iterable[str] = ()) -> str:
        """Hashes the file, its local imports, and weight files that it or `arguments` name."""
        return f"{code_digest(self.path, self.module, arguments)}:{self.attribute}"

    def load(self) -> Any:
        if "loaded" not in self._held:
            if "site-packages" not in self.path.parts:
                _forget_other_code(local_sources(self.path, self.module))
            self._held["loaded"] = self.run()
        return self._held["loaded"]

    def run(self) -> Any:
        """Runs the code and returns the named attribute, or the module if none is named."""
        try:
            with loading(), self.running():
                module = _import_module(self.module) if self.module else _run_file(self.path)
        except UserCodeError as error:
            raise ModelError(f"cannot load {self.name}: {error}") from error
        try:
            return reduce(getattr, filter(None, self.attribute.split(".")), module)
        except AttributeError as error:
            raise UsageError(f"cannot load {self.name}: {error}") from error

    def create(self, keywords: Mapping[str, str]) -> Any:
        """Calls the class or function that makes the model."""
        if "made" not in self._held:
            try:
                with loading(), self.running():
                    self._held["made"] = self.load()(**keywords)
            except UserCodeError as error:
                raise ModelError(f"cannot create {self.name}: {error}") from error
        return self._held["made"]

    def release(self) -> None:
        self._held.clear()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Turns whatever the code raises into a UserCodeError, `sys.exit(0)` and `pytest.skip()` included."""
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            debug(error)
            raise UserCodeError(describe(error) + self._place(error)) from error

    def _place(self, error: BaseException) -> str:
        frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        places = [
            f" ({file.relative_to(self.path.parent).as_posix()}, line {line})"
            for file, line in frames
            if file.is_relative_to(self.path.parent)
            and not file.is_relative_to(Path(__file__).parents[2])
            and "site-packages" not in file.relative_to(self.path.parent).parts
        ]
        return places[-1] if places else ""


@dataclass(frozen=True)
class LiveCode(UserCode):
    """A function or an object in memory. It cannot be fingerprinted, so no other run gets its answers."""

    get: Callable[[], Any]

    @classmethod
    def of(cls, model: Any, name: str = "") -> "LiveCode":
        definition = model if inspect.isroutine(model) or inspect.isclass(model) else type(model)
        file = getattr(sys.modules.get(definition.__module__), "__file__", None)
        return cls(
            name or definition.__name__,
            Path(file or "<input>").resolve(),
            "",
            definition.__qualname__,
            lambda: model,
        )

    def load(self) -> Any:
        return self.get()

    def fingerprint(self, arguments: Iterable[str] = ()) -> str:
        return uuid.uuid4().hex


def entry_point_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINTS).names)


def find_user_code(spec: str) -> UserCode | None:
    """Finds the code of `file.py:name`, `package.module:name` or an entry point; None for any other spec."""
    importlib.invalidate_caches()
    place, _, attribute = spec.rpartition(":")
    if spec.endswith(".py") and not Path(spec).is_dir():
        raise UsageError(f"say which function or class of {spec} is the model: {spec}:NAME.")
    if place.endswith(".py"):
        path = Path(place).expanduser()
        if not path.is_file():
            raise UsageError(f"the model file {place} does not exist.")
        shown = path.name if path.is_absolute() else path.as_posix()
        return _checked(UserCode(f"{shown}:{attribute}", path.resolve(), "", attribute))
    if re.fullmatch(f"{_DOTTED}:{_DOTTED}", spec):
        return _in_module(spec, place, attribute)
    for entry in entry_points(group=ENTRY_POINTS, name=spec):
        return _in_module(spec, entry.module, entry.attr or "")
    return None


def _in_module(name: str, module: str, attribute: str) -> UserCode:
    path = module_file(module, [Path.cwd()], installed=True)
    if path is None:
        raise UsageError(
            f"unknown model {name!r}: there is no module {module!r}. "
            "The forms are file.py:name, package.module:name, vllm:ID, openai:NAME and outputs:PATH."
        )
    return _checked(UserCode(name, path, module, attribute))


def _checked(code: UserCode) -> UserCode:
    """Catches a misspelt name or a syntax error now, before anything slow has run."""
    if not re.fullmatch(_DOTTED, code.attribute):
        raise UsageError(f"{code.name}: the name of a function or class must follow the colon.")
    if code.path.suffix != ".py":
        return code
    try:
        source = importlib.util.decode_source(code.path.read_bytes())
        names = set(symtable.symtable(source, code.path.name, "exec").get_identifiers())
    except (OSError, SyntaxError, ValueError) as error:
        raise UsageError(f"cannot read {code.name}: {describe(error)}") from error
    wanted = code.attribute.partition(".")[0]
    if wanted not in names and not re.search(r"import \*|__getattr__|globals\(\)", source):
        raise UsageError(f"{code.path.name}: {unknown_name('name', wanted, names)}")
    return code


def _forget_other_code(sources: dict[Path, bytes]) -> None:
    """Unloads an earlier model's modules, which a notebook's next run would reuse under a new fingerprint."""
    if sources == _last_loaded:
        return
    files = {os.fspath(path): path for path in _last_loaded}
    for name, module in list(sys.modules.items()):
        # Only plain modules: a lazy one may import something for any attribute that is read.
        file = vars(module).get("__file__", "") if type(module) is ModuleType else ""
        if file in files and name != "__main__":
            del sys.modules[name]
            if sources.get(files[file]) != _last_loaded[files[file]]:
                with suppress(OSError):
                    Path(importlib.util.cache_from_source(file)).unlink()
    _last_loaded.clear()
    _last_loaded.update(sources)


def _search_first(folder: Path) -> None:
    if sys.path[:1] != [os.fspath(folder)]:
        sys.path.insert(0, os.fspath(folder))


def _import_module(name: str) -> ModuleType:
    _search_first(Path.cwd())  # as `python -m` does; a console script starts without it
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    """Runs the source itself: cached bytecode misses an edit made within a second of the last."""
    _search_first(path.parent)
    module = ModuleType(f"{path.stem}_{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}")
    module.__file__ = os.fspath(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up here
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # noqa: S102
    return module
