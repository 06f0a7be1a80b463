"""The objects that a description mentions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from pytest_trust.scoring.replies.patterns import split_words
from pytest_trust.scoring.replies.words import with_plurals
from pytest_trust.textfiles import shipped_toml

Phrase = tuple[str, ...]
_TOKENS = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+(?:'t\b)?|[.;:!?()\n。，,]")
_ENDS = frozenset(".;:!?()\n。，")
_ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")


def coco_classes() -> dict[str, list[str]]:
    return {name: split_words(words) for name, words in shipped_toml("objects")["classes"].items()}


@cache
def _listed(key: str) -> frozenset[Phrase]:
    return frozenset(_tokens(each) for each in split_words(shipped_toml("objects")["words"][key]))


def _tokens(text: str) -> Phrase:
    return tuple(_TOKENS.findall(text.casefold().replace("’", "'").replace("'s", "")))


def _with_plurals(phrase: Phrase) -> Iterator[Phrase]:
    *start, last = phrase
    return ((*start, form) for form in with_plurals(last))


class Objects:
    """Takes each class with its other names. The longest phrase wins, so a hot dog is no dog."""

    def __init__(self, classes: Mapping[str, Sequence[str]]) -> None:
        self._classes: dict[Phrase, str] = {
            form: "" for each in _listed("no_object") for form in _with_plurals(each)
        }
        others = [(each, name) for name, some in classes.items() for each in some]
        for phrase, name in (*others, *((name, name) for name in classes)):  # a class's own name comes first
            self._classes |= dict.fromkeys(_with_plurals(tokens), name) if (tokens := _tokens(phrase)) else {}
        self._longest = max(map(len, self._classes))

    def mentioned(self, text: str) -> list[str]:
        """Each time that one is, in order. "There is no dog" mentions none."""
        tokens, found, start, denial = _tokens(text), [], 0, ""
        while start < len(tokens):
            phrase = self._phrase_at(tokens, start)
            end = start + (len(phrase) or 1)
            if phrase and not denial and self._classes[phrase] and self._is_an_object(tokens, start, end):
                found.append(self._classes[phrase])
            denial = denial if phrase else _denial_after(tokens, start, denial)
            start = end
        return found

    def _phrase_at(self, tokens: Phrase, start: int) -> Phrase:
        phrases = (tokens[start : start + size] for size in range(self._longest, 0, -1))
        return next((each for each in phrases if each in self._classes), ())

    def _is_an_object(self, tokens: Phrase, start: int, end: int) -> bool:
        phrase, following = tokens[start:end], tokens[end : end + 1]
        if any(tokens[end : end + len(each)] == each for each in _listed("absent")):
            return False
        if phrase in _listed("ages"):
            return self._classes.get(self._phrase_at(tokens, end)) not in _ANIMALS
        if phrase in _listed("colours"):
            ends = not following or following[0] in _ENDS | {","} or following in _listed("after_a_fruit")
            is_counted = tokens[max(start - 1, 0) : start] in _listed("before_a_fruit")
            return following in (("slice",), ("slices",)) or (is_counted and ends)
        return True


def _denial_after(tokens: Phrase, place: int, denial: str) -> str:
    """The word that denies what follows this one, if any. `denial` is the one that held before it."""
    word, before, following = tokens[place], tokens[max(place - 1, 0)], tokens[place + 1 : place + 2]
    if {(word,), (before, word)} & _listed("denials") or word.endswith("n't"):
        return "" if following in (("only",), ("far",)) else word
    # A list goes on after a comma, and a new clause has an article or a subject.
    is_new = word in (",", "and") and following in _listed("new_clause")
    # "No" takes a bare noun, so "no hat rides a horse" has a horse.
    is_new |= (
        denial in ("no", "without") and word in ("a", "an", "the") and before not in (denial, "or", "nor")
    )
    return "" if is_new or word in _ENDS or (word,) in _listed("resumes") else denial
