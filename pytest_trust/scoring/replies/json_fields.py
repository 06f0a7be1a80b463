"""The matcher for replies in JSON."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from pytest_trust.data.language import Language
from pytest_trust.errors import DataError
from pytest_trust.scoring.replies.dates import lone_date
from pytest_trust.scoring.replies.parsed import NO_ANSWER, SEVERAL, Match
from pytest_trust.scoring.replies.quantities import Quantity, lone_quantity
from pytest_trust.scoring.replies.statement import final_text

Path = tuple[str, ...]
_OPENS = re.compile(r'\{\s*"')
_STRUCTURE = re.compile(r'"(?:[^"\\\n]|\\.)*"?|[{}]')
_MISSING = object()


def match_json(reply: str, accepted: Sequence[str], language: Language) -> Match:
    """The share of an accepted object's fields that the reply's object has right.

    The fields of a nested object count one by one, and a list is one field. Further fields are ignored.
    """
    wanted = [dict(_fields(_accepted_object(each))) for each in accepted]
    names = {path[0] for fields in wanted for path in fields}
    found = dict(_objects(final_text(reply, language)))
    candidates = {text: each for text, each in found.items() if names & each.keys()} or found
    if len(candidates) != 1:
        return Match(0.0, None, SEVERAL if candidates else NO_ANSWER)
    read, said = candidates.popitem()
    best = Match(0.0, read, "no field matches")
    for fields in wanted:
        wrong = [
            ".".join(path) for path, value in fields.items() if not _same(_at(said, path), value, language)
        ]
        score = 1 - len(wrong) / len(fields)
        if score > best.score:
            best = Match(score, read, f"wrong fields: {', '.join(wrong)}" if wrong else "all fields match")
    return best


def _accepted_object(answer: str) -> dict[str, Any]:
    try:
        value = json.loads(answer)
    except (ValueError, RecursionError) as error:
        raise DataError(f"the answer {answer!r} is not JSON: {error}") from None
    if not isinstance(value, dict) or not value:
        raise DataError(f"the answer {answer!r} is not a JSON object with at least one field")
    return value


def _objects(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each outermost object in one spelling, and its value. The text is gone through once."""
    position = 0
    while opening := _OPENS.search(text, position):
        depth, position = 0, len(text)
        for mark in _STRUCTURE.finditer(text, opening.start()):
            depth += {"{": 1, "}": -1}.get(mark[0], 0)
            if not depth:
                position = mark.end()
                break
        with suppress(ValueError, RecursionError):
            value = json.loads(text[opening.start() : position])
            yield json.dumps(value, ensure_ascii=False, sort_keys=True), value


def _fields(value: Mapping[str, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for name, each in value.items():
        if isinstance(each, dict) and each:
            yield from _fields(each, (*path, name))
        else:
            yield (*path, name), each


def _at(value: Any, path: Path) -> Any:
    for name in path:
        value = value.get(name, _MISSING) if isinstance(value, dict) else _MISSING
    return value


def _same(said: Any, wanted: Any, language: Language) -> bool:
    if isinstance(wanted, list):
        is_as_long = isinstance(said, list) and len(said) == len(wanted)
        return is_as_long and all(_same(*pair, language) for pair in zip(said, wanted, strict=True))
    if isinstance(wanted, dict):
        return isinstance(said, dict) and all(
            _same(_at(said, (name,)), each, language) for name, each in wanted.items()
        )
    if wanted is None or isinstance(wanted, bool):
        return said is wanted
    if isinstance(said, str) and isinstance(wanted, str):
        if said.casefold().split() == wanted.casefold().split():
            return True
        if day := lone_date(wanted, language):
            return len(day) == 1 and day == lone_date(said, language)
    given, right = _quantity(said, language), _quantity(wanted, language)
    # Two bare strings of digits may be codes or versions: "1.10" is not "1.1".
    if not given or not right or (isinstance(said, str) and isinstance(wanted, str) and not right.unit):
        return False
    return given.in_unit_of(right) == right.value


def _quantity(value: Any, language: Language) -> Quantity | None:
    if isinstance(value, str):
        return lone_quantity(value, language)
    with suppress(ValueError):  # NaN, and anything that is no number
        return Quantity(Fraction(str(value))) if isinstance(value, int | float) else None
    return None
