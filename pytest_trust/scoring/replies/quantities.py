"""The numbers in a text, each with its sign, its scale, its unit and any limit that it marks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from itertools import takewhile
from math import gcd

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies import units
from pytest_trust.scoring.replies.dates import parts_of_moments
from pytest_trust.scoring.replies.final_value import Found, bound_around, stated_value
from pytest_trust.scoring.replies.patterns import any_word, pattern, with_english
from pytest_trust.scoring.replies.units import Factor, Unit
from pytest_trust.scoring.replies.visible import EDGE, LETTER, WORD_CHARACTER, lower, plain
from pytest_trust.scoring.replies.words import spelled_numbers, vocabulary

_LETTER_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}  # "$5M", "45k"
_MOST_DIGITS = 40
_NEARBY = 24
_ROUNDING = Fraction(1, 20)
_DIGITS = re.compile(
    rf"(?<![\d^√_])(?<!\d[.,:/])(?<!{LETTER}-)(?<!\^-)"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3}){1,9}(?:[.,]\d+)?(?![\d/])|\d+(?:[.,]\d+){0,9}|(?<![\w.])\.\d+)"
    r"(?:(?:[ -](?P<over>\d\d?))?/(?P<under>\d+)"
    r"|(?:e| ?[×x*·] ?10\^|(?<=\b10)(?P<ten>\^))(?P<exponent>[-+]?\d\d?))?"
    r"(?![\d^√π]|[.,:/]\d)"
)
_SIGN = (
    rf"(?<!{WORD_CHARACTER})(?<![)%°])(?<![\d)%] )"
    r"(?:(?P<plus>\+)|-|<numbers.minus> ?|(?:(?<=[:=] )|(?<=\bis ))- )\Z"
)
# As in "84.20- EUR" and "$84.20-", but not "5- and 6-year-olds".
_MINUS_INSIDE = r"(?<=[.,]\d\d)-(?= \D)"
_MINUS_AFTER = r"-(?=$|[\n.,;)])| ?<numbers.minus_after>"
# After anything else, brackets hold an aside: "the lamp ($45)".
_STATES = r"(?:^|[\n:=|]|<numbers.result>|<phrases.copula>|<answers.of>) ?\Z"
_FEET = re.compile(r"' ?\d\d?(?:\.\d+)?\"")
_MARK = r" ?(?!<phrases.or>|<phrases.and>)([NSEW]|[A-Z]{2})\b(?! ?\d)"
_AGAIN = r",? ?(?:<phrases.or>|[(/=≈]) ?(?:<numbers.rough> ?)?"


@dataclass(frozen=True, slots=True)
class Quantity:
    value: Fraction
    unit: Unit = field(default=(), compare=False)  # or the word that the number counts
    spelled: str = field(default="", compare=False)  # the unit, where that is more than such a word
    noun: str = field(default="", compare=False)
    mark: str = field(default="", compare=False)  # the "N" of "40° N", or the "DC" of "12 V DC"
    bound: str = field(default="", compare=False)  # "<", "≤", ">", "≥" or "±"
    again: "Quantity | None" = field(default=None, compare=False)  # as the text gives it in another unit

    def written(self, language: Language) -> str:
        decimal = Decimal(self.value.numerator) / self.value.denominator
        exact = f"{decimal:f}" if decimal == self.value else str(self.value)
        return f"{self.bound}{exact.replace('.', language['numbers']['decimal_mark'])} {self.spelled}".strip()

    def in_unit_of(self, other: "Quantity") -> list[Fraction]:
        """Returns the value in the other's unit, or [] if the units disagree. A bare number fits any unit."""
        own, wanted = self.unit, other.unit
        # "$20 an hour" gives a price, and "5 mg per tablet" a weight. "5 mg per litre" gives none.
        is_remark = units.is_money(own) or not units.is_listed(own) or not units.is_listed(own[-1:])
        if is_remark and "/" not in self.spelled and len(wanted) == 1:
            own = own[:1]
        elif units.is_money(own) and len(own) == 1:
            wanted = wanted[:1]
        if self.mark and other.mark and self.mark != other.mark:
            return []
        if not own or not wanted:
            return [self.value]
        return units.converted(self.value, own, wanted) + (self.again.in_unit_of(other) if self.again else [])


@lru_cache(maxsize=256)
def quantities(text: str, language: Language) -> tuple[Found[Quantity], ...]:
    """Returns the quantities in a plain text. Digits inside a code, a time or a date do not count."""
    found: list[Found[Quantity]] = []
    small = lower(text)
    for start, end, value in sorted([*_in_digits(small, language), *_in_words(small, language)]):
        position = found[-1].end if found else 0
        if start >= position and (number := _Reader(text, position, start, end, language).read(value)):
            joined = _joined(text, found[-1], number, language) if found else None
            found[len(found) - bool(joined) :] = [joined or number]
    return tuple(
        replace(number, value=replace(number.value, bound=bound_around(text, number, language).value))
        for number in found
    )


