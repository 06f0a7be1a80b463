"""Units and currencies: their names from Unicode's CLDR through Babel, and their sizes from Pint.

Pint never sees a reply's text, only the name of a unit in the table here. It would evaluate "9**9**9",
and it reads "cats" as hundredths of an atmosphere.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from functools import cache, lru_cache
from itertools import product
from typing import Any

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import pattern, split_words, with_english, word_set
from pytest_trust.scoring.replies.visible import LETTER, WORD_CHARACTER, plain

_PREFIXES = {"n": "nano", "μ": "micro", "u": "micro", "m": "milli", "k": "kilo", "M": "mega", "G": "giga"}
_PREFIXED = (
    {"g": "gram", "m": "meter", "l": "liter", "L": "liter", "mol": "mole", "N": "newton", "Pa": "pascal"}
    | {"A": "ampere", "V": "volt", "Ω": "ohm", "F": "farad", "W": "watt", "J": "joule", "Hz": "hertz"}
    | {"Wh": "watt_hour", "Ah": "ampere_hour", "VA": "volt_ampere", "Sv": "sievert", "bit": "bit"}
    | {"bps": "bit per second", "Bps": "byte per second"}
)
_SINCE = date(2015, 1, 1)  # currencies that were given up before then are not listed
_LONGEST, _MOST_FACTORS = 32, 4
_INSIDE_A_WORD = re.compile(rf"(?<={WORD_CHARACTER})(?={LETTER})")
_POWER = (
    r"\^(?P<digit>-?[1-4])(?!\d)|(?<=m)(?P<joined>[23])(?!\w)| (?:<units.square>|(?P<cube><units.cubic>))"
)
_UNLISTED = re.compile(rf"{LETTER}{{1,20}}(?!{WORD_CHARACTER})")
_JOINT = (
    r"(?P<times>[·⋅*]| (?=\w+\^-|[hms]\b))"
    r"|(?: ?/ ?| ?<units.per> ?)(?P<count>\d{1,4} ?)?|(?P<each> <units.each> )"
)


@dataclass(frozen=True, slots=True)
class Factor:
    """A part of a unit. A shared spelling, such as "$" or "pounds", has several names."""

    names: frozenset[str]
    power: int = 1


Unit = tuple[Factor, ...]


def unlisted(word: str) -> Factor:
    """Returns a factor for a word that is no known unit, such as "tablets". It agrees only with itself."""
    return Factor(frozenset([f"?{word.casefold().removesuffix('s')}"]))


def is_listed(unit: Unit) -> bool:
    """Returns whether the unit's first factor is a known unit."""
    return bool(unit) and not min(unit[0].names).startswith("?")


def is_money(unit: Unit) -> bool:
    return bool(unit) and any(name[-3:].isupper() for name in unit[0].names)


def currency_before(text: str, start: int, end: int, language: Language) -> tuple[int, Factor] | None:
    """Returns the start and the factor of a currency's sign or code that ends at `end`."""
    for position in range(max(start, end - 4), end):
        written = text[position:end].removesuffix(".")
        if position and _INSIDE_A_WORD.match(text, position):
            continue
        names = _spellings(language).get(written.casefold(), {}).get(written, ())
        # A sign or a code, and no word: "won 5 games", "TOP 10".
        is_sign = len(written) < 3 or not written.isalpha() or written.upper() in names
        is_word = written.lower() in word_set(language, "units.words")
        if is_money(unit := (Factor(frozenset(names)),)) and is_sign and not is_word:
            return position, unit[0]
    return None


def unit_at(text: str, position: int, language: Language) -> tuple[int, Factor] | None:
    """Returns the end and the factor, with its power, of the longest unit name that starts here."""
    raised = pattern(language, r"(?:<units.square>|(<units.cubic>))\.? ").match(text, position)
    position = raised.end() if raised else position
    everyday = word_set(language, "answers.fillers") | word_set(language, "units.words")
    for end in range(min(len(text), position + _LONGEST), position, -1):
        if _INSIDE_A_WORD.match(text, end) or not (names := _named(text[position:end], language)):
            continue
        if power := pattern(language, _POWER).match(text, end):
            exponent = power["digit"] or power["joined"] or (3 if power["cube"] else 2)
            return power.end(), Factor(names, int(exponent))
        # "5 in the box"
        is_word = text[position:end] in everyday and re.match(r' [\w$"]', text[end : end + 2])
        if not is_word and not text[end : end + 1].isdigit():
            return end, Factor(names, (3 if raised[1] else 2) if raised else 1)
    return None


def further_factors(text: str, position: int, language: Language) -> tuple[int, Unit]:
    """Returns the end and the factors of a rate, such as "/kg/day" after "mg" or "per 100 g" after "kcal"."""
    factors: list[Factor] = []
    while len(factors) < _MOST_FACTORS and (joint := pattern(language, _JOINT).match(text, position)):
        found = unit_at(text, joint.end(), language)
        divides = not joint["times"] and not joint["each"]
        if not found and divides and (word := _UNLISTED.match(text, joint.end())):
            found = word.end(), unlisted(word[0])
        # "5 kg / 11 lb" is two quantities.
        if not found or (joint["count"] and not re.fullmatch("10+ ?", joint["count"])):
            break
        position, factor = found
        factors += [Factor(frozenset([joint["count"].strip()]), -1)] if joint["count"] else []
        factors.append(Factor(factor.names, factor.power if joint["times"] else -factor.power))
    return position, tuple(factors)


