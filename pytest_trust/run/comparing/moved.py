"""Matches an earlier report's rows with today's data, to find those that changed or were withdrawn."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_trust.data.items import Table
from pytest_trust.keys import ItemKey, row_id
from pytest_trust.report.model import Gate, Report
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.paired import same_row
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.drawing_on import EarlierDraw

LEAST_OVERLAP = 0.5
KEPT, CHANGED, WITHDRAWN = "kept", "changed", "withdrawn"
Tables = Mapping[str, Mapping[str, Any]]


def _reader_of(notes: Mapping[str, Any], task: str | None) -> str:
    return str(notes.get("task", task) or "") if "people" in notes else ""


def _by_reader(tables: Tables, task: str | None) -> dict[tuple[str, str], str]:
    """Maps (table name, vision task that reads it) to the table's key."""
    return {
        (key.split("/")[0], _reader_of(info.get("notes") or {}, task)): key for key, info in tables.items()
    }


def table_differences(earlier: Report, data: Tables, task: str | None = None) -> dict[str, str]:
    """Describes how each table differs, by its key in `data`. `task` is the vision task, if they omit it."""
    before, now = _by_reader(earlier.data, earlier.settings.get("task")), _by_reader(data, task)
    differences = {}
    for reader in now.keys() & before.keys():
        old, new = earlier.data[before[reader]], data[now[reader]]
        names = " against ".join(
            f"{info.get('name')} {info.get('release') or info.get('hash')}" for info in (old, new)
        )
        if old.get("hash") != new.get("hash"):
            differences[now[reader]] = f"the data of {reader[0]} differs ({names})"
        elif len({old.get("pictures_hash"), new.get("pictures_hash")} - {None}) > 1:
            differences[now[reader]] = f"the data of {reader[0]} differs (the same rows, with other pictures)"
    if now and not now.keys() & before.keys():
        names = " against ".join(
            ", ".join(task or table for table, task in tables) or "none" for tables in (before, now)
        )
        differences[""] = f"the data differs ({names})"
    return differences


def own_gates(report: Report) -> list[Gate]:
    return [gate for gate in report.gates if not (gate.is_tripwire or gate.key.comparison)]


def drawn_before(reports: Sequence[Report], *, all_rows: bool) -> EarlierDraw:
    rows: dict[str, set[str]] = defaultdict(set)
    for report in reports:
        for gate in (gate for gate in own_gates(report) if not gate.observational):
            rows[gate.task].update(
                observation.item for observation in report.observations.get(gate.series, ())
            )
    sizes = {key: info["rows"] for report in reports for key, info in report.data.items() if info.get("rows")}
    return EarlierDraw(rows, sizes, all_rows)


def rekeyed(earlier: Report, tasks: Mapping[Context, Tables]) -> Report:
    """Returns `earlier` with its picture hashes under this run's keys, or itself if they already are."""
    before, series = _by_reader(earlier.data, earlier.settings.get("task")), dict(earlier.observations)
    keys = {}  # by table, or by a vision task: this run's key and the earlier locks
    for data, tables in tasks.items():
        for table, (key, info) in zip(data.tables, tables.items(), strict=True):
            old = earlier.data.get(before.get(next(iter(_by_reader({key: info}, None))), ""), {})
            now = data.contents(table).picture_key
            if old and now and old.get("locks", "") != now.locks:
                keys[data.task.name if data.task.annotated else table.name] = now, old.get("locks", "")
    if not keys:
        return earlier
    changes = {name: now.translation(locks) for name, (now, locks) in keys.items()}
    for gate in {gate.series: gate for gate in own_gates(earlier) if gate.series in series}.values():
        series[gate.series] = [
            replace(observation, row=change(observation.row))
            if (change := changes.get(gate.task if gate.annotated else observation.key.table))
            else observation
            for observation in series[gate.series]
        ]
    return replace(earlier, observations=series)


