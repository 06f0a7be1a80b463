"""One run of one model: the path that all three doors take."""

import datetime
import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TextIO, cast

from pytest_trust.config.policy import BASELINE, CONFIDENCE, CUSTOM, SAME_AS
from pytest_trust.errors import UsageError, about
from pytest_trust.models.own.code import UserCode
from pytest_trust.models.protocol import Model, ModelInfo, ModelOptions, Output, Replay, Request
from pytest_trust.models.resolve import Resolver
from pytest_trust.models.store.answers import StoredModel
from pytest_trust.report.files import load_report
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Report
from pytest_trust.run.answers import Answers
from pytest_trust.run.assemble import assemble
from pytest_trust.run.comparing import baseline, same_as
from pytest_trust.run.comparing.reference import Reference, setting_differences
from pytest_trust.run.comparing.tripwires import watch
from pytest_trust.run.gating.audit import Audit
from pytest_trust.run.gating.gatekeeper import Gatekeeper
from pytest_trust.run.gating.results import Result, failed
from pytest_trust.run.masking import Mask, secrets_of
from pytest_trust.run.planning.cases import Case, Catalogue, specs_of, terms_of
from pytest_trust.run.planning.checks import check_data, missing_tables
from pytest_trust.run.planning.choice import is_named, open_tasks
from pytest_trust.run.planning.plan import by_output, leading_probes, needed_requests, needed_series
from pytest_trust.run.planning.unused import meant_for_the_model
from pytest_trust.run.room import Room
from pytest_trust.run.settings import Settings
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.declarations import SUITE_VERSION
from pytest_trust.tasks.gates import JUDGE, GateSpec
from pytest_trust.tasks.tripwires import FALSE_ALARMS

# The share of the clusters at each early look, and the chance of a wrong end that it may spend.
EARLY_LOOKS = ((0.25, 0.005), (0.5, 0.005))


