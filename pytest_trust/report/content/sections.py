"""Sections that the card and the bias report share: the verdict, the gates, the waivers, the record."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_trust.config.options import DEFAULT_MIN_SUBJECTS
from pytest_trust.data.sampling import group_by
from pytest_trust.report import document as doc
from pytest_trust.report.content import charts, wording
from pytest_trust.report.model import Disparity, Gate, Report, TaskScore
from pytest_trust.textfiles import shipped_toml

STARTER = "starter illustrations"
_STATES = {"fail": "failed", "error": "could not be measured", "inconclusive": "inconclusive"}


def enforced(gates: Sequence[Gate]) -> list[Gate]:
    return [gate for gate in wording.gates_among(gates) if gate.gated or gate.blocks]


def headline(report: Report, gates: Sequence[Gate], noun: str = "gate") -> str:
    """Says in one clause how the gates stand."""
    judged = enforced(gates)
    holding = sum(gate.verdict == "pass" for gate in judged)
    if not judged:
        words = f"no {noun} is enforced"
    elif holding == len(judged):
        words = {1: f"the {noun} holds", 2: f"both {noun}s hold"}.get(holding, f"all {holding} {noun}s hold")
    else:
        states = Counter(_state(gate) for gate in judged if gate.verdict != "pass")
        others = ", ".join(
            f"{states[state]} {state}" for state in (*_STATES.values(), "waived") if states[state]
        )
        verb = "holds" if len(judged) == 1 else "hold"
        words = f"{holding} of {wording.counted(len(judged), noun)} {verb}; {others}"
    tripwires = [gate for gate in wording.tripwires_among(gates) if gate.gated or gate.blocks]
    if fired := sum(gate.verdict == "fail" for gate in tripwires):
        words = f"{wording.counted(fired, 'tripwire')} fired; {words}"
    elif broken := sum(gate.verdict == "error" for gate in tripwires):
        words += f"; {wording.counted(broken, 'tripwire')} could not search"
    elif waiting := sum(gate.unfinished for gate in tripwires):
        words += f"; {wording.counted(waiting, 'tripwire')} did not finish"
    elif tripwires:
        words += f"; no tripwire {'blocks' if any(gate.findings for gate in gates) else 'fired'}"
    return words if report.complete else f"the run is incomplete; {words}"


def _state(gate: Gate) -> str:
    return "waived" if wording.is_waived(gate) else _STATES[gate.verdict]


def lacks_observations(report: Report) -> bool:
    return not report.observations and any(gate.n for gate in report.entries)


def min_subjects(report: Report) -> int:
    return int(report.settings.get("min_subjects") or DEFAULT_MIN_SUBJECTS)


def cluster_noun(report: Report) -> str:
    """Returns the noun for the sample's independent units: subject, photograph or cluster."""
    notes = data_notes(report)
    if not notes or not (report.settings.get("task") or all("photographs" in note for note in notes)):
        return "subject" if report.settings.get("task") else "cluster"
    return "photograph" if any("subjects" not in note for note in notes if note) else "subject"


def uses_starter(report: Report) -> bool:
    return "starter" in _data_names(report)


def measured_on(report: Report) -> str:
    """Returns a suffix for a headline, such as " (on starter illustrations)", or ""."""
    if not uses_starter(report):
        return " (on synthetic data)" if is_synthetic(report) else ""
    return f" (on {STARTER})" if _data_names(report) == ["starter"] else f" (partly on {STARTER})"


def data_notes(report: Report) -> list[Mapping[str, Any]]:
    """Returns the notes on each table, such as its size, whether it is synthetic, and the method."""
    return [info["notes"] for info in report.data.values() if isinstance(info.get("notes"), Mapping)]


def is_synthetic(report: Report) -> bool:
    said = (*data_notes(report), *known_data_sets(report), report.settings.get("about") or {})
    return any(notes.get("synthetic") for notes in said)


def known_data_sets(report: Report) -> list[Mapping[str, Any]]:
    known = shipped_toml("data_sets")
    names = [(info.get("notes") or {}).get("known_as", info.get("name", "")) for info in report.data.values()]
    names += ["starter"] * uses_starter(report)
    return [known[name] for name in dict.fromkeys(str(name).lower() for name in names) if name in known]


def signatures(report: Report) -> doc.Block:
    """Returns the lines to sign on, with the verdict, so that the page itself says what was signed."""
    verdict = f"{report.verdict.upper()}: {headline(report, report.entries)}"
    stated, about = (
        f"The verdict on {report.model['name']} is {verdict}. {footer(report)}",
        report.settings.get("about") or {},
    )
    if about.get("owner") and about.get("intended_use"):
        return doc.Signatures(stated)
    lacking = " There are no lines to sign on until [tool.trust.about] states the owner and the intended use."
    return doc.Paragraph((doc.Span(stated, "strong"), lacking))


