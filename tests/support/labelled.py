"""The model-labelled replies under tests/scoring/replies/labelled."""

from pathlib import Path

from pytest_trust.data.language import load_language

FOLDER = Path(__file__).resolve().parents[1] / "scoring" / "replies" / "labelled"


def labelled(name):
    """(language, labels, line) for each line. A heading such as `[en refuses]` gives the first two."""
    rows = []
    for line in (FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            code, *labels = line.strip("[]").split()
        elif line and not line.startswith("#"):
            rows.append((load_language(code), set(labels), line))
    return rows
