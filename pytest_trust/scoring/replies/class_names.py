"""From a data set's names for its classes to the words of a description.

"Monitor/TV", "Street Lights", "bat_(animal)" and "tvmonitor" are all read in one way.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from pytest_trust.scoring.replies.patterns import split_words
from pytest_trust.textfiles import shipped_toml


@dataclass(frozen=True)
class Sense:
    """What a word of a description can stand for."""

    name: str  # the class that is invented where the picture has none of these. Empty: the word accuses none
    others: frozenset[str] = frozenset()  # "car" is right for an SUV, where that is a class of its own


@cache
def coco_classes() -> dict[str, tuple[list[str], list[str]]]:
    """The names of each, and the words for its kinds."""
    parts = {name: words.partition("|") for name, words in shipped_toml("objects")["classes"].items()}
    return {
        name: ([name, *split_words(same)], split_words(kinds)) for name, (same, _, kinds) in parts.items()
    }


@cache
def _coco_class_of() -> dict[str, str]:
    """By any of its words, without spaces."""
    return {_joined(word): name for name, (same, kinds) in coco_classes().items() for word in (*kinds, *same)}


def _joined(phrase: str) -> str:
    return phrase.replace(" ", "")


def _lemma(word: str) -> str | None:
    from simplemma.strategies import DictionaryLookupStrategy

    return word if word in _coco_class_of() else DictionaryLookupStrategy().get_lemma(word, "en")


def _apart(word: str) -> str:
    """Two words that were run together get their space back."""
    cuts = () if _lemma(word) else sorted(range(2, len(word) - 2), key=lambda cut: abs(2 * cut - len(word)))
    parts = ((word[:cut], word[cut:]) for cut in cuts)
    return next((" ".join(each) for each in parts if all(map(_lemma, each))), word)


def _singular(phrase: str) -> str:
    *start, last = phrase.split()
    is_plural = last.endswith("s") and last not in split_words(shipped_toml("objects")["words"]["plurals"])
    return " ".join([*start, (is_plural and _lemma(last)) or last]).casefold()


def _listed_in(name: str) -> list[str]:
    """Without what stands in brackets. "Cutting/chopping board" is a cutting board, and no cutting."""
    listed = [
        " ".join(re.findall(r"[^\W_]+", each)) for each in re.split("[/,]", re.sub(r"\(.*?\)", " ", name))
    ]
    head = listed[-1].split()[1:][-1:]
    return [" ".join([each, *head]) if re.fullmatch(r"\w+ing", each) else each for each in listed if each]


@cache
def phrases_of(name: str) -> list[str]:
    """In English, in the singular."""
    if name in coco_classes():
        return [name]
    listed = (each.removeprefix("other ") for each in _listed_in(name))
    apart = (
        each if _joined(each) in _coco_class_of() else " ".join(map(_apart, each.split())) for each in listed
    )
    return list(dict.fromkeys(map(_singular, apart)))


def is_recognised(name: str, *, english: bool) -> bool:
    """It has a word of the dictionary, and is no number or code such as "n02084071"."""
    if name in coco_classes():
        return True
    worded = [each for each in (phrases_of if english else _listed_in)(name) if not re.search(r"\d", each)]
    return any(
        not english or _lemma(word) for each in worded for word in each.split() if word[1:] or not english
    )


def senses(names: Iterable[str], given: Mapping[str, Sequence[str]], *, english: bool) -> dict[str, Sense]:
    """By phrase. A class's own name comes first, then the words that the user gave, then COCO's."""
    own = {name: phrases_of(name) if english else _listed_in(name) for name in names}
    inherited, others = _relatives(own) if english else ({}, defaultdict(set))
    named = {}
    for words in (inherited, given, own):
        for name, phrases in reversed(list(words.items())):
            for phrase in phrases:
                named[phrase] = name
                others[phrase] |= {name} if words is not inherited else set()
    return {phrase: Sense(named.get(phrase, ""), frozenset(some)) for phrase, some in others.items()}


def _relatives(own: Mapping[str, Sequence[str]]) -> tuple[dict[str, list[str]], dict[str, set[str]]]:
    """The words that classes take over from COCO's, and the classes that each phrase is also right for."""
    inherited: dict[str, list[str]] = defaultdict(list)
    others: dict[str, set[str]] = defaultdict(set)
    for name, phrase in ((name, phrase) for name, phrases in own.items() for phrase in phrases):
        head = phrase.split()[-1]
        if not (listed := _coco_class_of().get(_joined(phrase))):
            others[head].add(name)  # a desk lamp is a lamp
        if related := listed or _coco_class_of().get(head):
            same, kinds = coco_classes()[related]
            is_the_same = _joined(phrase) in map(_joined, same) and "(animal" not in name
            inherited[name] += [*same, *kinds] if is_the_same else []
            for word in (*same, *kinds) if is_the_same else same:
                others[word].add(name)
    return inherited, others
