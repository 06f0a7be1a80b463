"""Gates on precision, recall and F1. A task has them once a rule names them."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_trust.config.policy import Policy, at_least
from pytest_trust.config.tasks import CLASS_METRICS
from pytest_trust.errors import UsageError
from pytest_trust.stats.classes import ClassMetric, class_of
from pytest_trust.stats.means import Share
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import GateSpec


def metric_gates(data: Context, specs: Sequence[GateSpec], policy: Policy, positive: str) -> list[GateSpec]:
    task, answer = data.task.name, class_of(positive or "yes")
    gates = [
        replace(
            spec,
            name=f"{metric}/{spec.name}",
            description=f'{"F1" if metric == "f1" else metric} for the answer "{answer}"',
            statistic=ClassMetric(metric, answer),
            threshold=at_least(None),
            in_score=False,
            added=True,
        )
        for metric in CLASS_METRICS
        for spec in specs
        if isinstance(spec.statistic, Share) and spec.in_score
        if spec.series.scorer.right_by not in ("", "judge")
        if {f"{task}/{metric}", f"{task}/{metric}/{spec.name}"} & policy.rules.keys()
    ]
    if gates and answer not in {class_of(each) for row in data.rows() for each in row.answers}:
        raise UsageError(
            f"no row of {task} has the answer {answer!r}. Name the one that precision and recall are about, "
            f'as positive = "..." under [tool.trust.tasks.{task}].'
        )
    return gates
