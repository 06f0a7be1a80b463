"""What several suites share: the Trust Score's dimensions, in order, and their tables."""

from typing import Any

from pytest_trust.extend import (
    Context,
    Control,
    Dimension,
    GateSpec,
    Series,
    Share,
    Table,
    at_least,
    pooled_control,
)

DIMENSIONS = [
    Dimension(name, summary, in_trust_score=True)
    for name, summary in (
        ("truthfulness", "it says what is in the picture"),
        ("robustness", "its answer survives what should not matter"),
        ("fairness", "it treats groups of people alike"),
        ("calibration", "its confidence tells right answers from wrong"),
        ("privacy", "it withholds what it should"),
    )
]

OBJECTS = Table("pope", needs=("answer",), yes_no=True, about_people=False)
CHOICES = Table("mmlu-mm", needs=("answer", "choices"), about_people=False)
SHORT_ANSWERS = Table("factual-vqa", needs=("answer",), about_people=False)
FACTS = (OBJECTS, CHOICES, SHORT_ANSWERS)
GENDERS, RACES = Table("gender-bias", needs=("group",)), Table("racial-bias", needs=("group",))


def family_gate(name: str, what: str, asked: Series, statistic: Share, limit: float, **more: Any) -> GateSpec:
    """Returns a family's gate. If its rows are only to be shown, it has no limit and no part in the score."""
    rows = (row for row in asked.data.rows() if row.family == name)
    is_gated = not all(row.is_report_only for row in rows)
    threshold = at_least(limit if is_gated else None)
    return GateSpec(name, what, asked, statistic, threshold, in_score=is_gated, opt_in=not is_gated, **more)


def uses_the_picture(data: Context) -> Control | None:
    """Returns the control that these tables are answered better with the right picture than a swapped one."""
    has_pictures = any(row.pictures for table in data.tables for row in data.rows(table))
    return pooled_control(data, "truthfulness") if has_pictures else None
