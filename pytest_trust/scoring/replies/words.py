"""A short answer as a list of words, with number words as digits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby

from text_to_num import Token, alpha2digit, find_numbers

from pytest_trust.data.language import Language, load_language
from pytest_trust.scoring.replies.patterns import any_word, pattern, split_words, with_english, word_set
from pytest_trust.scoring.replies.visible import (
    EDGE,
    LETTER,
    UNSPACED,
    WORD_CHARACTER,
    plain,
    without_accents,
)

# Both libraries take quadratic time, so a longer run is given to them in parts.
_MOST_WORDS = 24
_WORD = rf"<numbers.idioms>|{EDGE}(?P<word>{LETTER}{{1,80}}){EDGE}|[^\s-]"
_CHINESE = r"<numbers.idioms>|(?P<run>[{0}十百千万亿]{{1,24}}(?:点[{0}]{{1,9}}(?![十分刻]))?)".format(
    "零〇幺一二两三四五六七八九"
)
Spelled = tuple[int, int, str]  # start, end and digits

CURRENCY = "[$¢£¥₠-₿]"
# "-$5" and "-5 $" are written alike.
_PRICE = re.compile(rf"((?<![\w-])-)?({CURRENCY}) ?(-?)(\d+(?:[.,]\d+)?\w*)")
# Signs that tell answers apart: "B+", "AA-", "C#", "A*", "< 5", "45 €".
_SIGNED = r"[a-z\d]{1,9}\+\+?(?![\w(+])|(?:a{1,3}|b{1,3}|c{1,3}|[defo]|ab|rh)[-#*](?![\w(-])|g#(?!\w)"
_SIGN = rf"{CURRENCY}|[<>≤≥](?==? ?-?\d)|[√π]|%"


@dataclass
class _Word(Token):
    start: int
    end: int
    spelling: str

    def text(self) -> str:
        return self.spelling


def spelled_numbers(text: str, language: Language) -> list[Spelled]:
    """Returns each number that is spelled out in a lower-case text."""
    found = list(_chinese(text, language)) if language.code == "zh" else []
    known, joints = _number_words(language), word_set(language, "numbers.joints")
    words = pattern(language, _WORD).finditer(text)
    for has_number, group in groupby(
        words, key=lambda match: bool(match["word"] and (match[0] in joints or _code_of(match[0], language)))
    ):
        run = [_Word(*match.span(), known.get(match[0], match[0])) for match in group] if has_number else []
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
    """Returns the code of the language in which this word is a cardinal number, or else ""."""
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


@dataclass(frozen=True)
class AnswerWords:
    word: re.Pattern[str]
    synonyms: dict[str, str]  # "crimson" and "rojo" -> "red"
    kinds: dict[str, str]  # "red" -> "colour"
    fillers: frozenset[str]
    endings: tuple[str, ...]
    spellings: tuple[tuple[re.Pattern[str], str], ...]


def split(text: str, language: Language) -> list[str]:
    """Splits into lower-case words, numbers as digits, and commas, which tell a list from a phrase."""
    text = with_digits(plain(text).lower().replace("ß", "ss"), language)
    text = re.sub(r"(?<![\w.)\]])\.(?=\d)", "0.", text)
    thousands, point = language["numbers"]["thousands_mark"], language["numbers"]["decimal_mark"]
    grouped = rf"(?<![\d.,])[1-9]\d{{0,2}}(?:{re.escape(thousands)}\d{{3}})+(?!\d)"
    text = re.sub(grouped, lambda number: number[0].replace(thousands, ""), text)
    text = re.sub(
        rf"(?<=\d)[.{point}](\d+?)0*(?!\d)", lambda end: "" if end[1] == "0" else point + end[1], text
    )
    text = re.sub(r"(?<=s)'s\b|(?<=\w)'(?=\w)|(?<=\b[a-z])\.(?=[a-z]\b)", "", text)
    text = re.sub(r"[;\n]|(?<!\d)/|/(?!\d)", ",", text).replace("&", " and ")
    text = _PRICE.sub(r" \1\3\4 \2", text)
    return vocabulary(language).word.findall(text)


def join(words: list[str]) -> str:
    text = re.sub(r"(?: ,)+", ",", " ".join(words)).strip(", ")
    return re.sub(rf"(?<=[{UNSPACED}]) (?=[{UNSPACED}])", "", text)


@lru_cache(maxsize=4096)
def content_words(text: str, language: Language) -> tuple[str, ...]:
    """Returns the words that carry meaning, each in one form for its plural and its listed synonyms."""
    fillers = vocabulary(language).fillers
    return tuple(base_form(word, language) for word in split(text, language) if word not in fillers)


@lru_cache(maxsize=8192)
def base_form(word: str, language: Language) -> str:
    known = vocabulary(language)
    word = without_accents(word)
    for form in [word, *_stems(word, known)]:
        if form in known.synonyms:
            return known.synonyms[form]
    for letters, usual in known.spellings:
        word = letters.sub(usual, word)
    # "dress" has no ending to drop.
    return min([word, *_stems(word, known)], key=len) if word.isalpha() and not word.endswith("ss") else word


def with_plurals(word: str) -> tuple[str, ...]:
    """Returns an English word, and each way in which its regular plural could be spelt."""
    with_es = [f"{word}es"] if re.search("(s|x|z|ch|sh|o)$", word) else []
    return tuple(dict.fromkeys([word, f"{word}s", *with_es, re.sub(r"(?<=[^aeiou])y$", "ies", word)]))


def _stems(word: str, known: AnswerWords) -> list[str]:
    return [word.removesuffix(end) for end in known.endings if word.endswith(end) and word[len(end) + 2 :]]


@cache
def vocabulary(language: Language) -> AnswerWords:
    english = load_language("en")
    synonyms, kinds, listed = {}, {}, set()
    for source in (english, language):
        for kind, members in source["kinds"].items():
            for member, in_english in zip(
                split_words(members), split_words(english["kinds"][kind]), strict=True
            ):
                name = in_english.split("/")[0]
                kinds[name] = kind
                listed.update(member.split("/"))
                synonyms.update(dict.fromkeys(without_accents(member).split("/"), name))
    for variants in (entry.split("/") for entry in word_set(language, "answers.variants")):
        synonyms.update(dict.fromkeys(variants, variants[0]))
    fillers = word_set(language, "answers.fillers") | word_set(language, "answers.articles") | {","}
    listed |= fillers | word_set(language, "answers.compounds")
    phrases = any_word(word for word in listed if not re.fullmatch(f"{WORD_CHARACTER}+|,", word))
    number = rf"(?:(?<![\w-])-)?\d+(?:[.:/^{language['numbers']['decimal_mark']}]\d+)*(?!{WORD_CHARACTER})"
    word = re.compile(
        rf"{EDGE}{phrases}s?{EDGE}|\d{{4}}-\d\d-\d\d(?!\d)|{_SIGNED}|{number}|{WORD_CHARACTER}+|{_SIGN}|[^\W_]|,"
    )
    endings = tuple(split_words(",".join(with_english(language, "answers.endings"))))
    spellings = tuple((re.compile(letters), usual) for letters, usual in language["answers"]["spellings"])
    return AnswerWords(word, synonyms, kinds, fillers, endings, spellings)
