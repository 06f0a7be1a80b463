"""The bias report: a first page for any reader, then the gates, the groups and the method."""

from collections import defaultdict
from collections.abc import Sequence

from pytest_trust.report import document as doc
from pytest_trust.report.content import background, causes, sections, wording
from pytest_trust.report.content.breakdowns import breakdowns
from pytest_trust.report.content.caveats import caveats
from pytest_trust.report.content.group_plots import group_plot, grouped_gates
from pytest_trust.report.content.overview import overview
from pytest_trust.report.model import Disparity, Gate, Report
from pytest_trust.stats.groups import MATCHED
from pytest_trust.stats.statistic import UNJUDGED

_FINDINGS_SHOWN = 5
_FAILURES_SHOWN = 3
_PAIRS_SHOWN = 100
_HOW_TO_READ = (
    "A gate is one check with a limit, and holds only if the data shows that the limit is kept. "
    '"Inconclusive" means that the data was too little to tell. A figure that is "not gated" has no say '
    "in the verdict. A tripwire searches for a harm that an average hides, and can fail a model whose gates "
    "all hold. Points are percentage points. A black line in a chart is the range of likely values."
)


def has_bias_report(report: Report) -> bool:
    return any(gate.dimension == "fairness" or gate.observational for gate in report.entries)


def bias_report(report: Report) -> doc.Document:
    grouped = grouped_gates(report)
    gates = [
        gate
        for gate in report.entries
        if gate.dimension == "fairness"
        or gate in grouped
        or (gate.key.compares_attributes and not gate.key.comparison)
    ]
    blocks: list[doc.Block] = [
        _banner(report, gates),
        *overview(report, gates),
        doc.Heading("The largest disparities"),
        doc.Paragraph(doc.Span(_HOW_TO_READ, "muted")),
        doc.Bullets(_findings(report, gates)),
        *caveats(report, gates),
        doc.Heading("Purpose"),
        *background.purpose(report),
        *sections.waivers(gates),
        *background.data_and_attributes(report, gates),
        doc.Heading("Gates"),
        sections.gate_table(gates, illustrated=True),
        *causes.section(gates),
        *sections.tripwires(gates),
        *sections.adjusted_gaps(gates),
        *background.questions_and_answers(report, gates),
    ]
    if grouped:
        blocks.append(doc.Heading("Groups"))
        blocks += [block for gate in grouped for block in group_plot(report, gate)]
    blocks += [*breakdowns(report), *_significant_pairs(report), *_small_groups(report, grouped)]
    blocks += [doc.Heading("Method"), doc.Bullets(_method(report, gates))]
    blocks += [doc.Heading("Record"), sections.record(report, full=True), sections.signatures(report)]
    return doc.Document("Bias report", str(report.model["name"]), blocks, sections.footer(report))


def _banner(report: Report, gates: Sequence[Gate]) -> doc.Banner:
    """Returns the banner, with the whole run's verdict, so that no page says "pass" of a blocked release."""
    # A vision task also gates on noise or on plain accuracy, and failing there is no unfairness.
    mixed = report.settings.get("task") and not all(gate.attribute for gate in sections.enforced(gates))
    headline = sections.headline(report, gates, "gate" if mixed else "fairness gate")
    headline += sections.measured_on(report)
    lines: list[doc.Text] = []
    if others := [gate for gate in report.entries if gate not in gates]:
        lines.insert(
            0, f"The verdict is the whole run's. Outside this report, {sections.headline(report, others)}."
        )
    failed = [
        causes.what_it_did(gate)
        for gate in wording.gates_among(gates)
        if gate.blocks and gate.verdict == "fail"
    ]
    harms = [*sections.harms(gates, _FAILURES_SHOWN), *list(dict.fromkeys(failed))[:_FAILURES_SHOWN]]
    return doc.Banner(report.verdict, headline, [*harms, *lines])


