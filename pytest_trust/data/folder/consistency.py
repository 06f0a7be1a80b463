"""What must hold between the rows of one table."""

from collections import Counter, defaultdict
from difflib import get_close_matches

from pytest_trust.data.items import Item, Table
from pytest_trust.data.tables.problems import Problems, quoted
from pytest_trust.errors import DataError

NumberedItems = list[tuple[int, Item]]
# Misspelt, one of these would be taken for an attribute, and the table would measure something else.
_OPTIONAL_COLUMNS = ("answer", "choices", "family", "cluster", "secret")
_FEWEST_ROWS, _NEARLY_ALL = 5, 0.9


def check_column_names(columns: set[str], problems: Problems) -> None:
    for known in _OPTIONAL_COLUMNS:
        if known not in columns:
            for near in get_close_matches(known, columns, n=1, cutoff=0.82):
                cause = (
                    f"column {near!r} looks like {known!r}. Name it so, or give it a clearly different name."
                )
                problems.add_error(DataError(f"{problems.file}: {cause}"))


def check_alternatives(rows: NumberedItems, split: dict[int, str], table: Table, problems: Problems) -> None:
    """Read as two accepted answers, `Acme | Sales` would give half a reply full marks.

    `split` has the cells that were split, by their rows.
    """
    answered = [(number, item.answers) for number, item in rows if item.answers]
    sizes = Counter(len(answers) for number, answers in answered if number in split)
    size, count = max(sizes.items(), key=lambda each: each[1], default=(0, 0))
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
    """Each place has values of its own, and they combine freely. Synonyms keep their partners."""
    firsts, seconds = (Counter(each) for each in zip(*pairs, strict=True))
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
        cause = f"has only the group {quoted(min(groups))}, and a gap needs two"
        problems.add_error(DataError(f"{problems.file}: {cause}"))
    elif len(sets) > 1 and all(len(members) == 1 for members in sets.values()):
        cause = (
            "has no matched sets. Give the rows that differ only in 'group' one 'cluster' and one 'question'."
        )
        problems.add_error(DataError(f"{problems.file}: {cause}"))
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
