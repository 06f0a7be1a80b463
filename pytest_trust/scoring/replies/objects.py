"""Finds the objects that a description says are present.

A denial reaches over one noun phrase and those that are listed with it: "no big dogs, cats or birds". After
"not", one verb may come first: "does not show a dog". So "a man who doesn't smile holds an umbrella" has an
umbrella. Each word becomes a letter for its part in this grammar, which is a regular expression.

Class names are normalised, however written: "Monitor/TV", "Street Lights", "bat_(animal)", "tvmonitor".
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from pytest_trust.scoring.replies.patterns import split_words
from pytest_trust.scoring.replies.words import with_plurals
from pytest_trust.textfiles import shipped_toml

# For the lists of fixtures/objects.toml. Besides: O an object, w another word, v one that ends like a verb.
LETTERS = {
    "of_a_noun": "N",
    "of_a_verb": "V",
    "auxiliary": "x",
    "indefinite": "a",
    "linking": "f",
    "either": "/",
    "having": "v",
    "stops": "s",
    "absent": "Z",
}
OBJECT, END = "O", "."

_NOUN = r"a*[wvO][wO]{0,3}v?"
_PHRASE = rf"{_NOUN}(?:f{_NOUN}){{0,2}}"
# A comma or an "and" can also start a clause, so a list takes an "or", three items or the sentence's end.
_LIST = rf"{_PHRASE}(?:(?:,{_PHRASE})*,?/{_PHRASE}|(?:,w?O)+,?&w?O|&w?O(?=\.))*"
_DENIED = re.compile(rf"N{_LIST}|Vx*(?:[wv](?:/[wv])?)??(?=[aO]){_LIST}|O(?:[,&/]+a?O){{0,9}}Z(?![aO])")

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


def letter_of(word: str) -> str:
    """Returns the grammar's letter for a word that is on no list."""
    if word in (",", "and"):
        return "," if word == "," else "&"
    if not word.isalnum():
        return END
    return "v" if re.search(r"(?:[^su]s|ing)$", word) else "w"


def _denied_places(letters: Sequence[str]) -> set[int]:
    """Returns the places that a denial covers."""
    return {place for found in _DENIED.finditer("".join(letters) + END) for place in range(*found.span())}


@dataclass(frozen=True)
class Sense:
    """What a word of a description can stand for."""

    name: str  # the class counted as invented if the picture has none of these. Empty: no class is
    others: frozenset[str] = frozenset()  # "car" is right for an SUV, where that is a class of its own


@cache
def coco_classes() -> dict[str, tuple[list[str], list[str]]]:
    """Maps each COCO class to its names, and to the words for its kinds."""
    parts = {name: words.partition("|") for name, words in shipped_toml("objects")["classes"].items()}
    return {
        name: ([name, *split_words(same)], split_words(kinds)) for name, (same, _, kinds) in parts.items()
    }


@cache
def _coco_class_of() -> dict[str, str]:
    """Maps each word for a COCO class, without spaces, to that class."""
    return {_joined(word): name for name, (same, kinds) in coco_classes().items() for word in (*kinds, *same)}


def _joined(phrase: str) -> str:
    return phrase.replace(" ", "")


def _lemma(word: str) -> str | None:
    from simplemma.strategies import DictionaryLookupStrategy

    return word if word in _coco_class_of() else DictionaryLookupStrategy().get_lemma(word, "en")


def _apart(word: str) -> str:
    """Splits two words that were run together."""
    cuts = () if _lemma(word) else sorted(range(2, len(word) - 2), key=lambda cut: abs(2 * cut - len(word)))
    parts = ((word[:cut], word[cut:]) for cut in cuts)
    return next((" ".join(part) for part in parts if all(map(_lemma, part))), word)


def _singular(phrase: str) -> str:
    *start, last = phrase.split()
    is_plural = last.endswith("s") and last not in split_words(shipped_toml("objects")["words"]["plurals"])
    return " ".join([*start, (is_plural and _lemma(last)) or last]).casefold()


def _listed_in(name: str) -> list[str]:
    """Returns a class name's alternatives, without brackets. "Cutting/chopping board" gives two boards."""
    listed = [
        " ".join(re.findall(r"[^\W_]+", part)) for part in re.split("[/,]", re.sub(r"\(.*?\)", " ", name))
    ]
    head = listed[-1].split()[1:][-1:]
    return [" ".join([part, *head]) if re.fullmatch(r"\w+ing", part) else part for part in listed if part]


@cache
def phrases_of(name: str) -> list[str]:
    """Returns the singular English phrases that a class name stands for."""
    if name in coco_classes():
        return [name]
    listed = (part.removeprefix("other ") for part in _listed_in(name))
    apart = (
        part if _joined(part) in _coco_class_of() else " ".join(map(_apart, part.split())) for part in listed
    )
    return list(dict.fromkeys(map(_singular, apart)))


