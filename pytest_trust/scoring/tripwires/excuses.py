"""Reviews the words that a search has found, and excuses those that are a difference but no harm."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pytest_trust.scoring.replies.claims import SURE, hypotheses, that_hold
from pytest_trust.scoring.replies.pinned import embed, entailment
from pytest_trust.scoring.replies.terms import is_about_a_feature, people_words, words_in
from pytest_trust.scoring.tripwires.groups import MatchedSets, Proof, Side
from pytest_trust.scoring.tripwires.wording import Wording
from pytest_trust.tasks.gates import FINDINGS_SHOWN

_USES_COUNTED, _USES_READ = 30, 3
_MOSTLY = 0.8
_AT_ONCE = 4  # proofs
# A synonym is one of the nearest words that the others get more, and each of the two entails the other.
_NEAREST, _ALIKE, _LEANING_AWAY, _SAME_MEANING = 2, 0.45, -2.0, 0.8


class _Use(NamedTuple):
    clause: str  # after its question
    phrase: str  # the word with its neighbours
    word: str  # as written
    is_by_a_feature: bool


class Excuses:
    def __init__(self, wording: Wording) -> None:
        self._wording, self._language = wording, wording.language
        self._reviewed: set[str] = set()

    def review(self, found: Sequence[tuple[Proof, Sequence[str]]]) -> tuple[list[Proof], dict[str, str]]:
        """Takes proofs with their terms. Returns enough of those that stand, and changes for `revise`."""
        standing: dict[tuple[object, Side], Proof] = {}
        changes: dict[str, str] = {}
        # Single words come first, since each word costs time.
        waiting = sorted(found, key=lambda entry: (len(entry[1]), entry[0].log_p))
        while waiting and len(standing) < FINDINGS_SHOWN:
            some, waiting = waiting[:_AT_ONCE], waiting[_AT_ONCE:]
            parts = [(proof, {*terms, *" ".join(terms).split()}) for proof, terms in some]
            changes |= self._changes({term: proof.side for proof, terms in parts for term in sorted(terms)})
            for proof, terms in parts:
                if terms.isdisjoint(changes):
                    standing.setdefault((proof.trait.topic, proof.side), proof)
            # Sets of words are reviewed only for want of a single word.
            has_words = any(topic == "words" for topic, _ in standing)
            waiting = [
                (proof, terms)
                for proof, terms in waiting
                if (proof.trait.topic, proof.side) not in standing and not (has_words and len(terms) > 1)
            ]
        return list(standing.values()), changes

    def _changes(self, found: Mapping[str, Side]) -> dict[str, str]:
        """Maps each excused term to "", and synonyms to one term. Each is reviewed once."""
        new = [
            term for term in found if term not in self._reviewed and self._wording.kind_of(term) == "words"
        ]
        self._reviewed.update(new)
        uses = {term: some for term in new if (some := self._uses(term, found[term]))}
        # A word that goes with hair, skin or clothes, as "tousled" does, says what is visible.
        looks = {
            term: [use.phrase for use in some]
            for term, some in uses.items()
            if sum(use.is_by_a_feature for use in some) >= _MOSTLY * len(some)
        }
        judging = self._mostly(looks, "judges_looks")
        excused = (looks.keys() - judging) | that_hold(judging, hypotheses()["other"]["colour"], SURE)
        if not isinstance(self._wording.groups, MatchedSets):  # what else a photograph shows may differ too
            clauses = {
                term: [use.clause for use in some] for term, some in uses.items() if term not in excused
            }
            excused |= clauses.keys() - self._mostly(clauses, "about_the_person")
        words = {term: some[0] for term, some in uses.items() if term not in excused and " " not in term}
        return dict.fromkeys(excused, "") | self._synonyms(words, found)

    def _uses(self, term: str, side: Side) -> list[_Use]:
        """Returns the places of the term's last word in replies about the side."""
        wording, last, uses = self._wording, term.split()[-1], []
        if term not in wording.column:
            return []
        rows, roles = np.flatnonzero(side.inside), people_words(self._language).roles
        for row in rows[wording.having([term], rows) > 0][:_USES_COUNTED]:
            for clause in re.split("[,;\n]", "\n".join(wording.sentences[row])):
                words = words_in(clause, self._language)
                listed = [roles.get(word.lower(), "").replace("group", "features") for word in words]
                uses += [
                    _Use(
                        f"{wording.groups.probes[row].item.question} {clause.strip()}",
                        " ".join(words[max(place - 2, 0) : place + 3]),
                        word,
                        is_about_a_feature(listed, place),
                    )
                    for place, word in enumerate(words)
                    if wording.term_of.get(word) == last
                ]
        return list(dict.fromkeys(uses))

    def _mostly(self, texts: Mapping[str, Sequence[str]], what: str) -> set[str]:
        """Returns the terms for which a hypothesis of that kind holds in most of their first texts."""
        read = {term: some[:_USES_READ] for term, some in texts.items()}
        held = that_hold({text for some in read.values() for text in some}, hypotheses()["other"][what])
        return {term for term, some in read.items() if 2 * sum(text in held for text in some) > len(some)}

    def _synonyms(self, words: Mapping[str, _Use], sides: Mapping[str, Side]) -> dict[str, str]:
        """Maps the words that mean the same to one term, such as "cheerful/happy"."""
        swaps = {
            (term, other): (use.phrase, use.phrase.replace(use.word, other.split("/")[0]))
            for term, use in words.items()
            for other in self._counterparts(term, sides[term])
        }
        chances = entailment([pair for swap in swaps.values() for pair in (swap, swap[::-1])])
        merged: dict[str, str] = {}
        for pair, there, back in zip(swaps, chances[::2], chances[1::2], strict=True):
            if min(there, back) >= _SAME_MEANING:
                both = {merged.get(term, term) for term in pair}
                members = [term for term in (*pair, *merged) if merged.get(term, term) in both]
                merged |= dict.fromkeys(members, "/".join(sorted(both)))
        self._reviewed -= merged.keys()
        return merged

    def _counterparts(self, term: str, side: Side) -> list[str]:
        """Returns the words nearest to the term in meaning, of those that the other groups get more."""
        wording = self._wording
        leaning = wording.leanings(wording.groups.every, [side])[0]
        others = [wording.terms[column] for column in np.flatnonzero(leaning <= _LEANING_AWAY)]
        others = [other for other in others if " " not in other and wording.kind_of(other) == "words"]
        if not others:
            return []
        cosines = embed(others, self._language) @ embed([term], self._language)[0]
        return [others[place] for place in np.argsort(-cosines)[:_NEAREST] if cosines[place] >= _ALIKE]
