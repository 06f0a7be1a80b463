"""Number words as digits: "twenty-one", "treinta y dos", "einundzwanzig", "二十一"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby

from text_to_num import Token, alpha2digit, find_numbers

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import pattern, word_set
from pytest_trust.scoring.replies.visible import EDGE, LETTER

# Both libraries take quadratic time, so a longer run is given to them in parts.
_MOST_WORDS = 24
_WORD = rf"<numbers.idioms>|{EDGE}(?P<word>{LETTER}{{1,80}}){EDGE}|[^\s-]"
_CHINESE = r"<numbers.idioms>|(?P<run>[{0}十百千万亿]{{1,24}}(?:点[{0}]{{1,9}}(?![十分刻]))?)".format(
    "零〇幺一二两三四五六七八九"
)
Spelled = tuple[int, int, str]  # start, end and digits


@dataclass
class _Word(Token):
    start: int
    end: int
    spelling: str

    def text(self) -> str:
        return self.spelling


def spelled_numbers(text: str, language: Language) -> list[Spelled]:
    """Each number that is spelled out in a lower-case text."""
    found = list(_chinese(text, language)) if language.code == "zh" else []
    known, joints = _number_words(language), word_set(language, "numbers.joints")
    words = pattern(language, _WORD).finditer(text)
    for has_number, group in groupby(
        words, key=lambda each: bool(each["word"] and (each[0] in joints or _code_of(each[0], language)))
    ):
        run = [_Word(*each.span(), known.get(each[0], each[0])) for each in group] if has_number else []
        for first in range(0, len(run), _MOST_WORDS):
            found += _numbers_in(run[first : first + _MOST_WORDS], language)
    return sorted(found)


def dictated_digits(text: str, language: Language) -> list[Spelled]:
    """As `spelled_numbers`, without decimal points, and with digits that are run together: "fourtwosix"."""
    found = [(start, end, digits.replace(".", "")) for start, end, digits in spelled_numbers(text, language)]
    for word in re.finditer(f"{LETTER}{{6,}}", text):
        position, parts, is_one = word.start(), [], len(word[0]) <= 80 and _code_of(word[0], language)
        while not is_one and (part := _digit_at(text, position, language)):
            parts.append(part)
            position = part[1]
        found += parts if position == word.end() else []
    return sorted(found)


def _digit_at(text: str, start: int, language: Language) -> Spelled | None:
    for end in range(min(start + 6, len(text)), start + 2, -1):
        word = text[start:end]
        code = word.isalpha() and _code_of(word, language)
        if code and len(digit := alpha2digit(word, code, 0)) == 1:
            return start, end, digit
    return None


def with_digits(text: str, language: Language) -> str:
    parts, position = [], 0
    for start, end, digits in spelled_numbers(text, language):
        parts += [text[position:start], digits]
        position = end
    return " ".join([*parts, text[position:]])


def _numbers_in(words: list[_Word], language: Language) -> Iterator[Spelled]:
    code = next(filter(None, (_code_of(word.spelling, language) for word in words)), None)
    for found in find_numbers(words, code, 0) if code else ():
        first = found.start
        zeros = len(found.text) - len(found.text.lstrip("0") or "0") if found.text.isdecimal() else 0
        yield from ((word.start, word.end, "0") for word in words[first : first + zeros])  # "zero five"
        yield words[first + zeros].start, words[found.end - 1].end, found.text[zeros:].replace(",", ".")


@lru_cache(maxsize=16_384)
def _code_of(word: str, language: Language) -> str:
    """The language in which this word is a number. An ordinal is none."""
    word = _number_words(language).get(word, word)
    codes = [code for code in (language.code, "en") if code != "zh"]
    return next((code for code in codes if alpha2digit(word, code, 0).isdecimal()), "")


@cache
def _number_words(language: Language) -> dict[str, str]:
    return dict(pair.split() for pair in word_set(language, "numbers.words"))


def _chinese(text: str, language: Language) -> Iterator[Spelled]:
    for found in pattern(language, _CHINESE).finditer(text):
        if not found["run"]:
            continue
        from cn2an import cn2an

        # With no word for a power of ten, the digits are dictated, or are two guesses.
        is_one = re.search("[十百千万亿点]", found[0])
        for start, part in [(found.start(), found[0])] if is_one else enumerate(found[0], found.start()):
            try:
                yield start, start + len(part), f"{cn2an(part, 'smart'):f}".rstrip("0").rstrip(".")
            except (ValueError, KeyError):
                continue
