"""The files that ship with the package, the libraries that are installed, and the machine's cores."""

import os
from functools import cache
from itertools import islice
from pathlib import Path


def shipped_folder(name: str) -> Path:
    """Returns the folder `suites` or `fixtures`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    inside = package / name
    return inside if inside.is_dir() else package.parent / name


@cache
def installed(*packages: str) -> dict[str, str]:
    """Returns the version of each of the packages that is installed."""
    from importlib.metadata import distributions

    return {name: found.version for name in packages for found in islice(distributions(name=name), 1)}


def share_the_cores() -> None:
    """Makes torch's idle threads sleep in place of spinning, which would starve them on a busy machine.

    It works only before torch is imported.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
