"""Where a sentence mentions an accepted answer, and whether it gives it as the one answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.guards import is_denied
from pytest_trust.scoring.replies.lexicon import listed_names
from pytest_trust.scoring.replies.meaning import is_quality
from pytest_trust.scoring.replies.parsed import NEGATED, SEVERAL
from pytest_trust.scoring.replies.patterns import pattern, word_set
from pytest_trust.scoring.replies.words import base_form, content_words, join, split, vocabulary

ASSERTED = "in a sentence"
Span = tuple[int, int]

_PAUSE = re.compile(r"(?<!\d):|:(?!\d)|[()\[\]]| - ")
_ROLES = {
    "&": "<phrases.and>",
    "|": "<phrases.or>",
    "v": "<phrases.copula>",
    "b": "<phrases.because>",
    "l": "<answers.link>|<phrases.negation>|<phrases.contrast>",
}
# Another item of a list, after the mention and before it. See `Sentence.shape` for the letters.
_NEXT_ITEM = re.compile(
    r"(?:[,&|]+[af]*k+)*"  # other wordings of the same answer
    r"(?:[knN]?(?=[,&])|[^,:&|v]{0,6}(?=[,:]?\|))"
    r"(?P<joint>:?\||,?[,&|])(?P<link>l?)(?P<item>[af]{0,3}k?[nN][knN]{0,2})"
)
_EARLIER_ITEM = re.compile(
    r"(?P<start>(?<![^,:&|])[^,:&|]*)(?P<item>[nN])k?(?P<joint>[,:]?[,&|])[af]{0,2}[knN]?$"
)
_SECOND_GUESS = "(?:,|<phrases.contrast>|<phrases.and>) ?<phrases.another_guess>|<phrases.correction>"


@dataclass(frozen=True)
class Sentence:
    """`shape` has a letter for each word, so that a regular expression can tell a list from a clause.

    n  a word that is in neither the question nor an accepted answer    N  the same, with a capital
    k  any other word that carries meaning       a  an article           v  a verb such as "is"
    l  a word that opens a remark                b  "because", "which"   f  any other filler
    ,  a comma      &  "and"      |  "or"      :  any other pause
    """

    words: tuple[str, ...]
    forms: tuple[str, ...]  # each word's base form, or "" for a filler
    shape: str
    names: frozenset[str]  # the words that have a capital
    question: str
    language: Language

    def text(self, start: int, end: int | None = None) -> str:
        return join(list(self.words[start:end]))

    def is_name(self, index: int) -> bool:
        return 0 <= index < len(self.words) and self.words[index] in self.names and bool(self.forms[index])


def read_sentence(text: str, question: str, accepted: Sequence[str], language: Language) -> Sentence:
    words = tuple(word for part in _PAUSE.split(text) for word in [":", *split(part, language)])[1:]
    fillers = vocabulary(language).fillers | {":"}
    forms = tuple("" if word in fillers else base_form(word, language) for word in words)
    answers = [set(content_words(each, language)) for each in accepted]
    asked = set(content_words(question, language))
    # Where the question offers the answer, what else it offers is a rival.
    offers = pattern(language, "<phrases.or>").search(question) and any(each <= asked for each in answers)
    known = set().union(*answers, () if offers else asked)
    capitals = [word for word in re.findall(r"\w[\w']*", text) if word[0].isupper()]
    names = frozenset(word for each in capitals for word in split(each, language))
    if language["naming"]["capitalises_nouns"]:
        names = frozenset()
    shape = "".join(
        _role(word, language)
        or ("f" if not form else "k" if form in known else "N" if word in names else "n")
        for word, form in zip(words, forms, strict=True)
    )
    return Sentence(words, forms, shape, names, question, language)


@lru_cache(maxsize=4096)
def _role(word: str, language: Language) -> str:
    if word in (",", ":"):
        return word
    if word in word_set(language, "answers.articles"):
        return "a"
    return next(
        (role for role, template in _ROLES.items() if pattern(language, template).fullmatch(word)), ""
    )


def literal_spans(sentence: Sentence, answer: str) -> Iterator[Span]:
    """Where the answer's words stand in a row. Punctuation and a leading article do not count."""
    wanted = [word for word in split(answer, sentence.language) if word != ","]
    if len(wanted) > 1 and _role(wanted[0], sentence.language) == "a":
        wanted = wanted[1:]
    places = [index for index, role in enumerate(sentence.shape) if role not in ",:"]
    said = [sentence.words[index] for index in places]
    for start in range(len(said) - len(wanted) + 1 if wanted else 0):
        if said[start : start + len(wanted)] == wanted:
            yield places[start], places[start + len(wanted) - 1] + 1


