"""One run of one model: the path that all three doors take."""

import datetime
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TextIO

from pytest_trust.errors import UsageError
from pytest_trust.models.protocol import Model, ModelInfo
from pytest_trust.models.replay.replies import StoredOutputs
from pytest_trust.models.resolve import open_model
from pytest_trust.models.store.answers import StoredModel
from pytest_trust.report.files import load_report
from pytest_trust.report.model import Report
from pytest_trust.run.answers import Answers
from pytest_trust.run.assemble import assemble
from pytest_trust.run.gating import baseline
from pytest_trust.run.gating.gatekeeper import Judge
from pytest_trust.run.gating.results import Result, failed
from pytest_trust.run.planning.cases import Case, Catalogue, open_subtasks, open_vision_task, specs_of
from pytest_trust.run.planning.checks import check_data
from pytest_trust.run.planning.plan import needed_requests
from pytest_trust.run.settings import Settings
from pytest_trust.tasks.catalog import SUITE_VERSION
from pytest_trust.tasks.gates import GateSpec, Task

# The share of the clusters at each early look, and the chance of a wrong end that it may spend.
EARLY_LOOKS = ((0.25, 0.005), (0.5, 0.005))


class Run:
    """Making one checks the settings and names the model. Nothing is loaded until `measure`."""

    def __init__(
        self,
        settings: Settings,
        *,
        tasks: Sequence[Task] | None = None,
        model: Model | None = None,
        earlier: Report | None = None,
        token: str | None = None,
        progress: TextIO | None = None,
    ) -> None:
        self.settings, self.token = settings, token or uuid.uuid4().hex
        self._started, self._clock = datetime.datetime.now(datetime.timezone.utc), time.monotonic()
        self.baseline = earlier or _load_baseline(settings)
        if tasks is None and settings.task:
            tasks = [open_vision_task(settings)]
        if model is None:
            opener = getattr(tasks[0], "open_model", open_model) if tasks else open_model
            model = opener(settings.model, settings.model_options)
        self.model: Model = model
        if tasks is None:
            tasks = open_subtasks(settings, getattr(model, "has", lambda request_id: True))
        self.catalogue = Catalogue(settings, tasks)
        self.catalogue.check_policy()
        self._device = settings.model_options.device
        self.answers = Answers(
            lambda: StoredModel(self.model, settings.cache_folder, run_token=self.token), progress
        )
        self._judge = Judge(settings.policy, self.answers.replies)
        self._data: dict[str, Mapping[str, Any]] = {}  # by task
        self._selected: list[Case] = []
        self._own: dict[str, Result] = {}

    def prepare(self, selected: Sequence[Case]) -> None:
        """Checks everything that the selected cases need, before the model loads."""
        self._selected = list(selected)
        self._data = check_data(self.catalogue, selected, pictures=self.model.info.backend != "outputs")
        if self.baseline:
            tables = {table: info for data in self._data.values() for table, info in data.items()}
            _require_same(self.settings, baseline.data_differences(self.baseline, tables))
        if isinstance(self.model, StoredOutputs):
            self._join(self.model)

    def _join(self, outputs: StoredOutputs) -> None:
        requests = needed_requests(specs_of(self._selected))
        outputs.expect(requests)
        if not all(outputs.has(request.id) for request in requests):
            # An export lists equal requests once, perhaps under the id of a gate that is not selected now.
            tables = {table for data in self._data.values() for table in data}
            others = [case for table in tables for case in self.catalogue.cases_of(table)]
            with suppress(UsageError):  # about ids that this run does not use
                outputs.expect(needed_requests(specs_of(others)))

    def measure(self, cases: Sequence[Case]) -> None:
        """Asks the model all that these cases need, in one plan."""
        for share, alpha in EARLY_LOOKS if self.settings.early_stop else ():
            undecided = list(filter(self._may_stop_early, self._unmeasured(cases)))
            self.answers.fetch(needed_requests(undecided, share))
            for spec in undecided:
                result = self._judge.judge(spec, share, alpha)
                if result.gate.verdict in ("pass", "fail"):
                    self._own[spec.id] = replace(result, gate=replace(result.gate, stopped_at=share))
        specs = self._unmeasured(cases)
        self.answers.fetch(needed_requests(specs))
        for spec in specs:
            self._own[spec.id] = self._judge.judge(spec)

    def _unmeasured(self, cases: Sequence[Case]) -> list[GateSpec]:
        return [spec for spec in specs_of(cases) if spec.id not in self._own]

    def _may_stop_early(self, spec: GateSpec) -> bool:
        """A comparison needs every item, and a part of the subjects would leave small groups ungated."""
        compared = any(case.against_baseline and case.spec is spec for case in self._selected)
        limit = self.settings.policy.terms(spec.id, spec.threshold).threshold.limit
        return limit is not None and not compared and not spec.observational

    def result(self, case: Case) -> Result:
        if case.spec is None:
            return failed(case.id, case.task, case.dimension, str(case.problem))
        self.measure([case])
        result, policy = self._own[case.spec.id], self.settings.policy
        if case.against_baseline and self.baseline:
            comparisons = sum(
                each.against_baseline and policy.baseline_terms(each.id).gated for each in self._selected
            )
            result = baseline.compare(
                self.baseline,
                result,
                case.spec.statistic,
                policy.baseline_terms(case.id),
                comparisons=comparisons,
                warn=policy.warn_if_inconclusive,
            )
        return replace(result, data=self._data[case.task])

    def move_to(self, device: str) -> None:
        """Makes this process the replica of local weights on that device."""
        if device != self._device:
            self.answers.close(finished=False)
            self._device = device
            self.model = open_model(self.settings.model, replace(self.settings.model_options, device=device))

    def report(
        self,
        results: Sequence[Result],
        counts: Mapping[str, int] | None = None,
        model: ModelInfo | None = None,
    ) -> Report:
        """`counts` and `model` come from the workers, where there are any."""
        timing = {
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 1),
        }
        return assemble(
            self.settings,
            model or self.model.info,
            results,
            {**timing, **(counts or self.answers.counts)},
            self.baseline,
        )

    def complete(self, selected: Sequence[Case]) -> Report:
        """The whole path at once, for the doors that are not pytest."""
        finished = False
        try:
            self.prepare(selected)
            self.measure(selected)
            report = self.report([self.result(case) for case in selected])
            finished = True
        finally:
            self.answers.close(finished=finished)
        return report


def run(settings: Settings, *, task: Task | None = None, model: Model | None = None) -> Report:
    """Measures every gate of `task`, or of the settings."""
    session = Run(settings, tasks=[task] if task else None, model=model)
    return session.complete(session.catalogue.cases)


def _load_baseline(settings: Settings) -> Report | None:
    if settings.baseline is None:
        return None
    earlier = load_report(settings.baseline, need_observations=True)
    differences = baseline.setting_differences(
        earlier, suite_version=SUITE_VERSION, seed=settings.seed, lang=settings.lang
    )
    _require_same(settings, differences)
    return earlier


def _require_same(settings: Settings, differences: Sequence[str]) -> None:
    if differences:
        raise UsageError(
            f"the baseline {settings.baseline} cannot be compared with this run: " + "; ".join(differences)
        )
