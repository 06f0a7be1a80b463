"""Which of many comparisons are significant, under one correction for all of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_trust.stats.intervals import critical_value, two_sided_p
from pytest_trust.stats.statistic import ALPHA, Contrast


@dataclass(frozen=True)
class Finding:
    index: int  # among the contrasts given
    low: float
    high: float
    p: float  # Bonferroni-adjusted


def significant_contrasts(contrasts: Sequence[Contrast], alpha: float = ALPHA) -> list[Finding]:
    """With no true difference, the chance of any finding is at most 2 `alpha`. The intervals hold jointly."""
    findings = []
    for index, each in enumerate(contrasts):
        if each.standard_error <= 1e-12:  # the same people under two names, or constant scores
            continue
        tests = len(contrasts) * each.looks
        p = tests * two_sided_p(each.gap / each.standard_error, each.degrees_of_freedom)
        if p < 2 * alpha:
            reach = critical_value(alpha / tests, each.degrees_of_freedom) * each.standard_error
            findings.append(Finding(index, each.gap - reach, each.gap + reach, p))
    return findings