def stated_quantity(text: str, question: str, language: Language) -> Quantity | str:
    """Returns the quantity that answers the question, or the rule by which there is none."""
    question = plain(question)
    dated = parts_of_moments(text, language)
    found = quantities(text, language)
    undated = [number for number in found if not any(start <= number.start < end for start, end in dated)]
    answer = stated_value(text, undated or found, question, quantities(question, language), language)
    return answer if isinstance(answer, str) else answer.value


@lru_cache(maxsize=4096)
def lone_quantity(text: str, language: Language) -> Quantity | None:
    """Returns the quantity that is all of the text. "007" is a code."""
    text = plain(text).rstrip(".。")
    found = quantities(text, language) if len(text) < 2 * _MOST_DIGITS and not re.match(r"0\d", text) else ()
    whole = bound_around(text, found[0], language) if found else None
    return found[0].value if whole and (whole.start, whole.end) == (0, len(text)) else None


class _Reader:
    """Widens the span of one number over what belongs to it on either side."""

    def __init__(self, text: str, earliest: int, start: int, end: int, language: Language) -> None:
        self.text, self.earliest, self.start, self.end, self.language = text, earliest, start, end, language
        self.digits = text[start:end]
        self.unit: Unit = ()
        self.spelled, self.is_negative = "", False

    def read(self, value: Fraction) -> Found[Quantity] | None:
        """Returns the whole quantity, or None for the digits of a code or decade: "A4", "2x", "1840s"."""
        self._read_currency()
        is_joined = re.match(WORD_CHARACTER, self.text[self.start - 1 : self.start]) and self.digits.isascii()
        if is_joined or (re.fullmatch(r"[12]\d\d0", self.digits) and self._take(r"s\b")):
            return None
        if sign := self._before(_SIGN):
            self.start, self.is_negative = sign.start(), not sign["plus"]
        value = (value + Fraction(bool(self._take(" ?<numbers.half>")), 2)) * self._scale()
        self.is_negative |= bool(self._take(_MINUS_INSIDE))
        self._read_unit()
        if mark := self.unit and self._take(_MARK):
            self.spelled += mark[0]
        if not self._take(r"(?i:st|nd|rd|th|o)\b") and self._take(f"(?={LETTER})"):
            return None
        noun = "" if self.unit else _noun(self.text, self.end, self.language)
        if self._read_rate(noun):
            noun = ""
        self.is_negative |= bool(self._take(_MINUS_AFTER)) or self._take_brackets()
        quantity = Quantity(
            -value if self.is_negative else value, self.unit, self.spelled, noun, mark[1] if mark else ""
        )
        return Found(self.start, self.end, quantity)

    def _before(self, template: str, end: int | None = None) -> re.Match[str] | None:
        end = self.start if end is None else end
        return pattern(self.language, template).search(self.text, max(self.earliest, end - _NEARBY), end)

    def _take(self, template: str) -> re.Match[str] | None:
        if found := pattern(self.language, template).match(self.text, self.end):
            self.end = found.end()
        return found

    def _read_currency(self) -> None:
        gap = self._before(r" ?([-(])? ?\Z")
        if gap and (found := units.currency_before(self.text, self.earliest, gap.start(), self.language)):
            self.start, self.unit, self.spelled = found[0], (found[1],), self.text[found[0] : gap.start()]
            self.is_negative = gap[1] == "-" or bool(gap[1] and self._take(r"\)"))

    def _scale(self) -> int:
        scales = _scales(self.language)
        if word := self._take(rf" ?((?i:{any_word(scales)})){EDGE}"):
            return scales.get(lower(word[1]), 1)
        letter = self._take(rf"[kmbKMB]{EDGE}" if self.unit else r"(?: ?k|K)\b")
        return _LETTER_SCALES[letter[0][-1].lower()] if letter else 1

    def _read_unit(self) -> None:
        if not (found := _unit_after(self.text, self.end, self.language)):
            return
        end, factor = found
        names = self.unit[0].names & factor.names if self.unit else factor.names  # "$45 CAD"
        if names:
            self.spelled = self.text[self.end : end].lstrip(" -").replace("'", "ft")
            self.unit, self.end = (replace(factor, names=names),), end

    def _read_rate(self, noun: str) -> bool:
        """Reads the "/day" of "mg/day" or "tablets/day", and returns whether there was one."""
        position = self.end
        if noun:
            self.unit = (units.unlisted(noun),)
            position += len(noun) + 1
        if not self.unit or (noun and lower(self.text[self.end + 1 : position]) != noun):
            return False
        end, factors = units.further_factors(self.text, position, self.language)
        if factors:
            self.spelled = (self.spelled + self.text[self.end : end]).strip()
            self.unit, self.end = self.unit + factors, end
        return bool(factors)

    def _take_brackets(self) -> bool:
        """Takes in the brackets of an accountant's negative amount. "(2)" and "(2019)" are not such."""
        is_bare_amount = not self.spelled and re.fullmatch(r"\d{3}|.*[.,].*", self.digits)
        is_amount = units.is_money(self.unit) or self.spelled == "%" or is_bare_amount
        if (
            is_amount
            and self._before(r"\(\Z")
            and self._before(_STATES, self.start - 1)
            and self._take(r"\)(?! ?\d)")
        ):
            self.start -= 1
            return True
        return False


