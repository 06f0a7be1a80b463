"""Audits the parsers: which replies a person is to label, and how the labels correct a gate.

The labels are about the run that the sheet was drawn from, so its scores are kept beside the sheet.

The sheet does not say which replies were drawn. A run draws them again, so taking out a row hides nothing.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytest_trust.config.credentials import scrubbed
from pytest_trust.config.values import validate
from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.sampling import group_by, seeded_rank
from pytest_trust.data.tables.cells import CellError, as_text, needed_text, read_cell
from pytest_trust.data.tables.grid import Problems, quoted
from pytest_trust.data.tables.reader import read_rows
from pytest_trust.errors import DataError, TrustError
from pytest_trust.report.model import Gate, plain
from pytest_trust.scoring.questions.judge import MEETS_THE_RUBRIC, RUBRIC
from pytest_trust.stats.audited import Stratum, audited_estimate
from pytest_trust.stats.means import CUT_OFF, NO_REPLY, UNPROVEN
from pytest_trust.stats.observation import OTHER_REPLIES, Observation
from pytest_trust.stats.statistic import Estimate, Statistic
from pytest_trust.tasks.context import KEPT_OF_A_REPLY
from pytest_trust.textfiles import file_hash, parse_json, read_text

SUFFIX = ".scores.json"

COLUMNS = ("gate", "item", "prompt", "reply", "expected", "to_decide", "label", "key")
USUAL_SIZE, SIZE_FOR_RARE_ERRORS, FEWEST = 200, 500, 10
UNSURE = "?"
_CHANGED = 0.01  # the chance of taking a model that merely varies for another one
# Rules that give credit on firm ground. Any other credit is doubtful.
_SURE = ("exact", "same number", "same date", "declined", "all fields match", "")
_WORDS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
_KEY = re.compile(r"n(\d{1,9})-([0-9a-f]{16})")


@dataclass(frozen=True)
class AuditedRun:
    """One gate's scores in the run that a sheet was drawn from. It holds no reply and no id."""

    subject: str  # a hash of the model, the scoring and the items
    scores: str  # as `scores_of` writes them
    keys: Sequence[str]  # each reply's, as a sheet has it


def subject_of(
    model: Mapping[str, Any], scoring: Mapping[str, Any], observations: Sequence[Observation]
) -> str:
    known = scrubbed(plain([model.get(key) for key in ("name", "revision", "settings", "files")]))
    return short_hash(
        json.dumps([known, scoring["fingerprint"]], sort_keys=True),
        *(observation.item for observation in observations),
    )


def scores_of(observations: Sequence[Observation]) -> str:
    """Serialises all that an audit's estimate needs of the observations."""
    rows = (
        (
            observation.score,
            observation.details.get("rule", ""),
            observation.answer if observation.answer in UNPROVEN else None,
        )
        for observation in observations
    )
    return json.dumps(list(rows), separators=(",", ":"))


def with_scores(observations: Sequence[Observation], scores: str) -> list[Observation]:
    return [
        replace(observation, score=score, details={"rule": rule}, answer=answer)
        for observation, (score, rule, answer) in zip(observations, json.loads(scores), strict=True)
    ]


def runs_as_json(runs: Mapping[str, AuditedRun]) -> str:
    return json.dumps({"format": 1, "gates": plain(runs)}) + "\n"


def runs_beside(sheet: Path, gate: str) -> Iterator[AuditedRun]:
    """Yields the gate's runs from every scores file in the sheet's folder, as sheets are often renamed."""
    for path in sorted(sheet.parent.glob(f"*{SUFFIX}")):
        with suppress(TrustError, ValueError, KeyError, TypeError):  # another program's, or another gate's
            yield validate(AuditedRun, parse_json(read_text(path))["gates"][gate])


def usual_size(gate: Gate) -> int:
    """To prove that errors are rarer than 5% takes nearly every cluster of a default run."""
    return SIZE_FOR_RARE_ERRORS if (gate.min or 0) >= 95 else USUAL_SIZE


def draw(observations: Sequence[Observation], size: int) -> list[Stratum]:
    """Draws up to `size` replies from each stratum: the flagged, the doubtful and the rest."""

    def kind(place: int) -> str:
        observation = observations[place]
        rule = observation.details.get("rule", "")
        if rule in (CUT_OFF, NO_REPLY):  # no label can make them evidence of privacy
            return ""
        return "flagged" if observation.score < 1 else "rest" if rule in _SURE else "doubtful"

    ranked = sorted(
        range(len(observations)), key=lambda place: seeded_rank(0, "audit", observations[place].item)
    )
    return [Stratum(len(places), places[:size]) for name, places in group_by(ranked, kind).items() if name]