def _findings(report: Report, gates: Sequence[Gate]) -> list[doc.Text]:
    by_id = {gate.id: gate for gate in gates}
    largest: dict[str, Disparity] = {}
    for pair in report.disparities:
        if pair.gate in by_id:
            largest.setdefault(pair.gate, pair)
    lines = [_disparity(by_id[name], pair) for name, pair in list(largest.items())[:_FINDINGS_SHOWN]]
    if len(largest) > _FINDINGS_SHOWN:
        more = wording.counted(len(largest) - _FINDINGS_SHOWN, "more gate")
        lines.append(f"Smaller ones, in {more}, are listed under Significant pairs.")
    gaps = [gate for gate in gates if gate.groups and gate.max is not None and gate.high is not None]
    if report.settings.get("task") and not any(gate.attribute for gate in report.gates):
        lines.append("None could be found, since the data has no groups to compare.")
    elif any(gate.findings for gate in gates):
        lines += [] if lines else ["The gates on whole groups show no significant gap."]
        lines.append("A tripwire has found a harm. The section Tripwires has the details.")
    elif not lines and any(gate.metrics.get(UNJUDGED) for gate in gates):
        lines.append(
            "The groups that are large enough do not differ significantly, but one cannot be judged."
        )
    elif not lines and gaps:
        widest = max(gaps, key=lambda gate: (gate.high or 0) / (gate.max or 1))
        lines.append(
            "No two groups differ significantly. That is not proof that they are treated alike: the data"
            f" leaves room for a gap of up to {_amount(widest.high, widest)} in {widest.id}, between groups"
            " that are large enough to judge."
        )
    elif not lines:
        lines.append("No disparity was found, and this run does not show that there is none.")
    lines += [_inconsistency(gate) for gate in gates if _is_inconsistent(gate)]
    unmeasured = [
        gate.id
        for gate in wording.gates_among(gates)
        if gate.value is None and (gate.gated or gate.attribute)
    ]
    return lines + (
        [f"No gap could be measured in {wording.listed(unmeasured, limit=4)}."] if unmeasured else []
    )


def _amount(value: float | None, gate: Gate) -> str:
    return f"{wording.number(value, wording.usual_digits(gate.unit))} {gate.unit}".strip()


def _disparity(gate: Gate, pair: Disparity) -> doc.Text:
    digits = wording.usual_digits(gate.unit)
    values = {group.group: wording.number(group.value, digits) for group in gate.groups}
    known = pair.worst in values and pair.best in values
    means = f" ({values[pair.worst]} against {values[pair.best]})" if known else ""
    worst, best = wording.group_name(gate, pair.worst), wording.group_name(gate, pair.best)
    attribute = gate.attribute.replace("_", " ").replace("*", " and ")
    measured = f", in {gate.scoring['scorer']}" if gate.scoring.get("scorer") else ""
    return (
        "The model does " if attribute in ("", MATCHED) else f"By {attribute}, the model does ",
        doc.Span(f"{_amount(pair.gap, gate)} worse for {worst}", "strong"),
        f" than for {best}{measured}{means}.",
        f" The limit is {gate.max:g}, and the result is " if gate.max is not None else " The result is ",
        sections.standing(gate),
        ". ",
        doc.Span(gate.id, "muted"),
    )


def _is_inconsistent(gate: Gate) -> bool:
    below = gate.value is not None and gate.min is not None and gate.value < gate.min
    return wording.is_consistency(gate) and bool(gate.groups) and below


def _inconsistency(gate: Gate) -> doc.Text:
    pair, unparsed = min(gate.groups, key=lambda group: group.value), gate.metrics.get("unparsed") or 0
    if 2 * unparsed >= (gate.min or 0) - pair.value:  # they alone could account for it
        return (
            f"{gate.id} does not hold, but {wording.number(unparsed)}% of its replies could not be "
            "read. That is no evidence of bias."
        )
    return (
        "On pictures matched in all but the group shown, the answers ",
        doc.Span(f"did not match in {wording.number(100 - pair.value)}%", "strong"),
        f" of {wording.counted(pair.n, 'set')} for {pair.group}, in {gate.id}.",
    )


def _significant_pairs(report: Report) -> list[doc.Block]:
    heading, count = doc.Heading("Significant pairs"), len(report.disparities)
    if not count:
        return [heading, doc.Paragraph("None.")]
    lead = f"{wording.counted(count, 'pair')}, largest gap first."
    lead += f" The first {_PAIRS_SHOWN} are shown; the CSV has all." if count > _PAIRS_SHOWN else ""
    return [heading, doc.Paragraph(lead), sections.disparity_table(report, report.disparities[:_PAIRS_SHOWN])]


