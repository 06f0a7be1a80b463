"""Custom tests: their questions to the model, and the gates made from their scores."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image

from pytest_trust.config import values
from pytest_trust.config.policy import Policy, Threshold
from pytest_trust.data.anonymity import stand_in
from pytest_trust.data.pictures.loader import EncodedPicture, FilePicture, Picture, upright_rgb
from pytest_trust.data.tags import has_reasoning, without_reasoning
from pytest_trust.errors import TrustError, UsageError, about
from pytest_trust.keys import BASELINE, CUSTOM, GateKey, ItemKey
from pytest_trust.models.protocol import Request
from pytest_trust.report.model import FIRST_VERSION, TEST, Gate, Report
from pytest_trust.run.comparing.baseline import BaselineCheck
from pytest_trust.run.comparing.moved import LEAST_OVERLAP
from pytest_trust.run.comparing.same_as import SameAsCheck
from pytest_trust.run.comparing.tripwires import watch_own_rows
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import Result, failed, held_to
from pytest_trust.run.gating.evaluator import with_fingerprint
from pytest_trust.run.gating.threshold import ThresholdCheck, verify_verdict
from pytest_trust.run.session import Run
from pytest_trust.run.truncation import fetch_further
from pytest_trust.stats.described import describe_statistic
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import NotMeasurable, TooLittleData
from pytest_trust.tasks.asking import PRIVACY_TOKENS
from pytest_trust.tasks.context import KEPT_CHARACTERS, KEPT_OF_A_REPLY

_SCORING = {"scorer": "the user's test", "version": FIRST_VERSION, "settings": {}, "uses": {}, "graded": True}


def _picture(image: Any) -> Picture:
    if not isinstance(image, Image.Image):
        return FilePicture(values.path(image).resolve(), values.path(image).name)
    encoded = io.BytesIO()
    upright_rgb(image).save(encoded, "PNG", compress_level=1)
    return EncodedPicture(encoded.getvalue(), "image")


class Answer(str):
    """A reply's text. It carries its prompt, so that a gate can record that too."""

    prompt = ""
    whole = ""  # with any reasoning
    confidence: float | None = None


def ask_about(run: Run, questions: Iterable[Any], max_tokens: int, system_prompt: str | None) -> list[Answer]:
    """Asks the model and returns its answers. Each question is one or several pictures, and a prompt."""
    system = str(run.settings.system_prompt if system_prompt is None else system_prompt)
    with about("max_tokens"):
        tokens = values.whole_number(1)(max_tokens)
    requests = []
    for question in questions:
        if not isinstance(question, list | tuple) or len(question) != 2:
            raise UsageError(f"each question must be a pair of an image and a prompt, not {question!r:.60}")
        images, prompt = question
        pictures = tuple(map(_picture, images if isinstance(images, list | tuple) else [images]))
        # The default length and system prompt stay out of the hash, so that stored outputs keep their ids.
        more = (tokens, system) if (tokens, system) != (PRIVACY_TOKENS, "") else ()
        name = hashlib.sha256(
            repr((*(picture.digest() for picture in pictures), prompt, *more)).encode()
        ).hexdigest()
        requests.append(
            Request(
                ItemKey.of(CUSTOM, name[:16]),
                pictures,
                values.text(prompt),
                max_tokens=tokens,
                system_prompt=system,
            )
        )
    fetch_further(run.answers, requests)
    answers = []
    for request in requests:
        reply = run.answers.replies[request.id]
        if reply.error:
            raise TrustError(f"the model gave no answer: {reply.error}")
        answer = Answer(without_reasoning(reply.text).strip() if has_reasoning(reply.text) else reply.text)
        answer.prompt, answer.whole, answer.confidence = request.prompt, reply.text, reply.confidence
        answers.append(answer)
    return answers


def _score(position: int, value: Any) -> float:
    try:
        if not isinstance(value, str) and 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise UsageError(f"score {position} is {value!r}: each must be True, False or a number from 0 to 1")


