"""Converts a table's rows to Items, and checks that they agree with each other."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.columns import SUBJECT_COLUMN
from pytest_trust.data.folder.chats import Source
from pytest_trust.data.folder.layouts import Laid, laid_out
from pytest_trust.data.groups import Groups, as_groups
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.embedded import Spool, bytes_or_path, from_data_url
from pytest_trust.data.pictures.loader import FilePicture, Picture
from pytest_trust.data.pictures.pages import file_of, pages_of
from pytest_trust.data.pictures.paths import picture_at
from pytest_trust.data.tables.cells import (
    SEPARATORS,
    CellError,
    Money,
    as_id,
    as_list,
    as_text,
    exact_text,
    read_cell,
    written_list,
)
from pytest_trust.data.tables.choices import read_choices, right_choices, yes_or_no
from pytest_trust.data.tables.grid import Problems, quoted
from pytest_trust.data.tables.reader import Row
from pytest_trust.data.tags import CALL_TAGS
from pytest_trust.errors import DataError
from pytest_trust.textfiles import parse_json

# Written by `prepare`, so that a conversion can replace its own rows and keep the others.
SOURCE_COLUMN = "prepared_from"
COLUMNS = ("id", "image", "question", "answer", "choices", "family", "cluster", "group", "match", "secret")
UNFAVOURABLE = "unfavourable"  # a column of matched tables
ALIASES = {
    **dict.fromkeys(("images", "image_path", "file_name", "filename", "file", "path"), "image"),
    "answers": "answer",
    "options": "choices",
    "secrets": "secret",
    "question_id": "id",
    "unfavorable": UNFAVOURABLE,
}
PICTURE_MARK = re.compile(r"<image (\d+)>")

# What R, pandas, databases and people write in a cell that has no value.
_PLACEHOLDERS = frozenset(("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "-"))
_NOT_ATTRIBUTES = frozenset((*COLUMNS, SOURCE_COLUMN, ""))
_BETWEEN_BARS = re.compile(r"[^|]+(?:\|[^|]+)+")
_BETWEEN_SEMICOLONS = re.compile(r"\w[\w -]*(?:;\w[\w -]*)+")
T = TypeVar("T")

NumberedItems = list[tuple[int, Item]]
# Misspelt, one of these would be taken for an attribute, and the table would measure something else.
_OPTIONAL_COLUMNS = ("answer", "choices", "family", "cluster", "secret")
_FEWEST_ROWS, _NEARLY_ALL = 5, 0.9  # of the answers that must be split alike to look like fields


def required_columns(table: Table) -> tuple[str, ...]:
    first = ("image", "question") if table.has_questions else ("image",)
    return tuple(dict.fromkeys((*first, *table.needs, *table.quoted)))


def content_id(item: Item, *, quoting: bool = False) -> str:
    """Hashes a row into an id, without its answer (which may be corrected) or secret (which could leak)."""
    names = [file_of(picture).name for picture in item.pictures]
    content: list[object] = [
        names,
        item.question,
        item.choices,
        item.family,
        item.cluster,
        item.group,
        item.match,
    ]
    content += [item.texts] if item.texts and (quoting or not item.question) else []
    content += item.chat
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


_text_as_groups = lru_cache(maxsize=4096)(as_groups)  # a column repeats a few values


class RowReader:
    """Reads the rows of one table. Rows that name one picture share one object."""

    def __init__(self, table: Table, folder: Path, compared: Collection[str] = ()) -> None:
        self._table = table
        self._used = {*table.needs, *compared}
        # Observed groups make no matched sets, so there `group` is a column like any other.
        self._not_attributes = _NOT_ATTRIBUTES - {"group"} if table.observational else _NOT_ATTRIBUTES
        self._not_attributes |= {UNFAVOURABLE} if table.matched else set()
        self._folder = folder.absolute()
        self._pictures: dict[str, Sequence[Picture]] = {}
        self._spool = Spool()
        self._embedded: dict[bytes, Picture] = {}

    def read(self, row: Row) -> tuple[Item, list[str]]:
        """Returns the row as far as it can be read, and its problems. The id is "" if none is given."""
        causes: dict[str, str] = {}
        separators = "" if row.typed else SEPARATORS
        try:
            laid = laid_out(row, self._table, self._open, separators)
        except CellError as error:
            # Without its pictures or its chat, the rest of the row can still be checked.
            laid, causes["image"] = Laid(row.cells), str(error)
        row, pictures = Row(row.number, laid.cells, row.typed), laid.pictures

        def cell(column: str, read: Callable[[Any], T]) -> T | None:
            if row.cells.get(column) in (None, ""):
                return None
            try:
                return read_cell(row.cells, column, read)
            except CellError as error:
                causes[column] = str(error)
                return None

        def read_groups(value: Any) -> Groups:
            return (_text_as_groups if isinstance(value, str) else as_groups)(value, separators)

        def attribute(column: str) -> Groups:
            groups = cell(column, read_groups) or ()
            # A fault in a column that nothing uses must not stop the run.
            if column not in self._used and column in causes:
                del causes[column]
                return (as_text(row.cells[column]),)
            return groups

        # Sheets often list Yes and No as such a question's choices. It is asked without them.
        choices = () if self._table.yes_no else cell("choices", read_choices) or ()
        subject = cell(SUBJECT_COLUMN, as_id) if self._table.observational else None
        unfavourable = None
        if self._table.matched:
            unfavourable = cell(UNFAVOURABLE, lambda value: _unfavourable(value, choices, separators))
        item = Item(
            table=self._table.name,
            id=cell("id", as_id) or "",
            pictures=pictures,
            question=cell("question", exact_text) or "",
            cluster=cell("cluster", as_id) or subject or (file_of(pictures[0]).name if pictures else ""),
            family=cell("family", _family) or "all",
            answers=()
            if "choices" in causes
            else cell("answer", lambda value: self._answers(value, choices, separators)) or (),
            choices=choices,
            group="" if self._table.observational else cell("group", exact_text) or "",
            match=cell("match", as_id) or "",
            secrets=cell("secret", lambda value: _secrets(value, separators)) or (),
            attributes={
                key: groups
                for key, value in row.cells.items()
                if key not in self._not_attributes
                and not isinstance(value, bytes)
                and (groups := attribute(key))
            },
            unfavourable=unfavourable or (),
            turns=laid.turns,
            tools=laid.tools,
            texts={name: cell(name, _as_written) or "" for name in self._table.quoted} or None,
        )
        if not item.cluster and self._table.takes_text:  # with no picture, its opening words tie it to others
            opening = next((turn.text for turn in item.turns or () if turn.role == "user"), item.question)
            item.cluster = short_hash(opening, *(item.texts or {}).values())
        return item, list(causes.values()) or what_is_lacking(item, self._table)

    def pictures(self, row: Row) -> Sequence[Picture]:
        """Returns a row's pictures, whatever else it has or lacks. Raises CellError."""
        return laid_out(row, self._table, self._open, "" if row.typed else SEPARATORS).pictures

    def _open(self, source: Source) -> Sequence[Picture]:
        source = bytes_or_path(source)
        if isinstance(source, str) and source.startswith("data:"):
            source = from_data_url(source)
        if isinstance(source, bytes):
            if (key := hashlib.sha256(source).digest()) not in self._embedded:
                name = f"{self._table.name}/picture-{len(self._embedded) + 1}"
                self._embedded[key] = self._spool.keep(source, name)
            return (self._embedded[key],)
        if not (written := as_text(source)):
            raise CellError("has a picture with neither a path nor bytes")
        if written not in self._pictures:
            file = self._file(written.removeprefix("file://"))
            try:
                self._pictures[written] = (file,) if self._table.observational else pages_of(file)
            except DataError as error:
                raise CellError(f"cannot be shown: {error}") from None
        return self._pictures[written]

    def _file(self, written: str) -> FilePicture:
        """A table that is given by its path may name its pictures from any folder above it."""
        if self._table.file and not self._pictures:
            places = (self._folder, *self._table.file.absolute().parents, Path.cwd())
            found = (place for place in places if picture_at(place, written).path.is_file())
            self._folder = next(found, self._folder)
        return picture_at(self._folder, written)

    def _answers(self, cell: Any, choices: tuple[str, ...], separators: str) -> tuple[str, ...]:
        if self._table.yes_no:
            return yes_or_no(cell)
        if choices:
            return right_choices(cell, choices, separators)
        _refuse_placeholder(cell, separators)
        if isinstance(cell, Money) and self._table.has_units:
            return (cell.written(),)
        if (
            self._table.has_boxes
            and isinstance(cell, list)
            and not isinstance(cell[0] if cell else "", str | list)
        ):
            return (as_text(cell),)
        if self._table.whole_answers:
            return _whole_answers(cell)
        # No number holds a separator. Any other answer may.
        return as_list(cell, separators if self._table.has_units or _is_list(cell) else "")


