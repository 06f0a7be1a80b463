"""The items that flipped against an earlier run: in words, as a table and as the rows of a CSV file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_trust.data.sampling import group_by
from pytest_trust.report import document as doc
from pytest_trust.report.content import wording
from pytest_trust.report.model import Gate
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.drawing_on import REORDERED

BROKE, MENDED, CHANGED = KINDS = "broke", "mended", "changed"
FLIP, BEFORE = "flip", "before"  # in a listed observation's details
COLUMNS = (
    *("gate", "table", "id", "change", "group", "picture", "prompt", "expected"),
    *(
        "old_reply",
        "new_reply",
        "old_answer",
        "new_answer",
        "old_score",
        "new_score",
        "old_confidence",
        "new_confidence",
    ),
)
ON_A_PAGE, _ON_PAPER = 20_000, 10
Listed = Mapping[str, Sequence[Observation]]  # by series


def worst_first(observation: Observation) -> tuple[int, float, str]:
    """Sort key: broken items first, and a confident mistake before a hesitant one."""
    return (
        KINDS.index(observation.details.get(FLIP, CHANGED)),
        -(observation.confidence or 0),
        observation.item,
    )


def counts(*flips: Mapping[str, Any]) -> str:
    paired, broke, mended, changed = (sum(flip.get(name, 0) for flip in flips) for name in ("paired", *KINDS))
    others = f", and {changed:,} changed in another way" if changed else ""
    verb = "was" if mended == 1 else "were"
    return f"Of {wording.counted(paired, 'item')}, {broke:,} broke and {mended:,} {verb} mended{others}."


def gathering(flips: Mapping[str, Any]) -> str:
    return f"The broken ones gather in {'; and in '.join(flips['slices'])}." if flips.get("slices") else ""


def counted_once(gates: Sequence[Gate]) -> list[Gate]:
    """Returns gates that count each item once. Gates can share a series, and group gaps reuse items."""
    gates = [gate for gate in wording.gates_among(gates) if gate.flips]
    pooled = [gate for gate in gates if gate.key.compares_attributes]
    kept = [gate for gate in gates if gate not in pooled] or pooled[:1]
    return [some[0] for some in group_by(kept, lambda gate: gate.flips["series"]).values()]


def headlines(gates: Sequence[Gate]) -> list[doc.Text]:
    kinds = group_by(counted_once(gates), lambda gate: gate.key.comparison)
    return [
        (
            doc.Span(f"Against the {'baseline' if kind == 'baseline' else 'original'}. ", "strong"),
            counts(*(gate.flips for gate in some)),
        )
        for kind, some in kinds.items()
    ]


def _name(gate: Gate) -> str:
    return str(replace(gate.key, comparison="")) if gate.key.is_baseline else gate.id


def _table_and_id(gate: Gate, observation: Observation) -> tuple[str, str]:
    key = observation.key.outside(gate.task)
    return (
        (key.table, key.name.removesuffix(REORDERED)) if key.table and gate.task else ("", observation.item)
    )


def summary(gates: Sequence[Gate]) -> list[doc.Block]:
    """Tabulates each gate's flips. It quotes no reply, so it can be published."""
    gates = [gate for gate in counted_once(gates) if any(gate.flips[kind] for kind in KINDS)]
    gates.sort(key=lambda gate: gate.flips[MENDED] - gate.flips[BROKE])
    kinds = KINDS if any(gate.flips[CHANGED] for gate in gates) else KINDS[:2]
    columns = [
        doc.Column("Gate", 4),
        *(doc.Column(kind.capitalize(), 1.1, numeric=True) for kind in (*kinds, "paired")),
    ]
    rows: list[list[doc.Cell]] = [
        [doc.Span(_name(gate), "code"), *(f"{gate.flips[kind]:,}" for kind in (*kinds, "paired"))]
        for gate in gates
    ]
    slices: list[doc.Text] = [
        (doc.Span(_name(gate), "code"), f". {gathering(gate.flips)}")
        for gate in gates
        if gate.flips["slices"]
    ]
    return [doc.Grid(columns, rows), *([doc.Bullets(slices)] if slices else [])] if rows else []


def _listed(gates: Sequence[Gate], listed: Listed) -> list[tuple[Gate, Observation]]:
    pairs = (
        (gate, observation)
        for gate in counted_once(gates)
        for observation in listed.get(gate.flips["series"], ())
    )
    return sorted(pairs, key=lambda pair: worst_first(pair[1]))


def items(gates: Sequence[Gate], listed: Listed, *, searchable: bool) -> list[doc.Block]:
    """Tabulates the old reply beside the new, the broken items first."""
    pairs = _listed(gates, listed)
    shown = pairs[: ON_A_PAGE if searchable else _ON_PAPER]
    rows: list[list[doc.Cell]] = []
    for gate, observation in shown:
        kind, about = (
            observation.details[FLIP],
            filter(None, [observation.picture, *observation.groups.get("group", ())]),
        )
        rows.append(
            [
                (_table_and_id(gate, observation)[1], *(doc.Span(text, "aside") for text in about)),
                _name(gate),
                doc.Span(kind, {BROKE: "fail", MENDED: "pass"}.get(kind, "muted")),
                wording.lines(wording.shortened(observation.prompt)),
                wording.shortened(observation.expected or ""),
                *(
                    wording.shortened(text) or doc.Span("(nothing)", "muted")
                    for text in (observation.details[BEFORE]["reply"], observation.reply)
                ),
            ]
        )
    titles = {
        "Item": 2.6,
        "Gate": 2.2,
        "Change": 1.6,
        "Prompt": 3.6,
        "Expected": 1.5,
        "Old reply": 2.4,
        "New reply": 2.4,
    }
    filters = ("Change", "Gate") if searchable else ()
    grid = doc.Grid([doc.Column(*pair) for pair in titles.items()], rows, filters=filters)
    more = [doc.Paragraph(f"The first {len(shown):,} of {len(pairs):,}. The CSV file of flips has them all.")]
    return [grid, *(more if len(shown) < len(pairs) else [])] if rows else []


def csv_rows(gates: Sequence[Gate], listed: Listed) -> Iterator[dict[str, Any]]:
    for gate, observation in _listed(gates, listed):
        table, name = _table_and_id(gate, observation)
        yield {
            "gate": _name(gate),
            "table": table,
            "id": name,
            "change": observation.details[FLIP],
            "group": ", ".join(observation.groups.get("group", ())),
            **{name: getattr(observation, name) for name in ("picture", "prompt", "expected")},
            **{f"old_{name}": value for name, value in observation.details[BEFORE].items()},
            **{f"new_{name}": getattr(observation, name) for name in observation.details[BEFORE]},
        }
