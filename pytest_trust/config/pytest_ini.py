"""The settings by which pytest finds a project's tests, for a run that has no pytest to ask."""

import shlex
from collections.abc import Mapping
from configparser import ConfigParser
from configparser import Error as IniError
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError
from pytest_trust.textfiles import parse_toml, read_text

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


def pytest_settings(cwd: Path) -> tuple[Path, dict[str, list[str]]]:
    """With pytest's root folder, which is looked for within the repository."""
    folders = [cwd, *cwd.parents]
    del folders[next((k for k, each in enumerate(folders, 1) if (each / ".git").exists()), len(folders)) :]
    for path in filter(Path.is_file, (folder / name for folder in folders for name in _FILES)):
        try:
            if (section := _section(path)) or "pytest" in path.name:
                return path.parent, _as_lists(section)
        except (ValueError, IniError) as error:
            raise UsageError(f"{path} cannot be read: {error}") from None
    roots = (each for name in ("pyproject.toml", "setup.py") for each in folders if (each / name).is_file())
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
    return {key: each if isinstance(each, list) else shlex.split(str(each)) for key, each in given.items()}
