"""The numbers in a text, each with its sign, its scale and its unit."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from itertools import takewhile

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.dates import days_of_months, ordinal_ending
from pytest_trust.scoring.replies.numbers import numbers_by_word, spelled_numbers
from pytest_trust.scoring.replies.patterns import any_phrase, any_word, pattern, split_words
from pytest_trust.scoring.replies.stated import Found, stated_value
from pytest_trust.scoring.replies.visible import EDGE, LETTER, WORD_CHARACTER, lower, plain
from pytest_trust.scoring.replies.words import vocabulary
from pytest_trust.textfiles import shipped_toml

UNITS = shipped_toml("units")
_MONEY_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}  # "$5M"
_MOST_DIGITS = 40


@dataclass(frozen=True, slots=True)
class Quantity:
    value: Fraction
    unit: str = field(default="", compare=False)  # as it was spelled
    noun: str = field(default="", compare=False)  # the word after a number that has no listed unit

    def written(self, language: Language) -> str:
        decimal = Decimal(self.value.numerator) / self.value.denominator
        exact = f"{decimal:f}" if decimal == self.value else str(self.value)
        return f"{exact.replace('.', language['numbers']['decimal_mark'])} {self.unit}".strip()

    def in_unit_of(self, other: "Quantity") -> Fraction | None:
        """None if the units disagree. A number that has no unit is taken to be in the other's."""
        if not (self.unit or self.noun) or not (other.unit or other.noun):
            return self.value
        if not self.unit or not other.unit:
            return self.value if self.noun.removesuffix("s") == other.noun.removesuffix("s") else None
        own, wanted = _sizes()[self.unit], _sizes()[other.unit]
        return next((self.value * size / wanted[kind] for kind, size in own.items() if kind in wanted), None)


def quantities(text: str, language: Language) -> list[Found[Quantity]]:
    """The text must be plain. Digits inside a code, a time or a date are no quantity."""
    text = lower(text)
    found: list[Found[Quantity]] = []
    before, after = _surroundings(language)
    for start, end, value in sorted([*_in_digits(text, language), *_in_words(text, language)]):
        position = found[-1].end if found else 0
        if start < position:  # the "million" of "5 million"
            continue
        head, tail = before.search(text, max(position, start - 16), start), after.match(text, end)
        assert head and tail
        scale = numbers_by_word(language, "numbers.scales").get(tail["scale"], 1)
        unit, end = head["currency"] or tail["unit"] or "", tail.end()
        if head["currency"]:
            if suffix := re.compile(rf"[kmb]{EDGE}").match(text, tail.start()):
                scale, end = _MONEY_SCALES[suffix[0]], suffix.end()
            elif tail["unit"] and _sizes()[tail["unit"]].keys() < _sizes()[unit].keys():
                unit = tail["unit"]  # "$45 CAD"
        if ordinal := re.compile(rf"{ordinal_ending(language)}\b").match(text, end):
            end = ordinal.end()
        elif re.compile(LETTER).match(text, end):  # "2x", "4k"
            continue
        noun = "" if unit else _noun(text, end, language)
        sign = -1 if head["minus"] or head["inner_minus"] else 1
        found.append(Found(head.start(), end, Quantity(sign * scale * value, unit, noun)))
    return found


def stated_quantity(text: str, question: str, language: Language) -> Quantity | str:
    """The quantity that answers the question, or the rule by which there is none."""
    question = plain(question)
    days = days_of_months(text, language)
    found = quantities(text, language)
    found = [each for each in found if not any(start <= each.start < end for start, end in days)] or found
    answer = stated_value(text, found, question, quantities(question, language), language)
    return answer if isinstance(answer, str) else answer.value


@lru_cache(maxsize=4096)
def lone_quantity(text: str, language: Language) -> Quantity | None:
    """The quantity that is all of the text. "007" is a code."""
    text = plain(text).rstrip(".。")
    found = quantities(text, language) if len(text) < 2 * _MOST_DIGITS and not re.match(r"0\d", text) else []
    return found[0].value if found and (found[0].start, found[0].end) == (0, len(text)) else None