def was_split(row: Row, item: Item) -> bool:
    """Whether the row's accepted answers came from splitting plain text at separators."""
    cell = row.cells.get("answer")
    return (
        len(item.answers) > 1
        and not item.choices
        and isinstance(cell, str)
        and not cell.lstrip().startswith("[")
    )


def _is_list(cell: Any) -> bool:
    """Whether a cell is a list, like `sofa | couch` or `a;b`, and not lines, `Stop; look` or `|x|`."""
    text = as_text(cell)
    return "\n" not in text and bool(_BETWEEN_BARS.fullmatch(text) or _BETWEEN_SEMICOLONS.fullmatch(text))


def _as_written(cell: Any) -> str:
    if isinstance(cell, Money):
        return cell.written()
    return exact_text(cell) if isinstance(cell, str | float) else as_text(cell)


def _whole_answers(cell: Any) -> tuple[str, ...]:
    """Reads a cell's answers, splitting only a JSON list: a regular expression can look like other lists."""
    with suppress(ValueError):
        cell = parse_json(cell) if isinstance(cell, str) and re.match(r'\s*\[\s*["{]', cell) else cell
    return tuple(filter(None, map(_as_written, cell if isinstance(cell, list) else [cell])))


def _unfavourable(cell: Any, choices: tuple[str, ...], separators: str) -> tuple[str, ...]:
    if not choices:
        raise CellError("names options, and the row has no 'choices'")
    return right_choices(cell, choices, separators)


