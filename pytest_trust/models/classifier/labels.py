"""Which of a model's labels stands for which of the data's classes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from pytest_trust.data.groups import label_key
from pytest_trust.errors import ModelError

MORE_LABELS = "demeaning"  # ends the id of a request that adds labels to the classes
GIVE_NAMES = "as `labels` under [tool.trust.tasks.classification]"


def class_key(label: str) -> str:
    """Equal for names that differ only in case, spaces, underscores or closing punctuation."""
    return label_key(label.replace("_", " ")) or label


def _names_in(label: str) -> list[str]:
    """ImageNet's labels list several, as in "tench, Tinca tinca"."""
    return [each.strip() for each in label.split(",")]


def match_classes(
    labels: Iterable[str], classes: Iterable[str], key: Callable[[str], str] = class_key
) -> dict[str, str]:
    """The class of each label that has one. No two labels get the same class.

    A closer match comes first, so "projectile, missile" is the class "missile" only if no label is "missile".
    """
    free, alike = set(classes), defaultdict(list)
    for name in free:
        alike[key(name)].append(name)

    def spelt(*names: str) -> list[str]:
        return [each for name in names for each in alike.get(key(name), ())]

    closeness: tuple[Callable[[str], list[str]], ...] = (
        lambda label: [label],
        lambda label: [*spelt(label), _names_in(label)[0]],
        lambda label: spelt(_names_in(label)[0]),
        lambda label: spelt(*_names_in(label)),
    )
    found: dict[str, str] = {}
    waiting, every = sorted(set(labels)), frozenset(free)
    for candidates in closeness:
        claims = defaultdict(list)
        for label in waiting:
            # A label that could be either of two classes is neither.
            if len(named := every.intersection(candidates(label))) == 1 and named <= free:
                claims[min(named)].append(label)
        for name, (label, *others) in claims.items():
            if others:
                raise ModelError(
                    f"the class {name!r} could be the model's {label!r} or its {others[0]!r}. "
                    f"Say which, {GIVE_NAMES}."
                )
            found[label] = name
        free -= claims.keys()
        waiting = [label for label in waiting if label not in found]
    return found


def class_among(label: str, classes: Iterable[str]) -> str | None:
    return match_classes([label], classes).get(label)


def have_namesakes(labels: Iterable[str]) -> bool:
    uses = Counter(name for label in labels for name in set(map(class_key, _names_in(label))))
    return any(count > 1 for count in uses.values())


@lru_cache(maxsize=8)
def without_namesakes(own: tuple[str, ...], classes: tuple[str, ...]) -> tuple[str, ...]:
    """A model's labels, with those that only resemble a class reworded, so that no reply is taken for it."""
    found = match_classes(own, classes)
    taken = {class_key(name) for each in (*found, *classes) for name in (each, *_names_in(each))}
    return tuple(
        label
        if label in found or taken.isdisjoint(map(class_key, (label, *_names_in(label))))
        else f"{' / '.join(_names_in(label))} (another class)"
        for label in own
    )


@lru_cache(maxsize=8)
def replies_for(own: tuple[str, ...], classes: tuple[str, ...], model: str) -> Sequence[str]:
    """The reply for each of a closed set's classes. Raises unless it has all of the data's."""
    uses = Counter(own)  # ImageNet has a bird and a machine named "crane"
    own = tuple(f"{each} (class {index})" if uses[each] > 1 else each for index, each in enumerate(own))
    known = set(match_classes(own, classes).values())
    if lacking := [each for each in classes if each not in known]:
        near = [each for each in own if each.startswith(f"{lacking[0]} (")]
        near = near or get_close_matches(lacking[0], own, n=2, cutoff=0)
        raise ModelError(
            f"{model} lacks {len(lacking)} of the classes, such as {lacking[0]!r}. "
            f"Its nearest are {' and '.join(map(repr, near))}. Give its names {GIVE_NAMES}."
        )
    return without_namesakes(own, classes)
