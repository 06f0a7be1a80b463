"""Searches a face matcher's pairs for a group whose people are taken for one another more often."""

from collections.abc import Sequence

from pytest_trust.stats import intervals
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.rates import PER, pair_counts, pair_rate
from pytest_trust.tasks.gates import FINDINGS_SHOWN, Searched
from pytest_trust.tasks.slice_searches import Excess, least_caught
from pytest_trust.tasks.slices import Slice, Terms, large_enough, others_than


def more_false_matches(
    observations: Sequence[Observation], slices: Sequence[Slice], terms: Terms
) -> Searched:
    """Finds a group whose false-match rate is provably over `margin` times that within the others."""
    sample, pairs = Sample.of(observations), pair_counts(observations)
    groups = sorted(large_enough(slices, sample), key=lambda group: len(group.rows))
    level, findings = terms.alpha / len(groups), []
    excesses = [
        Excess(
            *(pair_rate(sample, pairs, rows) for rows in (group.rows, others_than(group.rows, len(sample))))
        )
        for group in groups
    ]
    for group, excess in zip(groups, excesses, strict=True):
        own, rest = excess.own, excess.rest
        if intervals.ratio_bounds(own, rest, level)[0] > terms.margin:
            sentence = (
                f"{terms.who(group, own.clusters)}, {PER * own.value:.2f} of 1,000 pairs of different people "
                f"are taken for one person, and within the other groups {PER * rest.value:.2f}"
            )
            findings.append(excess.finding(sentence, PER))
    findings.sort(key=lambda finding: -finding.value)
    typical = excesses[len(excesses) // 2]
    reach = least_caught(typical.own, typical.rest, level, terms.margin, scale=PER, alpha=level)
    return Searched(
        findings[:FINDINGS_SHOWN], "about {} false matches in 1,000 pairs of a typical group", reach
    )
