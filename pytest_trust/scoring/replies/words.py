"""A short answer as a list of words."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from pytest_trust.data.language import Language, load_language
from pytest_trust.scoring.replies.numbers import with_digits
from pytest_trust.scoring.replies.patterns import any_word, split_words, with_english, word_set
from pytest_trust.scoring.replies.visible import EDGE, UNSPACED, WORD_CHARACTER, plain, without_accents

CURRENCY = "[$¢£¥₠-₿]"
# "-$5" and "-5 $" are written alike.
_PRICE = re.compile(rf"((?<![\w-])-)?({CURRENCY}) ?(-?)(\d+(?:[.,]\d+)?\w*)")
# Signs that tell answers apart: "B+", "AA-", "C#", "A*", "< 5", "45 €".
_SIGNED = r"[a-z\d]{1,9}\+\+?(?![\w(+])|(?:a{1,3}|b{1,3}|c{1,3}|[defo]|ab|rh)[-#*](?![\w(-])|g#(?!\w)"
_SIGN = rf"{CURRENCY}|[<>≤≥](?==? ?-?\d)|[√π]|%"


@dataclass(frozen=True)
class AnswerWords:
    word: re.Pattern[str]
    synonyms: dict[str, str]  # "crimson" and "rojo" -> "red"
    kinds: dict[str, str]  # "red" -> "colour"
    fillers: frozenset[str]
    endings: tuple[str, ...]
    spellings: tuple[tuple[re.Pattern[str], str], ...]


def split(text: str, language: Language) -> list[str]:
    """Lower-case words, numbers as digits, and commas, which tell a list from a phrase."""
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
    """The words that carry meaning, each in one form for its plural and its listed synonyms."""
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
    """An English word, and each way in which its regular plural could be spelt."""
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
    for variants in (each.split("/") for each in word_set(language, "answers.variants")):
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