class Run:
    """Making one checks the settings and names the model. Nothing is loaded until `measure`."""

    def __init__(
        self,
        settings: Settings,
        named: Collection[str] = (),
        *,
        model: UserCode | Model | None = None,
        tasks: Sequence[Context] | None = None,
        earlier: Report | None = None,
        token: str | None = None,
        progress: TextIO | None = None,
    ) -> None:
        """`named` are the dimensions and tasks that the selection mentions."""
        self.settings, self.token = settings, token or uuid.uuid4().hex
        self._started, self._clock = datetime.datetime.now(datetime.timezone.utc), time.monotonic()
        self.references = {
            kind: _reference(settings, kind, earlier if kind == BASELINE else None)
            for kind in settings.references
        }
        self._options = ModelOptions(
            settings.device, settings.url, settings.model_args, meant=meant_for_the_model(settings, named)
        )
        self._given = model if model and not isinstance(model, UserCode) else None
        self._resolver = Resolver(
            model if isinstance(model, UserCode) else settings.model, settings.registry.backends.values()
        )
        self.answers, self._progress = Answers(self._open, progress), progress
        self.catalogue = Catalogue(
            settings, tasks or open_tasks(settings, named, self._replay), self._report_of(SAME_AS)
        )
        declared = [data.task for data in self.catalogue.tasks.values()]
        # Only for the tasks that are meant: a detector's settings would not suit a model that replies.
        self.outputs = [
            task.output for task in [each for each in declared if is_named(each, named)] or declared
        ]
        for output in self.outputs:
            self.answers.model(output)
        self.catalogue.check_policy()
        self._room = Room(self.answers)
        self._audit = Audit(settings.audit) if settings.audit else None
        self.gatekeeper = Gatekeeper(settings.policy, self.answers, self._audit)
        self._data: dict[str, Mapping[str, Any]] = {}  # by task
        self._selected: list[Case] = []
        self._own: dict[str, Result] = {}

    @property
    def mask(self) -> Mask:
        return self.gatekeeper.mask

    def _report_of(self, kind: str) -> Report | None:
        return self.references[kind].report if kind in self.references else None

    def _open(self, name: str, output: Output | None) -> StoredModel:
        settings = self.settings
        if name == JUDGE:
            if not settings.judge:
                raise UsageError(
                    'a selected task has scorer = "judge", and no judge is named. '
                    "Give --judge MODEL (pytest: --trust-judge), or set judge in the config."
                )
            options = ModelOptions(
                self._options.device, settings.judge_url, settings.judge_args, needs_pictures=False
            )
            with about("the judge, whose settings are --judge-url and --judge-arg"):
                model = Resolver(settings.judge, settings.registry.backends.values()).open(options)
        elif name:  # a scorer's own model takes none of the settings of the one under test
            model = Resolver(name, settings.registry.backends.values()).open(
                ModelOptions(self._options.device)
            )
        else:
            model = self._given or self._resolver.open(replace(self._options, output=output))
        return StoredModel(
            model, self.settings.cache_folder, run_token=self.token, timeout=self.settings.timeout
        )

    def _replay(self, output: Output | None) -> Replay | None:
        model = self.answers.model(output)
        return model if isinstance(model, Replay) else None

    @property
    def model_info(self) -> ModelInfo:
        return self.answers.model(self.outputs[0]).info

    def replica_devices(self) -> list[str] | None:
        return self._resolver.replica_devices(
            replace(self._options, output=next(filter(None, self.outputs), None))
        )

    def prepare(self, selected: Sequence[Case]) -> None:
        """Checks everything that the selected cases need, before the model loads."""
        self._selected = list(selected)
        self._data = check_data(self.catalogue, selected, pictures=not self._replay(self.outputs[0]))
        self.tell(missing_tables(selected))
        self._check_audit()
        self.gatekeeper.mask = Mask(secrets_of(self.catalogue.tasks[name] for name in self._data))
        for kind, reference in self.references.items():
            if self._data and not reference.serves(self._data):
                lacking = f"it has none of the selected tasks ({', '.join(self._data)})"
                # A task can be newer than the baseline. A copy cannot be shown the same without its original.
                reference.require_same([lacking] if kind == SAME_AS else [])
                self.tell(f"Nothing can be compared with the {reference.noun}: {lacking}.")
            reference.check_data({self.catalogue.tasks[name]: tables for name, tables in self._data.items()})
            self._data = {name: reference.moves.counted(tables) for name, tables in self._data.items()}
        for series in needed_series(specs_of(selected)):
            if series.scorer.model:
                self.answers.model(None, series.scorer.model)
        if self._replay(self.outputs[0]):
            for output, requests in by_output(needed_requests(specs_of(selected))).items():
                self._join(cast(Replay, self._replay(output)), requests)

    def _check_audit(self) -> None:
        """A config's sheet also serves other selections. A test's own gate is not known before it runs."""
        audited = self._audit.gates if self._audit and "audit" in self.settings.flagged else ()
        ids = {case.id for case in self._selected}
        if audited and not any(each in ids or each.startswith(f"{CUSTOM}/") for each in audited):
            raise UsageError(
                f"audit would change nothing: its gates, such as {audited[0]}, are not selected."
            )

    def tell(self, notice: str) -> None:
        if notice and self._progress:
            print(printable(notice, keep_lines=True), file=self._progress, flush=True)

    def _join(self, outputs: Replay, requests: Sequence[Request]) -> None:
        outputs.expect(requests)
        if not all(outputs.has(request.id) for request in requests):
            # An export lists equal requests once, perhaps under the id of a gate that is not selected now.
            tables = {table for data in self._data.values() for table in data}
            tasks = [
                name
                for name, data in self.catalogue.tasks.items()
                if {each.name for each in data.task.tables} <= tables
            ]
            others = [
                case
                for name in tasks
                if len(self.catalogue.tasks[name].task.tables) == 1
                for case in self.catalogue.cases_of(name)
            ]
            with suppress(UsageError):  # about ids that this run does not use
                outputs.expect(needed_requests(specs_of(others)))

    def measure(self, cases: Sequence[Case]) -> None:
        """Asks the model all that these cases need, in one plan."""
        for share, alpha in EARLY_LOOKS if self.settings.early_stop else ():
            undecided = list(filter(self._may_stop_early, self._unmeasured(cases)))
            self._fetch(undecided, share)
            for spec in undecided:
                if spec.tripwire:
                    # It stops only where it sees nothing, and fires only on all its items. So
                    # looking costs no alarm.
                    result, suspicious = self.gatekeeper.search(spec, self.alarm_share, share)
                    decided = result.gate.verdict == "pass" and bool(result.gate.reach) and not suspicious
                else:
                    result = self.gatekeeper.judge(spec, share, alpha)
                    decided = result.gate.verdict in ("pass", "fail")
                if decided:
                    self._own[spec.id] = replace(result, gate=replace(result.gate, stopped_at=share))
        specs = self._unmeasured(cases)
        self._fetch(specs)
        for spec in specs:
            self._own[spec.id] = (
                self.gatekeeper.search(spec, self.alarm_share)[0]
                if spec.tripwire
                else self.gatekeeper.judge(spec)
            )

    def _fetch(self, specs: Sequence[GateSpec], share: float = 1) -> None:
        shares = needed_series(specs, share).items()
        needed = {series: leading_probes(series, part) for series, part in shares}
        self._room.fetch(needed_requests(specs, share), needed)

    @property
    def alarm_share(self) -> float:
        own = sum(bool(spec.tripwire) for spec in specs_of(self._selected))
        return FALSE_ALARMS / max(own + sum(case.is_baseline_tripwire for case in self._selected), 1)

    def _unmeasured(self, cases: Sequence[Case]) -> list[GateSpec]:
        return [spec for spec in specs_of(cases) if spec.id not in self._own]

    def _may_stop_early(self, spec: GateSpec) -> bool:
        """Comparisons and audits need every item, and a part of the subjects leaves small groups ungated."""
        compared = any(case.comparison and case.spec is spec for case in self._selected)
        limit = terms_of(spec, self.settings.policy).threshold.limit
        audited = self._audit and spec.id in self._audit.gates
        return limit is not None and not compared and not audited and not spec.observational

    def result(self, case: Case) -> Result:
        if case.problem:
            return failed(case.id, case.task, case.dimension, str(case.problem))
        self.measure([case])
        specs = specs_of([case])
        results = [self._own[spec.id] for spec in specs]
        if case.is_baseline_tripwire:
            result = watch(case, self.references[BASELINE], results, self.catalogue, self.alarm_share)
        else:
            result = self.compared(results[0], specs[0], case.comparison) if case.comparison else results[0]
        return replace(self.mask.result(result), data=self._data.get(case.task, {}))

    def compared(self, result: Result, spec: GateSpec, comparison: str) -> Result:
        """The gate against the baseline, or against the model that this one is a copy of."""
        policy = self.settings.policy
        if comparison != BASELINE:
            original = self.references[SAME_AS]
            itself = same_as.is_the_same_model(original.report, self.model_info)
            return same_as.compare(
                original, result, spec, policy, drift=comparison == CONFIDENCE, itself=itself
            )
        comparisons = sum(
            each.comparison == BASELINE and policy.baseline_terms(each.id).gated for each in self._selected
        )
        terms = policy.baseline_terms(f"{BASELINE}/{spec.id}")
        return baseline.compare(
            self.references[BASELINE],
            result,
            spec,
            terms,
            comparisons=comparisons,
            warn=policy.warn_if_inconclusive,
        )

    def move_to(self, device: str) -> None:
        """Makes this process the replica of local weights on that device."""
        if device != self._options.device:
            self.answers.reopen()
            self._options = replace(self._options, device=device)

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
        run = {**timing, **(counts or self.answers.counts)}
        earlier, original = (
            each.model if each else None for each in map(self._report_of, (BASELINE, SAME_AS))
        )
        report = assemble(self.catalogue, model or self.model_info, results, run)
        return replace(report, baseline=earlier, same_as=original)

    def complete(self, selected: Sequence[Case], save: Callable[[Report], object] | None = None) -> Report:
        """The whole path at once, for the doors that are not pytest. If `save` fails, the answers stay."""
        finished = False
        try:
            self.prepare(selected)
            self.measure(selected)
            report = self.report([self.result(case) for case in selected])
            if save:
                save(report)
            finished = True
        finally:
            self.answers.close(finished=finished)
        return report


def _reference(settings: Settings, kind: str, report: Report | None) -> Reference:
    path, noun = settings.references[kind], "baseline" if kind == BASELINE else "original"
    reference = Reference(report or load_report(path, need_observations=True), str(path), noun)
    reference.require_same(
        setting_differences(
            reference.report, suite_version=SUITE_VERSION, seed=settings.seed, lang=settings.lang
        )
    )
    return reference
