"""The result as an in-toto statement, which the user's own tool can sign."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from pytest_trust.models.protocol import CHECKPOINTS
from pytest_trust.report.model import Gate, Report

# The last is our own key, for figures that are not gated and tripwires that could catch nothing.
_RESULTS = ("passedTests", "warnedTests", "failedTests", "unjudgedTests")


def content_digest(record: Mapping[str, Any]) -> str:
    """Hashes the content of report.json, however the file is formatted."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def _model(model: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns the in-toto subjects of the model's weights, or none if the weights cannot be seen."""
    revision, files = str(model.get("revision", "")), dict(model.get("files", {}))
    subjects = [{"name": name, "digest": {"sha256": sha}} for name, sha in files.items() if name != "code"]
    if model.get("backend") in CHECKPOINTS and revision:
        kind = "gitCommit" if re.fullmatch("[0-9a-f]{40}", revision) else "pytestTrustRevision"
        subjects.append({"name": model["name"], "digest": {kind: revision}})
    return subjects


def digest_of(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def _result(gate: Gate) -> str:
    if gate.blocks or gate.verdict != "pass":
        return "failedTests" if gate.blocks else "warnedTests"
    return "passedTests" if gate.gated and gate.is_measured else "unjudgedTests"


def statement(report: Report, name: str, content: str, cards: Mapping[str, str | bytes] | None = None) -> str:
    """Returns the statement as JSON. `content` is the report's file, which has the observations' hash."""
    file = {
        "name": name,
        "digest": {
            "sha256": digest_of(content),
            "pytestTrustContent": content_digest(json.loads(content)),
        },
    }
    tests: dict[str, list[str]] = {result: [] for result in _RESULTS}
    for gate in report.entries:
        tests[_result(gate)].append(gate.id)
    has_failed = tests["failedTests"] or report.verdict == "error" or not report.complete
    data = [
        {"name": table, "digest": {"pytestTrustData": info["hash"]}}
        for table, info in report.data.items()
        if info.get("hash")
    ]
    shown = [{"name": name, "digest": {"sha256": digest_of(card)}} for name, card in (cards or {}).items()]
    record = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [*_model(report.model), *shown, file],
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {
            "result": "FAILED" if has_failed else "WARNED" if tests["warnedTests"] else "PASSED",
            "configuration": [file, *data],
            **tests,
        },
    }
    return json.dumps(record, indent=2) + "\n"
