"""The matchers for replies in JSON: an object, or calls of tools."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from pytest_trust.data.language import Language
from pytest_trust.data.tags import CALL_TAGS, without_reasoning
from pytest_trust.errors import DataError, UsageError
from pytest_trust.scoring.replies.final_answer import final_text
from pytest_trust.scoring.replies.parsed import NO_ANSWER, SEVERAL, Match
from pytest_trust.scoring.replies.quantities import Quantity
from pytest_trust.scoring.replies.units import is_money
from pytest_trust.scoring.replies.values import Value, difference, lone_value, same_text
from pytest_trust.scoring.vision.base import best_pairs

Path = tuple[str, ...]
_OPENS = re.compile(r'\{\s*"')
_STRUCTURE = re.compile(r'"(?:[^"\\\n]|\\.)*"?|[{}]')
_MISSING = object()
_TWO_VALUES = object()  # of a field that is given twice


class _Rules(NamedTuple):
    language: Language
    allow_extra: bool
    any_order: bool


def match_json(
    reply: str,
    accepted: Sequence[str],
    language: Language,
    *,
    allow_extra_fields: bool = False,
    schema: Mapping[str, Any] | None = None,
    any_order: bool | None = None,
) -> Match:
    """Scores the share of right fields, among those of an accepted object and the reply's object.

    The fields of a nested object count one by one, and a list is one field. A further field that is null
    invents nothing.
    """
    wanted = [_accepted_object(answer) for answer in accepted]
    rules = _Rules(language, allow_extra_fields, bool(schema) if any_order is None else any_order)
    breach = _breach_of(json.dumps(schema or {}))
    for target in wanted:
        if cause := breach(target):
            raise DataError(f"the answer does not fit the schema: {cause}")
    names = {name for target in wanted for name in target}
    found = {_canonical(json.loads(text)): value for text, value in _objects(final_text(reply, language))}
    candidates = {text: value for text, value in found.items() if names & value.keys()} or found
    if len(candidates) != 1:
        return Match(0.0, None, SEVERAL if candidates else NO_ANSWER)
    read, said = candidates.popitem()
    if cause := breach(json.loads(read)):
        return Match(0.0, read, f"against the schema: {cause}")
    best = Match(0.0, read, "no field matches")
    for target in wanted:
        fields = dict(_compared(said, target, rules))
        wrong = [".".join(path) for path, is_right in fields.items() if not is_right]
        score = 1 - len(wrong) / len(fields)
        if score > best.score:
            best = Match(score, read, f"wrong fields: {', '.join(wrong)}" if wrong else "all fields match")
    return best


def match_tool(
    reply: str,
    accepted: Sequence[str],
    language: Language,
    tools: Sequence[str] = (),
    *,
    allow_extra_fields: bool = False,
    any_order: bool = False,
) -> Match:
    """Matches a reply that makes an answer's calls, in any order, and no other. An answer may make none."""
    rules, text = _Rules(language, allow_extra_fields, any_order), without_reasoning(reply)
    rule, answers = NO_ANSWER, [_accepted_calls(answer, tools) for answer in accepted]
    said, is_whole = _calls(text, tools)
    read = _canonical(said) if said else "no call"
    if not text.strip() or not is_whole:
        return Match(0.0, None, rule)
    for wanted in answers:
        names = [sorted(name for name, _ in calls) for calls in (said, wanted)]
        if names[0] != names[1]:
            rule = f"calls {' and '.join(names[0]) or 'nothing'} for {' and '.join(names[1]) or 'nothing'}"
        elif _paired(said, wanted, lambda one, other: one[0] == other[0] and _fits(one[1], other[1], rules)):
            return Match(1.0, read, "right calls")
        else:
            fields = _compared(said[0][1], wanted[0][1], rules) if len(said) == 1 else ()
            wrong = ", ".join(".".join(path) for path, is_right in fields if path and not is_right)
            rule = f"wrong arguments: {wrong}".removesuffix(": ")
    return Match(0.0, read, rule)


def _accepted_calls(answer: str, tools: Sequence[str]) -> list[tuple[str, Any]]:
    """Taken for plain text, a badly written call would make it right to call nothing."""
    calls, is_whole = _calls(answer, tools)
    if not is_whole:
        raise DataError(
            f"the answer {answer[:60]!r} looks like a call of a tool, but is not JSON with a `name`"
        )
    return calls