def verdict(sentence: Sentence, span: Span) -> str:
    """ASSERTED, or the rule by which this mention earns nothing."""
    if _is_denied(sentence, span) or _is_reversed(sentence, span):
        return NEGATED
    listed = _has_earlier_item(sentence, span) or _has_next_item(sentence, span)
    return SEVERAL if listed or _has_rival(sentence, span) else ASSERTED


def _is_denied(sentence: Sentence, span: Span) -> bool:
    start, end = span
    before = sentence.text(0, start) + (", " if sentence.shape[:start].endswith(",") else " ")
    after = (", " if sentence.shape[end:].startswith(",") else " ") + sentence.text(end)
    return is_denied(before, after, sentence.question, sentence.language)


def _is_reversed(sentence: Sentence, span: Span) -> bool:
    """By the word next to it: "non-toxic", "sugar-free"."""
    (start, end), language = span, sentence.language
    return bool(
        pattern(language, "<answers.reverses_next>").fullmatch(sentence.text(max(0, start - 1), start))
        or pattern(language, "<answers.reverses_last>").fullmatch(sentence.text(end, end + 1))
    )


def _has_rival(sentence: Sentence, span: Span) -> bool:
    """Another colour stands beside a colour, or the sentence makes a second guess."""
    kinds, (start, end) = vocabulary(sentence.language).kinds, span
    own = {kinds[form] for form in sentence.forms[start:end] if form in kinds}
    others = [index for index, role in enumerate(sentence.shape) if role in "nN" and not start <= index < end]
    is_name = end - start > 1 and sentence.is_name(end - 1)
    rivals = [index for index in others if kinds.get(sentence.forms[index]) in own and not is_name]
    if not all(_is_denied(sentence, (index, index + 1)) for index in rivals):
        return True
    again = pattern(sentence.language, _SECOND_GUESS)
    return bool(others and again.search(sentence.text(0)))


def _has_next_item(sentence: Sentence, span: Span) -> bool:
    start, end = span
    found = _NEXT_ITEM.match(sentence.shape, end)
    if not found:
        return False
    item, rest = found["item"], sentence.shape[found.end() :]
    if "|" in found["joint"]:  # "a boat for fishing or trade" is one answer
        return not (re.search("an*$", sentence.shape[:start]) and re.fullmatch(r"n?ln+\|n+", found[0]))
    has_verb = "v" in sentence.shape[:start] and re.match("[fl]?[knN]*v", rest)
    if found["link"] or has_verb or rest[:1] in ("n", "N"):
        return False  # a clause
    is_name = sentence.is_name(end - 1)
    names_another = "n" not in item or (item.endswith("N") and re.match(",?[&|]", rest))
    if (start or (is_name and end > 1 and "N" in item)) and is_name != bool(names_another):
        return False  # "by Verdi, an opera composer"
    if found["joint"] != ",":
        return True
    if _lies_in(sentence, range(start, end), range(*found.span("item"))):
        return False
    # "the hyoid, a small bone", but not "a cat, a dog"
    article = sentence.words[found.start("item")]
    describes = item[0] == "a" and sentence.text(start - 1, start)[:1] != article[0]
    return not describes or bool(re.match("[,&|]+a", rest))


def _has_earlier_item(sentence: Sentence, span: Span) -> bool:
    start, end = span
    found = _EARLIER_ITEM.search(sentence.shape[:start])
    if not found or "|" in found["joint"]:
        return bool(found)
    item = found.start("item")
    if item and sentence.is_name(item) != sentence.is_name(start):
        return False  # "the composer, Verdi"
    if re.search("an,n$", sentence.shape[:start]) and is_quality(sentence.forms[item], sentence.language):
        return False  # "a large, shy mammal"
    if "v" in found["start"] and re.match("[knN]*v", sentence.shape[end:]):
        return False  # two clauses
    if "&" in found["joint"]:
        return True
    sets_scene = found.start() == 0 and re.fullmatch("l[^v]*", found["start"])  # "On the grass, a dog sits"
    return not sets_scene and not _lies_in(sentence, range(item, item + 1), range(start, end))


def _lies_in(sentence: Sentence, place: range, region: range) -> bool:
    """ "Chicago, Illinois" is one answer, and "France, Spain" is two."""
    sizes = _regions(sentence.language)
    own, other = (
        max(sizes.get(sentence.text(each.start, end + 1), 0) for end in each) for each in (place, region)
    )
    return sentence.is_name(place.start) and own < other


@cache
def _regions(language: Language) -> dict[str, int]:
    sizes = {name: 2 for listed in listed_names(language) for name in listed["countries"]}
    for size, kind in enumerate(("states", "countries", "continents"), start=1):
        sizes |= dict.fromkeys(word_set(language, f"answers.{kind}"), size)
    return sizes
