"""The [tool.trust.tasks.NAME] tables: tasks with no code, and changes to those that are declared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StrictBool

from pytest_trust.config import values
from pytest_trust.config.policy import Rule
from pytest_trust.config.values import (
    Location,
    Number,
    SampleSize,
    Text,
    TextOrFile,
    WholeNumber,
    expected,
    expecting,
    parsed_by,
    validate_keys,
)
from pytest_trust.errors import UsageError, about

CLASS_METRICS = ("precision", "recall", "f1")


def _limit(value: Any) -> float:
    limit = values.number(value)
    values.check_points("min", limit)
    return limit


def _metrics(value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise UsageError(expected("each metric with its min, as in { recall = 90 }", value))
    metric = values.one_of("metric", *CLASS_METRICS)
    return {metric(name.lower()): _limit(limit) for name, limit in value.items()}


_Tokens = Annotated[WholeNumber, Field(ge=1, le=100_000), expecting("a whole number from 1 to 100,000")]
_NamesOrEmpty = Annotated[tuple[str, ...], parsed_by(lambda given: values.names(given) if given else ())]
_Share = Annotated[Number, Field(ge=0, lt=1), expecting("a share from 0 to under 1, such as 0.05 for 5%")]
_Distance = Annotated[
    Number,
    Field(ge=0),
    expecting("a number from 0 up", "For 5% of the answer, set relative_tolerance = 0.05"),
]
_Repeats = Annotated[WholeNumber, Field(ge=1, le=100), expecting("a whole number from 1 to 100")]
_Positive = Annotated[Number, Field(gt=0), expecting("a number above 0")]


def _for(*scorers: str) -> Any:
    """Returns the field of a key that only these scorers take."""
    return field(default=None, metadata={"scorer": scorers})


@dataclass(frozen=True)
class TaskOptions:
    """The keys of one task's table. A key that is not set is None or empty."""

    dimension: Text = ""
    table: Text = ""
    n: SampleSize | None = None
    examples: Text = ""
    repeats: _Repeats | None = None
    temperature: _Positive | None = None
    latency: _Positive | None = None
    prompt: Text = ""
    system_prompt: TextOrFile = ""
    max_tokens: _Tokens | None = None
    scorer: Text = ""
    parser: Text = ""
    min: Annotated[float | None, parsed_by(_limit)] = None
    metrics: Annotated[Mapping[str, float], parsed_by(_metrics)] = field(default_factory=dict)
    positive: Annotated[str, parsed_by(lambda label: values.text(str(label).lower()))] = ""
    skip: _NamesOrEmpty | None = None
    about_people: StrictBool | None = None
    case_sensitive: StrictBool | None = _for("exact", "cer")
    tolerance: _Distance | None = _for("number")
    relative_tolerance: _Share | None = _for("number")
    require_unit: StrictBool | None = _for("number")
    day_first: StrictBool | None = _for("date")
    threshold: _Share | None = _for("anls", "box")
    coordinates: Text | None = _for("box")
    allow_extra_fields: StrictBool | None = _for("json", "tool")
    any_order: StrictBool | None = _for("json", "tool")
    schema: Location | dict[str, Any] | None = _for("json")
    extract: Text | None = _for("regex")
    rubric: Text | None = _for("judge")
    show_picture: StrictBool | None = _for("judge")
    test_judge: StrictBool | None = _for("judge")

    @property
    def scorer_options(self) -> dict[str, Any]:
        return {name: value for name in _SCORER_OF if (value := getattr(self, name)) is not None}


_SCORER_OF = {key.name: key.metadata["scorer"] for key in fields(TaskOptions) if key.metadata}


@dataclass(frozen=True)
class TaskSettings(TaskOptions):
    own: Mapping[str, Any] = field(default_factory=dict)  # values of the keys in `Task.options`


def read_tasks(
    tables: Mapping[str, Any], base: Path, own_keys: Mapping[str, Mapping[str, values.Check]]
) -> dict[str, TaskSettings]:
    tasks = {}
    for name, table in tables.items():
        with about(f"tasks.{name}"):
            usual, own = values.table(table), {}
            for key, check in own_keys.get(name, {}).items():
                if key in usual:
                    with about(key):
                        own[key] = check(usual.pop(key))
            tasks[name] = options = TaskSettings(**validate_keys(TaskOptions, usual, base), own=own)
            for key in options.scorer_options:
                if options.scorer not in _SCORER_OF[key]:
                    scorers = " or ".join(f'"{scorer}"' for scorer in _SCORER_OF[key])
                    raise UsageError(f"{key} would change nothing: it is for scorer = {scorers}.")
            if options.temperature and (options.repeats or 1) < 2:
                raise UsageError("temperature would change nothing: it is for repeats of 2 or more.")
    return tasks


def with_task_limits(rules: Mapping[str, Rule], tasks: Mapping[str, TaskOptions]) -> dict[str, Rule]:
    """Returns the rules with each task's `min` and `metrics` added, which are shorthand for rules."""
    limits = {name: task.min for name, task in tasks.items() if task.min is not None}
    for name, task in tasks.items():
        limits |= {f"{name}/{metric}": limit for metric, limit in task.metrics.items()}
    merged = dict(rules)
    for pattern, limit in limits.items():
        rule = rules.get(pattern, Rule())
        if "min" in rule.limits:
            raise UsageError(f'the min of "{pattern}" is set twice: under `tasks` and under `gates`')
        merged[pattern] = replace(rule, limits={**rule.limits, "min": limit})
    return merged