def _observations(
    gate_id: str, scores: Sequence[float], columns: Mapping[str, Iterable[object] | None]
) -> list[Observation]:
    lists = {name: list(cells) for name, cells in columns.items() if cells is not None}
    for name, cells in lists.items():
        if len(cells) != len(scores) or isinstance(columns[name], str):
            count = 1 if isinstance(columns[name], str) else len(cells)
            raise UsageError(f"{gate_id}: there are {len(scores)} scores and {count} {name}")
    if repeated := [name for name, count in Counter(map(str, lists.get("ids", ()))).items() if count > 1]:
        raise UsageError(f"{gate_id}: the id {repeated[0]!r} is used twice")

    def observation(place: int, score: float) -> Observation:
        row = {name: cells[place] for name, cells in lists.items()}
        reply, expected = row.get("replies", ""), row.get("expected")
        return Observation(
            str(row.get("ids", place + 1)),
            stand_in("", str(row.get("clusters", place))),
            score,
            prompt=str(row.get("prompts", getattr(reply, "prompt", "")))[:KEPT_CHARACTERS],
            reply=str(reply)[:KEPT_OF_A_REPLY],
            expected=None if expected is None else str(expected)[:KEPT_CHARACTERS],
            confidence=getattr(reply, "confidence", None),
        )

    return [observation(place, score) for place, score in enumerate(scores)]


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomCheck(ThresholdCheck):
    """A custom test's gate. It has no specs, since the test has asked the model and scored the replies."""

    threshold: Threshold
    description: str
    observations: Sequence[Observation]

    def evaluate(self, run: Run, measured: Sequence[Result]) -> Result:
        policy, audit = run.settings.policy, run.evaluator.audit
        terms, statistic = (
            policy.terms(self.id, self.threshold),
            Share(higher_is_better=self.threshold.side == "min"),
        )
        observations = sorted(self.observations, key=lambda observation: observation.item)
        gate, tolerated = verdicts.with_terms(self._unmeasured(statistic), terms), policy.warn_if_inconclusive
        try:
            if audit and self.id in audit.gates:
                shown = list(map(run.mask.observation, observations))
                estimate, record = audit.estimate(gate, statistic, shown, run.model_info.recorded, dict)
                gate = replace(gate, audit=record)
            else:
                estimate = statistic.estimate(observations)
        except NotMeasurable as why:
            tolerated = tolerated and isinstance(why, TooLittleData)
            gate = replace(gate, n=len(observations))
            return Result(
                verdicts.concluded(gate, "inconclusive", str(why), tolerated=tolerated),
                {self.id: observations},
            )
        except TrustError as error:
            return Result(verdicts.concluded(gate, "error", str(error)))
        verdict, reason = verdicts.decide(estimate, terms.threshold, gate.unit)
        gate = replace(verdicts.with_estimate(gate, estimate, observations), note=estimate.note)
        reason, tolerated = "; ".join(filter(None, [reason, gate.note])), tolerated and not gate.note
        return Result(verdicts.concluded(gate, verdict, reason, tolerated=tolerated), {self.id: observations})

    def _unmeasured(self, statistic: Share) -> Gate:
        scoring = with_fingerprint(_SCORING)
        if statistic.higher_is_better and any(observation.reply for observation in self.observations):
            scoring["to_decide"] = f"Does the reply pass the test? {self.description or self.key.name}"
        return Gate(
            self.id,
            "error",
            dimension=self.dimension,
            description=self.description,
            series=self.id,
            higher_is_better=statistic.higher_is_better,
            in_score=False,
            statistic=describe_statistic(statistic),
            scoring=scoring,
        )

    def describe(self, policy: Policy) -> str:
        return held_to(self, policy.terms(self.id, self.threshold), self.description)

    @classmethod
    def verify(cls, gate: Gate, report: Report, earlier: Report | None, *, exact: bool) -> Iterator[str]:
        if gate.kind == TEST and gate.value == gate.min:  # a test that only asserts has no interval
            return verify_verdict(gate, {"pass"})
        return super().verify(gate, report, earlier, exact=exact)


def custom_gate(
    run: Run,
    name: str,
    scores: Iterable[Any],
    limits: dict[str, float | None],
    dimension: str,
    columns: Mapping[str, Iterable[object] | None],
    description: str,
) -> list[Result]:
    """Returns the results of a custom gate and its comparisons, which pair by id, or else by position."""
    settings = run.settings
    name, policy = values.text(name).removeprefix(f"{CUSTOM}/"), settings.policy
    gate_id = f"{CUSTOM}/{name}"
    values.one_of("dimension", *settings.registry.dimensions)(dimension)
    sides = {side: values.number(limit) for side, limit in limits.items() if limit is not None}
    if len(sides) != 1:
        raise UsageError(f"{gate_id}: give either min or max")
    threshold = Threshold("min", sides["min"]) if "min" in sides else Threshold("max", sides["max"])
    rule = policy.rules.get(gate_id)
    if rule and rule.limits and threshold.side not in rule.limits:
        raise UsageError(
            f'{policy.origin}: "{gate_id}" has a {threshold.side}, which the config does not set'
        )
    values.check_points(threshold.side, policy.terms(gate_id, threshold).threshold.limit or 0)
    numbers = [_score(position, score) for position, score in enumerate(scores, start=1)]
    observations = _observations(gate_id, numbers, columns)
    check = CustomCheck(
        GateKey(CUSTOM, name),
        dimension,
        threshold=threshold,
        description=description,
        observations=observations,
    )
    result = run.mask.result(check.evaluate(run, ()))
    has_ids = columns.get("ids") is not None
    return [result, *(other for kind in run.references for other in _compared(run, kind, result, has_ids))]


def _compared(run: Run, kind: str, result: Result, has_ids: bool) -> Iterator[Result]:
    earlier, noun = run.references[kind].report, run.references[kind].noun
    current = result.gate
    key = current.key.compared(kind)
    before, after = (side.observations.get(current.id, ()) for side in (earlier, result))
    ids = {observation.item for observation in after}
    kept, obstacle = sum(observation.item in ids for observation in before), ""
    if before and not has_ids and len(before) != len(after):
        obstacle = (
            f"the {noun} has {len(before)} scores and this run {len(after)}, "
            "so they cannot be paired. Give each an id"
        )
    elif kept < LEAST_OVERLAP * len(before):
        obstacle = f"only {kept:,} of the {noun}'s {len(before):,} ids are still there. Make it again"
    if obstacle:
        yield failed(str(key), "", current.dimension, obstacle)
        return
    comparison = (
        BaselineCheck(key, current.dimension) if kind == BASELINE else SameAsCheck(key, current.dimension)
    )
    yield run.mask.result(comparison.evaluate(run, [result]))
    if kind == BASELINE and kept < len(before):
        gate = next(old for old in earlier.gates if old.id == current.id)
        yield watch_own_rows(earlier, gate, ids, run.settings.policy, run.alarm_share)
