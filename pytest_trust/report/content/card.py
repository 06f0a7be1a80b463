"""The trust card: the verdict, the five dimensions and every gate."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from pytest_trust.data.sampling import group_by
from pytest_trust.report import document as doc
from pytest_trust.report.content import causes, charts, flips, limits, sections, wording
from pytest_trust.report.content.caveats import caveats
from pytest_trust.report.model import Gate, Report
from pytest_trust.tasks.registry import built_in

KIND = "Trust card"
_DISPARITIES_SHOWN = _PANELS_ABREAST = _HARMS_SHOWN = 5


def brief_card(report: Report, told: Collection[str] = ()) -> doc.Document:
    """Returns the card for Markdown and the terminal. It quotes only findings, so it can be published.

    `told` are the gates whose causes the reader has just been given.
    """
    blocks = opening(report, told)
    if changed := flips.summary(report.gates):
        blocks += [doc.Heading("What changed"), *changed]
    if wording.gates_among(report.gates):
        blocks += [doc.Heading("Gates"), sections.gate_table(report.gates, illustrated=False)]
    blocks += [
        *other_causes(report, told),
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


def opening(report: Report, told: Collection[str] = ()) -> list[doc.Block]:
    """Returns the top of the card: the verdict, the scores, the caveats and the waivers."""
    headline = sections.headline(report, report.entries) + sections.measured_on(report)
    fired = [gate for gate in report.gates if gate.blocks and gate.findings]
    blocks: list[doc.Block] = [
        doc.Banner(
            report.verdict,
            headline,
            [
                *flips.headlines(report.gates),
                *sections.harms(report.gates),
                *([causes.after_findings(fired)] if fired else []),
                *_blockers(report, told),
                *filter(None, [_trust_score(report)]),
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
        return f"Vision task {report.settings['task']}."
    if not report.dimensions.keys() >= {*built_in().trust_dimensions}:
        return ""
    if report.trust_score is None:
        unscored = [name for name in built_in().trust_dimensions if report.dimensions[name].score is None]
        lacking = f", and there is none for {wording.listed(unscored)}" if unscored else ""
        return f"No Trust Score: it needs a score for all five dimensions{lacking}."
    if any(gate.unfinished and gate.in_score for gate in report.gates):
        score = doc.Span(f"Trust Score so far {wording.number(report.trust_score)}", "strong")
        return (score, " of 100. It is a rough estimate from few items, since the run has not finished.")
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


def leading(report: Report, told: Collection[str] = ()) -> list[Gate]:
    """Returns the gates whose causes open the card: one of each task that failed, or has unclear replies."""
    blocking = [gate for gate in causes.troubled(report.gates) if gate.blocks and gate.id not in told]
    telling = [gate for gate in blocking if gate.verdict == "fail"]
    telling = telling or [gate for gate in blocking if gate.note and not gate.unfinished]
    return [gates[0] for gates in group_by(telling, lambda gate: gate.task or gate.id).values()][
        :_HARMS_SHOWN
    ]


def _blockers(report: Report, told: Collection[str]) -> Sequence[doc.Text]:
    firsts = leading(report, told)
    lines: list[doc.Text] = [
        (" ".join([*gate.patterns[:1], causes.cause(gate)]), " ", doc.Span(gate.id, "muted"))
        for gate in firsts
    ]
    others = [gate for gate in wording.gates_among(report.gates) if gate.blocks and gate not in firsts]
    if failed := [gate.id for gate in others if gate.verdict == "fail"]:
        lines.append(f"{'Also failed' if firsts else 'Failed'}: {wording.listed(failed)}.")
    if undecided := [gate.id for gate in others if gate.verdict == "inconclusive"]:
        lines.append(f"Not shown to hold: {wording.listed(undecided, limit=4)}.")
    errors = [gate for gate in report.gates if gate.verdict == "error" and gate.reason]
    return lines + [
        f"First error, in {gate.id}: {wording.shortened(gate.reason, 240)}" for gate in errors[:1]
    ]


def other_causes(report: Report, told: Collection[str] = ()) -> list[doc.Block]:
    return causes.section(report.gates, [*told, *(gate.id for gate in leading(report, told))])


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
    failed = sum(
        gate.verdict == "fail" and gate.blocks for gate in enforced
    )  # a score can be high all the same
    rate, so_far = dimension.item_pass_rate, any(gate.unfinished for gate in report.gates)
    totals.append(("items ok", wording.ABSENT if rate is None else f"{wording.number(rate)}%"))
    if name in report.weights and report.trust_score is not None:
        totals.append(("weight", f"{100 * report.weights[name]:.3g}%"))
    return doc.Panel(
        title,
        wording.marked(wording.number(score), dimension.partial and not so_far),
        f"so far, {caption}" if so_far and dimension.partial and score is not None else caption,
        share=None if score is None else score / 100,
        bar=charts.score_bar(score, low, high),
        parts=[
            (key, wording.marked(wording.number(task.score), task.partial and not so_far))
            for key, task in report.subtasks.items()
            if task.dimension == name
        ],
        totals=totals,
        alarm="tripwire fired" if fired else f"{wording.counted(failed, 'gate')} failed" * bool(failed),
    )
