"""The command line that runs a report's model again."""

import re
import shlex

from pytest_trust.report import document as doc
from pytest_trust.report.content import sections
from pytest_trust.report.model import FLAGS, Report

# The report says that these were given, and not their values, which may be private.
_UNRECORDED = (
    "config", "plugins", "url", "device", "judge", "judge_url", "train_data", "baseline", "same_as",
)  # fmt: skip


def command(report: Report, **changes: object) -> str:
    """Returns the report's own command with these flags changed. One that is empty is left out."""
    settings, given = report.settings, report.run.get(FLAGS, ())
    flags = {
        "model": "outputs:FILE" if report.model.get("backend") == "outputs" else report.model["name"],
        "data": "" if sections.uses_starter(report) and "data" not in given else "DATA",
        "only": "",
        **{key: settings.get(key) for key in ("task", "n")},
        "lang": settings.get("lang") != "en" and settings.get("lang"),
        "attributes": ",".join(settings.get("attributes") or ()),
        "system_prompt": settings.get("system_prompt"),
        "seed": report.seed,
        **{key: key.upper() for key in _UNRECORDED if key in given},
        **changes,
    }
    words = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items() if value]
    for key, _, name in (flag.partition(".") for flag in given if "." in flag):
        value = report.model.get("settings", {}).get(name) if key == "model_args" else None
        shown = value if isinstance(value, str | int) else "VALUE"
        words.append(f"--{key.removesuffix('_args')}-arg={name}={shown}")
    return shlex.join(["trust-eval", *words])


def to_be_typed(line: str) -> tuple[doc.Span, ...]:
    own = " Put your own values for the capitals." * bool(re.search(r"[=:][A-Z_]{3,}( |$)", line))
    return doc.Span(line, "code"), doc.Span(own, "aside")