def _unit_after(text: str, position: int, language: Language) -> tuple[int, Factor] | None:
    if _FEET.match(text, position):
        return position + 1, Factor(frozenset(["foot"]))
    if text.startswith('"', position) and text.count('"', 0, position) % 2 == 0:  # It closes no quotation.
        return position + 1, Factor(frozenset(["inch"]))
    return units.unit_at(text, position + (text[position : position + 1] in (" ", "-")), language)


def _joined(
    text: str, first: Found[Quantity], second: Found[Quantity], language: Language
) -> Found[Quantity] | None:
    """Joins two parts of one quantity, "5 ft 11 in", or one quantity in two units, "5 km (3.1 miles)"."""
    own, other, between = first.value, second.value, text[first.end : second.start]
    adds = pattern(language, " ?(<phrases.and> ?)?").fullmatch(between)
    if not own.spelled or not other.spelled or not (adds or pattern(language, _AGAIN).fullmatch(between)):
        return None
    parts = units.converted(other.value, other.unit, own.unit)
    again = units.converted(own.value, own.unit, other.unit)
    if not parts or not again or parts[0] == other.value:
        return None
    if not adds:
        end = second.end + ("(" in between and text.startswith(")", second.end))
        is_same = _rounds_to(again[0], other.value)
        return Found(first.start, end, replace(own, again=other)) if is_same else None
    # "2 kg and 300 g" may be two weights.
    takes_and = units.is_money(own.unit) or own.unit[0].names & {"year", "day", "hour", "minute", "foot"}
    if 0 < parts[0] < 1 <= other.value and own.value.denominator == 1 and (takes_and or not adds[1]):
        total = own.value + (parts[0] if own.value >= 0 else -parts[0])
        return Found(first.start, second.end, replace(own, value=total))
    return None


def _rounds_to(exact: Fraction, written: Fraction) -> bool:
    places = (Fraction(10) ** place for place in range(9, -9, -1))
    last_place = next((place for place in places if not written % place), Fraction(0))
    error = abs(exact - written)
    return not error or (error < last_place and error < _ROUNDING * abs(written))


@cache
def _scales(language: Language) -> dict[str, int]:
    return {
        word: int(value)
        for listed in reversed(with_english(language, "numbers.scales"))
        for words, value in re.findall(r"([^\s,]+) (\d+)", listed)
        for word in words.split("/")
    }


def _noun(text: str, position: int, language: Language) -> str:
    """Returns the noun that a number counts: the last of up to two words, "apples" in "5 red apples"."""
    following = re.compile(rf"(?: {LETTER}+){{0,2}}").match(text, position)
    ends = pattern(language, "<answers.link>|<phrases.because>|<phrases.or>|<phrases.contrast>|<units.per>")
    fillers = vocabulary(language).fillers
    words = lower(following[0]).split() if following else []
    return ["", *takewhile(lambda word: word not in fillers and not ends.fullmatch(word), words)][-1]


def _in_words(text: str, language: Language) -> Iterator[tuple[int, int, Fraction]]:
    for start, end, digits in spelled_numbers(text, language):
        if not pattern(language, rf"-{LETTER}| ?<numbers.part>").match(text, end):  # "two-thirds", "one of"
            yield start, end, Fraction(digits)


def _in_digits(text: str, language: Language) -> Iterator[tuple[int, int, Fraction]]:
    for found in _DIGITS.finditer(text):
        value = _value(found["digits"], language) if len(found[0]) <= _MOST_DIGITS else None
        under = int(found["under"] or 1) if value is not None else 0
        if value is None or not under:
            continue
        if found["over"]:
            value += Fraction(int(found["over"]), under)
        elif value >= under >= 10 and gcd(int(value), under) > 1:
            continue  # "120/80" is two readings, and is not "150/100"
        else:
            value /= under
        yield *found.span(), value * Fraction(10) ** (int(found["exponent"] or 0) - bool(found["ten"]))


def _value(digits: str, language: Language) -> Fraction | None:
    """Parses digits. Only "1,500" and "1.500" depend on the language; "1.500,25" and "12,5" do not."""
    digits = re.sub("[ ']", "", digits)
    marks = language["numbers"]["decimal_mark"], language["numbers"]["thousands_mark"]
    for point, thousands in (marks, marks[::-1]):
        mark = re.escape(thousands)
        grouped = rf"[1-9]\d{{0,2}}(?:(?:{mark}\d{{3}})+|(?:{mark}\d\d)+{mark}\d{{3}})"
        if re.fullmatch(rf"(?:{grouped}|\d*)(?:{re.escape(point)}\d+)?", digits):
            return Fraction(Decimal(digits.replace(thousands, "").replace(point, ".")))
    return None
