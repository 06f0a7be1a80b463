"""What a sheet's labels still say of a model that words its replies anew each time.

The labels are about the run that the sheet was drawn from, so its scores are kept beside the sheet.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytest_trust.config.credentials import scrubbed
from pytest_trust.config.validation import validate
from pytest_trust.data.subjects import short_hash
from pytest_trust.errors import TrustError
from pytest_trust.report.model import plain
from pytest_trust.stats.means import UNPROVEN
from pytest_trust.stats.observation import Observation
from pytest_trust.textfiles import parse_json, read_text

SUFFIX = ".scores.json"


@dataclass(frozen=True)
class AuditedRun:
    """Of one gate. It holds no reply and no id."""

    subject: str  # a hash of the model, the scoring and the items
    scores: str  # as `scores_of` writes them
    keys: Sequence[str]  # each reply's, as a sheet has it


def subject_of(
    model: Mapping[str, Any], scoring: Mapping[str, Any], observations: Sequence[Observation]
) -> str:
    known = scrubbed(plain([model.get(each) for each in ("name", "revision", "settings", "files")]))
    return short_hash(
        json.dumps([known, scoring["fingerprint"]], sort_keys=True), *(each.item for each in observations)
    )


def scores_of(observations: Sequence[Observation]) -> str:
    """All that an audit's estimate takes from them."""
    rows = (
        (each.score, each.details.get("rule", ""), each.answer if each.answer in UNPROVEN else None)
        for each in observations
    )
    return json.dumps(list(rows), separators=(",", ":"))


def with_scores(observations: Sequence[Observation], scores: str) -> list[Observation]:
    return [
        replace(each, score=score, details={"rule": rule}, answer=answer)
        for each, (score, rule, answer) in zip(observations, json.loads(scores), strict=True)
    ]


def as_text(runs: Mapping[str, AuditedRun]) -> str:
    return json.dumps({"format": 1, "gates": plain(runs)}) + "\n"


def runs_beside(sheet: Path, gate: str) -> Iterator[AuditedRun]:
    """A sheet is often renamed, so every such file in its folder is tried."""
    for path in sorted(sheet.parent.glob(f"*{SUFFIX}")):
        with suppress(TrustError, ValueError, KeyError, TypeError):  # another program's, or another gate's
            yield validate(AuditedRun, parse_json(read_text(path))["gates"][gate])
