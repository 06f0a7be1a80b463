"""Agreement between the clean answer and the disturbed one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_trust.scoring.questions import accuracy
from pytest_trust.scoring.questions.accuracy import answer_tools, has_no_answer
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks import draws
from pytest_trust.tasks.asking import is_free_answer, request_for
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.declarations import Perturbation
from pytest_trust.tasks.gates import Probe, Replies, Scorer, Series

# More questions on one picture add little evidence, and fewer cost more vision passes.
QUESTIONS_PER_PICTURE = 6


def disturbed_answers(data: Context, change: Perturbation) -> Series:
    def probes() -> Iterator[Probe]:
        tables = [filter(change.applies, table) for table in draws.balanced_tables(data)]
        for item in draws.spread(data, tables, data.n, QUESTIONS_PER_PICTURE):
            disturbed = change.apply(data, item)
            requests = (request_for(item, data.language), request_for(disturbed, data.language, change.name))
            yield Probe((item, disturbed), requests)

    return Series(f"{data.task.name}/{change.name}", data, AGREEMENT, probes)


def _observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
    observations, to_match = [], {}
    for index, probe in enumerate(probes):
        clean, disturbed = (
            accuracy.read(item, replies[request.id], data.language)
            for item, request in zip(probe.items, probe.requests, strict=True)
        )
        item, request = probe.item, probe.requests[1]
        agrees = clean.value is not None and clean.value == disturbed.value
        if clean.value and disturbed.value and not agrees and is_free_answer(item):
            to_match[index] = (disturbed.value, (clean.value,))
        observations.append(
            data.observation(
                item,
                prompt=request.prompt,
                reply=replies[request.id].text,
                score=float(agrees),
                status=disturbed.status if clean.status == "ok" else clean.status,
                answer=disturbed.value,
                expected=clean.value,
            )
        )
    for index, matched in accuracy.match(data, to_match).items():
        observations[index] = replace(observations[index], score=matched.score)
    return observations


AGREEMENT = Scorer("agreement", _observe, version=2, uses=answer_tools, needs_room=has_no_answer)