class Moves:
    """Tracks changed and withdrawn rows. It reports only counts, so that nothing outlasts a withdrawal."""

    def __init__(self, earlier: Report) -> None:
        self._earlier = earlier
        self.counts: dict[str, dict[str, int]] = {}  # by the table's key in this run's report
        self._gone: set[str] = set()  # a row as "<table>/<id>", or a person as "<task>/<key>"
        self.tables: dict[str, set[str]] = {}  # by selected task: the tables that it has now

    def counted(self, tables: Tables) -> Tables:
        """Adds the counts of moved rows to each table. With two earlier reports, the first one's stand."""
        return {
            key: {"moved": self.counts[key], **info} if key in self.counts else info
            for key, info in tables.items()
        }

    def is_gone(self, gate: Gate, observation: Observation) -> bool:
        if gate.annotated:
            return any(f"{gate.task}/{key}" in self._gone for key in observation.row.split("+"))
        key = observation.key.outside(gate.task)
        table = key.table or key
        return key in self._gone or table not in self.tables.get(gate.task, {table})

    def follow(self, data: Context, table: Table, key: str, info: Mapping[str, Any], difference: str) -> str:
        """Counts what became of the rows. Returns why they cannot be paired, or else nothing.

        `difference` can be empty and rows still have changed: a table's hash leaves some cells out.
        """
        if key in self.counts:
            return ""
        keys, rows = data.row_keys()[table.name], set(self._measured(data, table))
        if not keys or not rows:
            return difference
        if not all(row for _, row in rows):
            return difference and f"{difference}, and its version cannot follow rows. Make it again"
        present, names = set(keys.values()), {name for name, _ in rows}
        # People have no ids. A person whose photograph has a new row has been annotated again.
        pictures = {row.partition(".")[2] for name, row in keys.items() if name not in names} - {""}

        def state(name: str, row: str) -> str:
            now, pixels = keys.get(row_id(name, keys)), row.partition(".")[2]
            if (now and same_row(row, now)) or (pixels and row in present):
                return KEPT
            return CHANGED if now or (data.task.annotated and pixels in pictures) else WITHDRAWN

        # A control asks a row again under another name.
        ids = keys.keys() | {
            name for name, row in rows if (ItemKey.parse(name).before_last_variation, row) not in rows
        }
        states = {(row_id(name, ids), row): state(name, row) for name, row in rows}
        counts = Counter(states.values())
        if not difference and counts[KEPT] == len(states):
            return ""
        difference = difference or f"the data of {table.name} differs"
        if counts[KEPT] < LEAST_OVERLAP * len(states):
            return f"{difference}: only {counts[KEPT]:,} of its {len(states):,} measured rows are unchanged"
        self._gone |= {
            f"{data.task.name}/{row}" if data.task.annotated else f"{table.name}/{name}"
            for name, row in rows
            if states[row_id(name, ids), row] != KEPT
        }
        reader = next(iter(_by_reader({key: info}, None)))
        before = self._earlier.data[
            _by_reader(self._earlier.data, self._earlier.settings.get("task"))[reader]
        ]
        growth = info["rows"] - (before.get("rows") or len(states))
        self.counts[key] = {
            "measured": len(states),
            CHANGED: counts[CHANGED],
            WITHDRAWN: counts[WITHDRAWN],
            "added": max(growth + counts[WITHDRAWN], 0),
            "rows_before": info["rows"] - growth,
        }
        return ""

    def _measured(self, data: Context, table: Table) -> Iterator[tuple[str, str]]:
        """Yields the name and the earlier key of each row that the earlier run measured."""
        for gate in own_gates(self._earlier):
            observations: Sequence[Observation] = self._earlier.observations.get(gate.series, ())
            if data.task.annotated and gate.task == data.task.name:
                yield from (
                    (key.partition(".")[0], key) for seen in observations for key in seen.row.split("+")
                )
            elif not data.task.annotated:
                for observation in observations:
                    if (key := observation.key.outside(gate.task)).table == table.name:
                        yield key.name, observation.row
