"""The Python entry point: runs an evaluation, and renders its card."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from pytest_trust.config import values
from pytest_trust.errors import UsageError, unknown_name
from pytest_trust.models.custom.code import LiveCode
from pytest_trust.report import formats
from pytest_trust.report.files import checked_report, load_report, write_report
from pytest_trust.report.model import Report
from pytest_trust.resources import share_the_cores
from pytest_trust.run.ending import to_the_end
from pytest_trust.run.output import call_report_hooks, claimed, report_hooks
from pytest_trust.run.planning.catalogue import named_in
from pytest_trust.run.session import Run
from pytest_trust.run.settings import load_settings
from pytest_trust.run.verifying import require_consistent


@to_the_end()
def evaluate(
    model_id: str | os.PathLike[str] | object,
    dimensions: str | Sequence[str] | None = None,
    data_root: str | os.PathLike[str] | None = None,
    *,
    only: str | Sequence[str] | None = None,
    **settings: Any,
) -> Report:
    """Measures a model and returns the report. Files are written only if `out` is given.

    `model_id` is anything that `--model` takes, or the function, class or object itself. `settings` are the
    config's keys (`n`, `seed`, `gates`, `baseline`...), and `config`. A wrong one raises TrustError; a gate
    that does not hold does not.
    """
    share_the_cores()
    if data_root is not None:
        settings["data"] = data_root
    live = None if isinstance(model_id, str | os.PathLike | None) else LiveCode.of(model_id)
    writes = settings.get("out") is not None
    overrides = {**settings, "model": live.name if live else model_id}
    with claimed(overrides) if writes else nullcontext(load_settings(overrides)) as checked:
        dimensions, only = (() if arg is None else values.names(arg) for arg in (dimensions, only))
        only = only if only or dimensions else checked.selection
        run = Run(checked, named_in(only or dimensions, checked.registry), model=live, progress=sys.stderr)
        selected = run.catalogue.select(dimensions, only)
        if not selected:
            raise UsageError("no gate is selected")

        def save(report: Report) -> None:
            if writes:
                write_report(report, checked.report_path)
            call_report_hooks(report, report_hooks(checked.registry))

        return run.complete(selected, save)


def render_card(report: Report | Mapping[str, Any] | str | Path, format: str = "md") -> str:
    """Returns the trust card as "md", "txt", "html", "csv" or "json".

    `report` is what `evaluate` returned, the content of a report.json, or the path of one or of its folder.
    """
    if format == "pdf":
        raise UsageError("a PDF is not text. Write one with: trust-eval card --in REPORT --out card.pdf")
    if format not in formats.TEXT_FORMATS:
        raise unknown_name("format", format, formats.TEXT_FORMATS)
    if isinstance(report, str | os.PathLike):
        report = require_consistent(load_report(report), report)
    elif not isinstance(report, Report):
        report = require_consistent(checked_report(report, "the argument of render_card"), "the report")
    return str(formats.card(report, format))
