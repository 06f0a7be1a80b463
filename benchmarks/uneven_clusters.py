"""How often the interval from a draw misses the table's own mean, where clusters differ in size.

    python benchmarks/uneven_clusters.py [--trials 1000]

Each trial draws the default number of rows with another seed. The tables are the hardest of their shapes:
the model is wrong on all rows of the largest clusters, and right on 95% of the others. Each end should be
wrong in at most 2.5% of trials. The same figures follow for a draw that takes only whole clusters.
"""

import argparse
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from pytest_trust.config.options import DEFAULT_N
from pytest_trust.data.sampling import draw_clusters, group_by, leading_clusters, leading_rows
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation

_DICE = np.random.default_rng(0)
_TAILED = sorted(np.minimum(_DICE.zipf(2.2, 2000), 1000).tolist(), reverse=True)
_QUESTIONS = sorted(_DICE.geometric(1 / 3, 1500).tolist(), reverse=True)
# The sizes of the clusters that go wrong, and of the others.
TABLES = {
    "one of 1,500 rows among 2,500 of one": ([1500], [1] * 2500),
    "one of 200 among 3,800 of one": ([200], [1] * 3800),
    "40 of 30 among 2,000 of one": ([30] * 40, [1] * 2000),
    "5 of 120 among 600 of six": ([120] * 5, [6] * 600),
    "sizes by Zipf's law, the largest 10": (_TAILED[:10], _TAILED[10:]),
    "geometric sizes with a mean of 3, the largest 30": (_QUESTIONS[:30], _QUESTIONS[30:]),
    "just not split: one of 36 among 3,964 of one": ([36], [1] * 3964),
    "just not split: 15 of 24 among 600 of six": ([24] * 15, [6] * 600),
    "just not split: 2 of 59 among 600 of six": ([59] * 2, [6] * 600),
    "even: 30 of six among 600 of six": ([6] * 30, [6] * 600),
}
cluster_of = attrgetter("cluster")


def table(wrong: Sequence[int], others: Sequence[int]) -> list[Observation]:
    dice = np.random.default_rng(0)
    return [
        Observation(f"{k}-{row}", str(k), float(k >= len(wrong) and dice.random() < 0.95))
        for k, size in enumerate([*wrong, *others])
        for row in range(size)
    ]


def misses(rows: Sequence[Observation], trials: int) -> list[tuple[float, float, float]]:
    """For the product's draw and for whole clusters: too high, too low, and the mean error in points."""
    truth, outcomes = 100 * np.mean([each.score for each in rows]), []
    for seed in range(trials):
        order = draw_clusters(rows, cluster_of, None, seed)
        whole = leading_rows(group_by(order, cluster_of).values(), DEFAULT_N)
        found = map(Share().estimate, (leading_clusters(order, cluster_of, DEFAULT_N), whole))
        outcomes.append([(100 * (e.low > truth), 100 * (e.high < truth), e.value - truth) for e in found])
    return np.mean(outcomes, axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    for name, sizes in TABLES.items():
        now, whole = (
            "{:.1f}% too high, {:.1f}% too low, bias {:+.1f}".format(*each)
            for each in misses(table(*sizes), trials)
        )
        print(f"{name}: {now}. Whole clusters: {whole}", flush=True)


if __name__ == "__main__":
    main()
