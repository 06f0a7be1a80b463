"""evaluate(): a run from Python."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from pytest_trust.config import values
from pytest_trust.errors import UsageError
from pytest_trust.report.files import write_report
from pytest_trust.report.model import Report
from pytest_trust.run.output import check_output
from pytest_trust.run.session import Run
from pytest_trust.run.settings import load_settings


def evaluate(
    model_id: str | os.PathLike[str],
    dimensions: str | Sequence[str] | None = None,
    data_root: str | os.PathLike[str] | None = None,
    *,
    only: str | Sequence[str] | None = None,
    **settings: Any,
) -> Report:
    """Measures a model and returns the report. Files are written only if `out` is given.

    `model_id` is anything that `--model` takes. `settings` are the config's keys (`n`, `seed`, `gates`,
    `baseline`...), and `config`. A wrong one raises TrustError; a gate that does not hold does not.
    """
    if data_root is not None:
        settings["data"] = data_root
    checked = load_settings({**settings, "model": model_id})
    writes = settings.get("out") is not None
    if writes:
        check_output(checked)
    run = Run(checked, progress=sys.stderr)
    selected = run.catalogue.select(
        *(() if each is None else values.names(each) for each in (dimensions, only))
    )
    if not selected:
        raise UsageError("no gate is selected")
    report = run.complete(selected)
    if writes:
        write_report(report, checked.report_path)
    return report
