"""The objects that a description mentions."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from pytest_trust.scoring.replies import denials
from pytest_trust.scoring.replies.class_names import Sense
from pytest_trust.scoring.replies.patterns import split_words
from pytest_trust.scoring.replies.words import with_plurals
from pytest_trust.textfiles import shipped_toml

Phrase = tuple[str, ...]
_TOKENS = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+|[.;:!?()\n。，,]")
_NEAR = 600  # words. As in CHAIR, a seat this near to a toilet is the toilet's
_IRREGULAR = {
    "fe?": "ves",
    "man": "men",
    "child": "children",
    "foot": "feet",
    "goose": "geese",
    "mouse": "mice",
}


@cache
def _listed(key: str, table: str = "words") -> frozenset[Phrase]:
    return frozenset(_tokens(each) for each in split_words(shipped_toml("objects")[table][key]))


def _tokens(text: str) -> Phrase:
    plain = text.casefold().replace("’", "'").replace("'s", "")
    return tuple(_TOKENS.findall(plain.replace("can't", "cannot").replace("n't", " not")))


def _forms(phrase: Phrase) -> Iterator[Phrase]:
    """In the plural too, and written as one word."""
    *start, last = phrase
    for form in (
        *with_plurals(last),
        *(re.sub(f"{end}$", plural, last) for end, plural in _IRREGULAR.items()),
    ):
        yield (*start, form)
        yield ("".join([*start, form]),)


class Objects:
    """The longest phrase wins, so a hot dog is no dog."""

    def __init__(self, senses: Mapping[str, Sense]) -> None:
        phrases = {tokens: sense for phrase, sense in senses.items() if (tokens := _tokens(phrase))}
        self._letters = {form: "w" for each in _listed("no_object") for form in _forms(each)}
        self._letters |= {
            each: letter for key, letter in denials.LETTERS.items() for each in _listed(key, "denials")
        }
        self._senses: dict[Phrase, Sense] = {}
        for phrase, sense in sorted(phrases.items(), key=lambda each: bool(each[1].name)):
            for form in _forms(phrase):  # "teapot" is that class's, and "tea pot" makes it right too
                known = self._senses.get(form, sense)
                name = phrases[form].name if form in phrases else ""
                self._senses[form] = Sense(name or sense.name, known.others | sense.others)
        self._longest: dict[str, int] = {}  # by a phrase's first word
        for each in sorted([*self._letters, *self._senses], key=len):
            self._longest[each[0]] = len(each)

    def mentioned(self, text: str, present: Collection[str] = ()) -> list[str]:
        """Each time that one is, in order. A word that is right for a class in `present` stands for it."""
        tokens, start = _tokens(text), 0
        letters: list[str] = []
        senses = {}
        while start < len(tokens):
            phrase = self._phrase_at(tokens, start)
            if phrase in self._senses and self._is_an_object(tokens, start, start + len(phrase)):
                senses[len(letters)] = self._senses[phrase]
                letters.append(denials.OBJECT)
            else:
                letters.append(self._letters.get(phrase) or denials.letter_of(phrase[0]))
            start += len(phrase)
        denied = denials.denied(letters)
        names = (_name(sense, present) for place, sense in senses.items() if place not in denied)
        return list(filter(None, names))

    def _phrase_at(self, tokens: Phrase, start: int) -> Phrase:
        sizes = range(self._longest.get(tokens[start], 1), 1, -1)
        phrases = (tokens[start : start + size] for size in sizes)
        return next(
            (each for each in phrases if each in self._senses or each in self._letters), (tokens[start],)
        )

    def _is_an_object(self, tokens: Phrase, start: int, end: int) -> bool:
        phrase, before = tokens[start:end], tokens[max(start - 2, 0) : start]
        following = tokens[end : end + 1]
        if phrase in (("seat",), ("seats",)):
            return not {"toilet", "toilets"}.intersection(tokens[max(start - _NEAR, 0) : end + _NEAR])
        if phrase in _listed("of_animals"):
            return not any(following in _forms(each) for each in _listed("animals"))
        if any(phrase in _forms(each) for each in _listed("verbs") if phrase[0].startswith(each[0])):
            after_a_subject = before[-1:] in self._senses and before[-1:] not in _listed("colours")
            return any((each,) in _listed("determiners") for each in before) and not after_a_subject
        if phrase in _listed("colours"):
            stands_alone = not following or not following[0].isalnum()
            ends = stands_alone or bool({following, tokens[end : end + 2]} & _listed("after_a_fruit"))
            is_counted = before[-1:] in _listed("before_a_fruit")
            return following in (("slice",), ("slices",)) or (is_counted and ends)
        return True


def _name(sense: Sense, present: Collection[str]) -> str:
    return (
        sense.name if sense.name in present else min(sense.others.intersection(present), default=sense.name)
    )