def converted(value: Fraction, unit: Unit, target: Unit) -> list[Fraction]:
    """Returns the value in the target's unit, for each reading in which the two measure the same thing."""
    if len(unit) == len(target) and all(
        own.names & other.names and own.power == other.power for own, other in zip(unit, target, strict=True)
    ):
        return [value]
    if not is_listed(unit) or not is_listed(target):
        return []
    wanted = _sizes(target)
    return [
        (value * size + zero - wanted[kind][1]) / wanted[kind][0]
        for kind, (size, zero) in _sizes(unit).items()
        if kind in wanted
    ]


@lru_cache(maxsize=4096)
def _sizes(unit: Unit) -> dict[frozenset[tuple[str, Fraction]], tuple[Fraction, Fraction]]:
    """Maps each kind of quantity that the unit can measure to the unit's size and zero point."""
    sizes = {}
    # Only the first factor can be a currency, whose sign has dozens of names.
    readings = (sorted(part.names)[: _MOST_FACTORS if index else None] for index, part in enumerate(unit))
    for names in product(*readings):
        size, kind = Fraction(1), defaultdict[str, Fraction](Fraction)
        for name, factor in zip(names, unit, strict=True):
            own_size, zero, bases = _size(name)
            size *= own_size**factor.power
            for base, power in bases.items():
                kind[base] += power * factor.power
        sizes[frozenset(entry for entry in kind.items() if entry[1])] = size, zero * (len(unit) == 1)
    return sizes


@lru_cache(maxsize=4096)
def _size(name: str) -> tuple[Fraction, Fraction, dict[str, Fraction]]:
    size, zero, bases = Fraction(1), Fraction(0), {name: Fraction(1)}
    if name.isdecimal():
        return Fraction(name), zero, {}
    if money := re.fullmatch("(centi)?([A-Z]{3})", name):  # Currencies are never converted.
        return size / 100 if money[1] else size, zero, {money[2]: size}
    if name.startswith("?"):
        return size, zero, bases
    from pint import PintError

    try:
        start, step = (_registry().Quantity(value, name).to_root_units() for value in (zero, size))
    except (PintError, ValueError, TypeError):
        return size, zero, bases
    zero = Fraction(start.magnitude)
    return Fraction(step.magnitude) - zero, zero, dict(step.unit_items())


@cache
def _registry() -> Any:
    from pint import UnitRegistry  # takes a second

    return UnitRegistry(non_int_type=Fraction)


def _named(written: str, language: Language) -> frozenset[str]:
    """Returns the units that a spelling names. Case counts only to tell two apart, as "mW" from "MW"."""
    table = _spellings(language)
    forms = table.get(written.casefold())
    if not forms and len(written) > 4 and written[-1] in "nsNS":  # "Tagen", "kilos"
        forms = table.get(written[:-1].casefold())
    # One letter must have its case, as "5G" is no weight. Only volts and watts are often typed small.
    if not forms or (len(written) == 1 and written not in forms and written not in "vw"):
        return frozenset()
    if written in forms:
        return frozenset(forms[written])
    # A label in capitals says nothing about its prefix.
    alike = [form for form in forms if form[0] == written[0] and not written.isupper()]
    alike = alike or [form for form in forms if form[1:] == written[1:]] or list(forms)
    return frozenset(name for form in alike for name in forms[form])


@cache
def _spellings(language: Language) -> dict[str, dict[str, set[str]]]:
    """Returns a table from lower-case spelling to exact spelling to the units that it names."""
    table: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    listed = [
        (short + symbol, long + name)
        for short, long in [("", ""), *_PREFIXES.items()]
        for symbol, name in _PREFIXED.items()
    ]
    listed += [(name.replace("_", " ") + end, name) for _, name in listed for end in ("", "s")]
    listed += [pair for code in dict.fromkeys([language.code, "en", "en_GB"]) for pair in _in_cldr(code)]
    for line in "\n".join(with_english(language, "units.spellings")).splitlines():
        names, spellings = map(split_words, line.split(":"))
        listed += product(spellings, names)
    for spelling, name in listed:
        if spelling := plain(spelling).removesuffix("."):
            table[spelling.casefold()][spelling].add(name)
    return dict(table)


def _in_cldr(code: str) -> Iterator[tuple[str, str]]:
    from babel import Locale
    from babel.numbers import get_currency_name, get_territory_currencies
    from babel.units import format_unit

    locale = Locale.parse(code)
    for unit, count, length in product(locale.unit_display_names, (1, 2), ("long", "short")):
        spelling = format_unit(count, unit, length, locale=locale)  # type: ignore[arg-type]
        name = unit.partition("-")[2].replace("-", " ")
        # A compound unit is read in its parts. Where Babel has no name, it gives the unit's id.
        is_simple = "/" not in spelling and " per " not in name
        if is_simple and spelling.startswith(str(count)) and unit not in spelling:
            yield spelling[1:], name
    in_use = {
        currency
        for land in locale.territories
        for currency in get_territory_currencies(str(land), _SINCE, date.max)
    }
    for currency, count in product(in_use, (1, 2)):
        name = get_currency_name(currency, count, locale)
        words = re.split("[ -]", name)
        yield from ((spelling, currency) for spelling in (currency, name, words[0 if code == "es" else -1]))
        yield locale.currency_symbols.get(currency, currency), currency
