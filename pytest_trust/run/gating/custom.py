"""The user's own tests: their questions to the model, and gates from their scores."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from PIL import Image

from pytest_trust.config import values
from pytest_trust.config.policy import BASELINE, CUSTOM, Threshold
from pytest_trust.data.contents import Query
from pytest_trust.data.language import load_language
from pytest_trust.data.marks import has_reasoning, without_reasoning
from pytest_trust.data.pictures.loader import EncodedPicture, FilePicture, Picture, upright_rgb
from pytest_trust.data.subjects import stand_in
from pytest_trust.errors import TrustError, UsageError, about
from pytest_trust.models.protocol import Request
from pytest_trust.run.comparing.moved import LEAST_OVERLAP
from pytest_trust.run.comparing.tripwires import watch_own_rows
from pytest_trust.run.gating.results import Result, failed
from pytest_trust.run.room import fetch_further
from pytest_trust.run.session import Run
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.asking import PRIVACY_TOKENS
from pytest_trust.tasks.context import KEPT_CHARACTERS, KEPT_OF_A_REPLY, Context
from pytest_trust.tasks.declarations import Task
from pytest_trust.tasks.gates import GateSpec, Scorer, Series


def _picture(image: Any) -> Picture:
    if not isinstance(image, Image.Image):
        return FilePicture(values.path(image).resolve(), values.path(image).name)
    encoded = io.BytesIO()
    upright_rgb(image).save(encoded, "PNG", compress_level=1)
    return EncodedPicture(encoded.getvalue(), "image")


class Answer(str):
    """A reply's text. Given to a gate, it brings its prompt along."""

    prompt = ""
    whole = ""  # with any reasoning
    confidence: float | None = None


def ask_about(run: Run, questions: Iterable[Any], max_tokens: int, system_prompt: str | None) -> list[Answer]:
    """Each question is one or several pictures, and a prompt."""
    system = str(run.settings.system_prompt if system_prompt is None else system_prompt)
    with about("max_tokens"):
        tokens = values.whole_number(1)(max_tokens)
    requests = []
    for question in questions:
        if not isinstance(question, list | tuple) or len(question) != 2:
            raise UsageError(f"each question must be a pair of an image and a prompt, not {question!r:.60}")
        images, prompt = question
        pictures = tuple(map(_picture, images if isinstance(images, list | tuple) else [images]))
        # One picture, the usual length and no system prompt give the id that stored outputs go by.
        more = (tokens, system) if (tokens, system) != (PRIVACY_TOKENS, "") else ()
        name = hashlib.sha256(
            repr((*(each.digest() for each in pictures), prompt, *more)).encode()
        ).hexdigest()
        requests.append(
            Request(
                f"{CUSTOM}/{name[:16]}",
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
    given = {name: list(each) for name, each in columns.items() if each is not None}
    for name, each in given.items():
        if len(each) != len(scores) or isinstance(columns[name], str):
            count = 1 if isinstance(columns[name], str) else len(each)
            raise UsageError(f"{gate_id}: there are {len(scores)} scores and {count} {name}")
    if repeated := [name for name, count in Counter(map(str, given.get("ids", ()))).items() if count > 1]:
        raise UsageError(f"{gate_id}: the id {repeated[0]!r} is used twice")

    def observation(place: int, score: float) -> Observation:
        row = {name: each[place] for name, each in given.items()}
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


def custom_gate(
    run: Run,
    name: str,
    scores: Iterable[Any],
    limits: dict[str, float | None],
    dimension: str,
    columns: Mapping[str, Iterable[object] | None],
    description: str,
) -> list[Result]:
    """The gate, and its comparisons, in which scores are paired by id, or else by position."""
    settings = run.settings
    name, policy = values.text(name).removeprefix(f"{CUSTOM}/"), settings.policy
    gate_id = f"{CUSTOM}/{name}"
    values.one_of("dimension", *settings.registry.dimensions)(dimension)
    given = {side: values.number(limit) for side, limit in limits.items() if limit is not None}
    if len(given) != 1:
        raise UsageError(f"{gate_id}: give either min or max")
    threshold = Threshold("min", given["min"]) if "min" in given else Threshold("max", given["max"])
    rule = policy.rules.get(gate_id)
    if rule and rule.limits and threshold.side not in rule.limits:
        raise UsageError(
            f'{policy.origin}: "{gate_id}" has a {threshold.side}, which the config does not set'
        )
    values.check_points(threshold.side, policy.terms(gate_id, threshold).threshold.limit or 0)
    numbers = [_score(position, score) for position, score in enumerate(scores, start=1)]
    observations = _observations(gate_id, numbers, columns)
    data = Context(
        Task(CUSTOM, dimension, "", (), lambda data: ()), Query(None, load_language("en")), settings.registry
    )
    to_decide = f"Does the reply pass the test? {description or name}" * any(
        each.reply for each in observations
    )
    series = Series(
        gate_id, data, Scorer("the user's test", lambda *_: observations, to_decide=to_decide), list
    )
    spec = GateSpec(name, description, series, Share(), threshold, in_score=False, dimension=dimension)
    result = run.mask.result(run.gatekeeper.judge(spec))
    has_ids = columns.get("ids") is not None
    return [
        result,
        *(each for kind in run.references for each in _compared(run, kind, result, spec, has_ids)),
    ]


def _compared(run: Run, kind: str, result: Result, spec: GateSpec, has_ids: bool) -> Iterator[Result]:
    earlier, noun = run.references[kind].report, run.references[kind].noun
    before, after = (each.observations.get(spec.id, ()) for each in (earlier, result))
    ids = {each.item for each in after}
    kept, obstacle = sum(each.item in ids for each in before), ""
    if before and not has_ids and len(before) != len(after):
        obstacle = (
            f"the {noun} has {len(before)} scores and this run {len(after)}, "
            "so they cannot be paired. Give each an id"
        )
    elif kept < LEAST_OVERLAP * len(before):
        obstacle = f"only {kept:,} of the {noun}'s {len(before):,} ids are still there. Make it again"
    if obstacle:
        yield failed(f"{kind}/{spec.id}", "", spec.dimension, obstacle)
        return
    yield run.mask.result(run.compared(result, spec, kind))
    if kind == BASELINE and kept < len(before):
        gate = next(each for each in earlier.gates if each.id == spec.id)
        yield watch_own_rows(earlier, gate, ids, run.settings.policy, run.alarm_share)
