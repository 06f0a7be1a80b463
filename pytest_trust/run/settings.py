"""A run's settings: the flags over the config over the defaults, all checked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_trust.config import values
from pytest_trust.config.files import Config, find_config, read_config
from pytest_trust.config.policy import Policy, read_rules, read_waivers
from pytest_trust.data.language import load_language
from pytest_trust.data.tables.cells import column_key
from pytest_trust.errors import UsageError, unknown_name
from pytest_trust.models.protocol import ModelOptions
from pytest_trust.models.store.answers import default_folder
from pytest_trust.report.model import DEFAULT_MIN_SUBJECTS, DIMENSIONS
from pytest_trust.vision.catalog import TASK_NAMES

DEFAULT_N = 500
CHECKS: dict[str, Callable[[Any], Any]] = {
    "model": values.text,
    "config": values.path,
    "data": values.path,
    "n": values.sample_size,
    "seed": values.whole_number(0),
    "device": values.text,
    "weights": values.weights,
    "out": values.path,
    "cache": lambda value: "off" if value == "off" else values.path(value),
    "report_only": values.switch,
    "baseline": values.path,
    "baseline_strict": values.switch,
    "early_stop": values.switch,
    "url": values.text,
    "model_args": values.pairs,
    "task": values.one_of("vision task", *TASK_NAMES),
    "metrics": values.names,
    "attributes": values.names,
    "lang": lambda value: load_language(values.text(value)).code,
    "min_subjects": values.whole_number(2),
    "inconclusive": values.one_of("value", "fail", "warn"),
    "gates": read_rules,
    "waivers": read_waivers,
    "vision": values.table,
}
# A model named in the config would turn every plain pytest run into a model run.
FLAGS_ONLY = ("model", "config")


@dataclass(frozen=True)
class Settings:
    model: str = ""
    model_options: ModelOptions = field(default_factory=ModelOptions)
    data: Path | None = None
    n: int | None = DEFAULT_N  # None: all
    seed: int = 0
    lang: str = "en"
    weights_name: str = "paper"
    weights: Mapping[str, float] = field(default_factory=lambda: _shares(dict.fromkeys(DIMENSIONS, 1.0)))
    report_path: Path = Path("trust-report/report.json")
    cache: Path | str | None = None  # a folder, "off", or None for the default
    report_only: bool = False
    baseline: Path | None = None
    early_stop: bool = False
    task: str = ""
    vision: Mapping[str, Any] = field(default_factory=dict)
    attributes: tuple[str, ...] = ()
    min_subjects: int = DEFAULT_MIN_SUBJECTS
    policy: Policy = field(default_factory=Policy)

    @property
    def cache_folder(self) -> Path | None:
        return None if self.cache == "off" else Path(self.cache or default_folder())

    def recorded(self) -> dict[str, Any]:
        return {
            "n": self.n or "all",
            "lang": self.lang,
            "weights": self.weights_name,
            "inconclusive": "warn" if self.policy.warn_if_inconclusive else "fail",
            "min_subjects": self.min_subjects,
            "report_only": self.report_only,
            "early_stop": self.early_stop,
            "baseline_strict": self.policy.strict,
            "task": self.task or None,
            "attributes": list(self.attributes),
        }


@contextmanager
def _about(where: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def _checked(given: Mapping[str, Any], known: Sequence[str], base: Path) -> dict[str, Any]:
    checked = {}
    for spelt, value in given.items():
        key = spelt.replace("-", "_")
        if key not in known:
            if key in FLAGS_ONLY:
                raise UsageError(f"{key} can only be given as a flag")
            raise unknown_name("key", spelt, known)
        if key in checked:
            raise UsageError(f"{key} is set twice")
        if value is not None:
            with _about(spelt):
                checked[key] = CHECKS[key](value)
            if isinstance(checked[key], Path):
                checked[key] = base / checked[key]
    return checked


def _shares(weights: Mapping[str, float]) -> dict[str, float]:
    return {dimension: weight / sum(weights.values()) for dimension, weight in weights.items()}


def _weights(chosen: str | dict[str, float], configured: object) -> tuple[str, dict[str, float]]:
    if chosen == "custom":
        if not isinstance(configured, dict):
            raise UsageError("weights: 'custom' needs a [tool.trust.weights] table in the config")
        chosen = configured
    if isinstance(chosen, dict):
        return "custom", _shares(chosen)
    return chosen, _shares(dict.fromkeys(DIMENSIONS, 1.0))


def load_settings(
    overrides: Mapping[str, Any], *, cwd: Path | None = None, root: Path | None = None
) -> Settings:
    """Paths in the config are relative to it, and those in `overrides` to `cwd`. None means "not given"."""
    cwd = cwd or Path.cwd()
    flags = _checked(overrides, list(CHECKS), cwd)
    config: Config = read_config(flags["config"]) if "config" in flags else find_config([cwd, root or cwd])
    base = config.path.parent if config.path else cwd
    with _about(str(config.path)):
        configured = _checked(config.values, [key for key in CHECKS if key not in FLAGS_ONLY], base)
    given = {**configured, **flags}
    n = given.get("n", "all" if "task" in given else DEFAULT_N)
    out = given.get("out", cwd / "trust-report")
    weights_name, weights = _weights(given.get("weights", "paper"), configured.get("weights"))
    vision = {**given.get("vision", {}), "base": base}
    if "metrics" in given:
        # A metric that the config describes keeps its thresholds when a flag picks it.
        described = vision.get("metrics")
        described = (
            {name.upper(): each for name, each in described.items()} if isinstance(described, dict) else {}
        )
        vision["metrics"] = {name: described.get(name.upper(), {}) for name in given["metrics"]}
    settings = Settings(
        model_options=ModelOptions(
            given.get("device"),
            given.get("url"),
            {**configured.get("model_args", {}), **flags.get("model_args", {})},
        ),
        n=None if n == "all" else n,
        weights_name=weights_name,
        weights=weights,
        report_path=out if out.suffix.lower() == ".json" else out / "report.json",
        vision=vision,
        attributes=tuple(
            dict.fromkeys("*".join(map(column_key, name.split("*"))) for name in given.get("attributes", ()))
        ),
        policy=Policy(
            rules=given.get("gates", {}),
            waivers=given.get("waivers", {}),
            warn_if_inconclusive=given.get("inconclusive") == "warn",
            strict=given.get("baseline_strict", False),
            origin=str(config.path or "gates"),
        ),
        **{key: given[key] for key in _TAKEN_AS_THEY_ARE if key in given},
    )
    _check_together(settings, flags)
    return settings


_TAKEN_AS_THEY_ARE = (
    "model", "data", "seed", "lang", "cache", "report_only", "baseline", "early_stop", "task", "min_subjects",
)  # fmt: skip


def _check_together(settings: Settings, flags: Mapping[str, Any]) -> None:
    if settings.data and not settings.data.is_dir():
        problem = "is a file, not a folder" if settings.data.exists() else "does not exist"
        raise UsageError(f"the data folder {settings.data} {problem}. `trust-eval prepare` makes one.")
    if settings.task and not settings.data:
        raise UsageError(
            f"{settings.task} needs a data folder. `trust-eval prepare --from fhibe-demo` makes a small one."
        )
    if settings.n is None and not settings.data:
        raise UsageError("n: the starter set is generated and has no 'all'. Give a number.")
    if "metrics" in flags and not settings.task:
        raise UsageError("metrics: only a vision task has metrics to choose, and none is named")
    if flags.get("baseline_strict") and not settings.baseline:
        raise UsageError("baseline_strict: there is no baseline to compare with")
