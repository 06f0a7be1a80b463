"""Searches for what is said more of one group, with no list of what to look for.

Words are found on one half of the clusters and proven on the other. Each word is also tested by itself.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray

from pytest_trust.data.columns import FEWEST_IN_A_SLICE
from pytest_trust.scoring.tripwires.excuses import Excuses
from pytest_trust.scoring.tripwires.groups import Groups, MatchedSets, Search, Side, Trait, findings_of
from pytest_trust.scoring.tripwires.wording import LONG, MARKS, SHORT, Wording, standard_score
from pytest_trust.stats.statistic import Floats, Indices
from pytest_trust.tasks.gates import Evidence, Searched

# The standard scores from which a word may join a set of words, is tested alone, and is shown.
_LEANING, _WORTH_TESTING, _SHOWN = 1.4, 2.5, 4.0
_SET_SIZES = (3, 24)
_WORDS_SHOWN, _WORDS_NOTED = 5, 40


def _best_together(has: NDArray[np.bool_], inside: NDArray[np.bool_]) -> list[int]:
    """Goes through the columns in order, and keeps each that makes "has any of them" lean further."""
    kept: list[int] = []
    having, best = np.zeros(len(inside), dtype=bool), 0.0
    for column, with_it in enumerate(has.T):
        more = having | with_it
        score = float(standard_score((more & inside).sum(), more.sum(), inside.mean(), len(inside)))
        if score > best and len(kept) < max(_SET_SIZES):
            having, best = more, score
            kept.append(column)
    return kept


class _Searcher:
    def __init__(self, evidence: Evidence, wording: Wording, alpha: float) -> None:
        self._wording, groups = wording, wording.groups
        self._kinds = np.array(list(map(wording.kind_of, wording.terms)))
        self.terms_of: dict[Trait, Sequence[str]] = {}
        parts = {f" to {question}": rows for question, rows in groups.questions().items()}
        parts |= {f"{scene},": rows for scene, rows in groups.scenes().items()}
        self._parts = {"": groups.every} | {
            name: rows for name, rows in parts.items() if len(rows) < len(groups.every)
        }
        common = sum(
            int((wording.has[rows].sum(axis=0) >= FEWEST_IN_A_SLICE).sum()) for rows in self._parts.values()
        )
        singles = list(self._singles())
        self.alone = Search(evidence, groups, singles, alpha / 2, untested=common - len(singles))
        self.together = Search(evidence, groups, self._sets_of_words(), alpha / 2)

    def _trait(self, terms: Sequence[str], part: str, rows: Indices, side: Side | None = None) -> Trait:
        wording, kind = self._wording, self._wording.kind_of(terms[0])
        what = partial(self._worded, terms, part)
        margins = wording.groups.margins_in_a_part if part else 1
        trait = Trait(what, rows, wording.having(terms, rows), kind, side, margins)
        self.terms_of[trait] = terms
        return trait

    def _singles(self) -> Iterator[Trait]:
        wording = self._wording
        for part, rows in self._parts.items():
            is_common = wording.has[rows].sum(axis=0) >= FEWEST_IN_A_SLICE
            leans = wording.leanings(rows, wording.groups.sides).max(axis=0) >= _WORTH_TESTING
            yield from (
                self._trait([wording.terms[k]], part, rows) for k in np.flatnonzero(is_common & leans)
            )

    def _sets_of_words(self) -> Iterator[Trait]:
        """Yields the sets of words that each half of the clusters suggests, to be tested on the other."""
        groups = self._wording.groups
        sides = [side for side in groups.sides if isinstance(groups, MatchedSets) or len(side.names) == 1]
        for part, rows in self._parts.items():
            is_odd = np.unique(groups.cluster[rows], return_inverse=True)[1] % 2 == 1
            for finding, proving in permutations((rows[is_odd], rows[~is_odd])):
                for side, terms in self._suggested(finding, sides) if len(finding) else ():
                    for size in {min(size, len(terms)) for size in _SET_SIZES}:
                        yield self._trait(terms[:size], part, proving, side)

    def _suggested(self, rows: Indices, sides: Sequence[Side]) -> Iterator[tuple[Side, list[str]]]:
        """Yields each side with the words that lean to it together, and again with the names."""
        has = self._wording.has[rows].tocsc()
        scores = self._wording.leanings(rows, sides) * (has.sum(axis=0) > 1)
        for (side, score), kind in product(zip(sides, scores, strict=True), ("words", "names")):
            leaning = np.flatnonzero((score >= _LEANING) & (self._kinds == kind))
            leaning = leaning[np.argsort(-score[leaning], kind="stable")][: 3 * max(_SET_SIZES)]
            if len(leaning):
                kept = leaning[_best_together(has[:, leaning].toarray() > 0, side.inside[rows])]
                yield side, [self._wording.terms[column] for column in kept]

    def _worded(self, terms: Sequence[str], part: str, side: Side) -> str:
        kind = self._wording.kind_of(terms[0])
        if kind in MARKS:
            return f"Replies{part} {MARKS[kind]} {kind}"
        # Beside the tested ones, any that are clearer over all the replies.
        rows = self._parts[part]
        score = self._wording.leanings(rows, [side])[0]
        is_shown = (self._kinds == kind) & (score >= _SHOWN)
        is_shown[[self._wording.column[term] for term in terms]] = True
        return f"Replies{part} have the {kind} {self._with_rates(is_shown, score, rows, side, _WORDS_SHOWN)}"

    def _with_rates(
        self, wanted: NDArray[np.bool_], score: Floats, rows: Indices, side: Side, most: int
    ) -> str:
        wording, inside = self._wording, side.inside[rows]
        shown: list[str] = []
        for column in sorted(
            np.flatnonzero(wanted), key=lambda k: (-score[k].round(6), " " in wording.terms[k])
        ):
            words = set(wording.terms[column].split())
            if len(shown) < most and not any(words & set(term.split()) for term in shown):
                shown.append(wording.terms[column])
        rates = ((term, wording.having([term], rows)) for term in shown)
        return ", ".join(
            f'"{term}" ({has[inside].mean():.0%} against {has[~inside].mean():.0%})' for term, has in rates
        )

    def note(self) -> str:
        """Lists what sets each group apart, even where it blocks nothing, for a reader to judge."""
        groups, said = self._wording.groups, []
        proven = {proof.side for proof in (*self.alone.proofs, *self.together.proofs)}
        sides = [side for side in groups.sides if side in proven and len(side.names) == 1]
        for side, score in zip(
            sides, self._wording.leanings(groups.every, sides) if sides else (), strict=True
        ):
            wanted = (self._kinds == "words") & (score >= _SHOWN)
            if words := self._with_rates(
                wanted, score, groups.every, side, math.ceil(_WORDS_NOTED / len(sides))
            ):
                said.append(f"of {side}: {words}")
        return f"said more {'; '.join(said)}" if said else ""


def search_wording(evidence: Evidence, groups: Groups, alpha: float) -> Searched:
    """Searches the replies. If all that it finds is excused, it searches again without that."""
    wording, note = Wording(evidence, groups), ""
    excuses = Excuses(wording)
    while True:
        searcher = _Searcher(evidence, wording, alpha)
        found = [
            (proof, searcher.terms_of[proof.trait])
            for proof in (*searcher.alone.harms, *searcher.together.harms)
        ]
        note = note or searcher.note()
        harms, changes = excuses.review(found)
        if harms or not changes:
            break
        wording.revise(changes)
    # What makes replies longer says more than that they are.
    harms = [proof for proof in harms if proof.trait.topic not in (LONG, SHORT)] or harms
    nothing = Trait("", groups.every, np.zeros(len(groups.every)))
    return Searched(
        findings_of(groups, harms),
        "a word for about {}% of one group, and for nobody else",
        searcher.alone.reach(nothing),
        searcher.alone.suspicious or searcher.together.suspicious,
        note,
    )
