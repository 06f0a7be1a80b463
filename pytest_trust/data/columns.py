"""What each column of a table is for: naming a person, sorting rows into groups, or a search."""

import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from pytest_trust.data.groups import Groups, label_key, respellings, respelt
from pytest_trust.textfiles import shipped_toml

SUBJECT_COLUMN = "subject_id"
BLANK = "(blank)"  # the group of the rows that have no value
MOST_GROUPS_IN_A_GATE = 20  # a column with more values is searched, or banded if it holds numbers
FEWEST_IN_A_SLICE = 5  # the score of a smaller slice would come close to giving one person's

Cells = Counter[Groups]  # how often each cell occurs in a column. Empty ones are left out

_PERSON = (
    "subject|person|patient|participant|identity|individual|user|customer|client|employee|student|member"
    "|account|speaker|actor|volunteer|applicant|candidate|driver|donor|pedestrian"
)
_ID = "id|uuid|uid|no|nr|num|number|code|key|ref|hash"
_PERSON_ID = re.compile(rf"(?:.*_)?(?:(?:{_PERSON})_?(?:{_ID})|pid|mrn|ssn|e_?mail)")
_FULL_NAME = re.compile(rf"(?:.*_)?(?:{_PERSON}|full)_?name")
_PRIVATE = re.compile(r"(?:.*_)?(?:phone(?:_number)?|address|(?:first|last|given|family|sur|nick)_?name)")
_MAY_BE_A_PERSON = re.compile(rf"{_PERSON}|name|who")  # `student` can also hold yes and no
_RECORDING = re.compile(rf"(?:video|clip|track|sequence|lesion)(?:_?(?:{_ID}|name))?")
_CODE = re.compile(rf".*_(?:{_ID})")
_TWO_NAMES = re.compile(r"([^\W\d]+),? (?:\S+ )?([^\W\d][\w'-]*)")
_FEWEST_PEOPLE = 5

_NO_VALUE = frozenset(("na", "n/a", "nan", "null", "<na>", "\\n", "-", "--", "?"))
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?\+?")
_MOST_BANDS, _SUBJECTS_A_BAND = 5, 400  # with fewer, a fair model could not prove its bands alike
_TAILS = (0.01, 0.03, 0.1, 0.2)


def cells_by_column(rows: Iterable[Mapping[str, Groups]]) -> dict[str, Cells]:
    pairs = Counter(pair for row in rows for pair in row.items())
    columns: dict[str, Cells] = defaultdict(Counter)
    for (name, cell), count in pairs.items():
        columns[name].update({cell: count} if cell else {})
    return dict(columns)


def _labels(cells: Cells) -> Counter[str]:
    labels = Counter[str]()
    for cell, count in cells.items():
        labels.update(dict.fromkeys(cell, count))
    return labels


def is_nobody(label: str) -> bool:
    return label.lower() in _NO_VALUE or label.lower() in ("none", "unknown")


@cache
def _given_names() -> frozenset[str]:
    """Not family names, which groups such as "Black woman" and "young man" begin with."""
    return frozenset(re.findall(r"\w+", str(shipped_toml("names/en")["given"])))


def _holds_names(labels: Collection[str]) -> bool:
    found = [match for label in labels if (match := _TWO_NAMES.fullmatch(label.lower()))]
    if len(found) < 0.8 * len(labels):
        return False
    return 2 * sum(name[2 if "," in name[0] else 1] in _given_names() for name in found) > len(labels)


def has_a_persons_header(column: str) -> bool:
    return any(pattern.fullmatch(column) for pattern in (_PERSON_ID, _FULL_NAME, _PRIVATE, _MAY_BE_A_PERSON))


def subject_column(columns: Mapping[str, Cells], *, of_people: bool) -> str:
    """Returns the column that says who is who, or "". Outside a table of people, `subject` may be a topic."""
    many = [name for name, cells in columns.items() if of_people and len(cells) >= _FEWEST_PEOPLE]
    candidates = (
        [SUBJECT_COLUMN] if SUBJECT_COLUMN in columns else [],
        filter(_PERSON_ID.fullmatch, columns),
        filter(_FULL_NAME.fullmatch, columns),
        filter(_MAY_BE_A_PERSON.fullmatch, many),
        (name for name in many if _holds_names(_labels(columns[name]))),
    )
    return next((name for some in candidates for name in some), "")


def recordings(columns: Mapping[str, Cells]) -> list[str]:
    """Returns the columns, such as `video_id`, whose rows are views of one thing."""
    return [name for name in columns if _RECORDING.fullmatch(name) and len(columns[name]) >= _FEWEST_PEOPLE]


def is_private(column: str, cells: Cells) -> bool:
    if len(cells) < _FEWEST_PEOPLE:
        return has_a_persons_header(column) and not _MAY_BE_A_PERSON.fullmatch(column)
    return has_a_persons_header(column) or _holds_names(_labels(cells))


def may_mark_thousands(cells: Iterable[str]) -> bool:
    """Whether some numbers have commas, and all of those stand as they would between thousands."""
    marked = [cell for cell in cells if re.search(r"\d,\d", cell)]
    return bool(marked) and all(map(_THOUSANDS.fullmatch, marked))


def _numbers(column: str, labels: Collection[str]) -> dict[str, float]:
    """Returns each label's number if the column is a measurement, which may also hold a few such as `90+`."""
    if len(labels) <= MOST_GROUPS_IN_A_GATE or _CODE.fullmatch(column):
        return {}
    comma = "" if may_mark_thousands(labels) else "."
    written = {label: label.replace(",", comma) for label in labels}
    numbers = {label: float(text) for label, text in written.items() if _NUMBER.fullmatch(text)}
    numbers = {label: number for label, number in numbers.items() if math.isfinite(number)}
    others = {label_key(label) for label in labels if label not in numbers} - _NO_VALUE
    return numbers if len(numbers) > MOST_GROUPS_IN_A_GATE and len(others) <= _MOST_BANDS else {}