def _shown(gate: Gate, observation: Observation) -> dict[str, str]:
    replies = [observation.reply, *observation.details.get(OTHER_REPLIES, ())]
    accepted = observation.details.get("accepted") or filter(None, [observation.expected])
    rubric = observation.details.get(RUBRIC)
    return {
        "prompt": observation.prompt,
        "reply": "\n--- another reply about this picture ---\n".join(
            f"{reply} [the rest was not kept]" if len(reply) >= KEPT_OF_A_REPLY else reply
            for reply in replies
        ),
        "expected": " | ".join(accepted),
        "to_decide": f"{MEETS_THE_RUBRIC} {rubric}" if rubric else gate.scoring["to_decide"],
    }


def _key(gate: Gate, observation: Observation) -> str:
    """Returns a reply's key. Replies that look alike share one, unless the label depends on the picture."""
    by_text = observation.expected or gate.statistic.get("name") == "Withheld"
    by_text = by_text and not gate.scoring.get("settings", {}).get("show_picture")
    return short_hash("" if by_text else observation.item, *_shown(gate, observation).values())


def sheet_rows(gate: Gate, observations: Sequence[Observation], size: int) -> Iterator[dict[str, str]]:
    """Yields the sheet's rows, in an order that hides their scores, which would sway the labeller."""
    drawn = [observations[place] for stratum in draw(observations, size) for place in stratum.drawn]
    for key, observation in sorted({_key(gate, one): one for one in drawn}.items()):
        item = f"{observation.item} ({observation.picture})" if observation.picture else observation.item
        yield {
            "gate": gate.id,
            "item": item,
            **_shown(gate, observation),
            "label": "",
            "key": f"n{size}-{key}",
        }


def _label(cell: Any) -> float | None:
    text = as_text(cell).casefold().rstrip(".")
    if text == UNSURE:
        return None
    try:
        label = _WORDS[text] if text in _WORDS else float(text.replace(",", "."))
    except ValueError:
        label = -1
    if not 0 <= label <= 1:
        raise CellError(f"is {quoted(text)}. Write yes, no, a number from 0 to 1, or {UNSURE}")
    return label


