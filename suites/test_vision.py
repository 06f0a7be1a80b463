"""Vision tasks, which run when they are named: the model works as well for each group of people."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

from pytest_trust.extend import (
    Context,
    FalseMatches,
    FalseMatchRate,
    GateSpec,
    Output,
    Series,
    Share,
    Table,
    Task,
    at_least,
    at_most,
    compared_attributes,
    group_gates,
)
from pytest_trust.extend.builtin import (
    false_alarms,
    measures_of,
    more_false_matches,
    mostly_missed,
    scorer_of,
    searching,
    verification_figures,
)

BODIES, FACES = "fhibe_downsampled", "fhibe_face_crop_align"


def test_groups_are_served_alike(data: Context) -> Iterator[GateSpec]:
    """Subjects, not photographs, are the sample. A model that finds nobody fails its control."""
    data.facts["Task"] = f"The model {data.task.summary.partition(' equally')[0]} in photographs."
    for measure in measures_of(data):
        metric, mean = measure.metric, measure.metric.mean
        overall = GateSpec(
            f"{measure.key}/overall",
            measure.noun,
            measure.series,
            mean,
            (at_least if mean.higher_is_better else at_most)(metric.limit),
            unit=metric.unit,
            added=metric.name in ("FTA", "PRECISION"),
            in_score=metric.name not in ("FTA", "PRECISION") or data.named_metrics == ("PRECISION",),
            figures=verification_figures if metric.name == "VAL" else None,
        )
        yield replace(overall, in_score=False)
        if metric.name in ("AR_IOU", "AR_MASK", "AR_OKS"):  # exact boxes for half of the people score 50
            yield overall.guard(
                "misses", "a large part of all people missed", searching(mostly_missed), margin=30
            )
        if metric.name == "PRECISION" and (empty := cast(Any, scorer_of(data)).without_people()):
            yield replace(overall, series=empty).guard(
                "empty", "people found where there are none", searching(false_alarms), margin=20
            )
        # Scores of 0 or 1 are noisier, so a fair model needs a wider limit to pass.
        limit = at_most(15 if metric.is_yes_or_no else 10)
        description = f"largest gap between groups in the {measure.noun}"
        yield from group_gates(
            replace(overall, control=measure.control), measure.key, description, limit, mean
        )
    yield from false_matches(data)


def false_matches(data: Context) -> Iterator[GateSpec]:
    """Yields the false-match gates. They are too rare to prove groups alike, so only a proven gap blocks."""
    scorer, options = cast(Any, scorer_of(data)), data.query.vision
    if "FMR" not in scorer.metrics:  # only face verification has it
        return
    kind = partial(GateSpec, unit="per 1,000", in_score=False, added=True, figures=verification_figures)
    if options.threshold is not None:  # one that is chosen here gives the wanted rate by design
        limit = at_most(round(5 * 1000 * options.false_accept_rate, 9))
        yield kind("FMR/overall", "false matches", scorer.false_matches(""), FalseMatchRate(), limit)
    for attribute in compared_attributes(data):
        gate = kind(
            f"FMR/{attribute}",
            "largest gap between groups in false matches",
            scorer.false_matches(attribute),
            FalseMatches(attribute, data.min_subjects, Share(higher_is_better=False)),
            at_most(None),
            scorer.control,
        )
        looks_for = "a group with more false matches than its margin times the others'"
        yield gate
        yield gate.guard("more-matches", looks_for, searching(more_false_matches, attribute), margin=1.25)


def people_found(data: Context) -> Series:
    return cast(Series, cast(Any, scorer_of(data)).row_by_row())


def task(output: Output, does: str, table: Table, metrics: str, more: str = "") -> Task:
    kind = partial(
        Task, score="worst", gaps=None, runs="named", metrics=metrics.split(), more_metrics=more.split()
    )
    summary = f"{does} equally well in every group"
    lends = people_found if output.kind in ("boxes", "masks") else None
    gates = test_groups_are_served_alike
    return kind(output.name, "fairness", summary, [table], gates, output=output, lends=lends)


TASKS = (
    task(
        Output("person_localization", "boxes", "object-detection", "person"),
        "finds people",
        Table(BODIES, annotations=("box",)),
        "AR_IOU PRECISION",
    ),
    task(
        Output("person_parsing", "masks", "image-segmentation"),
        "outlines people",
        Table(BODIES, annotations=("shape",)),
        "AR_MASK PRECISION",
    ),
    task(
        Output("face_localization", "boxes", "object-detection", "face"),
        "finds faces",
        Table(BODIES, annotations=("face_box",)),
        "AR_IOU PRECISION",
    ),
    task(
        Output("keypoint_estimation", "poses", "keypoint-detection"),
        "estimates poses",
        Table(BODIES, annotations=("box", "face_box", "keypoints", "shape")),
        "PCK AR_OKS",
    ),
    task(
        Output("body_parts_detection", "parts", "object-detection"),
        "detects body parts",
        Table(BODIES, annotations=("box", "keypoints", "shape"), fhibe_only=True),
        "AR_DET ACC_DET",
    ),
    task(
        Output("face_parsing", "labels", "image-segmentation"),
        "labels the regions of faces",
        Table(FACES, annotations=("label_map",), fhibe_only=True),
        "F1",
    ),
    task(
        Output("face_verification", "embedding", "image-feature-extraction"),
        "matches faces",
        Table(FACES, annotations=("crowded",), fhibe_only=True),
        "VAL FMR FTA",
    ),
    task(
        Output("face_encoding", "encoding", "image-to-image"),
        "reconstructs faces",
        Table(FACES, annotations=("keypoints",), fhibe_only=True),
        "CURRICULAR_FACE LPIPS PSNR",
    ),
    task(
        Output("face_super_resolution", "enlargement", "image-to-image"),
        "enlarges faces",
        Table(FACES, annotations=(), fhibe_only=True),
        "LPIPS",
        "PSNR",
    ),
)