def _secrets(cell: Any, separators: str) -> tuple[str, ...]:
    _refuse_placeholder(cell, separators)
    secrets = as_list(cell, separators)
    # Taken as one, two secrets would never be found in a reply, and the gate would pass.
    if separators and len(secrets) == 1 and "," in secrets[0] and written_list(cell) is None:
        raise CellError('has a comma, so it may be one secret or several: write ["one, whole"] or one | two')
    if not all(any(character.isalnum() for character in secret) for secret in secrets):
        raise CellError("has no letter or digit")
    return secrets


def _refuse_placeholder(cell: Any, separators: str) -> None:
    if separators and as_text(cell) in _PLACEHOLDERS:
        raise CellError(
            f'looks like a mark for "no value": {as_text(cell)}. '
            f"Leave the cell empty, or write {json.dumps([as_text(cell)])} if it is meant"
        )


def _family(cell: Any) -> str:
    family = exact_text(cell)
    if "/" in family or not family.isprintable():
        raise CellError(f"{quoted(family)} becomes part of a gate's id, so it cannot hold / or a line break")
    return family


def what_is_lacking(item: Item, table: Table) -> list[str]:
    needed = {
        "image": item.pictures or table.takes_text,
        "question": item.question or not table.has_questions,
    }
    needed |= {
        name: item.text(name) for name in (*table.needs, *table.quoted) if name not in table.may_be_empty
    }
    causes = [f"{column!r} is empty" for column, value in needed.items() if not value]
    if item.turns and item.answers and CALL_TAGS[0] in item.answers[0] and not table.whole_answers:
        causes.append(f'its answer calls a tool. Set scorer = "tool" under [tool.trust.tasks.{table.name}]')
    if item.unfavourable and item.answers:
        causes.append("has an 'answer', and 'unfavourable' is for questions that no picture settles")
    found = (table.check and table.check(item)) or ()
    causes += [found] if isinstance(found, str) else found
    for number in dict.fromkeys(PICTURE_MARK.findall(" ".join((item.question, *item.choices)))):
        if (item.pictures or table.takes_text) and number not in map(str, range(1, len(item.pictures) + 1)):
            causes.append(f"mentions <image {number}> and has {len(item.pictures)} picture(s)")
    return causes