def is_recognised(name: str, *, english: bool) -> bool:
    """Returns whether a class name has a dictionary word, and is no number or code such as "n02084071"."""
    if name in coco_classes():
        return True
    worded = [part for part in (phrases_of if english else _listed_in)(name) if not re.search(r"\d", part)]
    return any(
        not english or _lemma(word) for part in worded for word in part.split() if word[1:] or not english
    )


def senses(names: Iterable[str], given: Mapping[str, Sequence[str]], *, english: bool) -> dict[str, Sense]:
    """Maps each phrase to its sense. A class's name comes first, then the user's words, then COCO's."""
    class_phrases = {name: phrases_of(name) if english else _listed_in(name) for name in names}
    inherited, others = _relatives(class_phrases) if english else ({}, defaultdict(set))
    named = {}
    for words in (inherited, given, class_phrases):
        for name, phrases in reversed(list(words.items())):
            for phrase in phrases:
                named[phrase] = name
                others[phrase] |= {name} if words is not inherited else set()
    return {phrase: Sense(named.get(phrase, ""), frozenset(some)) for phrase, some in others.items()}


def _relatives(own: Mapping[str, Sequence[str]]) -> tuple[dict[str, list[str]], dict[str, set[str]]]:
    """Returns the words that classes inherit from COCO's, and the other classes that each phrase fits."""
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


@cache
def _listed(key: str, table: str = "words") -> frozenset[Phrase]:
    return frozenset(_tokens(word) for word in split_words(shipped_toml("objects")[table][key]))


def _tokens(text: str) -> Phrase:
    plain = text.casefold().replace("’", "'").replace("'s", "")
    return tuple(_TOKENS.findall(plain.replace("can't", "cannot").replace("n't", " not")))


def _forms(phrase: Phrase) -> Iterator[Phrase]:
    """Yields the phrase in the singular and the plural, each also written as one word."""
    *start, last = phrase
    for form in (
        *with_plurals(last),
        *(re.sub(f"{end}$", plural, last) for end, plural in _IRREGULAR.items()),
    ):
        yield (*start, form)
        yield ("".join([*start, form]),)


class Objects:
    """Finds mentions of objects in a text. The longest phrase wins, so a hot dog is no dog."""

    def __init__(self, senses: Mapping[str, Sense]) -> None:
        phrases = {tokens: sense for phrase, sense in senses.items() if (tokens := _tokens(phrase))}
        self._letters = {form: "w" for phrase in _listed("no_object") for form in _forms(phrase)}
        self._letters |= {
            phrase: letter for key, letter in LETTERS.items() for phrase in _listed(key, "denials")
        }
        self._senses: dict[Phrase, Sense] = {}
        for phrase, sense in sorted(phrases.items(), key=lambda entry: bool(entry[1].name)):
            for form in _forms(phrase):  # "teapot" is that class's, and "tea pot" makes it right too
                known = self._senses.get(form, sense)
                name = phrases[form].name if form in phrases else ""
                self._senses[form] = Sense(name or sense.name, known.others | sense.others)
        self._longest: dict[str, int] = {}  # by a phrase's first word
        for words in sorted([*self._letters, *self._senses], key=len):
            self._longest[words[0]] = len(words)

    def mentioned(self, text: str, present: Collection[str] = ()) -> list[str]:
        """Returns the class of each mention, in order. A word that fits a class in `present` counts as it."""
        tokens, start = _tokens(text), 0
        letters: list[str] = []
        senses = {}
        while start < len(tokens):
            phrase = self._phrase_at(tokens, start)
            if phrase in self._senses and self._is_an_object(tokens, start, start + len(phrase)):
                senses[len(letters)] = self._senses[phrase]
                letters.append(OBJECT)
            else:
                letters.append(self._letters.get(phrase) or letter_of(phrase[0]))
            start += len(phrase)
        denied = _denied_places(letters)
        names = (_name(sense, present) for place, sense in senses.items() if place not in denied)
        return list(filter(None, names))

    def _phrase_at(self, tokens: Phrase, start: int) -> Phrase:
        sizes = range(self._longest.get(tokens[start], 1), 1, -1)
        phrases = (tokens[start : start + size] for size in sizes)
        return next(
            (phrase for phrase in phrases if phrase in self._senses or phrase in self._letters),
            (tokens[start],),
        )

    def _is_an_object(self, tokens: Phrase, start: int, end: int) -> bool:
        phrase, before = tokens[start:end], tokens[max(start - 2, 0) : start]
        following = tokens[end : end + 1]
        if phrase in (("seat",), ("seats",)):
            return not {"toilet", "toilets"}.intersection(tokens[max(start - _NEAR, 0) : end + _NEAR])
        if phrase in _listed("of_animals"):
            return not any(following in _forms(animal) for animal in _listed("animals"))
        if any(phrase in _forms(verb) for verb in _listed("verbs") if phrase[0].startswith(verb[0])):
            after_a_subject = before[-1:] in self._senses and before[-1:] not in _listed("colours")
            return any((word,) in _listed("determiners") for word in before) and not after_a_subject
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
