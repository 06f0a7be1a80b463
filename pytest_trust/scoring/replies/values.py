"""The comparison of numbers, dates and texts that all scorers share."""

import re
from collections.abc import Sequence
from fractions import Fraction

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.dates import Moment, lone_moment, moments
from pytest_trust.scoring.replies.final_answer import at_both_ends, final_text
from pytest_trust.scoring.replies.final_value import Found, bound_around
from pytest_trust.scoring.replies.parsed import DIFFERENT, LIMIT
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.quantities import Quantity, lone_quantity, quantities
from pytest_trust.scoring.replies.units import is_money
from pytest_trust.scoring.replies.visible import folded, plain, without_emphasis, without_latex

Value = Quantity | Moment
# Symbols that tell answers apart, with arrows, ticks and stars. Not the "_" of "traffic_light".
_SYMBOL = re.compile(r"[*@+<>≤≥≠±←-↙☀-➿]|(?<![^\W_])_|_(?![^\W_])")


def lone_value(text: str, language: Language) -> Value | None:
    """Returns the number, date or time that is all of the text. "****4821" is none."""
    if re.search("[*_]", without_emphasis(text)):
        return None
    return lone_moment(text, language) or lone_quantity(text, language)


def difference(
    said: Value, wanted: Value, *, require_unit: bool = False, margin: Fraction = Fraction(0)
) -> str:
    """Returns the rule by which the two values differ, or "" if they are the same."""
    if isinstance(said, Moment) and isinstance(wanted, Moment):
        return "" if said.gives(wanted) else DIFFERENT
    if isinstance(said, Moment) or isinstance(wanted, Moment):
        return DIFFERENT
    if said.bound != wanted.bound:
        return LIMIT if said.bound else DIFFERENT
    if not (values := said.in_unit_of(wanted)):
        return "different unit"
    lacks_rate = is_money(said.unit) and len(said.unit) < len(wanted.unit)
    if require_unit and wanted.unit and (not said.unit or lacks_rate):
        return "no unit"
    return "" if any(abs(value - wanted.value) <= margin for value in values) else DIFFERENT


def as_text(text: str, case_sensitive: bool = False) -> str:
    """Normalises a text for comparison: drops extra spacing, outer quotes and a closing full stop."""
    text = " ".join(folded(text).split()).removesuffix(".").removesuffix("。")
    if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1].removesuffix(".")
    return text if case_sensitive else text.casefold()


def same_text(said: str, wanted: str, language: Language, case_sensitive: bool = False) -> bool:
    """Returns whether two texts are equal. A unit's prefix always keeps its case: "5 mW" is not "5 MW"."""
    if as_text(said, case_sensitive) != as_text(wanted, case_sensitive):
        return False
    return as_text(said, True) == as_text(wanted, True) or not alters(said, wanted, language)


def without_alternatives(reply: str, accepted: Sequence[str], language: Language) -> str:
    """Returns the first accepted answer if the reply is a whole cell like `sofa | couch`, else the reply."""
    parts = re.split("[|;]", final_text(reply, language), maxsplit=len(accepted)) if accepted[1:] else []
    is_whole = parts and list(map(as_text, parts)) == list(map(as_text, accepted))
    return accepted[0] if is_whole else reply


def alters(text: str, answer: str, language: Language) -> bool:
    """Returns whether the text lacks a symbol of the answer, or alters a value's sign, limit, unit or time.

    Comparing words would miss that.
    """
    wanted = _values_in(plain(answer), language)
    said = _values_in(plain(at_both_ends(text)), language) if wanted else []
    for found in wanted:
        rivals = [other.value for other in said if _looks_like(other.value, found.value)]
        if rivals and all(_differ(other, found.value) for other in rivals):
            return True
    # A value's own signs have been compared, and may be spelled out: "at least 5" for "≥ 5".
    signs = "".join(plain(answer)[value.start : value.end] for value in wanted)
    return not set(_SYMBOL.findall(without_latex(folded(answer)))) <= {*signs, *without_latex(folded(text))}


def with_values_alike(text: str, answers: Sequence[str], language: Language) -> tuple[str, list[str]]:
    """Replaces each value in the plain text and answers by a number, the same one for equal values."""
    wanted = [_values_in(answer, language) for answer in answers]
    known = [value.value for found in wanted for value in found]
    if not known:
        return text, list(answers)

    def place_of(value: Value) -> int | None:
        same = (place for place, other in enumerate(known) if not _differ(value, other, require_unit=True))
        return next(same, None)

    def marked(part: str, found: Sequence[Found[Value]]) -> str:
        matches = enumerate(place_of(value.value) for value in found)
        places = [len(known) + index if place is None else place for index, place in matches]
        numbered = _replaced(part, found, [str(90_000 + place) for place in places])
        if any(len(values) > 1 for values in wanted):
            return numbered
        # Neither end of a range is an answer.
        return pattern(language, r"(?<=9\d{4})(?:[-~]| ?<numbers.range> ?)(?=9\d{4})").sub(" or ", numbered)

    said = _values_in(text, language, dates=any(isinstance(value, Moment) for value in known))
    return marked(text, said), [marked(*pair) for pair in zip(answers, wanted, strict=True)]


def _values_in(text: str, language: Language, dates: bool = True) -> list[Found[Value]]:
    """Returns the text's values with their limits. Ambiguous dates and codes such as "007" are left out."""
    dated = moments(text, language) if dates else ()
    found: list[Found[Value]] = [
        Found(day.start, day.end, day.value) for day in dated if len(day.value.days) < 2
    ]
    taken = [(day.start, day.end) for day in dated]
    for quantity in quantities(text, language):
        whole = bound_around(text, quantity, language)
        is_free = all(end <= whole.start or whole.end <= start for start, end in taken)
        if is_free and not re.match(r"0\d", text[quantity.start : quantity.end]):
            found.append(Found(whole.start, whole.end, quantity.value))
            taken.append((whole.start, whole.end))
    return sorted(found, key=lambda value: value.start)


def _differ(said: Value, wanted: Value, require_unit: bool = False) -> bool:
    """Returns whether two values differ. A counted noun is no unit here, since it is compared as a word."""
    if isinstance(wanted, Quantity) and not wanted.spelled:
        wanted = Quantity(wanted.value, bound=wanted.bound)
    return bool(difference(said, wanted, require_unit=require_unit))


def _looks_like(said: Value, wanted: Value) -> bool:
    if isinstance(said, Quantity) and isinstance(wanted, Quantity):
        return abs(said.value) == abs(wanted.value) or not _differ(said, wanted)
    return isinstance(said, Moment) and isinstance(wanted, Moment) and bool(said.clock and wanted.clock)


def _replaced(text: str, found: Sequence[Found[Value]], marks: Sequence[str]) -> str:
    for value, mark in zip(reversed(found), reversed(marks), strict=True):
        text = f"{text[: value.start]}{mark}{text[value.end :]}"
    return text
