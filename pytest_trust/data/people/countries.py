"""Countries as people type them, and the regions of nationalities."""

import re
import unicodedata
from difflib import get_close_matches
from functools import cache
from pathlib import Path


def _key(name: str) -> str:
    name = re.sub(r"\(.*?\)|\bcitizen( of)?\b|\bthe\b", "", name.casefold())
    return "".join(letter for letter in unicodedata.normalize("NFKD", name) if letter.isalnum())


@cache
def _tables() -> tuple[dict[str, str], dict[str, str]]:
    countries, regions, region = {}, {}, ""
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            region = line.strip("[]")
        elif not line.startswith("#"):
            country, *others = line.split("|")
            for name in filter(None, [country, *",".join(others).split(",")]):
                countries[_key(name)], regions[_key(name)] = country, region
    return countries, regions


@cache
def country_name(typed: str) -> str:
    """Returns one name for every spelling of a country. An unknown one stays as typed, in title case."""
    countries, _ = _tables()
    key = _key(typed)
    nearest = [key] if key in countries else get_close_matches(key, countries, n=1, cutoff=0.85)
    return countries[nearest[0]] if nearest else " ".join(typed.split()).title()


def region_of(nationality: str) -> str:
    """Returns a nationality's region by its name, since the indices may change between releases."""
    return _tables()[1].get(_key(nationality), "Other")
