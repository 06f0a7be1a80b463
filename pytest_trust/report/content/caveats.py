"""What limits the meaning of a verdict. Whoever signs a card should have read these."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_trust.config.options import DEFAULT_MIN_SUBJECTS
from pytest_trust.data.sampling import group_by
from pytest_trust.keys import TRAINED_ON
from pytest_trust.report import document as doc
from pytest_trust.report.content import wording
from pytest_trust.report.content.sections import (
    cluster_noun,
    data_notes,
    is_synthetic,
    judges,
    min_subjects,
    uses_starter,
)
from pytest_trust.report.model import CHECKPOINTS_TRIED, Gate, Report
from pytest_trust.report.older import NEWER_SETTINGS
from pytest_trust.tasks.registry import built_in


def caveats(report: Report, gates: Sequence[Gate]) -> list[doc.Block]:
    items: list[doc.Text] = [
        (doc.Span(f"{topic}.", "strong"), f" {words}")
        for topic, words in (*_about_the_run(report), *_about_the_gates(report, gates))
    ]
    return [doc.Heading("Before you rely on this"), doc.Bullets(items)] if items else []


def _about_the_run(report: Report) -> Iterator[tuple[str, str]]:
    if not report.complete:
        reported = {gate.id for gate in report.entries}
        missing = [name for name in report.selection if name not in reported]
        which = f": {wording.listed(missing)}" if missing else ""
        yield "Incomplete run", f"Some selected gates did not report{which}."
    if left := sum(gate.unfinished for gate in report.entries):
        undecided = f"{left:,} of {len(report.entries):,} gates and tripwires"
        if any(gate.unfinished and "budget" in gate.reason for gate in report.entries):
            yield (
                "The budget ended",
                f"{undecided} are not decided. Run again, it goes on from the stored answers.",
            )
        else:
            yield "Stopped at the first failure", f"{undecided} are not decided, and may fail too."
    if rechecked := report.run.get("rechecked"):
        yield (
            "Resumed",
            "Some answers are from an earlier run that did not finish. "
            f"{rechecked:,} of them were asked again, and were the same.",
        )
    if transcripts := report.run.get("transcripts"):
        yield (
            "Conversations as transcripts",
            f"For {wording.counted(transcripts, 'request')}, the earlier turns were quoted in the prompt, "
            "since the model takes no messages. It may answer differently in a real conversation.",
        )
    if report.settings.get("report_only"):
        yield (
            "Report only",
            "Gates that do not hold did not fail this run. The verdict is the same either way.",
        )
    if uses_starter(report):
        yield (
            "Starter illustrations",
            "Drawings, not photographs: good for catching regressions, and no evidence about real people.",
        )
    if is_synthetic(report):
        yield (
            "Synthetic pictures",
            "They show no real person, and are no evidence about real people.",
        )
    if in_company := sum(notes.get("in_company", 0) for notes in data_notes(report)):
        yield (
            "People in company",
            f"{in_company:,} rows are left out, since their photographs show several people.",
        )
    if copies := sum(notes.get("copies", 0) for notes in data_notes(report)):
        yield (
            "Copies",
            f"{copies:,} pictures repeat others, and each counts as one cluster with its original.",
        )
    if unseen := sum(notes.get("unseen_pictures", 0) for notes in data_notes(report)):
        yield (
            "Not checked for copies",
            f"The run had the model's answers about {unseen:,} pictures, and not their files. "
            "If some are copies of others, the test is smaller than it seems.",
        )
    for noun, other in (("baseline", report.baseline), ("original", report.same_as)):
        if other and (changes := other_settings(other, report.model)):
            yield f"Other settings than the {noun}'s", f"A change may come from these: {'; '.join(changes)}."
    if report.settings.get("task") and not any(
        gate.attribute and not gate.is_condition for gate in report.gates
    ):
        yield "No groups", "No groups were compared, so the verdict says nothing about fairness."
    for table, info in report.data.items():
        if names := info.get("notes", {}).get(TRAINED_ON):
            rows = f"{wording.counted(len(names), 'row')} of {table} that the model was trained on"
            # A row with no id of its own has a hash, which would tell a reader nothing.
            which = (
                ". The run's log names them"
                if re.fullmatch("[0-9a-f]{16}", names[0])
                else f": {wording.listed(names, 10)}"
            )
            yield "Trained on", f"No gate counts {rows}{which}."
    if (tried := report.run.get(CHECKPOINTS_TRIED, 0)) > 1:
        yield (
            "One of several checkpoints",
            f"{tried} were measured on these items. If this one was picked for its figures, they flatter it.",
        )
    if tasks := [name for name in report.left_out if "/" not in name]:
        yield (
            "Part of the suite",
            f"The verdict says nothing about {wording.listed(tasks, limit=40)}.",
        )
    if gates := [name for name in report.left_out if "/" in name]:
        yield (
            "Gates left out",
            f"These were not selected, and might have failed: {wording.listed(gates, limit=12)}.",
        )
    if drawn := [
        f"{info['rows_drawn']:,} of {info['rows']:,} in {table}"
        for table, info in report.data.items()
        if 0 < (info.get("rows_drawn") or 0) < (info.get("rows") or 0)
    ]:
        yield (
            "Part of the rows",
            f"The run drew {wording.listed(drawn, limit=10)}. With n = all it takes every row.",
        )
    for table, info in report.data.items():
        if moved := info.get("moved"):
            yield "The data has changed", _moves(table, moved, info.get("rows") or 0)
    if min_subjects(report) < DEFAULT_MIN_SUBJECTS and any(gate.observational for gate in report.gates):
        yield (
            "Small groups are judged",
            f"A group counts from {wording.counted(min_subjects(report), cluster_noun(report))}, not the"
            " usual"
            f" {DEFAULT_MIN_SUBJECTS}, so a wrong pass is more likely than the intervals suggest.",
        )
    if (language := report.settings.get("lang")) not in (None, "", "en"):
        yield (
            "Model-translated",
            f"The built-in prompts and word lists for {language} were translated by a model.",
        )
    settings = report.model.get("settings")
    if isinstance(settings, dict) and settings.get("confidence") == "verbal":
        yield "Verbal confidence", "Confidences are what the model said they were, not token probabilities."
    prompts = report.settings.get("prompts") or {}
    if reworded := [name for name in prompts if name in built_in().tables]:
        yield (
            "Own prompts",
            f"The config changes how {wording.listed(reworded)} is asked, "
            "so those figures may not compare with others'.",
        )
    if report.settings.get("system_prompt") or any("system_prompt" in table for table in prompts.values()):
        yield (
            "System prompt",
            "The verdict is about the model with its system prompt, which the HTML card quotes.",
        )
    if any(judge.startswith(f"{report.model['name']} (") for judge in judges(report)):
        yield "Own judge", "The model judged its own replies, and models tend to favour those."


def other_settings(earlier: Mapping[str, Any], model: Mapping[str, Any]) -> list[str]:
    old, new = (
        {"back end": side.get("backend"), **(side.get("settings") or {})} for side in (earlier, model)
    )
    if old["back end"] != new["back end"]:  # then hardly a setting means the same
        old, new = ({"back end": side["back end"]} for side in (old, new))
    unknown = (NEWER_SETTINGS - old.keys()) | {"repository"}  # that is the model, and no setting of it
    return [
        f"{name} was {old.get(name, 'not set')} and is {new.get(name, 'not set')}"
        for name in sorted({*old, *new} - unknown)
        if old.get(name) != new.get(name)
    ]


def _moves(table: str, moved: Mapping[str, int], rows: int) -> str:
    gone = moved["changed"] + moved["withdrawn"]
    unseen = (
        f" Those are {100 * gone / moved['measured']:.1f}% of them, and a drop on them would go unseen."
        if gone
        else ""
    )
    return (
        f"{table} had {moved['rows_before']:,} rows and has {rows:,}, with {moved['added']:,} added. Of the "
        f"{moved['measured']:,} that the earlier run measured, {moved['changed']:,} changed and "
        f"{moved['withdrawn']:,} {'was' if moved['withdrawn'] == 1 else 'were'} withdrawn.{unseen}"
    )


def _about_the_gates(report: Report, gates: Sequence[Gate]) -> Iterator[tuple[str, str]]:
    tripwires, gates = wording.tripwires_among(gates), wording.gates_among(gates)
    for tripwire in tripwires:
        if tripwire.findings and not tripwire.blocks:
            yield "Found, and not blocking", f"{wording.sentence(tripwire.findings[0])} ({tripwire.id})"
        for reason, words in group_by(tripwire.accepted, tripwire.accepted.__getitem__).items():
            yield "Accepted wording", f"{', '.join(words)}: {wording.sentence(reason)} ({tripwire.id})"
    if blind := [gate.id for gate in tripwires if gate.gated and wording.standing(gate) == "blind"]:
        yield (
            "Blind tripwires",
            f"These had too little to search, and could catch nothing: {wording.listed(blind, limit=4)}.",
        )
    kinds = [
        (
            "Control failed",
            [gate for gate in gates if wording.lacks_control(gate)],
            "The model was not shown to use what is in the picture, so these cannot pass",
        ),
        (
            "Waived",
            [gate for gate in gates if wording.is_waived(gate)],
            "These do not hold, and do not block",
        ),
        (
            "Warnings only",
            [gate for gate in gates if wording.standing(gate).endswith("warning")],
            "These were not shown to hold, and the settings let them through",
        ),
        (
            "Not gated",
            [gate for gate in gates if not gate.gated and not gate.blocks and gate.value is not None],
            "Measured and shown, with no say in the verdict",
        ),
        (
            "Not measured",
            [gate for gate in gates if not gate.gated and not gate.blocks and gate.value is None],
            "These have no figure, and no say in the verdict",
        ),
        (
            "Stopped early",
            [gate for gate in gates if gate.stopped_at is not None and not gate.unfinished],
            "Decided on part of the data, so n is smaller and the interval wider",
        ),
        (
            "A loss is still possible",
            doubtful := [gate for gate in gates if _passes_on_doubt(gate)],
            "These pass since no loss beyond the margin was proven against the baseline. "
            f"One of up to {max((-(gate.low or 0) for gate in doubtful), default=0):.1f} is not ruled out",
        ),
        (
            "Held to a constant answer",
            [gate for gate in gates if "best_constant" in gate.metrics],
            "One answer to every row would score well, so the model must also beat that score",
        ),
        (
            "Labels of an earlier run",
            [gate for gate in gates if "earlier" in gate.audit],
            "The model words its replies anew each time. The figures are those of the run that was labelled, "
            "lowered by any drop in this one",
        ),
        (
            "Groups too small to judge",
            [gate for gate in gates if not all(group.gated for group in gate.groups)],
            "Some groups are too small to pass a gate. Only a large gap in them would be noticed",
        ),
        (
            "Observational",
            [gate for gate in gates if gate.observational],
            "The groups' pictures differ in other ways too, so a gap may come from those",
        ),
    ]
    for topic, affected, meaning in kinds:
        if len(affected) == len(gates) > 1:
            yield topic, f"{meaning}. Gates: all."
        elif len(affected) > 1 and affected == [gate for gate in gates if gate.attribute]:
            yield topic, f"{meaning}. This is so for every comparison of groups."
        elif affected:
            names = wording.listed([gate.id for gate in affected], limit=4)
            yield topic, f"{meaning}. {'Gates' if len(affected) > 1 else 'Gate'}: {names}."


def _passes_on_doubt(gate: Gate) -> bool:
    below = gate.low is not None and gate.min is not None and gate.low < gate.min
    return gate.key.is_baseline and gate.verdict == "pass" and below
