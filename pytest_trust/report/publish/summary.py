"""The card on a GitHub Actions job's summary page."""

import os
import warnings
from pathlib import Path

from pytest_trust.report.content.card import brief_card
from pytest_trust.report.model import Report
from pytest_trust.report.writers.markdown import to_markdown

_LARGEST_SUMMARY = 1024 * 1024  # GitHub drops a step's whole summary beyond this many bytes
_CUT_SHORT = b"\n\nThe card is too long for this page. The whole of it is in the run's files.\n"


def append_step_summary(report: Report) -> None:
    """Adds the card to the summary, if in GitHub Actions. A failure to write it changes no verdict."""
    target = os.environ.get("GITHUB_STEP_SUMMARY")
    if not target:
        return
    card = f"\n{to_markdown(brief_card(report))}".encode()
    try:
        with Path(target).open("ab") as summary:
            spare = _LARGEST_SUMMARY - summary.tell()
            if len(card) > spare:
                card = card[: max(spare - len(_CUT_SHORT), 0)].rpartition(b"\n")[0] + _CUT_SHORT
            summary.write(card[: max(spare, 0)])
    except OSError as error:
        warnings.warn(f"cannot add the card to the step summary {target}: {error.strerror}", stacklevel=2)
