"""A run's settings: the flags over the config over the defaults, all checked."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pytest_trust.config import credentials, values
from pytest_trust.config.files import find_config, read_config
from pytest_trust.config.options import DEFAULT_N, FLAGS_ONLY
from pytest_trust.config.policy import Policy
from pytest_trust.config.schema import Options, VisionOptions, read_options
from pytest_trust.config.tasks import TaskSettings, read_tasks, with_task_limits
from pytest_trust.config.values import validate_keys
from pytest_trust.data.language import load_language
from pytest_trust.data.tables.cells import column_key
from pytest_trust.data.tables.shards import splits_in
from pytest_trust.errors import UsageError, about
from pytest_trust.keys import BASELINE, SAME_AS, GateKey
from pytest_trust.models.store.answers import default_folder
from pytest_trust.report.folder import report_in
from pytest_trust.report.model import plain
from pytest_trust.report.publish.trackers import TRACKERS
from pytest_trust.run.planning.configured import configure, text_of
from pytest_trust.tasks.declarations import Task
from pytest_trust.tasks.registry import Origin, Registry, built_in, load_registry


@dataclass(frozen=True)
class Settings(Options):
    """The validated options, and the values derived from them."""

    config_path: Path | None = None
    flagged: Collection[str] = ()  # the keys that a flag or an argument of evaluate() set
    flagged_args: Collection[str] = ()  # likewise, of model_args
    task_options: Mapping[str, TaskSettings] = field(default_factory=dict)
    registry: Registry = field(default_factory=built_in)
    one_table: bool = False  # --data named a table, and `data` is the folder that holds it

    @cached_property
    def policy(self) -> Policy:
        warn = self.inconclusive == "warn"
        with about(self.config_path or "gates"):
            rules = with_task_limits(self.gates, self.task_options)
        return Policy(rules, self.waivers, warn, self.baseline_strict, str(self.config_path or "gates"))

    @property
    def references(self) -> dict[str, Path]:
        """The reports to compare with, by the first part of their gates' ids."""
        return {kind: path for kind, path in ((BASELINE, self.baseline), (SAME_AS, self.same_as)) if path}

    @property
    def flags(self) -> list[str]:
        """The keys that flags set, with `model_args.NAME` for each --model-arg, and likewise the judge's."""
        judged = self.judge_args if "judge_args" in self.flagged else ()
        arguments = {"model_args": self.flagged_args, "judge_args": judged}
        return sorted([*self.flagged, *(f"{key}.{name}" for key in arguments for name in arguments[key])])

    @property
    def stops_early(self) -> bool:
        return self.early_stop or self.budget is not None

    @property
    def stops_at_a_failure(self) -> bool:
        return self.exitfirst and not self.report_only

    @property
    def asks_in_steps(self) -> bool:
        return self.stops_early or self.stops_at_a_failure

    @property
    def selection(self) -> tuple[str, ...]:
        """The tasks and gates that `only` selects, unless --task overrides it."""
        return () if "task" in self.flagged else self.only

    @property
    def report_path(self) -> Path:
        return report_in(self.out)

    @property
    def cache_folder(self) -> Path | None:
        return None if self.cache == "off" else Path(self.cache or default_folder())

    @property
    def shares(self) -> dict[str, float]:
        """Each dimension's share of the Trust Score. One with no configured weight weighs 1."""
        custom = self.weights if isinstance(self.weights, Mapping) else {}
        weights = {name: custom.get(name, 1.0) for name in self.registry.trust_dimensions}
        return {name: weight / sum(weights.values()) for name, weight in weights.items()}

    @property
    def times_replies(self) -> bool:
        return any(options.latency for options in self.task_options.values())

    def size_for(self, task: Task) -> int | None:
        """Returns how many items a family draws, or None for all."""
        n = (
            self.task_options.get(task.name, TaskSettings()).n
            or self.n
            or ("all" if task.output or any(table.observational for table in task.tables) else DEFAULT_N)
        )
        return n if isinstance(n, int) else None

    def vision_options(self) -> VisionOptions:
        table = dict(self.vision)
        with suppress(KeyError, ValueError):  # a back end that takes it says what is wrong with it
            table["threshold"] = float(self.model_args["threshold"])
        if self.metrics:
            # A metric that the config describes keeps its thresholds when a flag picks it.
            listed = table.get("metrics")
            described = (
                {name.upper(): entry for name, entry in listed.items()} if isinstance(listed, dict) else {}
            )
            table["metrics"] = {name.upper(): described.get(name.upper()) for name in self.metrics}
        return read_options(table, self.config_path.parent if self.config_path else Path.cwd())

    def recorded(self, ran: Sequence[Task]) -> dict[str, Any]:
        usual = replace(self, task_options={})  # a task's own n is in the config
        sizes = {usual.size_for(task) or "all" for task in ran} or {self.n or DEFAULT_N}
        only_vision = all(task.output for task in ran)
        kept = ("lang", "inconclusive", "min_subjects", "report_only", "early_stop", "baseline_strict")
        return {
            "n": sizes.pop() if len(sizes) == 1 else None,
            "weights": self.weights if isinstance(self.weights, str) else "custom",
            **{key: getattr(self, key) for key in kept},
            **{
                key: value
                for key in ("budget", "exitfirst", "adjust_for", "conditions", "about", "prices")
                if (value := plain(getattr(self, key)))
            },
            "task": (only_vision and ",".join(task.name for task in ran if not task.borrows)) or None,
            **({"train_data": [place.name for place in self.train_data]} if self.train_data else {}),
            "attributes": list(self.attributes),
            **({"system_prompt": self.system_prompt} if self.system_prompt and not only_vision else {}),
            **({"prompts": prompts} if (prompts := self._own_prompts(ran)) else {}),
        }

    def _own_prompts(self, ran: Sequence[Task]) -> dict[str, dict[str, Any]]:
        """Returns the prompt, system prompt and token limit that the config sets for each table."""
        used, prompts = {table.name for task in ran for table in task.tables}, {}
        for name, options in self.task_options.items():
            table = self.registry.tasks[name].tables[0].name
            if table in used and (asking := self.registry.asking.get(table)):
                custom = {
                    "prompt": options.prompt,
                    "system_prompt": asking.system_prompt,
                    "max_tokens": asking.max_tokens,
                    "examples": asking.examples and asking.examples.name,
                    "repeats": options.repeats,
                    "temperature": options.temperature,
                }
                prompts[table] = {key: value for key, value in custom.items() if value}
        return {table: custom for table, custom in prompts.items() if custom}


