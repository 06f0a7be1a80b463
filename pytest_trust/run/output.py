"""Where a run's files go."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pytest_trust.data.subjects import short_hash
from pytest_trust.errors import UsageError
from pytest_trust.report.files import set_aside, write_report
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Report
from pytest_trust.report.publish.summary import append_step_summary
from pytest_trust.run.settings import Settings, load_settings, places


@contextmanager
def claimed(
    overrides: Mapping[str, Any], *, cwd: Path | None = None, root: Path | None = None
) -> Iterator[Settings]:
    """The settings of a run that writes files. However it ends, no earlier verdict stands in its place."""
    cwd = cwd or Path.cwd()
    try:
        settings = load_settings(overrides, cwd=cwd, root=root)
    except UsageError:
        with suppress(UsageError), _alone(where := places(overrides, cwd, root or cwd)):
            _clear_the_way(where)
        raise
    with _alone(settings):
        _clear_the_way(settings)
        yield settings


@contextmanager
def _alone(settings: Settings) -> Iterator[None]:
    """The lock lies elsewhere, so that the folder holds only the report, and need not exist yet."""
    name = short_hash(os.path.realpath(settings.report_path))
    lock = FileLock(Path(tempfile.gettempdir()) / f"pytest-trust-{name}.lock", timeout=0, mode=0o666)
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"another run is writing {settings.report_path}. "
            "Wait for it, or give this one a folder of its own with --out (pytest: --trust-out)."
        ) from None
    except (OSError, NotImplementedError):  # a place that takes no locks must not stop the run
        pass
    try:
        yield
    finally:
        lock.release()


def _clear_the_way(settings: Settings) -> None:
    """Fails before the inference, not after it."""
    path = settings.report_path
    own = (path.resolve(), path.resolve().parent if path.name == "report.json" else None)
    if any(each.resolve() in own for each in settings.references.values()):
        # Run twice, a worse model would be compared with itself and pass.
        raise UsageError(
            f"this run's report would overwrite the one that it is compared with, {path}. "
            "Copy that elsewhere, or give this run another --out."
        )
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write {path}: {nearest} is not a folder that it can be written to")
    set_aside(path)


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