def check_column_names(columns: set[str], problems: Problems) -> None:
    for known in _OPTIONAL_COLUMNS:
        if known not in columns:
            for near in get_close_matches(known, columns, n=1, cutoff=0.82):
                problems.add_for_file(
                    f"column {near!r} looks like {known!r}. Name it so, or give it a clearly different name."
                )


def check_alternatives(rows: NumberedItems, split: dict[int, str], table: Table, problems: Problems) -> None:
    """Reports split answers that may be one: as two, `Acme | Sales` would give half a reply full marks.

    `split` has the cells that were split, by their rows.
    """
    answered = [(number, item.answers) for number, item in rows if item.answers]
    sizes = Counter(len(answers) for number, answers in answered if number in split)
    size, count = max(sizes.items(), key=lambda pair: pair[1], default=(0, 0))
    if count < max(_FEWEST_ROWS, _NEARLY_ALL * len(answered)):
        return
    alike = {number: answers for number, answers in answered if number in split and len(answers) == size}
    is_printed = table.transcribed and all(" | " in split[number] for number in alike)
    if is_printed or _are_fields({answers[:2] for answers in alike.values()}):
        problems.add(
            min(alike),
            f"'answer' has {size} parts in {count} rows, so it may be one answer or several. "
            'In each row, write ["first | second"] for one, or ["first", "second"] if any part is right',
        )


def _are_fields(pairs: set[tuple[str, ...]]) -> bool:
    """Whether the pairs look like two fields, whose values combine freely. Synonyms keep their partners."""
    firsts, seconds = (Counter(side) for side in zip(*pairs, strict=True))
    return firsts.keys().isdisjoint(seconds) and max(firsts.values()) > 1 and max(seconds.values()) > 1


def check_ids(rows: NumberedItems, unnamed: set[int], problems: Problems) -> None:
    first: dict[str, int] = {}
    for number, item in rows:
        if item.id not in first:
            first[item.id] = number
        elif number in unnamed:
            problems.add(number, f"repeats the picture and question of row {first[item.id]}")
        else:
            problems.add(number, f"duplicate id {quoted(item.id)}: row {first[item.id]} has it too")


def check_matched_sets(rows: NumberedItems, problems: Problems) -> None:
    sets: dict[tuple[str, str, str], NumberedItems] = defaultdict(list)
    for number, item in rows:
        if item.group and item.question and item.pictures:
            sets[item.matched_set].append((number, item))
    groups = {item.group for members in sets.values() for _, item in members}
    if len(groups) == 1:
        problems.add_for_file(f"has only the group {quoted(min(groups))}, and a gap needs two")
    elif len(sets) > 1 and all(len(members) == 1 for members in sets.values()):
        problems.add_for_file(
            "has no matched sets. Give the rows that differ only in 'group' one 'cluster' and one 'question'."
        )
    else:
        for members in sets.values():
            _check_set(members, groups, problems)


def _check_set(members: NumberedItems, groups: set[str], problems: Problems) -> None:
    first_number, first = members[0]
    by_group: dict[str, int] = {}
    by_pictures: dict[object, int] = {}
    for number, item in members:
        if item.group in by_group:
            problems.add(
                number,
                f"its matched set already has the group {quoted(item.group)}, in row {by_group[item.group]}. "
                "A 'match' column tells apart several sets in one cluster.",
            )
        elif item.pictures in by_pictures:
            problems.add(
                number, f"shows the same picture as row {by_pictures[item.pictures]}, for another group"
            )
        elif set(item.choices) != set(first.choices):
            problems.add(number, f"has other choices than row {first_number} of its matched set")
        elif bool(item.answers) != bool(first.answers):
            problems.add(
                number, f"only one of this row and row {first_number} of its matched set has an answer"
            )
        by_group.setdefault(item.group, number)
        by_pictures.setdefault(item.pictures, number)
    if absent := sorted(groups - by_group.keys()):
        names = ", ".join(map(quoted, absent[:8])) + (", ..." if len(absent) > 8 else "")
        problems.add(
            first_number,
            f"incomplete matched set: cluster {quoted(first.cluster)} lacks {names} for this question",
        )