def _read_sources(
    overrides: Mapping[str, Any], cwd: Path, root: Path
) -> tuple[dict[str, Any], dict[str, Any], Path | None]:
    """Returns the validated flags, the validated config, and the config's path."""
    flags = validate_keys(Options, overrides, cwd)
    config = read_config(flags["config"]) if "config" in flags else find_config([cwd, root])
    with about(config.path):
        for key in config.values.keys() & FLAGS_ONLY:
            raise UsageError(f"{key} can only be given as a flag")
        configured = validate_keys(Options, config.values, config.path.parent if config.path else cwd)
    return flags, configured, config.path


def registry_here(config: str | None = None) -> Registry:
    """Returns the registry for the current folder, for commands that need no other setting."""
    _, configured, path = _read_sources({"config": config}, Path.cwd(), Path.cwd())
    return _load_tasks(configured, path)[0]


def _load_tasks(given: Mapping[str, Any], path: Path | None) -> tuple[Registry, dict[str, TaskSettings]]:
    """Loads the plugins and the configured tasks. `path` is the config that the tasks are from."""
    registry, place = load_registry(given.get("plugins", ())), (path or Path("config")).resolve()
    with about(path) if path else nullcontext():
        own_keys = {name: task.options for name, task in registry.tasks.items()}
        tasks = read_tasks(given.get("tasks", {}), place.parent, own_keys)
        configure(registry, tasks, Origin("config", place), given.get("lang", "en"), given.get("data"))
    return registry, tasks


