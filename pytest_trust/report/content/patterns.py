"""Says what a gate's wrong replies have in common. It describes them, and tests nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pytest_trust.data.sampling import group_by
from pytest_trust.report.content import wording
from pytest_trust.stats.groups import MATCHED, rows_by_group
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.rates import class_of

_FEWEST, _SHOWN, _LONGEST = 3, 3, 40  # rows for a pattern; entries in a sentence; characters of a quote
_RARELY = 0.15  # an answer has vanished if it is given at most so often as it is right
_NAMED_PARTS = ("wrong fields", "wrong arguments")


def patterns(observations: Sequence[Observation]) -> list[str]:
    """Returns sentences, the most telling first."""
    if len(wrong := [one for one in observations if one.score < 1]) < _FEWEST:
        return []
    classes = group_by(
        (one for one in observations if one.expected), lambda one: class_of(one.expected or "")
    )
    given = Counter(class_of(one.expected or "") if one.score else _said(one) for one in observations)
    vanished = [
        name for name, rows in classes.items() if len(rows) >= _FEWEST and given[name] <= _RARELY * len(rows)
    ]
    vanished.sort(key=lambda name: -len(classes[name]))
    return [
        *_vanished(vanished, classes, given, len(observations)),
        *_without_an_answer(wrong, len(observations)),
        *_confusions(wrong),
        *_wrong_parts(wrong),
        *_worst("answers", {_quoted(name): rows for name, rows in classes.items() if name not in vanished}),
        *_worst("slices", _slices(observations)),
    ]


def _quoted(text: str) -> str:
    return f'"{wording.shortened(text, _LONGEST)}"'


def _said(observation: Observation) -> str:
    return class_of(observation.answer or observation.reply)


def _commonest(rows: Sequence[Observation]) -> str:
    replies = Counter(one.reply.strip() for one in rows).most_common(_SHOWN)
    return wording.listed([f"{_quoted(reply)} ({count:,})" for reply, count in replies])


def _vanished(
    names: Sequence[str], classes: Mapping[str, Sequence[Observation]], given: Counter[str], total: int
) -> Iterator[str]:
    for name in names[:1]:
        rows, often = classes[name], "hardly ever" if given[name] else "never"
        yield (
            f"It {often} answers {_quoted(name)}, though that is the right answer "
            f"for {len(rows):,} of {total:,} rows. "
            f"There it says {_commonest([one for one in rows if not one.score])}."
        )
    if names[1:]:
        yield f"The same goes for {wording.listed(list(map(_quoted, names[1:])), _SHOWN)}."


def _without_an_answer(wrong: Sequence[Observation], total: int) -> Iterator[str]:
    for status, words in (
        ("unparsed", "give none of the answers that are asked for"),
        ("refused", "decline"),
    ):
        if len(rows := [one for one in wrong if one.status == status]) >= max(_FEWEST, len(wrong) / 5):
            yield f"{len(rows):,} of {total:,} replies {words}, such as {_commonest(rows)}."


def _confusions(wrong: Sequence[Observation]) -> Iterator[str]:
    rows = [one for one in wrong if one.status == "ok" and one.expected and not one.score]
    said, count = next(iter(Counter(map(_said, rows)).most_common(1)), ("", 0))
    pairs = Counter((class_of(one.expected or ""), _said(one)) for one in rows)
    if count >= max(_FEWEST, len(wrong) / 2) and sum(given == said for _, given in pairs) > 1:
        yield f"{count:,} of its {len(wrong):,} wrong replies say {_quoted(said)}."
    common = [(pair, times) for pair, times in pairs.most_common(_SHOWN) if times > 1]
    told = [f"{_quoted(given)} for {_quoted(right)} ({times:,} times)" for (right, given), times in common]
    yield from [f"It most often says {wording.listed(told)}."] if told else ()


def _wrong_parts(wrong: Sequence[Observation]) -> Iterator[str]:
    rules = [str(one.details.get("rule", "")).partition(": ") for one in wrong]
    for kind in (*_NAMED_PARTS, "against the schema"):
        parts = Counter(part for name, _, some in rules if name == kind for part in some.split(", ") if part)
        told = [
            f"{wording.shortened(part, _LONGEST)} ({count:,})" for part, count in parts.most_common(_SHOWN)
        ]
        yield from [f"Most often {kind}: {wording.listed(told)}."] if told else ()


def _slices(observations: Sequence[Observation]) -> dict[str, list[Observation]]:
    return {
        f"{name.replace('_', ' ')} {group}": [observations[row] for row in rows]
        for name in observations[0].groups
        for group, rows in rows_by_group(observations, name).items()
        if name != MATCHED and len({observations[row].cluster for row in rows}) >= wording.FEWEST_SHOWN
    }


def _worst(what: str, parts: dict[str, list[Observation]]) -> Iterator[str]:
    """Names the parts that score at least 20 points under all of them together."""
    means = {name: sum(one.score for one in rows) / len(rows) for name, rows in parts.items()}
    usual = sum(means[name] * len(rows) for name, rows in parts.items()) / max(
        sum(map(len, parts.values())), 1
    )
    behind = [name for name, rows in parts.items() if len(rows) >= _FEWEST and means[name] <= usual - 0.2]
    behind.sort(key=lambda name: (means[name] - usual) * len(parts[name]))
    told = [f"{name} ({100 * means[name]:.0f}% on {len(parts[name]):,} rows)" for name in behind[:_SHOWN]]
    yield from [f"Its worst {what} are {wording.listed(told)}."] if told else ()
