"""Finds and reads our config file and pytest's. Every pytest run imports this, so it must stay light."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from configparser import ConfigParser
from configparser import Error as IniError
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError
from pytest_trust.textfiles import TooDeep, parse_toml, read_text

# In pytest's order.
_FILES = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
_DEFAULTS = {
    "python_files": "test_*.py *_test.py",
    "norecursedirs": "*.egg .* _darcs build CVS dist node_modules venv {arch}",
    **dict.fromkeys(("testpaths", "pythonpath", "usefixtures", "addopts"), ""),
}


@dataclass(frozen=True)
class Config:
    path: Path | None = None
    values: dict[str, Any] = field(default_factory=dict)


def as_path(value: Any) -> Path:
    """Parses a path from a flag or a config, which may have Windows' separators."""
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise UsageError("expected a path")
    return Path(os.fspath(value).strip().replace("\\", "/")).expanduser()


def _parse(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return parse_toml(text)
    except TooDeep as error:
        raise UsageError(f"{path}: {error}") from None
    except ValueError as error:
        hint = ""
        if any(quote in text for quote in "“”‘’"):
            hint = " The file has curly quotes; TOML needs straight ones."
        elif "\xa0" in text:
            hint = " The file has a no-break space, as text from a web page can; type a plain one."
        elif "\\" in text:
            hint = " Write a Windows path with / or in single quotes."
        raise UsageError(f"{path} is not valid TOML: {error}.{hint}") from None


def _own_table(path: Path, document: dict[str, Any]) -> dict[str, Any] | None:
    for name, table in document.items():
        if (
            name != "tool"
            and name.lower() in ("tool", "tools")
            and isinstance(table, dict)
            and "trust" in table
        ):
            raise UsageError(f"{path}: rename the table [{name}.trust] to [tool.trust]")
    tools = document.get("tool")
    if not isinstance(tools, dict):
        return None
    for name in tools:
        # Ignoring a misnamed table would run with the default thresholds instead of the user's.
        if name != "trust" and name.lower().replace("_", "-") in ("trust", "pytest-trust", "trust-eval"):
            raise UsageError(f"{path}: rename the table [tool.{name}] to [tool.trust]")
    table = tools.get("trust")
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{path}: tool.trust must be a table")
    if table and isinstance(table.get("task"), dict):
        raise UsageError(f"{path}: rename [tool.trust.task.NAME] to [tool.trust.tasks.NAME]")
    return table


def read_config(path: Path) -> Config:
    """Reads a config file that the user named. Its keys are at the top level, or under [tool.trust]."""
    if not path.is_file():
        raise UsageError(f"the config file {path} does not exist")
    document = _parse(path)
    if not document:  # as after a failed download; the default thresholds would apply unnoticed
        raise UsageError(f"the config file {path} is empty")
    table = _own_table(path, document)
    if path.name == "pyproject.toml":
        if table is None:
            raise UsageError(f"{path} has no [tool.trust] table")
        return Config(path, table)
    if table is not None and len(document) > 1:
        raise UsageError(f"{path} has keys both at its top and under [tool.trust]. Keep one form.")
    return Config(path, document if table is None else table)


def _upwards(start: Path) -> Iterator[Path]:
    """Yields the folder and its parents, as far as the root of its repository."""
    for folder in (start, *start.parents):
        yield folder
        if (folder / ".git").exists():
            break


def candidates(folders: Iterable[Path]) -> Iterator[Path]:
    """Returns each pyproject.toml at or above the folders, within their repository, nearest first."""
    paths = (folder / "pyproject.toml" for start in folders for folder in _upwards(start))
    return filter(Path.is_file, paths)


def find_config(folders: Iterable[Path]) -> Config:
    """Returns the nearest [tool.trust] table, or an empty Config."""
    for path in candidates(folders):
        if (table := _own_table(path, _parse(path))) is not None:
            return Config(path, table)
    return Config()


def pytest_settings(cwd: Path) -> tuple[Path, dict[str, list[str]]]:
    """Returns pytest's root folder and its settings. The search stays within the repository."""
    folders = list(_upwards(cwd))
    for path in filter(Path.is_file, (folder / name for folder in folders for name in _FILES)):
        try:
            if (section := _section(path)) or "pytest" in path.name:
                return path.parent, _as_lists(section)
        except (ValueError, IniError) as error:
            raise UsageError(f"{path} cannot be read: {error}") from None
    roots = (
        folder for name in ("pyproject.toml", "setup.py") for folder in folders if (folder / name).is_file()
    )
    return next(roots, cwd), _as_lists({})


def _section(path: Path) -> Mapping[str, Any]:
    if path.suffix == ".toml":
        document = parse_toml(read_text(path))
        table = (document.get("tool", {}) if path.stem == "pyproject" else document).get("pytest", {})
        return dict(table.get("ini_options", table))
    parser = ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(read_text(path))
    return next((parser[name] for name in ("pytest", "tool:pytest") if name in parser), {})


def _as_lists(section: Mapping[str, Any]) -> dict[str, list[str]]:
    given = {key: section.get(key, default) for key, default in _DEFAULTS.items()}
    return {
        key: value if isinstance(value, list) else shlex.split(str(value)) for key, value in given.items()
    }
