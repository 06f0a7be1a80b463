"""Scoring the replies of one gate and judging it, its control included."""

import json
import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from pytest_trust.config.policy import at_least
from pytest_trust.data.subjects import short_hash
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.keys import ItemKey
from pytest_trust.models.own.base import OwnModel
from pytest_trust.models.store.answers import MOST_RECHECKED
from pytest_trust.report.model import TRIPWIRE, ControlResult, Gate, Verdict, plain
from pytest_trust.run.answers import Answers
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.adjusting import with_adjusted_gap
from pytest_trust.run.gating.audit import Audit
from pytest_trust.run.gating.constant import Constant, best_constant, is_on_right_answers
from pytest_trust.run.gating.results import Result
from pytest_trust.run.masking import Mask
from pytest_trust.run.planning.cases import Catalogue, specs_of, terms_of
from pytest_trust.run.planning.looks import looks_at, shares_for
from pytest_trust.run.planning.plan import each_once, leading_probes, requests_of
from pytest_trust.run.room import fetch_further
from pytest_trust.stats.anytime import anytime_estimate
from pytest_trust.stats.described import describe_statistic
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap
from pytest_trust.stats.groups import MATCHED
from pytest_trust.stats.means import Mean, Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, Estimate, NotMeasurable, NotOffered, TooLittleData
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import JUDGE, Control, GateSpec, Probe, Replies, Series, blaming
from pytest_trust.tasks.slices import observed_name
from pytest_trust.tasks.tripwires import Evidence, Searched
from pytest_trust.textfiles import shipped_toml

# A run has up to five controls, and a blind model should get past none of them.
CONTROL_ALPHA, EARLY_CONTROL_ALPHA = 0.005, 0.002
# A control whose interval ends within this many points of its floor has failed, not merely fallen short.
NEGLIGIBLE_GAIN = 15.0
WORTH_NAMING = 0.02  # the share of unparsed replies from which a gate's reason names them
IDS_SHOWN, CAUSES_SHOWN = 20, 3
_READERS = shipped_toml("readers")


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
        annotated=spec.series.data.task.annotated,
        statistic=describe_statistic(statistic),
        scoring=scoring,
    )


