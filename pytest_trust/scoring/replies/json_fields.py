"""The matcher for replies in JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from pytest_trust.data.language import Language
from pytest_trust.errors import DataError
from pytest_trust.scoring.replies.final_answer import final_text
from pytest_trust.scoring.replies.parsed import NO_ANSWER, SEVERAL, Match
from pytest_trust.scoring.replies.quantities import Quantity
from pytest_trust.scoring.replies.units import is_money
from pytest_trust.scoring.replies.values import Value, difference, lone_value, same_text

Path = tuple[str, ...]
_OPENS = re.compile(r'\{\s*"')
_STRUCTURE = re.compile(r'"(?:[^"\\\n]|\\.)*"?|[{}]')
_MISSING = object()
_TWO_VALUES = object()  # of a field that is given twice


def match_json(
    reply: str, accepted: Sequence[str], language: Language, *, allow_extra_fields: bool = False
) -> Match:
    """Scores the share of right fields, among those of an accepted object and the reply's object.

    The fields of a nested object count one by one, and a list is one field. A further field that is null
    invents nothing.
    """
    wanted = [_accepted_object(answer) for answer in accepted]
    names = {name for target in wanted for name in target}
    found = dict(_objects(final_text(reply, language)))
    candidates = {text: value for text, value in found.items() if names & value.keys()} or found
    if len(candidates) != 1:
        return Match(0.0, None, SEVERAL if candidates else NO_ANSWER)
    read, said = candidates.popitem()
    best = Match(0.0, read, "no field matches")
    for target in wanted:
        fields = dict(_compared(said, target, language, allow_extra_fields))
        wrong = [".".join(path) for path, is_right in fields.items() if not is_right]
        score = 1 - len(wrong) / len(fields)
        if score > best.score:
            best = Match(score, read, f"wrong fields: {', '.join(wrong)}" if wrong else "all fields match")
    return best


def _accepted_object(answer: str) -> dict[str, Any]:
    try:
        value = json.loads(answer, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise DataError(f"the answer {answer!r} is not JSON: {error}") from None
    if not isinstance(value, dict) or not value:
        raise DataError(f"the answer {answer!r} is not a JSON object with at least one field")
    return value


def _objects(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each outermost object as canonical JSON, with its value, in one pass over the text."""
    position = 0
    while opening := _OPENS.search(text, position):
        depth, position = 0, len(text)
        for mark in _STRUCTURE.finditer(text, opening.start()):
            depth += {"{": 1, "}": -1}.get(mark[0], 0)
            if not depth:
                position = mark.end()
                break
        with suppress(ValueError, RecursionError):
            written = text[opening.start() : position]
            value = json.loads(written, object_pairs_hook=_with_repeats_marked)
            yield json.dumps(json.loads(written), ensure_ascii=False, sort_keys=True), value


def _with_repeats_marked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    last = dict(pairs)
    return last | {
        name: _TWO_VALUES for name, value in pairs if value is not last[name] and value != last[name]
    }


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = _with_repeats_marked(pairs)
    if repeated := [name for name, value in fields.items() if value is _TWO_VALUES]:
        raise ValueError(f"the field {repeated[0]!r} has two values")
    return fields


def _compared(
    said: Any, wanted: Any, language: Language, allow_extra: bool, path: Path = ()
) -> Iterator[tuple[Path, bool]]:
    """Yields each field, and whether it is right."""
    if isinstance(wanted, dict) and wanted:
        given = said if isinstance(said, dict) else {}
        for name, value in wanted.items():
            yield from _compared(given.get(name, _MISSING), value, language, allow_extra, (*path, name))
        for name in () if allow_extra else given:
            yield from () if name in wanted else _invented(given[name], (*path, name))
    elif isinstance(wanted, list) and isinstance(said, list) and len(said) == len(wanted):
        parts = (_compared(*pair, language, allow_extra) for pair in zip(said, wanted, strict=True))
        yield path, all(is_right for part in parts for _, is_right in part)
    else:
        yield path, _same(said, wanted, language)


def _invented(value: Any, path: Path) -> Iterator[tuple[Path, bool]]:
    pending = [(path, value)]
    for path, value in pending:  # not by recursion, since a reply can nest as deep as Python allows
        if isinstance(value, dict):
            pending += [((*path, name), child) for name, child in value.items()]
        elif value not in (None, "", []):
            yield path, False


def _same(said: Any, wanted: Any, language: Language) -> bool:
    if wanted is None or isinstance(wanted, bool | list | dict):
        return type(said) is type(wanted) and (said is wanted or said == wanted in ([], {}))
    are_texts = isinstance(said, str) and isinstance(wanted, str)
    if are_texts and same_text(said, wanted, language):
        return True
    actual, right = _value(said, language), _value(wanted, language)
    if not actual or not right:
        return False
    if not isinstance(actual, Quantity) or not isinstance(right, Quantity):
        return not difference(actual, right)
    # Two bare strings of digits may be codes or versions: "1.10" is not "1.1".
    if are_texts and not actual.unit and not right.unit and _digits(said) != _digits(wanted):
        return False
    # A field for an amount often leaves its currency to another field.
    return not difference(actual, right, require_unit=not is_money(right.unit))


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text).lstrip("0")


def _value(value: Any, language: Language) -> Value | None:
    if isinstance(value, str):
        return lone_value(value, language)
    with suppress(ValueError):  # NaN, and anything that is no number
        return Quantity(Fraction(str(value))) if isinstance(value, int | float) else None
    return None
