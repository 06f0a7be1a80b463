"""Gates a model while a transformers `Trainer` trains it."""

import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list
from transformers import TrainerCallback

from pytest_trust.api import measure
from pytest_trust.errors import UsageError
from pytest_trust.models.store.features import Encodings
from pytest_trust.report.messages import describe_gate, printable
from pytest_trust.report.model import CHECKPOINTS_TRIED, STEP, Report
from pytest_trust.run.settings import load_settings

START = "start"
_NO_BASELINE: dict[str, Any] = {"baseline": None, "baseline_strict": None}


class TrustCallback(TrainerCallback):
    """Measures the model after each epoch, or `every` so many steps, and at the end.

    `settings` are those of `evaluate`, and a `budget` holds for each time. With `baseline="start"` the model
    is compared with itself before the training. With `stop`, training ends once it is proven worse than its
    baseline. The reports go into the folder `trust` in the trainer's `output_dir`, or into `out`.
    """

    def __init__(self, processor: Any = None, *, every: int = 0, stop: bool = True, **settings: Any) -> None:
        if not isinstance(every, int) or every < 0:
            raise UsageError(f"every must be a number of steps, not {every!r}")
        self._processor, self._every, self._stop = processor, every, stop
        self._out, self._settings = settings.pop("out", None), settings
        self._from_start = settings.get("baseline") == START
        self._features: Encodings | None = None
        self._tried = 0
        self.reports: dict[int, Report] = {}  # by step

    @property
    def passed(self) -> bool:
        """Whether the latest checkpoint that was trained has no gate that blocks."""
        return self._tried > 0 and not any(gate.blocks for gate in self.reports[max(self.reports)].gates)

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._processor = self._processor or given.get("processing_class")
        self._folder, self._tried, self.reports = Path(self._out or Path(args.output_dir, "trust")), 0, {}
        if self._processor is None:
            raise UsageError("TrustCallback needs the model's processor: TrustCallback(processor).")
        # A mistake in the settings shows now, and not an epoch later.
        usual = {key: value for key, value in self._settings.items() if key != "dimensions"}
        settings = load_settings({**usual, **_NO_BASELINE} if self._from_start else usual)
        self._features = Encodings(settings.cache_folder, None, "")
        if not self._from_start:
            return
        self._settings["baseline"] = self._folder / "step-0"
        if state.global_step and not self._settings["baseline"].is_dir():
            raise UsageError(
                f"training resumes, and its first report is not in {self._settings['baseline']}."
            )
        if state.is_world_process_zero and not state.global_step:
            self._measure(given["model"], 0, as_baseline=True)

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._every and state.global_step % self._every == 0:
            self._gate(state, control, given["model"])

    def on_epoch_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not self._every:
            self._gate(state, control, given["model"])

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # The trainer may have gone back to an earlier checkpoint, which is then the one to judge.
        self._gate(state, control, given["model"], again=args.load_best_model_at_end)
        if self._features:
            self._features.close()
        if self._tried > 1:
            warnings.warn(
                f"{self._tried} checkpoints were measured on the same items, so the best looks better than "
                "it is. If you pick one by these figures, gate it again on other items or another seed.",
                stacklevel=1,
            )

    def _gate(self, state: Any, control: Any, model: Any, *, again: bool = False) -> None:
        is_worse = [False]
        if state.is_world_process_zero and (again or state.global_step not in self.reports):
            self._tried += 1
            report = self._measure(model, state.global_step)
            blocking = [gate for gate in report.gates if gate.blocks]
            blocking.sort(key=lambda gate: (gate.verdict not in ("fail", "error"), not gate.flips))
            for gate in blocking[:3]:
                print(describe_gate(gate, report.observations.get(gate.listed_series, ())), file=sys.stderr)
            is_worse = [any(gate.key.is_baseline and gate.verdict == "fail" for gate in blocking)]
        if self._stop and broadcast_object_list(is_worse)[0]:
            control.should_training_stop = True

    def _measure(self, model: Any, step: int, *, as_baseline: bool = False) -> Report:
        def marked(report: Report) -> Report:
            return replace(report, run={**report.run, STEP: step, CHECKPOINTS_TRIED: self._tried})

        out = self._folder / f"step-{step}"
        settings = {**self._settings, **(_NO_BASELINE if as_baseline else {}), "out": out}
        dimensions, only = settings.pop("dimensions", None), settings.pop("only", None)
        pair = model, self._processor
        report = measure(pair, dimensions, only, settings, self._features, marked, as_baseline=as_baseline)
        print(printable(f"trust: step {step}: {report.verdict}. See {out / 'card.html'}"), file=sys.stderr)
        self.reports[step] = report
        return report
