"""Extends a draw until it reaches the rows of an earlier run, so that the two can be paired.

Rows are drawn in a seeded order, among which new ones fall at random. Drawing further, instead of picking out
the earlier rows, keeps the draw a fair sample of the table as it is now.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pytest_trust.data.items import Item

MOST_GROWTH = 20
REORDERED = "#reordered"


@dataclass(frozen=True, eq=False)
class EarlierDraw:
    items: Mapping[str, Collection[str]]  # by task, as its observations name them
    sizes: Mapping[str, int]  # of its tables
    all_rows: bool  # no n was set, so a larger earlier run is followed to its end

    def growth(self, table: str, rows: int) -> float:
        return min(max(rows / self.sizes.get(table, rows or 1), 1), MOST_GROWTH)

    def reach(self, task: str, rows: Sequence[Item], n: int) -> int:
        """Returns how many of a family's leading rows to draw, to include those measured earlier."""
        known = [self.items.get(name, ()) for name in (task, rows[0].table)]
        names = (row.key.removesuffix(REORDERED) for row in rows)
        places = [
            place
            for place, name in enumerate(names, 1)
            if any(name in ids or name + REORDERED in ids for ids in known)
        ][: None if self.all_rows else n]
        return min(max([n, *places]), MOST_GROWTH * max(n, len(places)))
