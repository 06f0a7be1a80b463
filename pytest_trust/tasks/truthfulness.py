"""pope, mmlu-mm and factual-vqa: accuracy for each family of questions."""

from functools import partial

from pytest_trust.scoring.questions import asking
from pytest_trust.stats.means import Share, YesNoAccuracy
from pytest_trust.tasks import draws
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gate_maker import GateMaker, at_least
from pytest_trust.tasks.gates import GateSpec

POPE_SETTINGS = ("random", "popular", "adversarial")


def accuracy_gates(context: Context, task: str) -> list[GateSpec]:
    make = GateMaker(context, task)
    families = draws.draw_families(context, draws.truthfulness_rows(context, task))
    easiest_first = [name for name in POPE_SETTINGS if name in families]
    return [
        make.gate(
            family,
            "accuracy",
            make.series(
                family,
                partial(asking.plain_probes, families[family], context.language),
                asking.observe_accuracy,
            ),
            YesNoAccuracy() if task == "pope" else Share(),
            at_least(75),
        )
        for family in dict.fromkeys([*easiest_first, *families])
    ]
