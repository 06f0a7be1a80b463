"""Where a run's files go."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_trust.report.files import write_report
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Report
from pytest_trust.report.publish.summary import append_step_summary
from pytest_trust.run.clearing import cleared
from pytest_trust.run.settings import Settings, load_settings


@contextmanager
def claimed(
    overrides: Mapping[str, Any], *, cwd: Path | None = None, root: Path | None = None
) -> Iterator[Settings]:
    """The settings of a run that writes files. However it ends, no earlier verdict stands in its place."""
    cwd = cwd or Path.cwd()
    with cleared(overrides, cwd, root or cwd):
        yield load_settings(overrides, cwd=cwd, root=root)


def publish_files(report: Report, settings: Settings) -> list[Path]:
    written = write_report(report, settings.report_path)
    append_step_summary(report)
    return written


def closing_lines(report: Report, written: Sequence[Path]) -> list[str]:
    counts = report.run
    requests = f"{counts['requests']:,} requests"
    if counts["asked"] or counts["reused"]:
        requests += f": {counts['asked']:,} asked, {counts['reused']:,} reused from the answer store"
    folder = written[0].parent
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    return [requests, printable(f"Written to {shown}: {', '.join(path.name for path in written)}")]
