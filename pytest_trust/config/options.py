"""One table of options, for the flags of pytest and of trust-eval. The config has the same keys.

Every pytest run in the environment imports this, so it imports nothing heavy.
"""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Option:
    key: str
    metavar: str
    help: str
    kind: Literal["value", "switch", "repeated"] = "value"
    flag: str = ""  # where it is not the key

    @property
    def name(self) -> str:
        return self.flag or self.key.replace("_", "-")

    def argparse_keywords(self, prefix: str = "") -> dict[str, Any]:
        """With None as every default, so that a flag that was not given leaves the config's value."""
        keywords: dict[str, Any] = {"dest": prefix + self.key, "default": None, "help": self.help}
        if self.kind == "switch":
            return {**keywords, "action": "store_true"}
        return {
            **keywords,
            "metavar": self.metavar,
            "action": "append" if self.kind == "repeated" else "store",
        }


OPTIONS = (
    Option(
        "model", "MODEL", "an alias, a Hub id, a folder, vllm:ID, openai:NAME, file.py:name or outputs:PATH"
    ),
    Option("data", "DIR", "a data folder (default: the starter set)"),
    Option("n", "N", "items per family, or 'all' (default: 500; vision tasks: all)"),
    Option("seed", "SEED", "seed of the draw and of the starter set (default: 0)"),
    Option("device", "DEVICE", "default: cuda, else mps, else cpu"),
    Option(
        "weights", "WEIGHTS", "of the Trust Score: paper (default), uniform, custom, or fairness=2,privacy=1"
    ),
    Option("config", "FILE", "a TOML file of settings (default: [tool.trust] in pyproject.toml)"),
    Option("out", "PATH", "a folder for the report, or FILE.json (default: trust-report)"),
    Option("cache", "DIR", "the answer store's folder, or 'off' (default: your cache folder)"),
    Option("report_only", "", "gates that do not hold leave the exit code 0; errors still fail", "switch"),
    Option("baseline", "REPORT", "an earlier report, which this model must not be worse than"),
    Option("baseline_strict", "", "require proof that each drop is under its margin", "switch"),
    Option("early_stop", "", "stop each gate once it is decided", "switch"),
    Option("url", "URL", "the endpoint of an openai: model"),
    Option(
        "model_args", "K=V", "a setting of the model's back end; repeat for several", "repeated", "model-arg"
    ),
    Option("task", "TASK", "a vision task, whose gates replace the sub-tasks"),
    Option("metrics", "A,B", "the vision task's metrics (default: all of them)"),
    Option("attributes", "A,B", "columns to compare groups by; a*b is an intersection"),
    Option("lang", "CODE", "the language of the prompts and the replies (default: en)"),
)
