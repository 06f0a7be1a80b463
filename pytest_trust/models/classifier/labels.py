"""When a model's label and the data's are one class."""

from collections.abc import Sequence
from functools import lru_cache

from pytest_trust.data.groups import label_key


def class_key(label: str) -> str:
    return label_key(label.replace("_", " "))


@lru_cache(maxsize=8)
def _by_key(classes: tuple[str, ...]) -> dict[str, str]:
    return {class_key(each): each for each in classes}


def class_among(label: str, classes: Sequence[str]) -> str | None:
    """ImageNet's labels list several names, as in "tench, Tinca tinca". Any one of them will do."""
    known = _by_key(tuple(classes))
    if (whole := known.get(class_key(label))) is not None:
        return whole
    named = {known[key] for each in label.split(",") if (key := class_key(each)) in known}
    return named.pop() if len(named) == 1 else None