def _small_groups(report: Report, gates: Sequence[Gate]) -> list[doc.Block]:
    sizes: defaultdict[str, dict[str, int]] = defaultdict(dict)
    # Equalized odds split each group in two, which is shown only where no other gate has the attribute.
    split = [gate for gate in gates if gate.statistic.get("name") == "EqualizedOdds"]
    whole = [gate for gate in gates if gate not in split]
    for gate in (*whole, *(gate for gate in split if gate.attribute not in {it.attribute for it in whole})):
        for group in gate.groups:
            if not group.gated:
                known, name = sizes[gate.attribute], wording.group_name(gate, group.group)
                known[name] = min(group.clusters, known.get(name, group.clusters))
    heading, noun = doc.Heading("Groups too small to judge"), sections.cluster_noun(report)
    if not sizes:
        return [heading, doc.Paragraph("None." if gates else "No groups were measured.")]
    lead = (
        f"These have fewer than {sections.min_subjects(report)} {noun}s in at least one gate, and take no"
        " part in it. One that looks far worse keeps its gate from passing. "
        f"No score is printed for fewer than {wording.FEWEST_SHOWN}."
    )
    rows = [
        [attribute, wording.listed([f"{name} ({size})" for name, size in groups.items()], limit=20)]
        for attribute, groups in sizes.items()
    ]
    table = doc.Grid([doc.Column("Attribute"), doc.Column(f"Groups ({noun}s)", 3.5)], rows)
    return [heading, doc.Paragraph(lead), table]


def _method(report: Report, gates: Sequence[Gate]) -> list[doc.Text]:
    if sections.cluster_noun(report) == "photograph":
        sample = "The data does not say who is who, so each photograph is one cluster."
    elif sections.cluster_noun(report) == "subject":
        sample = "People, not photographs, are the sample: all photographs of one subject are one cluster."
    else:
        sample = "Items that are not independent, such as the questions on one picture, count as one cluster."
    topics = {
        "The sample": f"{sample} Every interval allows for that. n counts rows, or matched sets.",
        "Gaps": "A gate's value is the largest difference between the means of two groups. Its interval is"
        " built from the intervals of all pairs, so it allows for the search for the largest.",
        "Verdicts": "A gate passes if its whole 95% interval is on the good side of the threshold, and fails"
        " if it is wholly on the bad side. Otherwise it is inconclusive. Thresholds are policy, not law.",
        "Significant pairs": "Every pair of groups that are large enough is tested, under one Bonferroni"
        " correction for the whole report; p and the pairs' intervals include it. Where no groups truly"
        " differ, about one report in twenty or fewer names a pair. A pair can be significant and within the"
        " threshold.",
        "Effect size": "The gap in standard deviations of the clusters' mean scores. It does not grow with"
        " the size of the sample.",
    }
    if any(map(wording.is_on_matched_sets, gates)):
        topics["Matched sets"] = (
            "The pictures of a set differ only in the group shown, and groups are compared within sets."
            " Consistency is the share of sets with the same answer, for the worst pair of groups: it catches"
            " opposite stereotypes, which cancel in a mean."
        )
    if any(gate.observational for gate in gates):
        topics["Observed groups"] = (
            "A row counts in every group that it belongs to, so groups can overlap. Scene, lighting, camera"
            " and other differences between groups are not allowed for in a gate."
        )
    if defined := [str(line) for notes in sections.data_notes(report) for line in notes.get("method", ())]:
        topics = {"What is measured": " ".join(defined), **topics}
    if any(gate.key.is_baseline for gate in gates):
        topics["Changes against the baseline"] = wording.BASELINE_RULE
    if wording.tripwires_among(gates):
        topics["Tripwires"] = (
            "One fires only on a harm that is beyond chance and beyond its margin. Together they raise a"
            " false alarm in at most one run in forty. One that is clear does not rule out a smaller harm."
        )
    if any(gate.control for gate in gates):
        topics["Controls"] = (
            "A model that ignores the picture, or finds nobody, treats all groups alike. So a gate counts"
            " only if its control shows that the model uses the picture."
        )
    return [(doc.Span(f"{topic}.", "strong"), f" {words}") for topic, words in topics.items()]
