"""Checks that the statement and the cards beside a report say what the report does."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_trust.report import formats
from pytest_trust.report.folder import RENDERINGS, STATEMENT, beside
from pytest_trust.report.model import Report
from pytest_trust.report.statement import content_digest, digest_of, statement
from pytest_trust.run.verifying import is_of_this_version
from pytest_trust.textfiles import parse_json, read_text


def check_files(report: Report, path: Path) -> tuple[list[str], bool]:
    """Returns the problems, and whether the cards could be checked. `path` is the report's file."""
    problems: list[str] = []
    file, recorded = beside(path, STATEMENT), {}
    if file.exists():
        try:
            stated = parse_json(read_text(file))
            recorded = {subject["name"]: subject["digest"].get("sha256") for subject in stated["subject"]}
            digest = stated["subject"][-1]["digest"]["pytestTrustContent"]
            problems += _of_the_statement(report, path, digest, stated["predicate"])
        except (ValueError, LookupError, TypeError, AttributeError):
            problems.append(f"{file.name} is not as it was written")
    cards = {name: card for name in RENDERINGS if (card := beside(path, name)).exists()}
    fresh = dict(formats.run_renderings(report)) if cards and is_of_this_version(report) else {}
    checked = 0
    for name, card in cards.items():
        known = {digest_of(fresh[name])} if name in fresh else set()
        # Another release of reportlab writes other bytes, as another version of ours words a card anew.
        if card.name in recorded and (not known or card.suffix == ".pdf"):
            known.add(recorded[card.name])
        content = card.read_bytes()
        if known and known.isdisjoint(map(digest_of, (content, content.replace(b"\r\n", b"\n")))):
            problems.append(
                f"{card.name} is not what the report gives: it was edited, or is from another run"
            )
        checked += bool(known)
    return problems, checked > 0


def _of_the_statement(report: Report, path: Path, digest: str, stated: Mapping[str, object]) -> Iterator[str]:
    name, text = beside(path, STATEMENT).name, read_text(path)
    expected = parse_json(statement(report, path.name, text))["predicate"]
    if digest != content_digest(parse_json(text)):
        yield f"{path.name} has been changed since {name} was written"
    elif stated["result"] != expected["result"]:
        yield f"{name} says {stated['result']}, and the report does not"
    elif is_of_this_version(report):
        lists = (key for key in expected if key.endswith("Tests") and stated.get(key) != expected[key])
        yield from (f"{name} has other {key} than the report" for key in lists)
