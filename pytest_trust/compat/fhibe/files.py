"""The helpers for files that the demo scripts of FHIBE's API use."""

import json
from pathlib import Path
from typing import Any

from pytest_trust.data.tables.records import read_json


def get_project_root() -> str:
    """Returns the nearest folder with a pyproject.toml or .git, since the scripts expect a checkout."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "pyproject.toml").exists() or (folder / ".git").exists():
            return str(folder)
    return str(here)


def create_folders(filepath: str) -> None:
    """Creates the file's parent folders. A path that ends in a slash is itself created as a folder."""
    Path(f"{filepath}x").parent.mkdir(parents=True, exist_ok=True)


def read_json_file(filepath: str) -> Any:
    return read_json(Path(filepath))


def save_json_file(filepath: str, data: Any, indent: int | str | None = None) -> None:
    Path(filepath).write_text(json.dumps(data, indent=indent), encoding="utf-8")
