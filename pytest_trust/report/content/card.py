"""The trust card: the verdict, the five dimensions and every gate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pytest_trust.data.people.labels import plain_label
from pytest_trust.data.sampling import group_by
from pytest_trust.report import document as doc
from pytest_trust.report.content import charts, flips, limits, sections, wording
from pytest_trust.report.content.caveats import caveats
from pytest_trust.report.model import Gate, Report
from pytest_trust.tasks.registry import built_in

KIND = "Trust card"
_DISPARITIES_SHOWN = _PANELS_ABREAST = _HARMS_SHOWN = 5


def brief_card(report: Report) -> doc.Document:
    """Returns the card for Markdown and the terminal. It quotes only findings, so it can be published."""
    blocks = opening(report)
    if changed := flips.summary(report.gates):
        blocks += [doc.Heading("What changed"), *changed]
    if wording.gates_among(report.gates):
        blocks += [doc.Heading("Gates"), sections.gate_table(report.gates, illustrated=False)]
    blocks += [
        *sections.reasons(report.gates),
        *limits.sheet(report),
        *sections.reading(report.gates),
        *sections.tripwires(report.entries),
    ]
    blocks += [*largest_disparities(report), *sections.adjusted_gaps(report.gates)]
    blocks += [*plugin_sections(report), doc.Heading("Record"), sections.record(report, full=False)]
    return doc.Document(KIND, str(report.model["name"]), blocks, sections.footer(report))


def plugin_sections(report: Report) -> Iterator[doc.Block]:
    for heading, parts in report.sections.items():
        yield doc.Heading(heading)
        for part in parts:
            if part.rows:
                yield doc.Grid([doc.Column(title) for title in part.rows[0]], part.rows[1:])
            else:
                yield doc.Paragraph(part.text)


def opening(report: Report) -> list[doc.Block]:
    """Returns the top of the card: the verdict, the scores, the caveats and the waivers."""
    headline = sections.headline(report, report.entries) + sections.measured_on(report)
    blocks: list[doc.Block] = [
        doc.Banner(
            report.verdict,
            headline,
            [
                *flips.headlines(report.gates),
                *sections.harms(report.gates),
                *_blockers(report),
                _trust_score(report),
            ],
        )
    ]
    if not report.settings.get("task"):
        names = [name for name in dimensions_of(report) if _has_a_tile(report, name)]
        rows = (names[start : start + _PANELS_ABREAST] for start in range(0, len(names), _PANELS_ABREAST))
        blocks += [doc.Panels([_panel(report, name) for name in row]) for row in rows]
    return [*blocks, *caveats(report, report.entries), *sections.waivers(report.entries)]


def dimensions_of(*reports: Report) -> list[str]:
    """Returns the five dimensions of the Trust Score, and then any others that were measured."""
    return list(
        dict.fromkeys(
            [*built_in().trust_dimensions, *(name for report in reports for name in report.dimensions)]
        )
    )


def largest_disparities(report: Report) -> list[doc.Block]:
    if not report.disparities:
        return []
    shown = report.disparities[:_DISPARITIES_SHOWN]
    blocks: list[doc.Block] = [
        doc.Heading("Significant disparities"),
        sections.disparity_table(report, shown),
    ]
    if len(report.disparities) > len(shown):
        blocks.append(doc.Paragraph(f"The largest {len(shown)} of {len(report.disparities)}."))
    return blocks


def gates_by_section(report: Report) -> dict[str, list[Gate]]:
    titled: defaultdict[str, list[Gate]] = defaultdict(list)
    for gate in wording.gates_among(report.gates):
        if gate.key.is_baseline:
            titled["Change against the baseline"].append(gate)
        elif gate.key.comparison:
            titled["Agreement with the original"].append(gate)
        else:
            titled[gate.dimension.capitalize() or "Your own gates"].append(gate)
    order = [name.capitalize() for name in dimensions_of(report)]
    return {title: titled[title] for title in dict.fromkeys([*order, *titled]) if title in titled}


def _trust_score(report: Report) -> doc.Text:
    if report.settings.get("task"):
        return f"Vision task {report.settings['task']}. A vision task has no Trust Score."
    if report.trust_score is None:
        unscored = [
            name
            for name in built_in().trust_dimensions
            if name not in report.dimensions or report.dimensions[name].score is None
        ]
        lacking = f", and there is none for {wording.listed(unscored)}" if unscored else ""
        return f"No Trust Score: it needs a score for all five dimensions{lacking}."
    name = "Partial Trust Score" if report.partial_score else "Trust Score"
    score = doc.Span(f"{name} {wording.number(report.trust_score)}", "strong")
    part = ", from only the gates that were selected" if report.partial_score else ""
    return (score, f" of 100{part}{_weights(report)}. The gates decide, not the score.")


def _weights(report: Report) -> str:
    if not report.weights:
        return ""
    if report.settings.get("weights") == "paper":
        return ', with equal weights (the preset "paper": TrustEval-MM does not publish its own)'
    if len({round(report.weights.get(name, 0), 9) for name in built_in().trust_dimensions}) == 1:
        return ", with equal weights"
    return ", with the weights below"


def _blockers(report: Report) -> Sequence[doc.Text]:
    blocking = [gate for gate in wording.gates_among(report.gates) if gate.blocks]
    failed = [gate for gate in blocking if gate.verdict == "fail"]
    lines: list[doc.Text] = []
    # One gate per task says what is wrong. An inconclusive one does so if its replies are the cause.
    told = [
        *failed,
        *(gate for gate in blocking if gate.verdict == "inconclusive" and gate.note and not gate.unfinished),
    ]
    firsts = [gates[0] for gates in group_by(told, lambda gate: gate.task or gate.id).values()][:_HARMS_SHOWN]
    lines += [
        (" ".join([*gate.patterns[:1], harm_of(gate)]), " ", doc.Span(gate.id, "muted")) for gate in firsts
    ]
    if any(gate not in firsts for gate in failed):
        lines.append(f"Failed: {wording.listed([gate.id for gate in failed])}.")
    if undecided := [gate.id for gate in blocking if gate.verdict == "inconclusive" and gate not in firsts]:
        lines.append(f"Not shown to hold: {wording.listed(undecided, limit=4)}.")
    errors = [gate for gate in report.gates if gate.verdict == "error" and gate.reason]
    return lines + [
        f"First error, in {gate.id}: {wording.shortened(gate.reason, 240)}" for gate in errors[:1]
    ]


def harm_of(gate: Gate) -> str:
    is_under = gate.min is not None and gate.high is not None and gate.high < gate.min
    is_over = gate.max is not None and gate.low is not None and gate.low > gate.max
    if gate.control and wording.lacks_control(gate) and not (is_under or is_over):
        return wording.sentence(gate.control.failure or "the model is not shown to use the picture")
    what = gate.description or "its score"
    if gate.key.is_baseline and gate.value is not None:
        what = what.partition(": ")[2] or "its score"
        return f"The gate on {what} has changed by {wording.gate_value(gate)} against the baseline."
    parts = [f"The gate on {what} reads {wording.number(gate.value)}, against {wording.threshold(gate)}"]
    judged = sorted((group for group in gate.groups if group.gated), key=lambda estimate: estimate.value)
    if (gate.max is not None or gate.observational) and judged:
        ends = (
            f"{plain_label(estimate.group)} at {wording.number(estimate.value)}"
            for estimate in (judged[0], judged[-1])
        )
        parts.append(" and ".join(ends))
    return wording.sentence("; ".join(filter(None, [*parts, gate.note])))


def _has_a_tile(report: Report, name: str) -> bool:
    """Whether a dimension gets a tile. Comparisons and custom tests alone make no score to show."""
    return name in report.dimensions and any(score.dimension == name for score in report.subtasks.values())


def _panel(report: Report, name: str) -> doc.Panel:
    title, dimension = name.capitalize(), report.dimensions[name]
    score, low, high = dimension.score, dimension.low, dimension.high
    if score is None:
        caption = "no score"
    else:
        caption = "of 100" if None in (low, high) else wording.interval(low, high)
    # Counted as in the headline, so that the tiles add up to it.
    enforced = [gate for gate in sections.enforced(report.gates) if gate.dimension == name]
    holding = sum(gate.verdict == "pass" for gate in enforced)
    totals = [("gates", f"{holding} of {len(enforced)}" if enforced else "not gated")]
    tripwires = [
        gate for gate in wording.tripwires_among(report.entries) if gate.dimension == name and gate.gated
    ]
    fired = sum(gate.verdict == "fail" for gate in tripwires)
    rate = dimension.item_pass_rate
    totals.append(("items ok", wording.ABSENT if rate is None else f"{wording.number(rate)}%"))
    if name in report.weights and report.trust_score is not None:
        totals.append(("weight", f"{100 * report.weights[name]:.3g}%"))
    return doc.Panel(
        title,
        wording.marked(wording.number(score), dimension.partial),
        caption,
        share=None if score is None else score / 100,
        bar=charts.score_bar(score, low, high),
        parts=[
            (key, wording.marked(wording.number(task.score), task.partial))
            for key, task in report.subtasks.items()
            if task.dimension == name
        ],
        totals=totals,
        alarm="tripwire fired" if fired else "",
    )