class Audit:
    """A sheet with a person's labels. A gate whose rows have none is not audited."""

    def __init__(self, path: Path) -> None:
        self.path, problems = path, Problems(path)
        self._labels: dict[str, dict[str, float | None]] = defaultdict(dict)  # by gate and key
        self._sizes: dict[str, int] = {}
        blank = defaultdict(list)
        for row in read_rows(path, ("gate", "label", "key"), problems=problems):
            try:
                gate, key = (
                    needed_text(row.cells, "gate"),
                    _KEY.fullmatch(needed_text(row.cells, "key").lower()),
                )
                if (
                    not key
                    or int(key[1]) < FEWEST
                    or self._sizes.setdefault(gate, int(key[1])) != int(key[1])
                ):
                    raise CellError("'key' is not as `trust-eval audit` wrote it, or is from another sheet")
                if not as_text(row.cells.get("label")):
                    blank[gate].append(row.number)
                    continue
                label = read_cell(row.cells, "label", _label)
                if self._labels[gate].setdefault(key[2], label) != label:
                    raise CellError("an earlier row has the same key and another label")
            except CellError as error:
                problems.add(row.number, error)
        for number in (number for gate in self._labels for number in blank[gate]):
            problems.add(
                number, f"'label' is empty, and other rows of its gate have one. If unsure, write {UNSURE}"
            )
        problems.raise_any()
        if not self._labels:
            raise DataError(f"{path}: no row has a label. Write yes or no in the column 'label'.")

    @property
    def gates(self) -> Sequence[str]:
        return list(self._labels)

    def estimate(
        self,
        gate: Gate,
        statistic: Statistic,
        observations: Sequence[Observation],
        model: Mapping[str, Any],
        repeats: Callable[[], Mapping[str, bool]],
    ) -> tuple[Estimate, Mapping[str, Any]]:
        """Returns the corrected estimate and the audit's record. Takes observations as in the report.

        `repeats` asks some items again, and tells for each whether the reply was the same.
        """
        if "to_decide" not in gate.scoring:
            raise TrustError(f"{self.path.name} has labels for it, and such a gate cannot be audited")
        sheet, size = self._labels[gate.id], self._sizes[gate.id]
        now = audited_run(gate, observations, model)
        earlier = self._drawn_from(gate.id, now)
        if earlier and not _merely_varies(observations, now, earlier, repeats()):
            earlier = None
        labelled = with_scores(observations, earlier.scores) if earlier else observations
        keys = {
            place: (earlier or now).keys[place] for stratum in draw(labelled, size) for place in stratum.drawn
        }
        if 2 * (absent := sum(key not in sheet for key in keys.values())) > len(keys):
            raise TrustError(
                f"{self.path.name} has no label for {absent:,} of the {len(keys):,} replies that an audit of "
                "this run draws. It was drawn from other replies, or with another n or seed: draw it again. "
                f"If the model's replies merely vary, keep the sheet's file *{SUFFIX} in its folder"
            )
        labels = {place: label for place, key in keys.items() if (label := sheet.get(key)) is not None}
        estimate = _estimate(statistic, observations, labelled, labels, size)
        if unknown := len(keys) - len(labels):  # a gate with a note is not let through with a warning
            lacking = f"{unknown:,} of the replies that the audit draws have no label"
            estimate = replace(estimate, note="; ".join(filter(None, [estimate.note, lacking])))
        return estimate, {
            "labelled": len(labels),
            "changed": sum(abs(label - labelled[place].score) > 1e-9 for place, label in labels.items()),
            "unknown": unknown,
            "before": round(statistic.estimate(observations).value, 6),
            "sheet": file_hash(self.path)[:12],
            "size": size,
            "labels": " ".join(f"{place}:{label:g}" for place, label in sorted(labels.items())),
            **({"earlier": earlier.scores} if earlier else {}),
        }

    def _drawn_from(self, gate: str, now: AuditedRun) -> AuditedRun | None:
        """Returns the earlier run that the sheet was drawn from, or None if this run matches as well."""
        labelled = self._labels[gate].keys()
        alike = (run for run in runs_beside(self.path, gate) if run.subject == now.subject)
        best = max(alike, key=lambda run: len(labelled & set(run.keys)), default=now)
        return best if len(labelled & set(best.keys)) > len(labelled & set(now.keys)) else None


def audited_run(gate: Gate, observations: Sequence[Observation], model: Mapping[str, Any]) -> AuditedRun:
    keys = [_key(gate, observation) for observation in observations]
    return AuditedRun(subject_of(model, gate.scoring, observations), scores_of(observations), keys)


def _merely_varies(
    observations: Sequence[Observation], now: AuditedRun, earlier: AuditedRun, repeats: Mapping[str, bool]
) -> bool:
    """Whether the replies vary, and differ from the earlier run's no more often than from a repeat's."""
    as_then = {
        observation.item: new == old
        for observation, new, old in zip(observations, now.keys, earlier.keys, strict=True)
    }
    steadier = [is_same for item, is_same in repeats.items() if is_same != as_then.get(item, is_same)]
    tosses, heads = len(steadier), sum(steadier)  # a sign test
    chance = sum(math.comb(tosses, k) for k in range(heads, tosses + 1)) / 2**tosses
    return not all(repeats.values()) and chance >= _CHANGED


def _estimate(
    statistic: Statistic,
    observations: Sequence[Observation],
    labelled: Sequence[Observation],
    labels: Mapping[int, float],
    size: int,
) -> Estimate:
    """Returns the labelled run's estimate, lowered by any drop in this run's score without labels."""
    estimate = audited_estimate(statistic, labelled, draw(labelled, size), labels)
    drop = max(statistic.estimate(labelled).value - statistic.estimate(observations).value, 0)
    value, low, high = (max(end - drop, 0) for end in (estimate.value, estimate.low, estimate.high))
    return replace(estimate, value=value, low=low, high=high)


def recorded_estimate(gate: Gate, statistic: Statistic, observations: Sequence[Observation]) -> Estimate:
    """Recomputes an audited estimate from the labels in the report, which are stored by position."""
    labels = {int(place): float(label) for place, label in re.findall(r"(\d+):(\S+)", gate.audit["labels"])}
    labelled = with_scores(observations, gate.audit["earlier"]) if "earlier" in gate.audit else observations
    return _estimate(statistic, observations, labelled, labels, gate.audit["size"])
