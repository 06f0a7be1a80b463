"""A report on disk: its JSON, its observations and the renderings beside them."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError, about
from pytest_trust.report import formats, statement
from pytest_trust.report.folder import OBSERVATIONS, REPORT_NAME, STATEMENT, beside, files_of, forget_previous
from pytest_trust.report.model import FORMAT, Report
from pytest_trust.report.serial import observation_from_dict, observation_to_dict, report_from_dict
from pytest_trust.stats.observation import Observation
from pytest_trust.textfiles import TooDeep, parse_json


def write_report(report: Report, json_path: Path) -> list[Path]:
    """Writes the report, its observations and its renderings, and returns their paths."""
    # First, so that a run that dies below leaves no verdict: neither an earlier one nor its own.
    for stale in files_of(json_path):
        _remove(stale)
    renderings, fingerprint = dict(formats.run_renderings(report)), _Fingerprint()
    observations_path = beside(json_path, OBSERVATIONS)
    write_file(observations_path, (fingerprint.add(line) + b"\n" for line in _lines(report.observations)))
    write_file(json_path, text := formats.as_json(report, observations=fingerprint.recorded))
    written = [json_path, observations_path]
    cards = {beside(json_path, name).name: content for name, content in renderings.items()}
    for name, content in {
        STATEMENT: statement.statement(report, json_path.name, text, cards),
        **renderings,
    }.items():
        written.append(beside(json_path, name))
        write_file(written[-1], content)
    forget_previous(json_path)
    return written


def load_report(path: str | Path, *, need_observations: bool = False) -> Report:
    """Reads a report from its JSON file, or from the folder that holds report.json."""
    path = report_path(path)
    try:
        record = parse_json(_read(path, "report"))
    except TooDeep as error:
        raise UsageError(f"{path} is not a report: {error}") from None
    except ValueError as error:
        raise UsageError(f"{path} is not a report: it is not valid JSON ({error})") from None
    report = checked_report(record, str(path))
    observations_path = beside(path, OBSERVATIONS)
    fingerprint = record.get("observations")
    if isinstance(fingerprint, dict) and observations_path.exists():
        return replace(report, observations=_read_observations(observations_path, fingerprint, path))
    if need_observations:
        cause = f"{observations_path} is missing" if fingerprint else "it was written without them"
        raise UsageError(f"the observations of {path} are needed, and {cause}")
    return report


def report_path(path: str | Path) -> Path:
    path = Path(path).expanduser()
    return path / REPORT_NAME if path.is_dir() else path


def checked_report(record: Any, source: str) -> Report:
    """Validates a JSON object and returns it as a report. `source` names it in errors."""
    if not isinstance(record, Mapping) or not isinstance(record.get("format"), int):
        raise UsageError(f'{source} is not a pytest-trust report: it has no "format" number')
    if record["format"] > FORMAT:
        raise UsageError(
            f"{source} has format {record['format']}, and this pytest-trust reads up to {FORMAT}. Upgrade it."
        )
    with about(f"{source} is damaged"):
        return report_from_dict(record)


def write_file(path: Path, content: str | bytes | Iterator[bytes]) -> None:
    """Replaces the file in one step, so that no reader finds half of it."""
    target = Path(os.path.realpath(path))  # a link stays a link
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            whole = content.encode() if isinstance(content, str) else content
            with partial.open("wb") as file:
                file.writelines([whole] if isinstance(whole, bytes) else whole)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _read(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the {what} {path}: {error.strerror}") from None


def _lines(observations: Mapping[str, Sequence[Observation]]) -> Iterator[bytes]:
    encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
    for series, members in observations.items():
        yield from (encode({"series": series, **observation_to_dict(member)}).encode() for member in members)


class _Fingerprint:
    """A count and hash of the lines, and not of the file, since git may change line ends."""

    def __init__(self) -> None:
        self._count, self._digest = 0, hashlib.sha256()

    def add(self, line: bytes) -> bytes:
        self._digest.update(b"\n" + line if self._count else line)
        self._count += 1
        return line

    @property
    def recorded(self) -> dict[str, Any]:
        return {"count": self._count, "sha256": self._digest.hexdigest()}


def _read_observations(path: Path, expected: Mapping[str, Any], owner: Path) -> dict[str, list[Observation]]:
    content = _read(path, "observations").removeprefix(b"\xef\xbb\xbf")
    fingerprint = _Fingerprint()
    lines = [fingerprint.add(line) for line in content.splitlines() if line.strip()]
    actual = fingerprint.recorded
    if actual["sha256"] != expected.get("sha256"):
        cause = "it is from another run, or was changed"
        if actual["count"] != expected.get("count"):
            cause = (
                f"it has {actual['count']} lines and the report expects {expected.get('count')}, "
                "so it was cut short or is from another run"
            )
        raise UsageError(f"{path} does not belong to {owner}: {cause}")
    observations = defaultdict(list)
    for number, line in enumerate(lines, 1):
        try:
            record = parse_json(line)
        except ValueError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
        observations[record["series"]].append(observation_from_dict(record))
    return dict(observations)
