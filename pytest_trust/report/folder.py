"""The names of a run's files, and moving them out of the next run's way. It imports nothing heavy."""

import glob
from contextlib import suppress
from pathlib import Path

from pytest_trust.errors import UsageError

REPORT_NAME, OBSERVATIONS, STATEMENT = "report.json", "observations.jsonl", "statement.intoto.json"
RENDERINGS = ("card.md", "card.html", "bias-report.pdf", "bias-report.html", "flips.csv")
# What `trust-eval card` and signing tools add. They are moved with the report, and never deleted.
_ADDED = ("card.pdf", "card.txt", "card.csv", "card.json", f"{STATEMENT}?*", f"{REPORT_NAME}.sig*")


def report_in(out: Path) -> Path:
    return out if out.suffix.lower() == ".json" else out / REPORT_NAME


def beside(json_path: Path, name: str) -> Path:
    return json_path.with_name(name if json_path.name == REPORT_NAME else f"{json_path.stem}.{name}")


def previous(json_path: Path) -> Path:
    return json_path.with_suffix(".previous")


def files_of(json_path: Path) -> list[Path]:
    return [json_path, *(beside(json_path, name) for name in (STATEMENT, *RENDERINGS, OBSERVATIONS))]


def set_aside(json_path: Path) -> None:
    """Moves an earlier run's files into a folder beside them, until a new report is written."""
    try:
        paths = [path for path in files_of(json_path) if path.is_file()]
        if json_path in paths:
            content = json_path.read_bytes()
            if content.strip() and not (b'"format"' in content and b'"verdict"' in content):
                raise UsageError(f"{json_path} is not a report. Move it, or give this run another --out.")
        elif not any(b"pytest-trust" in path.read_bytes() for path in paths):
            return
        start = glob.escape(beside(json_path, "*").name[:-1])
        paths += [path for name in _ADDED for path in json_path.parent.glob(start + name)]
        previous(json_path).mkdir(exist_ok=True)
        for path in paths:
            path.replace(previous(json_path) / path.name)
    except OSError as error:
        raise UsageError(f"cannot write {json_path}: {error.strerror}") from None


def forget_previous(json_path: Path) -> None:
    with suppress(OSError):
        for path in files_of(json_path):
            (previous(json_path) / path.name).unlink(missing_ok=True)
        previous(json_path).rmdir()
