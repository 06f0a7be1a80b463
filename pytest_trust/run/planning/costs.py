"""The time and the tokens of a plan, from a random part of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pytest_trust.data.sampling import seeded_rank
from pytest_trust.errors import OutOfTime, TrustError
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.run.answers import Answers, work_of
from pytest_trust.run.planning.plan import by_output, by_picture


@dataclass(frozen=True)
class Costs:
    """Of the requests that the store lacked."""

    stored: int
    missing: int
    tried: int
    seconds: float
    prompt_tokens: int  # 0 where the back end does not count them
    reply_tokens: int


def estimate_costs(answers: Answers, requests: Sequence[Request], seconds: float) -> Costs:
    """Asks about pictures at random for so long. Those answers are stored as any are."""
    groups = sorted(by_picture(requests), key=lambda group: seeded_rank(0, group[0].id))
    shuffled, meter = [request for group in groups for request in group], answers.meter
    with meter.limited(0):
        stored = {request.id for request, _ in _answered(answers, shuffled)}
    missing = [each for each in shuffled if each.id not in stored]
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
    found = []
    for output, own in by_output(requests).items():
        with suppress(OutOfTime):
            for answer in answers.store(output).answer(own, resume=False):
                found.append(answer)
    return found
