"""The user's own tests: their questions to the model, and gates from their scores."""

import hashlib
import io
from collections.abc import Iterable
from typing import Any

from PIL import Image

from pytest_trust.config import values
from pytest_trust.config.policy import BASELINE, CUSTOM, Threshold
from pytest_trust.data.contents import Query
from pytest_trust.data.language import load_language
from pytest_trust.data.pictures.loader import EncodedPicture, FilePicture, Picture, upright_rgb
from pytest_trust.data.subjects import stand_in
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.protocol import Request
from pytest_trust.run.answers import Answers
from pytest_trust.run.gating.gatekeeper import Gatekeeper
from pytest_trust.run.gating.results import Result, failed
from pytest_trust.run.session import Run
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.asking import PRIVACY_TOKENS
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.declarations import Task
from pytest_trust.tasks.gates import GateSpec, Scorer, Series


def _picture(image: Any) -> Picture:
    if not isinstance(image, Image.Image):
        return FilePicture(values.path(image).resolve(), values.path(image).name)
    encoded = io.BytesIO()
    upright_rgb(image).save(encoded, "PNG", compress_level=1)
    return EncodedPicture(encoded.getvalue(), "image")


def ask_about(answers: Answers, image: Any, prompt: str) -> str:
    picture = _picture(image)
    name = hashlib.sha256(repr((picture.digest(), prompt)).encode()).hexdigest()[:16]
    request = Request(f"{CUSTOM}/{name}", (picture,), values.text(prompt), max_tokens=PRIVACY_TOKENS)
    answers.fetch([request])
    reply = answers.replies[request.id]
    if reply.error:
        raise TrustError(f"the model gave no answer: {reply.error}")
    return reply.text


def _score(position: int, value: Any) -> float:
    try:
        if not isinstance(value, str) and 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise UsageError(f"score {position} is {value!r}: each must be True, False or a number from 0 to 1")


def custom_gate(
    run: Run,
    name: str,
    scores: Iterable[Any],
    limits: dict[str, float | None],
    dimension: str,
    clusters: Iterable[object] | None,
    description: str,
) -> list[Result]:
    """The gate, and with a baseline its comparison, in which the scores are paired by their position."""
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
    names = list(range(len(numbers)) if clusters is None else clusters)
    if len(names) != len(numbers):
        raise UsageError(f"{gate_id}: there are {len(numbers)} scores and {len(names)} clusters")
    observations = [
        Observation(str(position), stand_in("", str(cluster)), score)
        for position, (cluster, score) in enumerate(zip(names, numbers, strict=True), start=1)
    ]
    data = Context(
        Task(CUSTOM, dimension, "", (), lambda data: ()), Query(None, load_language("en")), settings.registry
    )
    series = Series(gate_id, data, Scorer("the user's test", lambda *_: observations), list)
    spec = GateSpec(name, description, series, Share(), threshold, in_score=False, dimension=dimension)
    result = Gatekeeper(policy, run.answers).judge(spec)
    before = run.baseline.observations.get(gate_id) if run.baseline else None
    if before and len(before) != len(observations):
        reason = (
            f"the baseline has {len(before)} scores and this run {len(observations)}, "
            "so they cannot be paired"
        )
        return [result, failed(f"{BASELINE}/{gate_id}", "", dimension, reason)]
    return [result, run.compared(result, spec)] if run.baseline else [result]
