"""The Python entry point: runs an evaluation, and renders its card."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_trust.config import values
from pytest_trust.errors import UsageError, unknown_name
from pytest_trust.models.custom.code import LiveCode
from pytest_trust.models.custom.function import BATCH_METHOD
from pytest_trust.models.protocol import Model
from pytest_trust.models.store.features import Encodings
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


def evaluate(
    model_id: str | os.PathLike[str] | object,
    dimensions: str | Sequence[str] | None = None,
    data_root: str | os.PathLike[str] | None = None,
    *,
    only: str | Sequence[str] | None = None,
    **settings: Any,
) -> Report:
    """Measures a model and returns the report. Files are written only if `out` is given.

    `model_id` is anything that `--model` takes, the function, class or object itself, or a transformers
    model in memory as `(model, processor)`. `settings` are the config's keys (`n`, `seed`, `gates`,
    `baseline`...), and `config`. A wrong one raises TrustError; a gate that does not hold does not.
    """
    if data_root is not None:
        settings["data"] = data_root
    return measure(model_id, dimensions, only, settings)


@to_the_end()
def measure(
    model: Any,
    dimensions: str | Sequence[str] | None,
    only: str | Sequence[str] | None,
    settings: Mapping[str, Any],
    features: Encodings | None = None,
    finish: Callable[[Report], Report] = lambda report: report,
    *,
    as_baseline: bool = False,
) -> Report:
    """Does the work of `evaluate`. `features` serve a model in memory, and `finish` amends the report.

    With `as_baseline` it asks everything and has no baseline itself, whatever the config says.
    """
    share_the_cores()
    with ExitStack() as stack:
        live: LiveCode | Model | None = None
        name = model
        if is_a_pair := isinstance(model, tuple) and len(model) == 2:
            from pytest_trust.models.local import in_memory

            stack.enter_context(in_memory.undisturbed())
            name = in_memory.name_of(model[0])
        elif hasattr(model, "generation_config") and not hasattr(model, BATCH_METHOD):
            raise UsageError("a transformers model needs its processor: evaluate((model, processor)).")
        elif not isinstance(model, str | os.PathLike | None):
            live = LiveCode.of(model)
            name = live.name
        writes, overrides = settings.get("out") is not None, {**settings, "model": name}
        checked = stack.enter_context(claimed(overrides)) if writes else load_settings(overrides)
        if as_baseline:
            checked = replace(checked, baseline=None, budget=None, early_stop=False, exitfirst=False)
        if is_a_pair:
            for key in {"device", "url"} & {*checked.flagged}:
                raise UsageError(f"{key} would change nothing: a model in memory runs where it is.")
            features = features or stack.enter_context(closing(Encodings(checked.cache_folder, None, "")))
            live = in_memory.InMemoryModel(model[0], model[1], checked.model_args, features)
            stack.callback(live.close)
        dimensions, only = (() if arg is None else values.names(arg) for arg in (dimensions, only))
        only = only if only or dimensions else checked.selection
        run = Run(checked, named_in(only or dimensions, checked.registry), model=live, progress=sys.stderr)
        selected = run.catalogue.select(dimensions, only)
        if not selected:
            raise UsageError("no gate is selected")
        if is_a_pair and any(run.catalogue.tasks[check.task].task.output for check in selected if check.task):
            raise UsageError("a vision task takes a function of an image, and not (model, processor).")

        def save(report: Report) -> None:
            if writes:
                write_report(finish(report), checked.report_path)
            call_report_hooks(finish(report), report_hooks(checked))

        return finish(run.complete(selected, save))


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
