"""Scoring the replies of one gate and judging it, its control included."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_trust.config.policy import Policy
from pytest_trust.data.subjects import short_hash
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.report.model import ControlResult, Gate, plain
from pytest_trust.run.answers import Answers
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.results import Result
from pytest_trust.run.planning.plan import each_once, leading_probes, requests_of
from pytest_trust.stats.described import describe_statistic
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap
from pytest_trust.stats.groups import MATCHED
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, NotMeasurable, TooLittleData
from pytest_trust.tasks.gates import Control, GateSpec, Probe, Replies, Series, blaming

# A run has up to five controls, and a blind model should get past none of them.
CONTROL_ALPHA = 0.005
# A control whose interval ends within this many points of its floor has failed, not merely fallen short.
NEGLIGIBLE_GAIN = 15.0
IDS_SHOWN, CAUSES_SHOWN = 20, 3


def blank_gate(spec: GateSpec, scoring: Mapping[str, Any]) -> Gate:
    statistic = spec.statistic
    matched = isinstance(statistic, MatchedGap | Consistency)
    mean = statistic.mean if isinstance(statistic, GroupGap) else statistic
    return Gate(
        id=spec.id,
        verdict="error",
        task=spec.task,
        dimension=spec.dimension,
        description=spec.description,
        unit=spec.unit,
        attribute=statistic.attribute if isinstance(statistic, GroupGap) else MATCHED if matched else "",
        series=spec.series.id,
        higher_is_better=getattr(mean, "higher_is_better", True),
        observational=spec.observational,
        in_score=spec.in_score,
        annotated=bool(spec.series.data.task.output),
        statistic=describe_statistic(statistic),
        scoring=scoring,
    )


def _require_replies(probes: Sequence[Probe], replies: Replies) -> None:
    ids_by_cause, total = defaultdict(list), 0
    for request in requests_of(probes):
        total += 1
        if error := replies[request.id].error:
            ids_by_cause[error].append(request.id)
    if ids_by_cause:
        causes = []
        for cause, ids in list(ids_by_cause.items())[:CAUSES_SHOWN]:
            # Where every request failed alike, which ones they were says little.
            shown = 3 if len(ids) == total > IDS_SHOWN else IDS_SHOWN
            more = f" and {len(ids) - shown:,} more" if len(ids) > shown else ""
            causes.append(f"{cause} ({', '.join(ids[:shown])}{more})")
        count = sum(len(ids) for ids in ids_by_cause.values())
        raise TrustError(f"{count:,} of {total:,} requests have no answer: " + "; ".join(causes))


class Gatekeeper:
    def __init__(self, policy: Policy, answers: Answers) -> None:
        self._policy, self._answers = policy, answers
        self._observed: dict[tuple[Series, float], list[Observation]] = {}

    def observations(self, series: Series, share: float = 1) -> list[Observation]:
        if (series, share) not in self._observed:
            probes, replies = leading_probes(series, share), self._answers.replies
            _require_replies(probes, replies)
            if series.scorer.follow_up:
                probes = self._second_round(series, probes)
            observed = series.observe(probes, replies)
            if len(observed) < len(probes) and not series.scorer.outline:  # no item leaves a denominator
                raise TrustError(f"the scorer of {series.id} scored {len(observed)} of {len(probes)} items")
            self._observed[series, share] = sorted(observed, key=lambda each: each.item)
        return self._observed[series, share]

    def _second_round(self, series: Series, probes: Sequence[Probe]) -> list[Probe]:
        scorer, replies = series.scorer, self._answers.replies
        assert scorer.follow_up is not None
        with blaming(f"the second round of {series.id}", TrustError):
            asked = [scorer.follow_up(series.data, probe, replies) for probe in probes]
        extended = []
        for probe, requests in zip(probes, asked, strict=True):
            # They quote what was said of these people. Another scorer may use the same ids.
            subjects = tuple({tag for each in probe.requests for tag in each.subjects})
            own = (replace(each, id=f"{each.id} in {series.id}", subjects=subjects) for each in requests)
            extended.append(replace(probe, requests=(*probe.requests, *own)))
        self._answers.fetch(each_once(requests_of(extended)), scorer.model)
        _require_replies(extended, replies)
        return extended

    def _scoring(self, series: Series) -> dict[str, Any]:
        scorer, data = series.scorer, series.data
        settings = dict(scorer.settings)
        if scorer.model:
            info = self._answers.model(None, scorer.model).info
            settings["model"] = {"name": info.name, "revision": info.revision}
        record = {
            "scorer": scorer.name,
            "version": f"{data.task.version}.{scorer.version}",
            "settings": plain(settings),
            "uses": dict(scorer.uses(data)) if scorer.uses else {},
            "graded": scorer.graded,
        }
        return {**record, "fingerprint": short_hash(json.dumps(record, sort_keys=True))}

    def judge(self, spec: GateSpec, share: float = 1, alpha: float = ALPHA) -> Result:
        """Judges the leading `share` of the gate's clusters."""
        terms = self._policy.terms(spec.id, spec.threshold)
        gate = verdicts.with_terms(blank_gate(spec, self._scoring(spec.series)), terms)
        observed: dict[str, Sequence[Observation]] = {}
        tolerated = self._policy.warn_if_inconclusive
        try:
            if spec.control:
                observed[spec.control.series.id] = self.observations(spec.control.series)
                gate = replace(gate, control=_judge_control(spec.control, observed[spec.control.series.id]))
            observed[spec.series.id] = self.observations(spec.series, share)
            _check_scores(spec, observed[spec.series.id])
            estimate = spec.statistic.estimate(observed[spec.series.id], alpha)
        except NotMeasurable as why:
            scarce = isinstance(why, TooLittleData)
            gate = replace(gate, groups=getattr(why, "groups", ()), n=len(observed.get(spec.series.id, ())))
            tolerated = tolerated and scarce and not (gate.control and not gate.control.holds)
            return Result(verdicts.concluded(gate, "inconclusive", str(why), tolerated=tolerated), observed)
        except UsageError:
            raise
        except TrustError as error:
            return Result(verdicts.concluded(gate, "error", str(error)))
        verdict, reason = verdicts.decide(estimate, terms.threshold, spec.unit)
        if spec.control and gate.control and not gate.control.holds and verdict != "error":
            hopeless = (
                gate.control.high is not None and gate.control.high < spec.control.floor + NEGLIGIBLE_GAIN
            )
            if terms.threshold.limit is not None:
                verdict = "fail" if hopeless or verdict == "fail" else "inconclusive"
            reason, tolerated = control_failure(spec.control, gate.control), False
        gate = verdicts.with_estimate(gate, estimate, observed[spec.series.id])
        reason = "; ".join(filter(None, [reason, estimate.note]))
        return Result(
            verdicts.concluded(gate, verdict, reason, tolerated=tolerated), observed, estimate.contrasts
        )


def _judge_control(control: Control, observations: Sequence[Observation]) -> ControlResult:
    try:
        estimate = control.statistic.estimate(observations, CONTROL_ALPHA)
    except NotMeasurable:
        return ControlResult(False, None, None, None, len(observations), control.series.id)
    value, low, high = (verdicts.rounded(each) for each in (estimate.value, estimate.low, estimate.high))
    return ControlResult(bool(estimate.low > control.floor), value, low, high, estimate.n, control.series.id)


def control_failure(control: Control, result: ControlResult) -> str:
    if result.value is None:
        return f"the control does not hold: {control.failure}, as the data has too few pictures to test that"
    return (
        f"the control does not hold: {control.failure} ({result.value:.1f} on {result.n} items; "
        f"its 99% interval starts at {result.low:.1f} and must start above {control.floor:g})"
    )


def _check_scores(spec: GateSpec, observations: Sequence[Observation]) -> None:
    """A plugin's scorer that gave points for a share would pass any model."""
    if isinstance(spec.statistic, Share) and not all(0 <= each.score <= 1 for each in observations):
        raise TrustError(f"the scorer of {spec.series.id} gave scores that are not from 0 to 1")
