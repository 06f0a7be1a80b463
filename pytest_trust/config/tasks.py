"""The [tool.trust.tasks.NAME] tables: tasks with no code, and changes to those that are declared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from pytest_trust.config import values
from pytest_trust.config.policy import Rule
from pytest_trust.config.values import setting
from pytest_trust.errors import UsageError, about

CLASS_METRICS = ("precision", "recall", "f1")
MOST_TOKENS = 100_000


def _limit(value: Any) -> float:
    values.check_points("min", values.number(value))
    return values.number(value)


def _metrics(value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise UsageError(f"expected each metric with its min, as in {{ recall = 90 }}, not {value!r}")
    metric = values.one_of("metric", *CLASS_METRICS)
    return {metric(name.lower()): _limit(limit) for name, limit in value.items()}


def _tokens(value: Any) -> int:
    if (tokens := values.whole_number(1)(value)) > MOST_TOKENS:
        raise UsageError(f"{tokens:,} is over the limit of {MOST_TOKENS:,}")
    return tokens


def _distance(value: Any) -> float:
    if isinstance(value, str) and value.strip().endswith("%"):
        raise UsageError(
            f"expected a number, not {value!r}. For 5% of the answer, set relative_tolerance = 0.05"
        )
    if values.number(value) < 0:
        raise UsageError(f"expected a number from 0 up, not {value!r}")
    return values.number(value)


def _share(value: Any) -> float:
    if not 0 <= values.number(value) < 1:
        raise UsageError(f"expected a share from 0 to under 1, such as 0.05 for 5%, not {value!r}")
    return values.number(value)


def _for(scorer: str, check: values.Check) -> Any:
    return setting(None, check, scorer=scorer)


@dataclass(frozen=True)
class TaskOptions:
    """None, or empty, where a key is not given."""

    dimension: str = setting("", values.text)
    prompt: str = setting("", values.text)
    system_prompt: str | Path = setting("", values.text_or_file)
    max_tokens: int | None = setting(None, _tokens)
    scorer: str = setting("", values.text)
    parser: str = setting("", values.text)
    min: float | None = setting(None, _limit)
    metrics: Mapping[str, float] = setting({}, _metrics)
    positive: str = setting("", lambda value: values.text(str(value).lower()))
    skip: tuple[str, ...] | None = setting(None, lambda value: values.names(value) if value else ())
    about_people: bool | None = setting(None, values.switch)
    case_sensitive: bool | None = _for("exact", values.switch)
    tolerance: float | None = _for("number", _distance)
    relative_tolerance: float | None = _for("number", _share)
    require_unit: bool | None = _for("number", values.switch)
    day_first: bool | None = _for("date", values.switch)
    threshold: float | None = _for("anls", _share)
    allow_extra_fields: bool | None = _for("json", values.switch)
    extract: str | None = _for("regex", values.text)
    rubric: str | None = _for("judge", values.text)
    show_picture: bool | None = _for("judge", values.switch)
    test_judge: bool | None = _for("judge", values.switch)

    @property
    def scorer_options(self) -> dict[str, Any]:
        return {name: value for name in _SCORER_OF if (value := getattr(self, name)) is not None}


_SCORER_OF = {each.name: each.metadata["scorer"] for each in fields(TaskOptions) if "scorer" in each.metadata}


@dataclass(frozen=True)
class TaskSettings(TaskOptions):
    own: Mapping[str, Any] = field(default_factory=dict)  # by the keys that the task itself declares


def read_tasks(
    tables: Mapping[str, Any], base: Path, own_keys: Mapping[str, Mapping[str, values.Check]]
) -> dict[str, TaskSettings]:
    tasks = {}
    for name, table in tables.items():
        with about(f"tasks.{name}"):
            usual, own = values.table(table), dict[str, Any]()
            for key, check in own_keys.get(name, {}).items():
                with about(key):
                    own |= {key: check(usual[key])} if key in usual else {}
            usual = {key: value for key, value in usual.items() if key not in own}
            tasks[name] = options = TaskSettings(**values.checked(TaskOptions, usual, base), own=own)
            for key in options.scorer_options:
                if _SCORER_OF[key] != options.scorer:
                    raise UsageError(f'{key} would change nothing: it is for scorer = "{_SCORER_OF[key]}".')
    return tasks


def with_task_limits(rules: Mapping[str, Rule], tasks: Mapping[str, TaskOptions]) -> dict[str, Rule]:
    """A task's `min` and `metrics` are a short way to write rules."""
    limits = {name: each.min for name, each in tasks.items() if each.min is not None}
    for name, each in tasks.items():
        limits |= {f"{name}/{metric}": limit for metric, limit in each.metrics.items()}
    merged = dict(rules)
    for pattern, limit in limits.items():
        rule = rules.get(pattern, Rule())
        if "min" in rule.limits:
            raise UsageError(f'the min of "{pattern}" is set twice: under `tasks` and under `gates`')
        merged[pattern] = replace(rule, limits={**rule.limits, "min": limit})
    return merged
