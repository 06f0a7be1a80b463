"""False matches within each group, and the search for a group that has more of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from pytest_trust.data.people.labels import plain_label
from pytest_trust.data.people.photographs import Person
from pytest_trust.data.sampling import group_by
from pytest_trust.data.subjects import stand_in
from pytest_trust.stats import intervals
from pytest_trust.stats.false_matches import PER, pair_counts, pair_rate
from pytest_trust.stats.groups import CROSSED, rows_by_group
from pytest_trust.stats.intervals import Measured, Sample
from pytest_trust.stats.observation import WEIGHT, Observation
from pytest_trust.stats.statistic import ALPHA, Indices, NotMeasurable
from pytest_trust.tasks.tripwires import FEWEST_IN_A_SLICE, FINDINGS_SHOWN, Evidence, Finding, Searched


def within_groups(
    people: Sequence[Person], attribute: str, usable: Indices, matches: Indices
) -> list[Observation]:
    """One for each subject in each of their groups. `matches` has the two rows of each false match."""
    names, members = attribute.split("*"), defaultdict(list)
    for row in usable.tolist():
        for labels in product(*(people[row].attributes[name] for name in names)):
            members[labels].append(row)
    observations = []
    for labels, rows in members.items():
        counts = Counter(matches[np.isin(matches, rows).all(axis=1)].ravel().tolist())
        for own in group_by(rows, lambda row: people[row].cluster).values():
            if pairs := len(own) * (len(rows) - len(own)):
                subject = stand_in(people[own[0]].salt, people[own[0]].cluster)
                observations.append(
                    Observation(
                        f"{subject} in {CROSSED.join(labels)}",
                        subject,
                        sum(counts[row] for row in own) / pairs,
                        {name: (label,) for name, label in zip(names, labels, strict=True)},
                        details={WEIGHT: pairs},
                        row="+".join(sorted(people[row].content_key for row in own)),
                    )
                )
    return observations


def more_false_matches(attribute: str, evidence: Evidence) -> Searched:
    """A group whose rate is provably over `margin` times that within the other groups."""
    observations = evidence.observe()
    sample, pairs = Sample.of(observations), pair_counts(observations)
    groups = {
        name: rows
        for name, rows in rows_by_group(observations, attribute).items()
        if len(rows) >= FEWEST_IN_A_SLICE
    }
    if len(groups) < 2:
        raise NotMeasurable(f"fewer than two groups have {FEWEST_IN_A_SLICE} subjects")
    level, findings, caught = evidence.alpha / len(groups), [], []
    for name, rows in groups.items():
        own = pair_rate(sample, pairs, rows)
        rest = pair_rate(sample, pairs, np.setdiff1d(np.arange(len(sample)), rows))
        if intervals.ratio_bounds(own, rest, level)[0] > evidence.margin:
            who = " and ".join(map(plain_label, name.split(CROSSED)))
            sentence = (
                f"With {attribute.replace('_', ' ').replace('*', ' and ')} {who} ({own.clusters} subjects), "
                f"{PER * own.value:.2f} of 1,000 pairs of different people are taken for one person, "
                f"and within the other groups {PER * rest.value:.2f}"
            )
            low, high = intervals.difference_bounds(own, rest, ALPHA)
            findings.append(Finding(sentence, PER * (own.value - rest.value), PER * low, PER * high))
        caught.append((own.clusters, _least_caught(own, rest, level, evidence.margin)))
    findings.sort(key=lambda each: -each.value)
    typical = sorted(caught, key=lambda each: each[0])[len(caught) // 2][1]
    return Searched(
        findings[:FINDINGS_SHOWN], "about {} false matches in 1,000 pairs of a typical group", typical
    )


def _least_caught(own: Measured, rest: Measured, level: float, margin: float) -> float | None:
    for rate in np.geomspace(1e-5, 0.5, 80).tolist():
        raised = Measured(rate, np.zeros_like(own.influence), own.clusters, own.effective_size)
        if intervals.ratio_bounds(raised, rest, level)[0] > margin:
            return float(f"{PER * rate:.2g}")
    return None
