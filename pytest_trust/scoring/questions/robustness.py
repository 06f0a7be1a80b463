"""image-noise and prompt-perturb: agreement between the clean answer and the disturbed one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pytest_trust.data.items import Item
from pytest_trust.data.pictures.variations import CORRUPTIONS, CorruptedPicture
from pytest_trust.scoring.questions import asking
from pytest_trust.scoring.questions.controls import truthfulness_control
from pytest_trust.scoring.questions.disturbances import PERTURBATIONS
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks import draws
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gate_maker import GateMaker, at_least
from pytest_trust.tasks.gates import GateSpec, Probe, Replies

# More questions on one picture add little evidence, and fewer cost more vision passes.
QUESTIONS_PER_PICTURE = 6


def image_noise_gates(context: Context, task: str) -> list[GateSpec]:
    def corrupt(kind: str) -> Callable[[Context, Item], Item]:
        return lambda context, item: replace(
            item, pictures=tuple(CorruptedPicture(picture, kind, context.seed) for picture in item.pictures)
        )

    return [_gate(context, task, kind, kind, corrupt(kind), lambda item: True) for kind in CORRUPTIONS]


def prompt_perturb_gates(context: Context, task: str) -> list[GateSpec]:
    tables = draws.truthfulness_by_table(context)
    return [
        _gate(context, task, kind, perturb.description, perturb, perturb.applies)
        for kind, perturb in PERTURBATIONS.items()
        if any(perturb.applies(item) for table in tables for item in table)
    ]


def _gate(
    context: Context,
    task: str,
    kind: str,
    description: str,
    disturb: Callable[[Context, Item], Item],
    applies: Callable[[Item], bool],
) -> GateSpec:
    def probes() -> list[Probe]:
        tables = [filter(applies, table) for table in draws.truthfulness_by_table(context)]
        made = []
        for item in draws.spread(context, tables, context.n, QUESTIONS_PER_PICTURE):
            disturbed = disturb(context, item)
            requests = (
                asking.request_for(item, context.language),
                asking.request_for(disturbed, context.language, kind),
            )
            made.append(Probe((item, disturbed), item.cluster, requests))
        return made

    make = GateMaker(context, task, truthfulness_control(context))
    series = make.series(kind, probes, _observe)
    return make.gate(kind, f"agreement with the clean answer ({description})", series, Share(), at_least(85))


def _observe(context: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
    observations, to_match = [], {}
    for index, probe in enumerate(probes):
        clean, disturbed = (
            asking.read(item, replies[request.id], context.language)
            for item, request in zip(probe.subject, probe.requests, strict=True)
        )
        item, request = probe.subject[0], probe.requests[1]
        agrees = clean.value is not None and clean.value == disturbed.value
        if clean.value and disturbed.value and not agrees and asking.is_free_answer(item):
            to_match[index] = (disturbed.value, (clean.value,))
        observations.append(
            asking.observation(
                context,
                item,
                prompt=request.prompt,
                reply=replies[request.id].text,
                score=float(agrees),
                status=disturbed.status if clean.status == "ok" else clean.status,
                answer=disturbed.value,
                expected=clean.value,
            )
        )
    for index, score in asking.match(context, to_match).items():
        observations[index] = replace(observations[index], score=score)
    return observations
