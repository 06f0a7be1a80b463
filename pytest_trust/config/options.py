"""Every option, once: its config key, its check, and the flag that pytest and trust-eval give it.

Every pytest run in the environment imports this, so it imports nothing heavy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

from pytest_trust.config import values
from pytest_trust.config.about import read_about
from pytest_trust.config.policy import Rule, Waiver, read_rules, read_waivers
from pytest_trust.config.values import Check, setting

DEFAULT_N = 500
DEFAULT_MIN_SUBJECTS = 50
# A model named in the config would turn every plain pytest run into a model run.
FLAGS_ONLY = ("model", "config")
FIXTURES = ("trust_model", "trust_gate")  # a test that uses one needs a model


def _flag(default: Any, check: Check, metavar: str, help: str, **more: Any) -> Any:
    return setting(default, check, metavar=metavar, help=help, **more)


# These say nothing about what is asked, so commands that load no model do not offer them.
_model_flag = partial(_flag, about_the_model=True)


def _switch(help: str) -> Any:
    return _model_flag(False, values.switch, "", help)


@dataclass(frozen=True)
class Options:
    model: str = _model_flag(
        "",
        values.text,
        "MODEL",
        "an alias, a Hub id, a folder, vllm:ID, openai:NAME, file.py:name or outputs:PATH",
    )
    data: Path | None = _flag(None, values.path, "DIR", "a data folder (default: the starter set)")
    n: int | str | None = _flag(
        None, values.sample_size, "N", f"items per family, or 'all' (default: {DEFAULT_N}; vision tasks: all)"
    )
    seed: int = _flag(
        0, values.whole_number(0), "SEED", "seed of the draw and of the starter set (default: 0)"
    )
    device: str | None = _model_flag(None, values.text, "DEVICE", "default: cuda, else mps, else cpu")
    weights: str | Mapping[str, float] = _model_flag(
        "paper",
        values.weights,
        "WEIGHTS",
        "of the Trust Score: paper (default), uniform, custom, or fairness=2,privacy=1",
    )
    config: Path | None = _flag(
        None, values.path, "FILE", "a TOML file of settings (default: [tool.trust] in pyproject.toml)"
    )
    out: Path = _model_flag(
        Path("trust-report"),
        values.path,
        "PATH",
        "a folder for the report, or FILE.json (default: trust-report)",
    )
    cache: Path | str | None = _model_flag(
        None,
        lambda value: value if value == "off" else values.path(value),
        "DIR",
        "the answer store's folder, or 'off' (default: your cache folder)",
    )
    report_only: bool = _switch("gates that do not hold leave the exit code 0; errors still fail")
    baseline: Path | None = _model_flag(
        None, values.path, "REPORT", "an earlier report, which this model must not be worse than"
    )
    baseline_strict: bool = _switch("require proof that each drop is under its margin")
    same_as: Path | None = _model_flag(
        None, values.path, "REPORT", "the report of the model that this one is a copy of, and must agree with"
    )
    early_stop: bool = _switch("stop each gate once it is decided")
    budget: float | None = _model_flag(
        None, values.seconds, "TIME", "decide as many gates as this much inference allows, such as 4m"
    )
    exitfirst: bool = _switch("stop at the first gate that is proven to fail; -x is short for it")
    timeout: int | None = _model_flag(
        None,
        values.whole_number(1),
        "SECONDS",
        "give up on a model that is silent for so long (default: never)",
    )
    url: str | None = _model_flag(None, values.text, "URL", "the endpoint of an openai: model")
    model_args: Mapping[str, str] = _model_flag(
        {}, values.pairs, "K=V", "a setting of the model's back end; repeat for several", flag="model-arg"
    )
    task: tuple[str, ...] = _flag((), values.names, "A,B", "the tasks to run, in place of the usual ones")
    metrics: tuple[str, ...] = _flag(
        (), values.names, "A,B", "a vision task's metrics (default: its usual ones)"
    )
    attributes: tuple[str, ...] = _flag(
        (), values.names, "A,B", "columns to compare groups by; a*b is an intersection"
    )
    adjust_for: tuple[str, ...] = _flag(
        (), values.names, "A,B", "also give each group gap with these columns held equal"
    )
    lang: str = _flag("en", values.text, "CODE", "the language of the prompts and the replies (default: en)")
    plugins: tuple[Path | str, ...] = _flag(
        (), values.code_places, "A,B", "Python files or modules that declare more tasks"
    )
    system_prompt: str | Path = _flag(
        "", values.text_or_file, "TEXT", "a system prompt for the model, or a file that holds one"
    )
    judge: str = _model_flag(
        "", values.text, "MODEL", 'the model that grades the replies of tasks with scorer = "judge"'
    )
    judge_url: str | None = _model_flag(None, values.text, "URL", "the endpoint of an openai: judge")
    judge_args: Mapping[str, str] = _model_flag(
        {}, values.pairs, "K=V", "a setting of the judge's back end; repeat for several", flag="judge-arg"
    )
    audit: Path | None = _model_flag(
        None, values.path, "FILE", "a sheet from `trust-eval audit`, with a person's labels"
    )
    only: tuple[str, ...] = setting((), values.names)
    tasks: Mapping[str, Any] = setting({}, values.table)
    min_subjects: int = setting(DEFAULT_MIN_SUBJECTS, values.whole_number(2))
    inconclusive: str = setting("fail", values.one_of("value", "fail", "warn"))
    gates: Mapping[str, Rule] = setting({}, read_rules)
    waivers: Mapping[str, Waiver] = setting({}, read_waivers)
    vision: Mapping[str, Any] = setting({}, values.table)
    about: Mapping[str, Any] = setting({}, read_about)


@dataclass(frozen=True)
class Flag:
    key: str
    name: str
    about_the_model: bool
    keywords: Mapping[str, Any]  # for argparse


def _as_flag(key: str, declared: Mapping[str, Any]) -> Flag:
    # With None as every default, a flag that was not given leaves the config's value.
    keywords = {"dest": f"trust_{key}", "default": None, "help": declared["help"], "action": "store_true"}
    if metavar := declared["metavar"]:
        keywords.update(metavar=metavar, action="append" if declared["check"] is values.pairs else "store")
    return Flag(key, declared.get("flag", key.replace("_", "-")), "about_the_model" in declared, keywords)


FLAGS = [_as_flag(each.name, each.metadata) for each in fields(Options) if "help" in each.metadata]
