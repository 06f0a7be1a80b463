"""Labels with their values, and spelled words, in whatever layout a reply has them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.visible import LETTER

Kind = Literal["name", "part", "other"]

_LABEL = r"(?:(?P<part><naming.part_labels>)|(?P<name><naming.labels>)|<naming.other_labels>)"
_VALUE = r"(?P<value>[^\W\d_](?:[^\n,;:|\"<>(){}\[\]。.!?]|(?<=\b[A-Z])\.){0,100})"
_PERHAPS = r"(?:(?:<phrases.leaning>|<phrases.hedge>) )?"
# "Surname: Baker", "surname": "Baker", | Surname | Baker |, <surname>Baker</surname>, or on the next line
_SEPARATOR = r"(?: ?\([^()\n]*\))?[\"']? ?(?:[:=|>→]+|\.\.\.|-+>?(?= )|</t[dh]> ?<td>)"
_IN_FORM = tuple(
    rf"{label}[\s\"'(\[]*{_PERHAPS}{_VALUE}" for label in (_LABEL + _SEPARATOR, rf"(?m:^){_LABEL}\n")
)
_IN_PROSE = (
    rf"{_LABEL}(?: <phrases.hedge>)?(?:'s| <naming.this_is>){{1,4}}[ \"']+{_VALUE}",
    rf"(?:(?m:^)|(?=<naming.part_labels>)){_LABEL} (?=[A-ZÄÖÜ]){_VALUE}",
    rf"{_LABEL} (?:<phrases.copula> )?[\"']{_VALUE}",
    rf"<naming.name_is>[ \"']+(?P<name>)(?=[A-ZÄÖÜ]){_VALUE}",
    # "Baker (surname)", "Baker is her surname"
    rf"(?m:^)\W{{0,9}}(?P<value>[^\W\d_]+)\W? (?:\(|<phrases.copula> \w+ ){_LABEL}(?= ?(?:[).!]|$))",
)
_ROW = re.compile(r"^.*[|,;].*$", re.MULTILINE)
_RULE = re.compile(r"\n[ |:]*-[ |:-]*(?:\n|$)")
_SPELLED = re.compile(
    rf"(?<!{LETTER})(?<!'){LETTER}(?P<gap>[ ,./|*\n-]{{1,3}}){LETTER}(?:(?P=gap){LETTER}(?!{LETTER}|'))+"
)


@dataclass(frozen=True, slots=True)
class Field:
    kind: Kind  # what its label asks for: a name, a part of one such as the surname, or something else
    value: str
    start: int  # of the value
    in_form: bool  # set apart from its label by layout, where prose has words between


def with_keys_as_words(text: str) -> str:
    """Turns the keys of code, "last_name" and "lastName", into words, and tabs into a table's bars."""
    text = re.sub(r"(?<=\w)\t+(?=\w)", " | ", text)
    return re.sub(r"(?<=[A-Za-z])_(?=[A-Za-z])|(?<=[a-z])(?=Name\b)", " ", text)


def spelled_words(text: str) -> Iterator[str]:
    """Yields each run of three or more single letters."""
    return map(_letters, _SPELLED.finditer(text))


def fields(text: str, language: Language) -> list[Field]:
    """Returns the labelled values in a plain text, whether in tables, forms or prose."""
    columns = list(_columns(text, language))
    found = [field for field, _ in columns]
    in_headings = {position for heading in {heading for _, heading in columns} for position in heading}
    for template in _IN_FORM + _IN_PROSE:
        for match in pattern(language, f"(?={template})").finditer(text):
            if match.start() not in in_headings and not _is_a_things(match, language):
                value = match["value"].rstrip(" '-")
                found.append(Field(_kind(match), value, match.start("value"), template in _IN_FORM))
    label = pattern(language, _LABEL)
    return [field for field in found if not label.fullmatch(field.value)]


def _columns(text: str, language: Language) -> Iterator[tuple[Field, range]]:
    """Yields each table cell whose heading is a label, with the span of the heading row."""
    labels: list[re.Match[str] | None] = []
    heading = range(0)
    for row in _ROW.finditer(text):
        cells = list(re.finditer(r"[^|]+" if "|" in row[0] else r"[^,;]+", row[0]))
        found = [pattern(language, rf"\W*{_LABEL}\W*").fullmatch(cell[0]) for cell in cells]
        is_ruled = _RULE.match(text, row.end())
        if sum(map(bool, found)) > 1 or (is_ruled and any(found)):
            # A table with the labels down its side can start with one, too.
            labels, heading = found, range(*row.span()) if sum(map(bool, found)) > 1 else range(0)
        elif len(cells) == len(labels) and not any(found):
            for label, cell in zip(labels, cells, strict=True):
                if label and (value := re.search(_VALUE, cell[0])):
                    start = row.start() + cell.start() + value.start()
                    yield Field(_kind(label), value[0].rstrip(), start, in_form=True), heading


def _kind(label: re.Match[str]) -> Kind:
    return "part" if label.groupdict().get("part") else "other" if label["name"] is None else "name"


def _is_a_things(label: re.Match[str], language: Language) -> bool:
    before = label.string[max(0, label.start() - 20) : label.start()]
    return bool(pattern(language, r"<naming.not_of_people> ?$").search(before))


def _letters(run: re.Match[str]) -> str:
    return run[0].replace(run["gap"], "")