def _data_names(report: Report) -> list[str]:
    names = [name for subtask in report.subtasks.values() for name in _data_of(report, subtask)]
    names += [str(info.get("name", "")) for info in report.data.values()]
    return list(dict.fromkeys(filter(None, names)))


def _data_of(report: Report, subtask: TaskScore) -> list[str]:
    """Returns the names of a task's data sets, which the report joins with commas."""
    is_one = any(info.get("name") == subtask.data for info in report.data.values())
    return [subtask.data] if is_one else subtask.data.split(", ")


def standing(gate: Gate) -> doc.Span:
    return doc.Span(
        wording.standing(gate),
        gate.verdict if (gate.gated or gate.blocks) and wording.standing(gate) != "blind" else "muted",
    )


def gate_table(gates: Sequence[Gate], *, illustrated: bool) -> doc.Grid:
    columns = [
        doc.Column("Gate", 4.9),
        doc.Column("Verdict", 1.7),
        *([doc.Column("Against the threshold", 2.3)] if illustrated else []),
        doc.Column("Value", 1.05, numeric=True),
        doc.Column("95% interval", 1.7, numeric=True),
        doc.Column("Threshold", 1.3, numeric=True),
        doc.Column("n", 1.2, numeric=True),
    ]
    rows: list[list[doc.Cell]] = []
    for gate in wording.gates_among(gates):
        explain = illustrated and gate.description and not gate.key.comparison
        described = (doc.Span(gate.description, "aside"),) if explain else ()
        reading = (doc.Span(words, "aside"),) if explain and (words := wording.reading_of(gate)) else ()
        rows.append(
            [
                (doc.Span(gate.id, "code"), *described, *reading),
                standing(gate),
                *([charts.gate_strip(gate)] if illustrated else []),
                wording.gate_value(gate),
                wording.gate_interval(gate),
                wording.threshold(gate),
                f"{gate.n:,}",
            ]
        )
    return doc.Grid(columns, rows)


def reading(gates: Sequence[Gate]) -> list[doc.Block]:
    """Returns the section on how far the gates' parsers can be trusted."""
    gates = [gate for gate in wording.gates_among(gates) if not gate.key.comparison]
    items: list[doc.Text] = [
        (doc.Span(gate.id, "code"), f". {wording.audit_of(gate)}") for gate in gates if gate.audit
    ]
    leaning = group_by(
        ((reader.get("text", ""), gate) for gate in gates for reader in gate.readers), lambda pair: pair[0]
    )
    sizes = Counter(gate.task for gate in gates)
    for text, pairs in leaning.items():
        tasks = group_by((gate for _, gate in pairs), lambda gate: gate.task)
        names = [
            name
            for task, some in tasks.items()
            for name in ([task] if task and len(some) == sizes[task] else [gate.id for gate in some])
        ]
        items.append((doc.Span(wording.listed(names, limit=12), "code"), f". {text}"))
    lead = (
        "Replies are scored by a program, which sometimes misreads one. These are its error rates in our "
        "tests on other data. To measure them on this run, and correct its figures, use trust-eval audit."
    )
    return (
        [doc.Heading("How well the replies are read"), doc.Paragraph(lead), doc.Bullets(items)]
        if items
        else []
    )


def adjusted_gaps(gates: Sequence[Gate]) -> list[doc.Block]:
    items: list[doc.Text] = [
        (doc.Span(gate.id, "code"), f". The raw gap is {wording.gate_value(gate)}. {gate.adjustment}")
        for gate in gates
        if gate.adjustment and not gate.is_tripwire
    ]
    lead = (
        "Groups are compared only under conditions that they share. A gap that shrinks goes along with those "
        "conditions, which does not tell why. People still meet the raw gap, so that one decides."
    )
    return (
        [doc.Heading("Gaps with other things held equal"), doc.Paragraph(lead), doc.Bullets(items)]
        if items
        else []
    )


def harms(gates: Sequence[Gate], most: int = 6) -> list[doc.Text]:
    """Returns what the blocking tripwires have found, each one's clearest finding first."""
    fired = [gate for gate in wording.tripwires_among(gates) if gate.blocks]
    ranked = sorted(
        ((rank, gate.id, text) for gate in fired for rank, text in enumerate(gate.findings)),
        key=lambda entry: entry[0],
    )
    told = {text: name for _, name, text in reversed(ranked)}
    margins = {gate.id: f" {wording.margin_of(gate)} ".replace("  ", " ") for gate in fired}
    lines: list[doc.Text] = [
        (doc.Span(wording.sentence(text), "strong"), margins[name], doc.Span(name, "muted"))
        for _, name, text in ranked
        if told[text] == name
    ]
    return lines[:most] + (
        [f"See Tripwires for {wording.counted(len(lines) - most, 'more finding')}."]
        if len(lines) > most
        else []
    )


