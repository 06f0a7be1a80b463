"""Finding and reading the config file. Every pytest run imports this, so it must stay light."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError
from pytest_trust.textfiles import TooDeep, parse_toml, read_text


@dataclass(frozen=True)
class Config:
    path: Path | None = None
    values: dict[str, Any] = field(default_factory=dict)


def as_path(value: Any) -> Path:
    """A path from a flag or a config, which may have Windows' separators."""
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
    """A named file: its keys stand at the top, or under [tool.trust]."""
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


def candidates(folders: Iterable[Path]) -> Iterator[Path]:
    """Each pyproject.toml at or above one of the folders, within its repository, the nearest first."""
    for start in folders:
        for folder in (start, *start.parents):
            if (path := folder / "pyproject.toml").is_file():
                yield path
            if (folder / ".git").exists():
                break


def find_config(folders: Iterable[Path]) -> Config:
    """The nearest [tool.trust]."""
    for path in candidates(folders):
        if (table := _own_table(path, _parse(path))) is not None:
            return Config(path, table)
    return Config()
