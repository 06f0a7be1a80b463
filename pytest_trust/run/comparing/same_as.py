"""Is this model a faithful copy of another? Agreement item by item, and drift in confidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pytest_trust.config.policy import Policy, Terms, at_least, at_most
from pytest_trust.keys import CONFIDENCE, SAME_AS
from pytest_trust.models.protocol import CHECKPOINTS, ModelInfo
from pytest_trust.report.content.flips import KINDS
from pytest_trust.report.model import Gate, Report, plain
from pytest_trust.resources import installed
from pytest_trust.run.comparing.flips import Agrees, columns_of, flips_of
from pytest_trust.run.comparing.reference import NotCompared, Paired, Reference
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import Comparison, Result, held_to, is_near, stored_estimate
from pytest_trust.run.gating.threshold import (
    allowed_verdicts,
    verify_verdict,
)
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Estimate
from pytest_trust.tasks.gates import GateSpec

if TYPE_CHECKING:
    from pytest_trust.run.session import Run

LEAST_AGREEMENT, MOST_DRIFT = 95, 5
# Scores with no answer, such as a tone or an overlap, agree within this: of 1, or else of their size.
_NEAR, _RELATIVELY_NEAR = 0.1, 0.05


def _agreement(gate: Gate) -> Agrees:
    def agrees(old: Observation, new: Observation) -> bool:
        if old.status != new.status:
            return False
        if old.answer is not None and new.answer is not None:
            # Two wordings of the right answer are one answer.
            return old.answer == new.answer or ("to_decide" in gate.scoring and old.score == new.score == 1)
        if new.status == "unparsed":
            return old.reply == new.reply
        near = _NEAR if gate.unit == "points" else _RELATIVELY_NEAR * abs(old.score)
        return old.answer == new.answer and abs(old.score - new.score) <= near + 1e-9

    return agrees


def is_the_same_model(earlier: Report, model: ModelInfo) -> bool:
    """Whether the model has the report's weights, settings and library versions."""
    libraries = installed("torch", *CHECKPOINTS).items()
    same_libraries = all(earlier.versions.get(name) == version for name, version in libraries)
    return model.backend in CHECKPOINTS and plain(model.recorded) == earlier.model and same_libraries


def _drift(paired: Paired) -> Estimate:
    pairs = [
        (old.confidence, new.confidence, new) for old, new in zip(paired.before, paired.after, strict=True)
    ]
    moves = [
        (now - then, observation) for then, now, observation in pairs if then is not None and now is not None
    ]
    if len(moves) < len(pairs):
        raise NotCompared(
            "inconclusive", f"{len(pairs) - len(moves):,} replies have no confidence, and the original's have"
        )
    estimate = Share().estimate([replace(observation, score=abs(move)) for move, observation in moves])
    return replace(estimate, metrics={"mean_change": 100 * sum(move for move, _ in moves) / len(moves)})


@dataclass(frozen=True, eq=False)
class SameAsCheck(Comparison):
    """How often the answers agree with the original's, or how far the confidence has moved."""

    def _terms(self, policy: Policy) -> tuple[Terms, str]:
        if self.key.aspect == CONFIDENCE:
            return policy.terms(self.id, at_most(MOST_DRIFT)), "mean change in confidence, up or down"
        return policy.terms(self.id, at_least(LEAST_AGREEMENT)), "answers that agree with the original's"

    def compare(self, run: "Run", measured: Sequence[Result]) -> Result:
        original, policy, base = run.references[SAME_AS], run.settings.policy, measured[0].gate
        terms, description = self._terms(policy)
        gate = Gate(
            self.id, "error", base.task, base.dimension, description, series=base.series, in_score=False
        )
        gate = verdicts.with_terms(replace(gate, higher_is_better=self.key.aspect != CONFIDENCE), terms)
        itself = is_the_same_model(original.report, run.model_info)
        return _compare(
            gate, terms, original, measured[0], self.spec, itself=itself, warn=policy.warn_if_inconclusive
        )

    def describe(self, policy: Policy) -> str:
        return held_to(self, *self._terms(policy))

    @classmethod
    def verify(cls, gate: Gate, report: Report, earlier: Report | None, *, exact: bool) -> Iterator[str]:
        yield from verify_verdict(gate, allowed_verdicts(gate))
        if gate.flips and stored_estimate(gate):
            agreeing = 100 - 100 * sum(gate.flips[kind] for kind in KINDS) / gate.flips["paired"]
            if not is_near(gate.value, agreeing):
                yield f"its flipped items give {agreeing:.1f}"


def _compare(
    gate: Gate,
    terms: Terms,
    earlier: Reference,
    now: Result,
    spec: GateSpec | None,
    *,
    itself: bool,
    warn: bool,
) -> Result:
    """Compares a gate's items with the original's. `itself` means that it is the very same model."""
    current, observations, drift = now.gate, dict(now.observations), not gate.higher_is_better
    try:
        paired = earlier.paired(now, spec)
        if drift:
            estimate = _drift(paired)
        else:
            agrees, series = _agreement(current), f"{SAME_AS}/{current.series}"
            pairs = zip(paired.before, paired.after, strict=True)
            estimate = Share().estimate([replace(new, score=float(agrees(old, new))) for old, new in pairs])
            flips, listed = flips_of(current, paired.before, paired.after, series, columns_of(spec), agrees)
            gate, observations = (
                replace(gate, flips=flips),
                observations | ({series: listed} if listed else {}),
            )
    except NotCompared as why:
        gate = replace(gate, gated=gate.gated and why.gated)
        return Result(
            verdicts.concluded(gate, why.verdict, str(why), tolerated=warn and why.scarce), observations
        )
    remarks = list(paired.remarks)
    if itself and not remarks and round(estimate.value, 2) == (0 if drift else 100):
        # No other item could differ either, so the size of the sample does not matter.
        estimate = replace(estimate, low=estimate.value, high=estimate.value)
        remarks.append("the weights, the settings and every answer are the same")
    verdict, reason = verdicts.decide(estimate, terms.threshold, "points")
    reason = "; ".join(filter(None, [reason, *remarks]))
    return Result(
        verdicts.concluded(verdicts.with_estimate(gate, estimate), verdict, reason, tolerated=warn),
        observations,
    )
