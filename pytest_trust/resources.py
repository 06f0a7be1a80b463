"""Where the files that ship with the package are, and which libraries are installed."""

from functools import cache
from itertools import islice
from pathlib import Path


def shipped_folder(name: str) -> Path:
    """`suites` or `fixtures`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    inside = package / name
    return inside if inside.is_dir() else package.parent / name


@cache
def installed(*packages: str) -> dict[str, str]:
    """The version of each that is there."""
    from importlib.metadata import distributions

    return {name: found.version for name in packages for found in islice(distributions(name=name), 1)}
