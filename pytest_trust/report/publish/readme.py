"""Puts a report into a model's README: the card in its text, `model-index` results in its front matter.

Everything else stays as it was, byte for byte, and doing it twice changes nothing more.
"""

import re
from typing import Any

import yaml

from pytest_trust.errors import UsageError
from pytest_trust.report.content import sections, wording
from pytest_trust.report.content.card import brief_card
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Report
from pytest_trust.report.writers.markdown import to_markdown
from pytest_trust.tasks.registry import built_in
from pytest_trust.textfiles import within_nesting

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_INDEX = "model-index"
_OUR_DATASET = "pytest-trust"


def with_report(readme: str, report: Report, model_name: str) -> str:
    """Returns the README with the report in it. Raises UsageError if it cannot be changed safely."""
    mark = "\ufeff" if readme.startswith("\ufeff") else ""
    readme = readme.removeprefix(mark)
    newline = "\r\n" if readme.partition("\n")[0].endswith("\r") else "\n"
    match = _FRONT_MATTER.match(readme)
    if match:
        opening, metadata = readme[: match.start(1)], match[1]
        closing, text = readme[match.end(1) : match.end()], readme[match.end() :]
        closing += "" if closing.endswith("\n") else newline
    else:
        opening, metadata, closing, text = f"---{newline}", "", f"---{newline}", readme
    metadata = _with_results(metadata, report, model_name, newline)
    return mark + opening + metadata + closing + _with_card(text, report, newline)


def _task(report: Report) -> str:
    return str(report.settings.get("task") or "")


def _with_card(text: str, report: Report, newline: str) -> str:
    """Adds or replaces the card. Each vision task has its own section, so the others stay."""
    name = " ".join(filter(None, ["pytest-trust", re.sub(r"\W", "_", _task(report))]))
    start, end = f"<!-- {name}: start -->", f"<!-- {name}: end -->"
    section = f"{start}\n\n{to_markdown(brief_card(report), level=2)}\n{end}".replace("\n", newline)
    if start not in text and end not in text:
        gap = newline if not text or text.endswith("\n") else newline * 2
        return text + gap + section + newline
    if text.count(start) != 1 or text.count(end) != 1 or text.index(end) < text.index(start):
        raise UsageError(f"the README must have {start} and then {end} once each, or neither")
    return text[: text.index(start)] + section + text[text.index(end) + len(end) :]


def _with_results(metadata: str, report: Report, model_name: str, newline: str) -> str:
    before = _parsed(metadata)
    index = _merged(before.get(_INDEX) or [{"name": printable(model_name)}], _result(report))
    if index == before.get(_INDEX):
        return metadata
    block = yaml.safe_dump(
        {_INDEX: index}, sort_keys=False, allow_unicode=True, width=1000, line_break=newline
    )
    start, end = _extent_of_index(metadata)
    changed = metadata[:start] + block + metadata[end:]
    try:
        intact = yaml.safe_load(changed) == {**before, _INDEX: index}
    except yaml.YAMLError:
        intact = False
    if not intact:
        raise UsageError(
            f"cannot add {_INDEX} to the README's front matter: write it one key a line, unindented"
        )
    return changed


def _parsed(metadata: str) -> dict[str, Any]:
    try:
        content = within_nesting(yaml.safe_load, metadata) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"the README's front matter is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise UsageError("the README's front matter is not a mapping of keys to values")
    return content


def _extent_of_index(metadata: str) -> tuple[int, int]:
    """Returns the span of `model-index`, without the comments after it, or the text's end if it is absent."""
    root = yaml.compose(metadata, yaml.SafeLoader)
    keys = [key for key, _ in root.value] if isinstance(root, yaml.MappingNode) else []
    starts = [key.start_mark.index for key in keys] + [len(metadata)]
    for position, key in enumerate(keys):
        if key.value == _INDEX:
            lines = metadata[starts[position] : starts[position + 1]].splitlines(keepends=True)
            while not lines[-1].strip() or lines[-1].startswith("#"):
                lines.pop()
            return starts[position], starts[position] + sum(map(len, lines))
    return len(metadata), len(metadata)


def _merged(index: Any, result: dict[str, Any]) -> list[Any]:
    """Adds the result to the index, or replaces in place our earlier one for the same task."""

    def is_ours(other: Any) -> bool:
        dataset = other.get("dataset") if isinstance(other, dict) else None
        wanted = result["dataset"]
        return isinstance(dataset, dict) and all(
            dataset.get(key) == wanted[key] for key in ("type", "config")
        )

    first = index[0] if isinstance(index, list) else None
    if not isinstance(first, dict) or not isinstance(first.get("results") or [], list):
        raise UsageError(f"the README's {_INDEX} is not a list of models, each with a list of results")
    results = [result if is_ours(other) else other for other in first.get("results") or []]
    return [{**first, "results": results if result in results else [*results, result]}, *index[1:]]


def _result(report: Report) -> dict[str, Any]:
    """Returns the report as a `model-index` result. The format has no place for intervals or verdicts."""

    def figure(kind: str, name: str, value: float | None, partial: bool) -> tuple[str, str, float | None]:
        return (f"{kind}_partial", f"{name} (partial)", value) if partial else (kind, name, value)

    figures = [figure("trust_score", "Trust Score", report.trust_score, report.partial_score)]
    tasks = built_in().tasks
    partial = {tasks[name].dimension for name in built_in().left_out(report.subtasks)}
    figures += [
        (name, name.capitalize(), score.score)
        for name, score in report.dimensions.items()
        if name not in partial and not score.partial
    ]
    figures += [figure(name, name, score.score, score.partial) for name, score in report.subtasks.items()]
    if _task(report):
        # Without its control a small gap would read as fairness, and here nothing could say otherwise.
        sound = [
            gate
            for gate in wording.gates_among(report.gates)
            if not (gate.key.comparison or wording.lacks_control(gate))
        ]
        figures += [(gate.id, f"{gate.id}: {gate.description} ({gate.unit})", gate.value) for gate in sound]
    metrics = [
        {"type": printable(kind), "name": printable(name), "value": round(value, 3)}
        for kind, name, value in figures
        if value is not None
    ]
    if not metrics:
        raise UsageError("the report has no score, so there is nothing to publish")
    data = "; ".join(sections.data_lines(report)) + ("" if report.complete else " (incomplete run)")
    output = tasks[_task(report)].output if _task(report) in tasks else None
    return {
        "task": {"type": output.hub_task if output else "other" if _task(report) else "image-text-to-text"},
        "dataset": {
            "type": _OUR_DATASET,
            "name": printable(f"pytest-trust: {data}"),
            "config": printable(_task(report)) or "sub-tasks",
        },
        "metrics": metrics,
    }