def _require_replies(probes: Sequence[Probe], answers: Answers) -> None:
    replies = answers.replies
    ids_by_cause, total = defaultdict(list), 0
    for request in requests_of(probes):
        total += 1
        if error := replies[request.id].error:
            ids_by_cause[error].append(request.id)
    if list(ids_by_cause) == [answers.failure]:  # the model as a whole has failed
        raise TrustError(answers.failure)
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
    def __init__(self, catalogue: Catalogue, answers: Answers, audit: Audit | None = None) -> None:
        self._catalogue, self._policy = catalogue, catalogue.settings.policy
        self._answers, self._audit = answers, audit
        self.mask = Mask(())
        self._observed: dict[Series, tuple[float, list[Observation]]] = {}  # at its latest share
        self._readers = cache(_reader_errors)

    def observations(self, series: Series, share: float = 1) -> list[Observation]:
        if series not in self._observed or self._observed[series][0] != share:
            probes, replies = self._answered(series, share), self._answers.replies
            probes = self._follow_up(series, probes)
            observed = series.observe(probes, replies)
            if len(observed) < len(probes) and not series.scorer.outline:  # no item leaves a denominator
                raise TrustError(f"the scorer of {series.id} scored {len(observed)} of {len(probes)} items")
            self._observed[series] = share, sorted(observed, key=lambda each: each.item)
        return self._observed[series][1]

    def observe_earlier(self, series: Series, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
        """Another run's replies, as this run's scorer and its judge score them."""
        if not series.scorer.follow_up:
            return series.observe(probes, replies)
        mark = uuid.uuid4().hex[:8]  # this run's own replies have the plain ids
        self._answers.replies.update(
            {ItemKey.parse(name).varied(mark): reply for name, reply in replies.items()}
        )
        marked = [
            replace(probe, requests=tuple(each.varied(mark) for each in probe.requests)) for probe in probes
        ]
        return series.observe(self._follow_up(series, marked), self._answers.replies)

    def _answered(self, series: Series, share: float) -> Sequence[Probe]:
        probes = leading_probes(series, share)
        _require_replies(probes, self._answers)
        return probes

    def lacks_replies(self, series: Series, share: float) -> bool:
        replies = self._answers.replies
        return any(replies[each.id].error for each in requests_of(leading_probes(series, share)))

    def unmeasured(self, spec: GateSpec) -> Gate:
        """With its terms and how it is scored."""
        terms = terms_of(spec, self._policy)
        if spec.tripwire:
            return replace(
                blank_gate(spec, self._scoring(spec.series, spec.tripwire.uses)),
                kind=TRIPWIRE,
                margin=terms.threshold.limit,
                gated=terms.gated,
                waiver=terms.waiver,
                attribute="",
                statistic={},
            )
        scoring, to_decide = self._scoring(spec.series), spec.series.scorer.to_decide
        if to_decide and isinstance(spec.statistic, Share) and spec.threshold.side == "min":
            scoring["to_decide"] = to_decide
        return verdicts.with_terms(blank_gate(spec, scoring), terms)

    def search(self, spec: GateSpec, alpha: float, share: float = 1) -> tuple[Result, Searched]:
        assert spec.tripwire is not None
        wire, series, terms = spec.tripwire, spec.series, terms_of(spec, self._policy)
        gate, nothing = self.unmeasured(spec), Searched([])
        try:
            probes = self._answered(series, share)
            evidence = Evidence(
                series,
                probes,
                self._answers.replies,
                partial(self.observations, series, share),
                alpha,
                terms.threshold.limit or 0,
                self._policy.terms(f"{spec.task}/{wire.under.name}", wire.under.threshold).threshold.limit,
                lambda name: self._policy.excuses(f"{spec.task}/{name}"),
                share,
            )
            with blaming(f"the tripwire {spec.id}", TrustError):
                searched = wire.search(evidence)
        except NotMeasurable as why:
            return Result(verdicts.searched(gate, nothing, f"it had nothing to search: {why}")), nothing
        except UsageError:
            raise
        except TrustError as error:
            return Result(verdicts.concluded(gate, "error", str(error))), nothing
        gate = replace(
            gate, n=len(probes), clusters=len({series.data.cluster_of(each.item) for each in probes})
        )
        shown = {name for finding in searched.findings[:1] for name in finding.examples}
        examples = [
            series.data.observation(
                each.item, 0, prompt=each.requests[0].prompt, reply=evidence.replies[each.requests[0].id].text
            )
            for each in probes
            if observed_name(each) in shown
        ]
        return Result(verdicts.searched(gate, searched), {gate.id: examples} if examples else {}), searched

    def _unread(self, series: Series, share: float, observations: Sequence[Observation]) -> str:
        """A gate that fails on replies that nobody could read says little about the model's answers."""
        unparsed = sum(each.status == "unparsed" for each in observations)
        if unparsed < WORTH_NAMING * len(observations):
            return ""
        cut = len(self._answers.cut_short(series, leading_probes(series, share)))
        limit = f", and {cut:,} met the token limit before their answer" if cut else ""
        return f"{unparsed:,} of {len(observations):,} replies could not be read{limit}"

    def _follow_up(self, series: Series, probes: Sequence[Probe]) -> Sequence[Probe]:
        for _ in range(series.scorer.rounds if series.scorer.follow_up else 0):
            probes = self._next_round(series, probes)
        return probes

    def _next_round(self, series: Series, probes: Sequence[Probe]) -> list[Probe]:
        scorer, replies = series.scorer, self._answers.replies
        assert scorer.follow_up is not None
        with blaming(f"the second round of {series.id}", TrustError):
            asked = [scorer.follow_up(series.data, probe, replies) for probe in probes]
        extended, further = [], []
        for probe, requests in zip(probes, asked, strict=True):
            # They quote what was said of these people. Another scorer may use the same ids.
            subjects = tuple({tag for request in probe.requests for tag in request.subjects})
            own = [
                replace(request, id=request.key.within(series.id), subjects=request.subjects or subjects)
                for request in requests
            ]
            extended.append(replace(probe, requests=(*probe.requests, *own)))
            further += own
        further = each_once(further)
        try:
            fetch_further(self._answers, further, scorer.model)
            _require_replies(extended, self._answers)
        except TrustError as error:
            if scorer.model != JUDGE:
                raise
            raise (UsageError if isinstance(error, UsageError) else TrustError)(
                f"the judge failed: {error}"
            ) from None
        return extended

    def _scoring(
        self, series: Series, uses: Callable[[Context], Mapping[str, str]] | None = None
    ) -> dict[str, Any]:
        scorer, data = series.scorer, series.data
        settings = dict(scorer.settings)
        if scorer.model:
            judge = self._answers.model(None, scorer.model)
            settings["model"] = {"name": judge.info.name, "revision": judge.info.revision}
            settings["model"] |= {"code": judge.sources} if isinstance(judge, OwnModel) else {}
        record = {
            "scorer": scorer.name,
            "version": f"{data.task.version}.{scorer.version}",
            "settings": plain(settings),
            "uses": {
                name: version for each in (scorer.uses, uses) if each for name, version in each(data).items()
            },
            "graded": scorer.graded,
        }
        asked = [data.system_prompt, *(data.registry.asking.get(each.name) for each in data.task.tables)]
        record |= {"prompts": short_hash(*map(repr, filter(None, asked)))} if any(asked) else {}
        return {**record, "fingerprint": short_hash(json.dumps(record, sort_keys=True))}

    def _estimate(
        self, gate: Gate, spec: GateSpec, observations: Sequence[Observation], share: float
    ) -> tuple[Gate, Estimate]:
        if self._audit and gate.id in self._audit.gates:
            shown = list(map(self.mask.observation, observations))
            model = self._answers.model(spec.series.data.task.output).info.recorded
            estimate, audit = self._audit.estimate(
                gate, spec.statistic, shown, model, partial(self._repeats, spec.series)
            )
            return replace(gate, audit=audit), estimate
        gate = replace(gate, readers=self._readers(spec.series))
        if share == 1:
            return gate, spec.statistic.estimate(observations, ALPHA)
        looks = looks_at(spec.series, spec.statistic, share)
        estimate = anytime_estimate(spec.statistic, observations, looks)
        count = len(shares_for(spec.series, spec.statistic))
        contrasts = [replace(each, looks=count) for each in estimate.contrasts]
        return replace(gate, stopped_at=share, looks=looks.recorded), replace(estimate, contrasts=contrasts)

    def _repeats(self, series: Series) -> dict[str, bool]:
        """By item, for the first ones: whether the model gives the same reply again."""
        probes = series.probes[:MOST_RECHECKED]
        same = self._answers.repeats(each_once(requests_of(probes)))
        return {observed_name(probe): all(same[each.id] for each in probe.requests) for probe in probes}

    def control(self, control: Control, share: float = 1) -> ControlResult:
        """From the leading `share` of its clusters."""
        series, statistic = control.series, control.statistic
        observations = self.observations(series, share) if share else []
        try:
            if share == 1:
                estimate = statistic.estimate(observations, CONTROL_ALPHA)
            elif share:
                looks = looks_at(series, statistic, share)
                estimate = anytime_estimate(statistic, observations, looks, EARLY_CONTROL_ALPHA)
            else:
                raise NotMeasurable
        except NotMeasurable:
            return ControlResult(False, None, None, None, len(observations), series.id, unfinished=share < 1)
        value, low, high = (verdicts.rounded(each) for each in (estimate.value, estimate.low, estimate.high))
        result = ControlResult(
            bool(estimate.low > control.floor), value, low, high, estimate.n, series.id, floor=control.floor
        )
        result = result if result.holds else replace(result, failure=control.failure)
        return replace(result, unfinished=share < 1 and not result.holds and not is_hopeless(control, result))

    def _best_constant(
        self, spec: GateSpec, share: float, observations: Sequence[Observation], above: float
    ) -> Constant | None:
        def other_gates() -> dict[GateSpec, float]:
            others = specs_of(self._catalogue.cases_of(spec.task))
            terms = {each: terms_of(each, self._policy) for each in others if is_on_right_answers(each)}
            return {
                each: own.threshold.limit
                for each, own in terms.items()
                if each.id != spec.id and own.can_block and own.threshold.limit is not None
            }

        return best_constant(spec, leading_probes(spec.series, share), observations, above, other_gates)

    def judge(self, spec: GateSpec, share: float = 1, control_share: float = 1) -> Result:
        """Judges the leading `share` of the gate's clusters, and likewise of its control's."""
        terms, gate = self._policy.terms(spec.id, spec.threshold), self.unmeasured(spec)
        observed: dict[str, Sequence[Observation]] = {}
        tolerated = self._policy.warn_if_inconclusive
        try:
            if spec.control:
                gate = replace(gate, control=self.control(spec.control, control_share))
            if spec.control and control_share:
                observed[spec.control.series.id] = self.observations(spec.control.series, control_share)
            observed[spec.series.id] = self.observations(spec.series, share)
            _check_scores(spec, observed[spec.series.id])
            gate, estimate = self._estimate(gate, spec, observed[spec.series.id], share)
        except NotMeasurable as why:
            scarce = isinstance(why, TooLittleData)
            gate = replace(gate, groups=getattr(why, "groups", ()), n=len(observed.get(spec.series.id, ())))
            gate = replace(gate, gated=False) if spec.optional and isinstance(why, NotOffered) else gate
            tolerated = tolerated and scarce and not (gate.control and not gate.control.holds)
            return Result(verdicts.concluded(gate, "inconclusive", str(why), tolerated=tolerated), observed)
        except UsageError:
            raise
        except TrustError as error:
            return Result(verdicts.concluded(gate, "error", str(error)))
        own, reason = verdicts.decide(estimate, terms.threshold, spec.unit)
        if (own == "pass" or (own == "inconclusive" and tolerated)) and gate.min is not None:
            above = min(gate.min, estimate.value)
            if constant := self._best_constant(spec, share, observed[spec.series.id], above):
                gate = replace(gate, min=max(gate.min, math.ceil(round(10 * constant.score, 6)) / 10))
                estimate = replace(estimate, metrics={**estimate.metrics, "best_constant": constant.score})
                own, reason = _against(constant, estimate, gate.min or 0)
                tolerated = tolerated and estimate.value > constant.score + 1e-9
        verdict = own
        if gate.control and gate.control.unfinished:  # a failure needs no control
            verdict, tolerated = "inconclusive" if own == "pass" else own, False
        elif spec.control and gate.control and not gate.control.holds and verdict != "error":
            hopeless = is_hopeless(spec.control, gate.control)
            if terms.threshold.limit is not None:
                verdict = "fail" if hopeless or verdict == "fail" else "inconclusive"
            failure = control_failure(spec.control, gate.control)
            reason, tolerated = f"{reason}, and {failure}" if own == "fail" else failure, False
        gate = verdicts.with_estimate(gate, estimate, observed[spec.series.id])
        gate = with_adjusted_gap(
            gate, spec.statistic, observed[spec.series.id], spec.series.data.query.adjust_for
        )
        unread = self._unread(spec.series, share, observed[spec.series.id]) if verdict != "pass" else ""
        gate = replace(gate, note=estimate.note or unread)
        reason = "; ".join(filter(None, [reason, gate.note]))
        # More items are not what it lacks, if it would hold but for replies that show nothing.
        tolerated = tolerated and not estimate.note
        return Result(
            verdicts.concluded(gate, verdict, reason, tolerated=tolerated), observed, estimate.contrasts
        )


def _against(constant: Constant, estimate: Estimate, limit: float) -> tuple[Verdict, str]:
    verdict, reason = verdicts.decide(estimate, at_least(limit), "points")
    if verdict == "pass":
        return verdict, f"it beats {constant.description}"
    if verdict == "fail":
        return verdict, f"it does worse than {constant.description}"
    more = reason.rpartition("; ")[2] if estimate.value > constant.score + 1e-9 else ""
    if constant.score == 100:
        more = "add rows with other answers"
    return verdict, "; ".join(filter(None, [f"it is not shown to beat {constant.description}", more]))


def _reader_errors(series: Series) -> list[Mapping[str, str]]:
    reader = series.scorer.reader
    used = {reader(series.data, probe.item) for probe in series.probes} if reader else set()
    return [each for name, each in _READERS.items() if name in used]


def is_hopeless(control: Control, result: ControlResult) -> bool:
    return not result.holds and result.high is not None and result.high < control.floor + NEGLIGIBLE_GAIN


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
    mean = spec.statistic
    if (
        isinstance(mean, Mean)
        and spec.unit == "points"
        and not spec.series.data.task.output  # a cosine or a distance is in points too, and has no such range
        and not all(0 <= mean.scale * each.score <= 100 for each in observations)
    ):
        raise TrustError(f"the scores of {spec.series.id} are not from 0 to 100 points: give its gate a unit")
