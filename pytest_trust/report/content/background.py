"""What an auditor needs beside the figures: whose model it is, what the data is, and what was asked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_trust.data.groups import columns_in
from pytest_trust.data.sampling import group_by
from pytest_trust.data.tables.cells import column_key
from pytest_trust.report import document as doc
from pytest_trust.report.content import sections, wording
from pytest_trust.report.model import Gate, Report
from pytest_trust.stats.groups import MATCHED, rows_by_group
from pytest_trust.stats.observation import ASKED, Observation

_UNSTATED = doc.Span("Not stated.", "muted")
_UNKNOWN_SOURCE = (
    "Not stated. The labels may be annotators' impressions, and not what people said of themselves."
)
_MOST_QUESTIONS, _MOST_GROUPS, _MOST_ANSWERS = 12, 7, 3


def _about(report: Report) -> Mapping[str, Any]:
    about = report.settings.get("about")
    return about if isinstance(about, Mapping) else {}


def purpose(report: Report) -> list[doc.Block]:
    about = _about(report)
    thresholds = about.get("thresholds") or doc.Span(
        "No reason is stated. They are a policy, and no law.", "muted"
    )
    rows = [
        ("Owner", about.get("owner") or _UNSTATED),
        ("Intended use", about.get("intended_use") or _UNSTATED),
        ("Why these thresholds", thresholds),
    ]
    return [doc.Facts(rows)]


def data_and_attributes(report: Report, gates: Sequence[Gate]) -> list[doc.Block]:
    about, known = _about(report), sections.known_data_sets(report)
    stated = [about["data"]] if about.get("data") else []
    described = [*(entry["what"] for entry in known), *stated]
    rows: list[tuple[str, doc.Text]] = [("Data", line) for line in sections.data_lines(report)]
    rows.append(("What it is", " ".join(described) or _UNSTATED))
    for table, info in report.data.items():
        if (drawn := info.get("rows_drawn")) and drawn < info["rows"]:
            rows.append(("How much of it", f"A part: {drawn:,} of the {info['rows']:,} rows of {table}."))
    meanings = {name: text for entry in known for name, text in entry.get("attributes", {}).items()}
    meanings |= {column_key(name): text for name, text in about.get("attributes", {}).items()}
    otherwise = next((entry["others"] for entry in known if "others" in entry), _UNKNOWN_SOURCE)
    names = columns_in(
        [*(gate.attribute for gate in gates if gate.attribute), *report.settings.get("adjust_for", ())]
    )
    if any(map(wording.is_on_matched_sets, gates)):
        meanings.setdefault(MATCHED, "The one thing in which a matched set's pictures are meant to differ.")
    grid = doc.Grid(
        [doc.Column("Attribute", 1), doc.Column("What it means, and who reported it", 3.5)],
        [[name, meanings.get(name, otherwise)] for name in names],
    )
    return [doc.Heading("The data"), doc.Facts(rows), *([grid] if names else [])]


def _question(observation: Observation) -> str:
    if observation.matched_set:
        return observation.prompt.partition("\n")[0]
    return str(observation.details.get(ASKED, ""))


def _answers(observations: Sequence[Observation]) -> doc.Text:
    if len({observation.cluster for observation in observations}) < wording.FEWEST_SHOWN:
        return doc.Span("too few", "muted")
    said = Counter(
        "declined"
        if observation.status == "refused"
        else "unread"
        if observation.status == "unparsed"
        else observation.answer or "answered"
        for observation in observations
    )
    shares = [
        f"{wording.shortened(answer, 40)} {100 * count / len(observations):.0f}%"
        for answer, count in said.most_common(_MOST_ANSWERS)
    ]
    return wording.lines("\n".join(shares))


def _tables_of_answers(report: Report, gates: Sequence[Gate]) -> Iterator[doc.Block]:
    for (task, attribute), some in group_by(gates, lambda gate: (gate.task, gate.attribute)).items():
        asked = {
            observation.item: observation
            for series in dict.fromkeys(gate.series for gate in some if attribute)
            for observation in report.observations.get(series, ())
            if (observation.matched_set or observation.details) and _question(observation)
        }
        if not asked:
            continue
        questions = sorted(group_by(asked.values(), _question).items(), key=lambda pair: -len(pair[1]))
        sizes = rows_by_group(list(asked.values()), attribute)
        groups = sorted(
            sorted(sizes, key=lambda name: -len(sizes[name]))[:_MOST_GROUPS], key=wording.group_order
        )
        rows: list[list[doc.Cell]] = []
        for question, observations in questions[:_MOST_QUESTIONS]:
            members = rows_by_group(observations, attribute)
            cells = (_answers([observations[row] for row in members.get(name, ())]) for name in groups)
            rows.append([wording.shortened(question, 160), *cells])
        cut = len(questions) > _MOST_QUESTIONS or len(sizes) > _MOST_GROUPS
        remark = " (the commonest questions and groups)" if cut else ""
        yield doc.Heading(f"{task}, by {attribute}{remark}", level=3)
        yield doc.Grid([doc.Column("Question", 2), *map(doc.Column, groups)], rows, matrix=True)


def questions_and_answers(report: Report, gates: Sequence[Gate]) -> list[doc.Block]:
    tables = list(_tables_of_answers(report, wording.gates_among(gates)))
    lead = "Each cell has a group's commonest answers. The tables describe, and do not test."
    return (
        [doc.Heading("The questions, and the answers by group"), doc.Paragraph(lead), *tables]
        if tables
        else []
    )