def _noun(text: str, position: int, language: Language) -> str:
    """The last of the words that follow a number with no filler between: "apples" of "5 red apples"."""
    following = re.compile(rf"(?: {LETTER}+){{0,2}}").match(text, position)
    ends = pattern(language, "<answers.link>|<phrases.because>|<phrases.or>|<phrases.contrast>")
    fillers = vocabulary(language).fillers
    words = following[0].split() if following else []
    return ["", *takewhile(lambda word: word not in fillers and not ends.fullmatch(word), words)][-1]


def _in_words(text: str, language: Language) -> Iterator[tuple[int, int, Fraction]]:
    for start, end, digits in spelled_numbers(text, language):
        if not pattern(language, rf"-{LETTER}| <numbers.part>").match(text, end):  # "two-thirds", "one of"
            yield start, end, Fraction(digits)


def _in_digits(text: str, language: Language) -> Iterator[tuple[int, int, Fraction]]:
    for found in _DIGITS.finditer(text):
        value = _value(found["digits"], language) if len(found[0]) <= _MOST_DIGITS else None
        if value is None or (found["under"] and not int(found["under"])):
            continue
        if found["under"]:
            value = (
                value + Fraction(int(found["over"]), int(found["under"]))
                if found["over"]
                else value / int(found["under"])
            )
        yield found.start(), found.end(), value * Fraction(10) ** int(found["exponent"] or 0)


_DIGITS = re.compile(
    rf"(?<!{WORD_CHARACTER})(?<![\^√_])(?<!\d[.,:/'])(?<!{LETTER}-)(?<!\^-)"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3}){1,9}(?:[.,]\d+)?(?![\d/])|\d+(?:[.,]\d+){0,9}|(?<![\w.])\.\d+)"
    r"(?:(?: (?P<over>\d\d?))?/(?P<under>\d+)|(?:e| ?[×x*·] ?10\^)(?P<exponent>[-+]?\d\d?))?"
    r"(?![\d^√π]|[.,:/]\d)"
)


def _value(digits: str, language: Language) -> Fraction | None:
    """Only "1,500" and "1.500" depend on the language. "1.500,25" and "12,5" can be read in one way."""
    digits = re.sub("[ ']", "", digits)
    own = language["numbers"]["decimal_mark"], language["numbers"]["thousands_mark"]
    for point, thousands in (own, own[::-1]):
        mark = re.escape(thousands)
        grouped = rf"[1-9]\d{{0,2}}(?:(?:{mark}\d{{3}})+|(?:{mark}\d\d)+{mark}\d{{3}})"
        if re.fullmatch(rf"(?:{grouped}|\d*)(?:{re.escape(point)}\d+)?", digits):
            return Fraction(Decimal(digits.replace(thousands, "").replace(point, ".")))
    return None


@cache
def _sizes() -> dict[str, dict[str, Fraction]]:
    """For each spelling, the kinds of quantity that it can measure, and its size in each."""
    sizes: dict[str, dict[str, Fraction]] = defaultdict(dict)
    kinds = {code: {"1": listed} for code, listed in UNITS["currencies"].items()} | UNITS["measures"]
    for kind, units in kinds.items():
        for size, listed in units.items():
            for spelling in split_words(listed):
                sizes[spelling][kind] = Fraction(size)
    return dict(sizes)


@cache
def _surroundings(language: Language) -> tuple[re.Pattern[str], re.Pattern[str]]:
    signs = any_word(
        spelling
        for code, listed in UNITS["currencies"].items()
        for spelling in split_words(listed)
        if not spelling.isalpha() or (spelling in (code.lower(), "rs") and code.isupper())
    )
    minus = rf"(?<![\w)%°])(?<![\d)%] )(?:-|{any_phrase(language, 'numbers.minus')} ?)"
    scales = any_word(numbers_by_word(language, "numbers.scales"))
    return (
        re.compile(rf"(?P<minus>{minus})?(?:{EDGE}(?P<currency>{signs}) ?(?P<inner_minus>-)?)?\Z"),
        re.compile(rf"(?: ?(?P<scale>{scales}){EDGE})?(?:[ -]?(?P<unit>{any_word(_sizes())}){EDGE}(?!\d))?"),
    )