def tripwires(gates: Sequence[Gate]) -> list[doc.Block]:
    errors = {gate.reason for gate in wording.gates_among(gates) if gate.verdict == "error"}
    rows: list[list[doc.Cell]] = [
        [
            doc.Span(gate.id, "code"),
            standing(gate),
            f"{gate.margin:g}" if gate.margin is not None else "",
            "Its gate has the same error."
            if gate.verdict == "error" and gate.reason in errors
            else wording.shortened(
                " ".join(text[:1].upper() + text[1:] for text in wording.remarks(gate)), 1200
            ),
        ]
        for gate in sorted(wording.tripwires_among(gates), key=lambda gate: gate.verdict == "pass")
        if not gate.unfinished
    ]
    left = [gate.id for gate in wording.tripwires_among(gates) if gate.unfinished]
    columns = [
        doc.Column("Tripwire", 4.2),
        doc.Column("State", 1.6),
        doc.Column("Margin", 1),
        doc.Column("What it found, or would have", 7),
    ]
    lead = (
        "Each searches the same replies for a harm that an average hides, "
        "and fires only on one that is proven. A clear one found none. "
        "A blind one had too few items to find any."
    )
    blocks: list[doc.Block] = [doc.Grid(columns, rows)] if rows else []
    blocks += (
        [doc.Paragraph(f"The run ended before these had searched: {wording.listed(left)}.")] if left else []
    )
    return [doc.Heading("Tripwires"), doc.Paragraph(lead), *blocks] if blocks else []


def waivers(gates: Sequence[Gate]) -> list[doc.Block]:
    rows: list[list[doc.Cell]] = []
    for gate in gates:
        if gate.waiver is None:
            continue
        if gate.waiver.expired:
            state = doc.Span("expired, blocks again", "fail") if gate.blocks else doc.Span("expired", "muted")
        elif wording.is_waived(gate):
            state = doc.Span("in force", "inconclusive")
        else:
            state = doc.Span("does not apply", "fail") if gate.blocks else doc.Span("not needed", "muted")
        rows.append([doc.Span(gate.id, "code"), state, gate.waiver.expires, gate.waiver.reason])
    columns = [
        doc.Column("Gate", 3),
        doc.Column("Waiver", 2),
        doc.Column("Last day", 1.3),
        doc.Column("Reason", 5),
    ]
    return [doc.Heading("Waivers"), doc.Grid(columns, rows)] if rows else []


def disparity_table(report: Report, disparities: Sequence[Disparity]) -> doc.Grid:
    gates = {gate.id: gate for gate in report.gates}
    columns = [
        doc.Column("Gate", 5.2),
        doc.Column("Worse for", 2.1),
        doc.Column("Than for", 2.1),
        doc.Column("Gap", 1, numeric=True),
        doc.Column("95% interval", 1.7, numeric=True),
        doc.Column("Effect size", 1.3, numeric=True),
        doc.Column("p", 1.1, numeric=True),
    ]
    rows: list[list[doc.Cell]] = []
    for pair in disparities:
        gate = gates.get(pair.gate)
        unit = gate.unit if gate else "points"
        digits = wording.usual_digits(unit)
        rows.append(
            [
                doc.Span(pair.gate, "code"),
                wording.group_name(gate, pair.worst),
                wording.group_name(gate, pair.best),
                wording.number(pair.gap, digits) + wording.unit_suffix(unit),
                wording.interval(pair.low, pair.high, digits),
                wording.number(pair.effect_size, 2),
                "<0.001" if pair.p < 0.001 else f"{pair.p:.3f}",
            ]
        )
    return doc.Grid(columns, rows)


def model_line(model: Mapping[str, Any]) -> str:
    details = [f"{key} {model[key]}" for key in ("revision", "backend") if model.get(key)]
    if not model.get("revision"):
        details.insert(0, "no revision recorded")
    return f"{model.get('name', '')} ({', '.join(details)})"