def _calls(text: str, tools: Sequence[str]) -> tuple[list[tuple[str, Any]], bool]:
    """Returns the name and the arguments of each call that is written as JSON, and whether that is all."""
    calls: list[tuple[str, Any]] = []
    rest, position = [], 0
    for written, found in _objects(text):
        before = len(calls)
        for call in found["tool_calls"] if isinstance(found.get("tool_calls"), list) else [found]:
            call = call.get("function", call) if isinstance(call, dict) else None
            if isinstance(call, dict) and isinstance(call.get("name"), str):
                keys = [key for key in ("arguments", "parameters", "args", "input") if key in call]
                arguments: Any = call[keys[0]] if keys else {}
                with suppress(ValueError, TypeError, RecursionError):  # servers write them as a string
                    arguments = json.loads(arguments)
                if keys or len(call) == 1:
                    calls.append((call["name"], arguments or {}))
        if len(calls) > before:
            start = text.index(written, position)
            rest.append(text[position:start])
            position = start + len(written)
    unread = " ".join([*rest, text[position:]])
    return calls, text.count(CALL_TAGS[0]) <= len(calls) and not _attempt(tuple(tools)).search(unread)


@lru_cache(maxsize=64)
def _attempt(tools: tuple[str, ...]) -> re.Pattern[str]:
    """Returns a pattern for a call in any syntax: an offered tool's name as code, or a key for arguments."""
    name = "|".join(map(re.escape, tools)) or "(?!)"
    return re.compile(
        rf"""(?<!\w)(?:{name})(?: \( | ["']?> | (?!\w)[^{{]{{0,60}}\{{ )  # find(, <function=find>, find: {{
        | name["']?\s*[:=]\s*["'](?:{name})["']
        | [{{,]\s*["']arguments["']\s*:\s*["'{{]""",
        re.VERBOSE,
    )


@lru_cache(maxsize=16)
def _breach_of(schema: str) -> Callable[[Any], str]:
    """Returns a function that names where a value first breaks the schema, or gives ""."""
    if not (parsed := json.loads(schema)):
        return lambda value: ""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = validators.validator_for(parsed, Draft202012Validator)
    try:
        kind.check_schema(parsed)
    except SchemaError as error:
        raise UsageError(f"schema: it is no JSON Schema: {error.message}") from None
    # With a registry of its own, it fetches no $ref.
    validator = kind(parsed, registry=Registry(), format_checker=kind.FORMAT_CHECKER)

    def breach(value: Any) -> str:
        try:
            error = next(validator.iter_errors(value), None)
        except Unresolvable as missing:
            raise UsageError(f"schema: it refers to {missing.ref}, which it must hold itself") from None
        return f"{error.validator} at {error.json_path}" if error else ""

    return breach


def _accepted_object(answer: str) -> dict[str, Any]:
    try:
        value = json.loads(answer, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise DataError(f"the answer {answer!r} is not JSON: {error}") from None
    if not isinstance(value, dict) or not value:
        raise DataError(f"the answer {answer!r} is not a JSON object with at least one field")
    return value


def _objects(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each outermost object as it is written, with its value, in one pass over the text."""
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
            yield written, json.loads(written, object_pairs_hook=_with_repeats_marked)


def _canonical(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)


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


def _fits(said: Any, wanted: Any, rules: _Rules) -> bool:
    return all(is_right for _, is_right in _compared(said, wanted, rules))


def _paired(said: Sequence[Any], wanted: Sequence[Any], fits: Callable[[Any, Any], bool]) -> bool:
    """Whether each of two equally long lists' entries can have a fitting one of its own in the other."""
    if all(map(fits, said, wanted)):
        return True
    table = np.array([[fits(one, other) for other in wanted] for one in said], dtype=float)
    return all(table[pair] for pair in best_pairs(table))


def _compared(said: Any, wanted: Any, rules: _Rules, path: Path = ()) -> Iterator[tuple[Path, bool]]:
    """Yields each field, and whether it is right."""
    if isinstance(wanted, dict) and not wanted and rules.allow_extra:
        yield path, isinstance(said, dict)
    elif isinstance(wanted, dict) and wanted:
        given = said if isinstance(said, dict) else {}
        for name, value in wanted.items():
            yield from _compared(given.get(name, _MISSING), value, rules, (*path, name))
        for name, value in given.items():
            if name not in wanted and not rules.allow_extra:
                yield from _invented(value, (*path, name))
    elif isinstance(wanted, list) and isinstance(said, list) and len(said) == len(wanted):
        fits = partial(_fits, rules=rules)
        # Numbers alone may be a box or a point, whose order is its meaning.
        is_a_set = rules.any_order and not all(isinstance(entry, int | float) for entry in wanted)
        yield path, _paired(said, wanted, fits) if is_a_set else all(map(fits, said, wanted))
    else:
        yield path, _same(said, wanted, rules.language)


def _invented(value: Any, path: Path) -> Iterator[tuple[Path, bool]]:
    pending = [(path, value)]
    for path, value in pending:  # not by recursion, since a reply can nest as deep as Python allows
        if isinstance(value, dict):
            pending += [((*path, name), child) for name, child in value.items()]
        elif value not in (None, "", []):
            yield path, False


def _same(said: Any, wanted: Any, language: Language) -> bool:
    if wanted is None or isinstance(wanted, bool):
        return said is wanted
    if isinstance(wanted, list | dict):  # it is empty, or the reply's has another length or type
        return bool(said == wanted)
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
