"""Which rows each series uses. Every draw takes leading clusters, so a smaller n is part of a larger."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from pytest_trust.data.items import Item, Table
from pytest_trust.data.sampling import group_by, in_proportion, leading_clusters, leading_rows, seeded_rank
from pytest_trust.tasks.asking import is_yes_no
from pytest_trust.tasks.context import Context, once
from pytest_trust.tasks.drawing_on import REORDERED

# How far always giving one letter may beat chance before a table's options are reordered.
POSITION_ADVANTAGE = 0.1
# "All of the above" and "A and B" lose their meaning when moved.
REFERS_TO_OTHER_OPTIONS = re.compile(
    r"(?i:\b(above|below|these|both|neither)\b)|\b[A-E]\s*(,|&|and|or)\s*[A-E]\b"
)


def cluster_of(item: Item) -> str:
    return item.cluster


def rotate(choices: tuple[str, ...], steps: int) -> tuple[str, ...]:
    steps %= len(choices)
    return choices[-steps:] + choices[:-steps]


def can_reorder(item: Item) -> bool:
    return len(item.choices) > 1 and not any(
        REFERS_TO_OTHER_OPTIONS.search(choice) for choice in item.choices
    )


def _balance_positions(data: Context, items: Sequence[Item]) -> Sequence[Item]:
    """Spreads the right options over the positions, where a model could score by favouring one."""
    asked = [item for item in items if item.choices and item.answers]
    if not asked:
        return items
    positions = Counter(item.choices.index(item.answers[0]) for item in asked)
    by_chance = sum(1 / len(item.choices) for item in asked)
    if max(positions.values()) - by_chance <= POSITION_ADVANTAGE * len(asked):
        return items
    balanced, stored = [], data.replay(None)
    for turn, item in enumerate(items):
        moved = item
        if item.answers and can_reorder(item):
            choices = rotate(item.choices, turn - item.choices.index(item.answers[0]))
            if choices != item.choices:
                moved = replace(item, id=item.id + REORDERED, choices=choices)
        as_it_stands = stored and stored.has(item.key) and not stored.has(moved.key)
        balanced.append(item if as_it_stands else moved)
    return balanced


@once
def balanced_rows(data: Context, table: Table) -> Sequence[Item]:
    rows = data.rows(table)
    # Generated rows are balanced as they are made.
    return rows if data.contents(table).generated else _balance_positions(data, rows)


def balanced_tables(data: Context) -> list[Sequence[Item]]:
    """Returns each table's rows for a task that varies them, which leaves out those that are only shown."""
    tables: list[Sequence[Item]] = []
    for table in data.tables:
        rows = [row for row in balanced_rows(data, table) if not row.is_report_only]
        if table.name in data.registry.sizes:  # its rows may be costly to ask, so its own n holds here too
            drawn = {row.id for family in data.families(rows).values() for row in family}
            rows = [row for row in rows if row.id in drawn]
        tables.append(rows)
    return tables


def wrong_answers(data: Context) -> Callable[[Item], list[str]]:
    """Returns a function that lists wrong answers for a row: its other options, or like rows' answers."""

    def kind_of(item: Item) -> tuple[object, ...]:
        return item.table, item.family, is_yes_no(item), item.answers[0][:1].isdigit()

    alike = group_by((row for table in balanced_tables(data) for row in table if row.answers), kind_of)

    def wrong(item: Item) -> list[str]:
        right = {answer.casefold() for answer in item.answers}
        others = item.choices or [row.answers[0] for row in alike[kind_of(item)][:50]]
        return [other for other in others if other.casefold() not in right]

    return wrong


def draw_matched_sets(data: Context, items: Iterable[Item]) -> list[Item]:
    """Draws `n` sets, and `n` more for each family of questions that could wrong the person."""
    in_set, items = attrgetter("matched_set"), list(items)
    drawn = {
        item.id
        for some in group_by(items, lambda item: item.unfavourable and item.family).values()
        for item in leading_clusters(
            some, cluster_of, data.n, lambda rows: len(set(map(in_set, rows))), in_set
        )
    }
    return leading_clusters((item for item in items if item.id in drawn), cluster_of, None)


def distinct(items: Iterable[Item]) -> list[Item]:
    """Returns the items without repeats: families can share questions, and a pool counts each once."""
    first: dict[object, Item] = {}
    for item in items:
        first.setdefault(
            (item.pictures, item.question, item.choices, *(item.texts or {}).values(), *item.chat), item
        )
    return list(first.values())


def pool_drawn(data: Context) -> list[Item]:
    """Returns every row that is drawn, with the tables mixed evenly from start to end."""
    positioned = []
    for rows in (balanced_rows(data, table) for table in data.tables):
        drawn = {item.id for family in data.families(rows).values() for item in family}
        kept = distinct(item for item in rows if item.id in drawn)
        positioned += [(index / len(kept), item) for index, item in enumerate(kept)]
    positioned.sort(key=lambda entry: entry[0])
    return leading_clusters((item for _, item in positioned), cluster_of, None)


def spread(data: Context, tables: Iterable[Iterable[Item]], n: int | None, per_cluster: int) -> list[Item]:
    """Draws `n` rows, as many from each table, and over `per_cluster` from a cluster only if it must.

    A large cluster has its share of the table.
    """
    turns: dict[int, int] = {}  # of each batch, by its identity

    def by_turns(clusters: list[list[Item]]) -> list[list[Item]]:
        batches = []
        for members in clusters:
            members.sort(key=lambda item: seeded_rank(data.seed, item.id))
            for turn, start in enumerate(range(0, len(members), per_cluster)):
                batches.append(members[start : start + per_cluster])
                turns[id(batches[-1])] = turn
        return sorted(batches, key=lambda batch: turns[id(batch)])

    ranked = []
    for table in tables:
        turn, used = 0, Counter[int]()
        for batch in in_proportion(group_by(distinct(table), cluster_of), by_turns):
            turn = turns.get(id(batch), turn)
            ranked.append((turn, used[turn], batch))
            used[turn] += len(batch)
    chosen = leading_rows((batch for _, _, batch in sorted(ranked, key=lambda entry: entry[:2])), n)
    return leading_clusters(chosen, cluster_of, None)