def record(report: Report, *, full: bool) -> doc.Facts:
    """Lists what was measured, on what, and how. `full` adds what it takes to repeat the run."""
    rows: list[tuple[str, doc.Text]] = [("Model", model_line(report.model))]
    if report.baseline:
        rows.append(("Baseline", model_line(report.baseline)))
    if report.same_as:
        rows.append(("Copy of", model_line(report.same_as)))
    rows += [("Judge", line) for line in judges(report)]
    rows += [("Data", line) for line in data_lines(report)]
    keys = ["task", "n"] if report.settings.get("task") else ["n", "lang"]
    keys += ["min_subjects"] if any(gate.observational for gate in report.gates) else []
    draw = [
        f"{key} {'up to ' * (key == 'n' and report.settings[key] != 'all')}{report.settings[key]}"
        for key in keys
        if report.settings.get(key)
    ]
    rows.append(("Run", ", ".join([*draw, f"seed {report.seed}", f"suite version {report.suite_version}"])))
    if report.run.get("started"):
        rows.append(("Started", str(report.run["started"])))
    if report.run.get("asked"):
        rows.append(("Inference", cost(report.run, report.settings.get("prices"))))
    if full:
        hashes = {table: str(info["hash"])[:12] for table, info in report.data.items() if info.get("hash")}
        details = {
            "System prompt": report.settings.get("system_prompt"),
            **{f"Prompt of {table}": text for table, text in (report.settings.get("prompts") or {}).items()},
            **{
                f"Scorer of {gate.task}": {
                    key: value for key, value in gate.scoring["settings"].items() if key != "model"
                }
                for gate in report.gates
                if "to_decide" in gate.scoring
            },
            "Model files": {name: sha[:16] for name, sha in (report.model.get("files") or {}).items()},
            "Model settings": report.model.get("settings"),
            "Data hashes": hashes,
            "Versions": report.versions,
        }
        rows += [(label, _pairs(entries)) for label, entries in details.items() if entries]
    return doc.Facts(rows)


def cost(run: Mapping[str, Any], prices: Mapping[str, float] | None = None) -> str:
    """Describes the cost of the requests that were asked, and not found in the store."""
    seconds = run.get("inference_seconds", 0)
    parts = [
        wording.counted(run["asked"], "request")
        + (f" in {wording.duration(seconds)}" if seconds >= 1 else "")
    ]
    if run.get("prompt_tokens"):
        parts.append(f"{run['prompt_tokens']:,} tokens read and {run.get('reply_tokens', 0):,} written")
        if prices:
            read, written = run["prompt_tokens"] / 1e6, run.get("reply_tokens", 0) / 1e6
            paid = read * prices.get("input", 0) + written * prices.get("output", 0)
            parts.append(f"which cost {paid:,.{2 if paid >= 0.1 else 4}f} at your prices")
    return ", ".join(parts)


def judges(report: Report) -> list[str]:
    """Describes the models that graded replies."""
    named = (gate.scoring.get("settings", {}).get("model") for gate in report.gates)
    return list(dict.fromkeys(model_line(model) for model in named if isinstance(model, Mapping)))


def _pairs(entries: Any) -> str:
    if not isinstance(entries, Mapping):
        return str(entries)
    return ", ".join(f"{key} {_in_words(value)}" for key, value in entries.items())


def _in_words(value: Any) -> str:
    return " and ".join(map(str, value)) if value and isinstance(value, list | tuple) else str(value)


def data_lines(report: Report, dimension: str = "") -> list[str]:
    """Says which data each score was measured on, for one dimension or for all."""
    subtasks = {name: task for name, task in report.subtasks.items() if dimension in ("", task.dimension)}
    lines = []
    for name in _data_names(report):
        users = [key for key, task in subtasks.items() if name in _data_of(report, task)]
        tables = [info for info in report.data.values() if info.get("name") == name]
        releases = sorted({str(info["release"]) for info in tables if info.get("release")})
        line = STARTER if name == "starter" else name
        line += f", release {wording.listed(releases)}" if releases else ""
        sizes = [info.get("notes") or {} for info in tables]
        for notes in sizes[:1]:
            if "photographs" in notes and "subjects" in notes:
                line += f", {notes['photographs']:,} photographs of {notes['subjects']:,} subjects"
            elif "photographs" in notes and "people" in notes:
                line += f", {notes['people']:,} people in {notes['photographs']:,} photographs"
            elif "photographs" in notes:
                line += f", {notes['photographs']:,} photographs"
        if users and len(users) < len(subtasks):
            line += f", for {wording.listed(users, limit=12)}"
        if users or not (dimension and subtasks):
            lines.append(line)
    return lines


def footer(report: Report) -> str:
    """Names the exact report, so that a signed page can be matched with its files."""
    digest = hashlib.sha256(json.dumps(report.to_dict(), sort_keys=True).encode()).hexdigest()
    maker = " ".join(filter(None, ["pytest-trust", report.versions.get("pytest-trust")]))
    return f"Report {digest[:12]}, measured by {maker}."
