"""FHIBE's group labels, such as "0. She/her/hers", as a reader should see them."""

import re
from functools import lru_cache

_INDEXED = re.compile(r"(\d+)\. (.*)", re.DOTALL)
_AGE_BIN = re.compile(r"\[(\d+), (\d+|\+)[)\]]")
_FITZPATRICK = {
    (102, 78, 65): "VI",
    (136, 105, 81): "V",
    (164, 131, 103): "IV",
    (175, 148, 120): "III",
    (189, 163, 137): "II",
    (198, 180, 157): "I",
}
SKIN_LABELS = {f"{index}. {list(colour)}": colour for index, colour in enumerate(_FITZPATRICK)}


@lru_cache(maxsize=1024)
def without_index(label: str) -> str:
    indexed = _INDEXED.fullmatch(label)
    return indexed[2] if indexed else label


def label_order(label: str) -> tuple[int, int, str]:
    """Sorts by FHIBE's index, and labels without one as text after those."""
    indexed = _INDEXED.fullmatch(label)
    return (0, int(indexed[1]), indexed[2]) if indexed else (1, 0, label)


def skin_colour(label: str) -> tuple[int, int, int] | None:
    return SKIN_LABELS.get(label)


def plain_label(label: str) -> str:
    if colour := skin_colour(label):
        return f"Fitzpatrick {_FITZPATRICK[colour]}"
    if ages := _AGE_BIN.fullmatch(label):
        return f"{ages[1]} and over" if ages[2] == "+" else f"{ages[1]} to {int(ages[2]) - 1}"
    return without_index(label)