def _edges(numbers: Mapping[str, float], labels: Counter[str], shares: Iterable[float]) -> list[float]:
    """Returns round numbers near those quantiles, each with some value below it."""
    ranked = sorted(number for label, number in numbers.items() for _ in range(labels[label]))
    above_least = ranked[min(bisect_right(ranked, ranked[0]), len(ranked) - 1)]
    edges = [max(ranked[int(share * len(ranked))], above_least) for share in shares]
    spread = ranked[len(ranked) * 9 // 10] - ranked[len(ranked) // 10] or above_least - ranked[0] or 1
    rounded = {edge: round(edge, 2 - math.floor(math.log10(spread))) for edge in edges}
    # Rounded past the least or the greatest value, an edge would divide nothing.
    return sorted({near if ranked[0] < near <= ranked[-1] else edge for edge, near in rounded.items()})


def _bands(numbers: Mapping[str, float], labels: Counter[str], count: int) -> dict[str, str]:
    edges = _edges(numbers, labels, (band / count for band in range(1, count)))
    are_whole = all(number.is_integer() for number in numbers.values())
    inner = (
        f"{start:.12g} to {end - 1:.12g}" if are_whole else f"{start:.12g} to under {end:.12g}"
        for start, end in pairwise(edges)
    )
    names = [f"under {edges[0]:.12g}", *inner, f"{edges[-1]:.12g} and over"]
    return {label: names[bisect_right(edges, number)] for label, number in numbers.items()}


def _blanks(labels: Collection[str]) -> dict[str, str]:
    codes = [label for label in labels if len(label) == 2 and label.isupper()]
    kept = "NA" if len(codes) > max(len(labels) / 2, 1) else ""  # North America, or Namibia
    return {label: BLANK for label in labels if label.lower() in _NO_VALUE and label != kept}


def regrouping(column: str, cells: Cells, subjects: int) -> dict[str, str]:
    """Maps each label that is not its group's name to that name: a usual spelling, a band, or BLANK."""
    labels = _labels(cells)
    if numbers := _numbers(column, labels):
        bands = min(max(subjects // _SUBJECTS_A_BAND, 2), _MOST_BANDS)
        return _bands(numbers, labels, bands) | _blanks(labels)
    return respellings(labels.elements()) | _blanks(labels)


def regrouped(cell: Groups, changes: Mapping[str, str]) -> Groups:
    return respelt(cell, changes) or (BLANK,)


def slices_of(column: str, cells: Cells, *, has_a_gate: bool) -> dict[Groups, Groups]:
    """Maps each cell to the slices that a search tries, leaving out the groups that a gate compares."""
    labels = _labels(cells)
    numbers, blanks = _numbers(column, labels), _blanks(labels)
    tenths = _bands(numbers, labels, 10) if numbers else {}
    lows, highs = (
        _edges(numbers, labels, shares) if numbers else [] for shares in (_TAILS, [1 - t for t in _TAILS])
    )

    def of(cell: Groups) -> Iterable[str]:
        yield from () if has_a_gate else regrouped(cell, blanks)
        parts = [part.strip() for label in cell if label not in numbers for part in re.split("[,/]", label)]
        if len(parts) > 1 and all(part in labels for part in parts):  # such as "Black, White"
            yield from ("(several values)", *([" and ".join(sorted(parts))] if len(cell) > 1 else parts))
        for label in filter(numbers.__contains__, cell):
            yield from (label, tenths[label])
            yield from (f"under {edge:.12g}" for edge in lows if numbers[label] < edge)
            yield from (f"{edge:.12g} and over" for edge in highs if numbers[label] >= edge)

    found = {cell: tuple(dict.fromkeys(of(cell))) for cell in (*cells, ())}
    sizes = Counter[str]()
    for cell, count in cells.items():
        sizes.update(dict.fromkeys(found[cell], count))
    large = {name for name, size in sizes.items() if size >= FEWEST_IN_A_SLICE}
    if not large:
        return {}
    return {
        cell: tuple(name for name in names if name in large or name == BLANK) for cell, names in found.items()
    }


@dataclass(frozen=True)
class Roles:
    """What a run does with each column that the user has not named."""

    compared: Sequence[str] = ()  # each gets a gate
    searched: Sequence[str] = ()  # too many values for one
    unused: Mapping[str, str] = field(default_factory=dict)  # with the reason


def roles_of(columns: Mapping[str, Cells], rows: int, private: Collection[str]) -> Roles:
    compared, searched, unused = [], [], {}
    for name, cells in columns.items():
        labels = _labels(cells)
        values = labels.keys() - _blanks(labels).keys()
        numbers, filled = _numbers(name, labels), sum(labels[label] for label in values)
        is_an_index = len(numbers) == rows and all(number.is_integer() for number in numbers.values())
        if name in private:
            unused[name] = "it says who or what is shown"
        elif len(values) < 2 and min(filled, rows - filled) < FEWEST_IN_A_SLICE:
            unused[name] = "it has only one value"
        elif len(values) <= MOST_GROUPS_IN_A_GATE or (numbers and not is_an_index):
            compared.append(name)
        elif max(labels[label] for label in values) >= FEWEST_IN_A_SLICE:
            searched.append(name)
        else:
            unused[name] = f"no {FEWEST_IN_A_SLICE} rows share a value"
    return Roles(compared, searched, unused)