def load_settings(
    overrides: Mapping[str, Any], *, cwd: Path | None = None, root: Path | None = None
) -> Settings:
    """Loads the settings. Paths are relative to the config, or in `overrides` to `cwd`. None is unset."""
    cwd = cwd or Path.cwd()
    flags, configured, path = _read_sources(overrides, cwd, root or cwd)
    merged = {"out": cwd / "trust-report", **configured, **flags}
    for key in ("model_args", "judge_args"):
        merged[key] = {**configured.get(key, {}), **flags.get(key, {})}
    # The config's API key must not go to a server that a flag names.
    for url, args in (("url", "model_args"), ("judge_url", "judge_args")):
        if configured.get(url) not in (None, merged.get(url)) and "key_env" not in flags.get(args, {}):
            merged[args].pop("key_env", None)
    credentials.learn(merged)
    for key in ("plugins", "train_data"):
        merged[key] = (*configured.get(key, ()), *flags.get(key, ()))
    crossings = ("*".join(map(column_key, name.split("*"))) for name in merged.get("attributes", ()))
    merged["attributes"] = tuple(dict.fromkeys(crossings))
    for key in ("adjust_for", "conditions"):
        merged[key] = tuple(dict.fromkeys(map(column_key, merged.get(key, ()))))
    if merged.get("weights") == "custom":
        if not isinstance(configured.get("weights"), dict):
            raise UsageError("weights: 'custom' needs a [tool.trust.weights] table in the config")
        merged["weights"] = configured["weights"]

    def in_key(key: str) -> AbstractContextManager[None]:
        return about(key if key in flags else f"{path}: {key}")

    with in_key("lang"):
        load_language(merged.get("lang", "en"))
    with in_key("system_prompt"):
        merged["system_prompt"] = text_of(merged.get("system_prompt", ""))
    if (data := merged.get("data")) and (data.is_file() or splits_in(data)):
        merged |= _with_one_table(merged, data)
    registry, task_options = _load_tasks(merged, None if "tasks" in flags else path)
    settings = Settings(
        **merged,
        config_path=path,
        flagged=set(flags),
        flagged_args=set(flags.get("model_args", ())),
        task_options=task_options,
        registry=registry,
    )
    _check_names(settings, in_key)
    if settings.data and not settings.data.is_dir():
        raise UsageError(f"the data folder {settings.data} does not exist. `trust-eval prepare` makes one.")
    if settings.n == "all" and not settings.data:
        raise UsageError("n: the starter set is generated and has no 'all'. Give a number.")
    if flags.get("baseline_strict") and not settings.baseline:
        raise UsageError("baseline_strict: there is no baseline to compare with")
    return settings


def _with_one_table(merged: Mapping[str, Any], table: Path) -> dict[str, Any]:
    """Gives a table that --data names to the one task that is meant, or else to a new one of its name."""
    tasks, stem = merged.get("tasks", {}), re.sub(r"[^\w-]+", "-", table.resolve().stem, flags=re.ASCII)
    own = [name for name in tasks if name not in built_in().tasks]
    if len(named := list(merged.get("task", ()))) == 1:
        name = named[0]
    elif stem in (*tasks, *built_in().tasks) or not own:
        name = stem if re.match(r"[A-Za-z].", stem) else f"data-{stem}"
    elif len(own) == 1:
        name = own[0]
    else:
        raise UsageError(f"{table} is one table. Say which task it is for with --task: {', '.join(own)}.")
    options = {**values.table(tasks.get(name, {})), "table": str(table.absolute())}
    kept = {other: tasks[other] for other in tasks if other not in own}
    return {"data": table.absolute().parent, "tasks": {**kept, name: options}, "one_table": True}


def _check_names(settings: Settings, in_key: Callable[[str], AbstractContextManager[None]]) -> None:
    registry = settings.registry
    with in_key("only"):
        for name in filter(None, (GateKey.parse(gate).task for gate in settings.only)):
            values.one_of("task", *registry.tasks)(registry.markers().get(name, name))
    with in_key("log"):
        for name in map(values.one_of("tracker", *TRACKERS), settings.log):
            if not find_spec(name):
                raise UsageError(f"{name} is not installed. Install pytest-trust with the extra [{name}].")
    with in_key("task"):
        for name in settings.task:
            values.one_of("task", *registry.tasks)(name)
    if isinstance(settings.weights, Mapping):
        with in_key("weights"):
            for name in settings.weights:
                values.one_of("dimension of the Trust Score", *registry.trust_dimensions)(name)
            if not any(settings.weights.get(name, 1) for name in registry.trust_dimensions):
                raise UsageError("at least one weight must be above 0")
