"""Before any inference: what a run would cost, and whether its data could let a gate pass."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pytest_trust.config.policy import Threshold, at_least
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.errors import OutOfTime, TrustError
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.run.answers import Answers, work_of
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.threshold import CONTROL_ALPHA
from pytest_trust.run.planning.plan import by_output, by_picture, requests_of
from pytest_trust.stats.means import Mean, PairedGain, Share, WeightedShare
from pytest_trust.stats.observation import WEIGHT, Observation
from pytest_trust.stats.statistic import NotMeasurable
from pytest_trust.tasks.gates import GateSpec, Series

# The simulated good model's error rate on a gate with a max, where the limit does not suggest one.
SLIPS = 0.025


def _flawless(series: Series) -> list[Observation]:
    if series.scorer.outline:
        shaped = series.data.clustered(series.scorer.outline(series.probes))
    elif series.scorer.follow_up:
        shaped = series.data.clustered(series.data.observation(probe.item, 0) for probe in series.probes)
    else:
        # A refusal needs no parser and no scorer, and gives each observation its cluster and groups.
        refusals = {request.id: Reply(refused=True) for request in requests_of(series.probes)}
        shaped = series.observe(series.probes, refusals)
    right: dict[str, Any] = {"score": 1.0, "answer": "right", "status": "ok", "confidence": 1.0}
    return [replace(one, **right, details={**one.details, WEIGHT: 1}) for one in shaped]


def _slipping(observations: Sequence[Observation], rate: float) -> list[Observation]:
    """Returns the observations with exactly the share `rate` made wrong, spread at random."""
    shuffled = sorted(observations, key=lambda observation: seeded_rank(0, observation.item))
    wrong = round(rate * len(shuffled))
    slipped = [
        replace(observation, score=0.0, answer="wrong") for observation in shuffled[:wrong]
    ] + shuffled[wrong:]
    return [replace(observation, confidence=1 - rate) for observation in slipped]


def forecast(spec: GateSpec, threshold: Threshold) -> str:
    """Returns why the gate cannot be decided for a good model, or "" if it can."""
    try:
        flawless, statistic = _flawless(spec.series), spec.statistic
        if (
            isinstance(statistic, Mean)
            and not isinstance(statistic, Share)
            and not spec.series.scorer.outline
        ):
            return ""  # nothing says what a flawless score is
        if (
            isinstance(statistic, Share | WeightedShare)
            and threshold.side == "max"
            and threshold.limit is not None
        ):
            threshold = at_least(100 - threshold.limit)
        verdict, reason = verdicts.decide(spec.statistic.estimate(flawless), threshold, spec.unit)
        if verdict != "pass":
            return f"cannot pass, even for a flawless model: {reason}"
        if spec.control and isinstance(spec.control.statistic, PairedGain):
            best = PairedGain().estimate(_flawless(spec.control.series), CONTROL_ALPHA)
            if best.low <= spec.control.floor:
                return f"cannot pass: its control has only {best.clusters} independent pictures"
        # A row's weight is not known before its reply, so only the flawless case can be foreseen.
        if threshold.limit is None or spec.unit != "points" or isinstance(statistic, WeightedShare):
            return ""
        # Halfway between the limit and perfect. In a matched set, either picture's slip is the pair's.
        rate = (
            (100 - threshold.limit) / (400 if flawless[0].matched_set else 200)
            if threshold.side == "min"
            else SLIPS
        )
        verdict, reason = verdicts.decide(
            spec.statistic.estimate(_slipping(flawless, rate)), threshold, spec.unit
        )
    except NotMeasurable as why:
        return f"cannot pass: {why}"
    return "" if verdict == "pass" else f"probably inconclusive for a good model: {reason}"


@dataclass(frozen=True)
class Costs:
    """The estimated cost of the requests that are not in the answer store."""

    stored: int
    missing: int
    tried: int
    seconds: float
    prompt_tokens: int  # 0 where the back end does not count them
    reply_tokens: int


def estimate_costs(answers: Answers, requests: Sequence[Request], seconds: float) -> Costs:
    """Estimates the cost by asking about random pictures for `seconds`. The answers are stored as usual."""
    groups = sorted(by_picture(requests), key=lambda group: seeded_rank(0, group[0].id))
    shuffled, meter = [request for group in groups for request in group], answers.meter
    with meter.limited(0):
        stored = {request.id for request, _ in _answered(answers, shuffled)}
    missing = [request for request in shuffled if request.id not in stored]
    with meter.limited(seconds):
        tried = _answered(answers, missing)
    if failure := next((reply.error for _, reply in tried if reply.error), ""):
        raise TrustError(f"the model gave no answer: {failure}")
    asked = [request for request, _ in tried]
    # By its first reply a model has warmed up, and has done the work on the first picture.
    timed = [request for group in by_picture(asked)[1:] for request in group]
    in_time = work_of(missing) / work_of(timed) if timed else 0
    in_tokens = len(missing) / max(len(asked), 1)
    return Costs(
        len(stored),
        len(missing),
        len(asked),
        (meter.seconds - meter.warm_up) * in_time,
        round(meter.prompt_tokens * in_tokens),
        round(meter.reply_tokens * in_tokens),
    )


def _answered(answers: Answers, requests: Sequence[Request]) -> list[tuple[Request, Reply]]:
    answered = []
    for output, some in by_output(requests).items():
        with suppress(OutOfTime):
            for answer in answers.store(output).answer(some, resume=False):
                answered.append(answer)
    return answered
