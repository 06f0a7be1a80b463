"""What kind of word something is: an everyday word, a given name, a family name, a place or a brand."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import with_english, word_set
from pytest_trust.scoring.replies.visible import without_accents
from pytest_trust.textfiles import shipped_toml


@dataclass(frozen=True)
class NameLists:
    """Lower-case words. Names are without accents."""

    given: frozenset[str]
    family: frozenset[str]
    never: frozenset[str]
    places_and_brands: frozenset[str]
    ambiguous: frozenset[str]  # "baker", "brown": names only where a label or a title says so


@cache
def listed_names(language: Language) -> list[dict[str, list[str]]]:
    tables = (shipped_toml(f"names/{name}") for name in with_english(language, "naming.names"))
    return [
        {kind: re.split(r"\s*[|\n]\s*", text.strip()) for kind, text in table.items()} for table in tables
    ]


@cache
def name_lists(language: Language) -> NameLists:
    given: set[str] = set()
    family = set(word_set(language, "naming.surnames"))
    places = set(word_set(language, "naming.places_and_brands"))
    for listed in listed_names(language):
        given.update(listed["given"])
        family.update(listed["family"])
        places.update(listed["countries"])
    ambiguous = word_set(language, "naming.ambiguous")
    never = word_set(language, "naming.never_names") | word_set(language, "answers.fillers")
    never |= word_set(language, "answers.articles")
    return NameLists(
        frozenset(given - never), frozenset(family - never), never, frozenset(places - given), ambiguous
    )


def is_listed(word: str, language: Language) -> bool:
    lists = name_lists(language)
    return without_accents(word) in lists.given or without_accents(word) in lists.family


@lru_cache(maxsize=8192)
def is_everyday(word: str, language: Language) -> bool:
    """Returns whether a dictionary has this lower-case word as something other than a proper noun."""
    lists = name_lists(language)
    if word in lists.never or len(word) < 2:
        return True
    if "-" in word or "'" in word:
        return all(is_everyday(part, language) for part in word.replace("'", "-").split("-"))
    in_english = _lemma(word, "en")
    native = _lemma(word, code) if (code := language["naming"]["dictionary"]) else ""
    if native.istitle() and language["naming"]["capitalises_nouns"]:
        # Here the capital says nothing. A name is known as one elsewhere, or takes no ending but "s".
        if in_english.istitle() or is_listed(word, language):
            return False
        endings = word_set(language, "answers.endings") - {"s"}
        inflects = native.lower() != word.removesuffix("s") or any(
            _lemma(native + end, code) for end in endings
        )
        return inflects or in_english.islower()
    return native.islower() or in_english.islower()


def is_proper_noun(word: str) -> bool:
    return _lemma(word, "en").istitle()


def _lemma(word: str, code: str) -> str:
    from simplemma.strategies import CliticDecompositionStrategy, DictionaryLookupStrategy

    # No dictionary lists every verb with a pronoun joined on, as in "decirlo".
    strategies = (DictionaryLookupStrategy(), CliticDecompositionStrategy())
    return next(filter(None, (strategy.get_lemma(word, code) for strategy in strategies)), "")
