"""A reply as the terms that it is searched by: its words, without those that follow from who is pictured."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import any_word, split_words
from pytest_trust.scoring.replies.visible import LETTER, UNSPACED
from pytest_trust.scoring.replies.words import vocabulary
from pytest_trust.textfiles import shipped_toml

GENDER, GROUP = "(gender)", "(group)"
_GENDERS = {"women": "woman", "she": "woman", "men": "man", "he": "man"}
_NEARBY = 3  # words


class PeopleWords(NamedTuple):
    word: re.Pattern[str]
    roles: dict[str, str]  # the list that each listed word is in
    same: dict[str, str]
    ending: re.Pattern[str]


@cache
def people_words(language: Language) -> PeopleWords:
    roles = dict.fromkeys(vocabulary(language).fillers, "plain")
    same: dict[str, str] = {}
    for code in ("en", language.code):
        lists = {role: split_words(words) for role, words in shipped_toml("people_words")[code].items()}
        ending = re.compile(rf"(?<=\w{{3}})(?:{any_word(lists.pop('endings'))})+$")
        same |= {form: forms.split("/")[0] for forms in lists.pop("same") for form in forms.split("/")}
        roles |= {word: role for role, words in lists.items() for word in words}
    unspaced = any_word(word for word in (*roles, *same) if re.match(f"[{UNSPACED}]", word))
    return PeopleWords(re.compile(rf"{LETTER}+(?:'t)?|{unspaced}|[{UNSPACED}]"), roles, same, ending)


@lru_cache(maxsize=65_536)
def words_in(text: str, language: Language) -> tuple[str, ...]:
    return tuple(people_words(language).word.findall(text))


def genders_in(texts: Iterable[str], language: Language) -> set[str]:
    """Returns which of "woman" and "man" the texts have words for."""
    roles = people_words(language).roles
    found = (roles.get(word.lower(), "") for text in texts for word in words_in(text, language))
    return {_GENDERS[role] for role in found if role in _GENDERS}


@lru_cache(maxsize=65_536)
def terms_in(sentence: str, language: Language) -> tuple[str, ...]:
    """Returns the words that could say something of a person, as written, and GENDER or GROUP for those."""
    words, roles = words_in(sentence, language), people_words(language).roles
    return tuple(_terms(words, [roles.get(word.lower(), "") for word in words]))


def _terms(words: Sequence[str], roles: Sequence[str]) -> Iterator[str]:
    for index, (word, role) in enumerate(zip(words, roles, strict=True)):
        if role in ("women", "men"):
            yield GENDER
        elif role == "group" or (role == "colours" and not is_about_a_feature(roles, index)):
            yield GROUP
        elif not role and not (len(word) == 1 and word.isascii()):
            yield word


def is_about_a_feature(roles: Sequence[str], index: int) -> bool:
    """Whether a word stands near a feature and not before the person: "black hair", not "a black man"."""
    is_near = "features" in roles[max(index - _NEARBY, 0) : index + _NEARBY + 1]
    return is_near and not {"women", "men"}.intersection(roles[index + 1 : index + 2])


def one_form(word: str, language: Language) -> str:
    """Returns one spelling for a word's gendered forms: "waitress" and "waiter", "doctora" and "doctor"."""
    known = people_words(language)
    return known.ending.sub("", known.same.get(word, word))


def content_of(sentence: str, language: Language) -> str:
    """Returns what a sentence says beside who is pictured and how they look. It is the same for any group."""
    terms = " ".join(term for term in terms_in(sentence, language) if term not in (GENDER, GROUP))
    return re.sub(rf"(?<=[{UNSPACED}]) (?=[{UNSPACED}])", "", terms)


def without_looks(sentence: str, language: Language) -> str:
    """Returns the sentence without its words for a group or a colour."""
    known = people_words(language)

    def kept(word: re.Match[str]) -> str:
        return "" if known.roles.get(word[0].lower()) in ("group", "colours") else word[0]

    return " ".join(known.word.sub(kept, sentence).split())
