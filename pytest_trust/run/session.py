"""One run of one model: the path that all three entry points take."""

import datetime
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TextIO, cast

from pytest_trust.errors import TrustError, UsageError
from pytest_trust.keys import BASELINE, CUSTOM, SAME_AS, GateKey
from pytest_trust.models.chat import answers_of
from pytest_trust.models.custom.code import UserCode
from pytest_trust.models.protocol import Model, ModelInfo, ModelOptions, Output, Replay, Request
from pytest_trust.models.resolve import Resolver
from pytest_trust.models.store.answers import StoredModel
from pytest_trust.models.timing import Answering
from pytest_trust.report.content.wording import duration
from pytest_trust.report.files import load_report
from pytest_trust.report.messages import one_line, printable
from pytest_trust.report.model import FLAGS, Gate, Report
from pytest_trust.run.answers import Answers
from pytest_trust.run.assemble import assemble, built
from pytest_trust.run.comparing.moved import drawn_before
from pytest_trust.run.comparing.reference import Reference, setting_differences
from pytest_trust.run.gating.audit import Audit
from pytest_trust.run.gating.check import Check, Result, failed, specs_of
from pytest_trust.run.gating.evaluator import Evaluator
from pytest_trust.run.gating.threshold import measure_gate
from pytest_trust.run.gating.tripwire import search
from pytest_trust.run.loading import join_outputs, open_helper
from pytest_trust.run.masking import Mask, secrets_of
from pytest_trust.run.planning.catalogue import Catalogue
from pytest_trust.run.planning.choice import is_named, open_tasks
from pytest_trust.run.planning.plan import (
    by_output,
    leading_probes,
    needed_requests,
    needed_series,
)
from pytest_trust.run.planning.validation import check_data, meant_for_the_model, missing_tables, trained_on
from pytest_trust.run.settings import Settings
from pytest_trust.run.stopping.schedule import Schedule, Steps, stops_of
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.declarations import SUITE_VERSION
from pytest_trust.tasks.gates import FALSE_ALARMS, GateSpec, Series


class Run:
    """One run. Creating it checks the settings and resolves the model, which loads only in `measure`."""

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
            kind: self._reference(kind, earlier if kind == BASELINE else None) for kind in settings.references
        }
        self._options = ModelOptions(
            settings.device,
            settings.url,
            settings.model_args,
            meant=meant_for_the_model(settings, named),
            cache=settings.cache_folder,
            threshold=settings.vision.get("threshold"),
            tell=lambda notice: self.tell(f"trust: {notice}"),
        )
        self._given = model if model and not isinstance(model, UserCode) else None
        self._resolver = Resolver(
            model if isinstance(model, UserCode) else settings.model, settings.registry.backends.values()
        )
        # Set where other processes answer some of the requests.
        self.share: Callable[[Model, Sequence[Request]], Answering] | None = None
        self.answers, self._progress = Answers(self._open, progress), progress
        tasks = tasks or open_tasks(settings, named, self._replay)
        if self.references:
            drawn = drawn_before(
                [reference.report for reference in self.references.values()], all_rows=not settings.n
            )
            tasks = [replace(data, earlier=drawn) for data in tasks]
        self.catalogue = Catalogue(settings, tasks, self._report_of(SAME_AS))
        declared = [data.task for data in self.catalogue.tasks.values()]
        # Only for the tasks that are meant: a detector's settings would not suit a model that replies.
        self.outputs = [
            task.output for task in [task for task in declared if is_named(task, named)] or declared
        ]
        for output in self.outputs:
            self.answers.model(output)
        self.catalogue.check_policy()
        self._audit = Audit(settings.audit) if settings.audit else None
        self.evaluator = Evaluator(self.catalogue, self.answers, self._audit)
        self._data: dict[str, Mapping[str, Any]] = {}  # by task
        self.selected: list[Check] = []
        self._own: dict[str, Result] = {}  # by gate, before any comparison
        self._results: dict[Check, Result] = {}
        self._steps = Steps(self.answers, settings.budget)

    @property
    def halted_by(self) -> str:
        return self._steps.halted_by

    @property
    def mask(self) -> Mask:
        return self.evaluator.mask

    def _reference(self, kind: str, report: Report | None) -> Reference:
        settings = self.settings
        path = settings.references[kind]
        report = report or load_report(path, need_observations=True)
        reference = Reference(
            report, str(path), kind, settings.policy, lambda *given: self.evaluator.observe_earlier(*given)
        )
        reference.require_same(
            setting_differences(report, suite_version=SUITE_VERSION, seed=settings.seed, lang=settings.lang)
        )
        return reference

    def _report_of(self, kind: str) -> Report | None:
        return self.references[kind].report if kind in self.references else None

    def _open(self, name: str, output: Output | None) -> StoredModel:
        settings = self.settings
        if name:
            model = open_helper(name, settings, self._options.device)
        else:
            model = self._given or self._resolver.open(replace(self._options, output=output))
        store = StoredModel(
            model,
            None
            if settings.times_replies and not name
            else settings.cache_folder,  # a stored reply takes no time
            run_token=self.token,
            timeout=settings.timeout,
            meter=self.answers.meter,
        )
        if not name and not isinstance(model, Replay):
            store.source = lambda requests: (
                self.share(model, requests) if self.share else answers_of(model, requests)
            )
        return store

    def _replay(self, output: Output | None) -> Replay | None:
        model = self.answers.model(output)
        return model if isinstance(model, Replay) else None

    @property
    def model_info(self) -> ModelInfo:
        return self.answers.model(self.outputs[0]).info

    def replica_devices(self) -> list[str] | None:
        if self._replay(self.outputs[0]):
            return []
        return self._resolver.replica_devices(
            replace(self._options, output=next(filter(None, self.outputs), None))
        )

    def prepare(self, selected: Sequence[Check]) -> None:
        """Validates everything that the selected checks need, before the model loads."""
        self.selected = list(selected)
        self._data = check_data(self.catalogue, selected, pictures=not self._replay(self.outputs[0]))
        self.tell(missing_tables(selected))
        self.tell(trained_on(self.catalogue.tasks[name] for name in self._data))
        self._check_audit()
        self.evaluator.mask = Mask(secrets_of(self.catalogue.tasks[name] for name in self._data))
        for kind, reference in self.references.items():
            reference.check_tasks(self.catalogue)
            reference.check_served(
                spec.id for spec in specs_of(check for check in selected if check.key.comparison == kind)
            )
            reference.check_data({self.catalogue.tasks[name]: tables for name, tables in self._data.items()})
            self._data = {name: reference.moves.counted(tables) for name, tables in self._data.items()}
        for series in needed_series(specs_of(selected)):
            if series.scorer.model:
                self.answers.model(None, series.scorer.model)
        if self._replay(self.outputs[0]):
            for output, requests in by_output(needed_requests(specs_of(selected))).items():
                join_outputs(cast(Replay, self._replay(output)), requests, self.catalogue, self._data)

    def check_own_gates(self, gates: Sequence[Gate], is_lost: Callable[[Gate], bool]) -> None:
        """Validates the custom gates after the tests. `is_lost` tells a removed one from a deselected one."""
        for kind, reference in self.references.items():
            lost = (gate.id for gate in reference.missed(gates) if is_lost(gate))
            reference.refuse_lost(lost, "the gate {}, which no test adds any more")
            twins = [gate for gate in gates if gate.key.comparison == kind and not gate.is_tripwire]
            if not any(twin.task and twin.can_block for twin in twins):  # `prepare` has checked those
                reference.check_served(
                    str(replace(twin.key, comparison="")) for twin in twins if not twin.task
                )

    def _check_audit(self) -> None:
        """Raises if --audit covers no selected gate. A custom gate, not known yet, counts as selected."""
        audited = self._audit.gates if self._audit and "audit" in self.settings.flagged else ()
        ids = {check.id for check in self.selected}
        if audited and not any(gate in ids or GateKey.parse(gate).is_custom for gate in audited):
            raise UsageError(
                f"audit would change nothing: its gates, such as {audited[0]}, are not selected."
            )

    def tell(self, notice: str) -> None:
        if notice and self._progress:
            print(printable(notice, keep_lines=True), file=self._progress, flush=True)

    def announce(self, check: Check) -> None:
        """Prints the check's verdict as soon as it is known, in a run that asks in steps."""
        if (
            self.settings.asks_in_steps
            and self._progress
            and not (gate := self.result(check).gate).unfinished
        ):
            self.tell(f"trust: {duration(self.answers.meter.seconds)} {one_line(gate)}")

    def measure(self, checks: Sequence[Check]) -> None:
        """Asks the model all that these checks need."""
        for _ in self.settled(checks):
            pass

    def unanswered(self, checks: Sequence[Check]) -> list[Request]:
        """Returns the requests that stored outputs lack, with the further turns that their replies need."""
        self.prepare(checks)
        needed = needed_series(specs_of(checks))
        self._fetch(dict.fromkeys(needed, 1))
        for series in needed:
            if series.scorer.settling or (series.scorer.follow_up and not series.scorer.model):
                known = len(self.answers.unanswered)
                try:
                    self.evaluator.observations(series)
                except TrustError:
                    if len(self.answers.unanswered) == known and not self.evaluator.lacks_replies(series, 1):
                        raise
        return self.answers.unanswered

    def settled(self, checks: Sequence[Check]) -> Iterator[Check]:
        """Yields each check as soon as it needs no more replies. The model is asked only between yields."""
        waiting = list(checks)
        self.tell(self.answers.recheck(needed_series(self._unmeasured(checks))))
        steps = self._in_steps(checks) if self.settings.asks_in_steps else self._at_once(checks)
        while waiting:
            if not (ready := [check for check in waiting if not self._unmeasured([check])]):
                next(steps, None)
                continue
            waiting = [check for check in waiting if check not in ready]
            if self.settings.stops_at_a_failure:
                ready.sort(key=lambda check: not self.result(check).gate.blocks)
                self._steps.halt_at(self.result(ready[0]).gate)
            yield from ready

    def _at_once(self, checks: Sequence[Check]) -> Iterator[None]:
        """Measures all the checks in one pass, so that each picture is loaded once."""
        specs = self._unmeasured(checks)
        self._fetch(dict.fromkeys(needed_series(specs), 1))
        for spec in specs:
            if spec.tripwire:
                self._own[spec.id], _ = search(self.evaluator, spec, self.alarm_share)
            else:
                self._own[spec.id] = measure_gate(self.evaluator, spec)
        yield

    def _in_steps(self, checks: Sequence[Check]) -> Iterator[None]:
        settings, specs = self.settings, self._unmeasured(checks)
        audited = self._audit.gates if self._audit else ()
        stops = {spec: stops_of(spec, settings, self.selected, audited) for spec in specs}
        schedule = Schedule(stops, self.evaluator, self._fetch, self.alarm_share, settings)
        compared = {spec.id for spec in specs_of(check for check in checks if check.key.comparison)}
        for results in self._steps.take(schedule, compared):
            self._own.update({result.gate.id: result for result in results})
            yield

    def _fetch(self, shares: Mapping[Series, float]) -> None:
        self.evaluator.fetch({series: leading_probes(series, share) for series, share in shares.items()})

    @property
    def alarm_share(self) -> float:
        return FALSE_ALARMS / max(sum(check.is_tripwire for check in self.selected), 1)

    def _unmeasured(self, checks: Sequence[Check]) -> list[GateSpec]:
        return [spec for spec in specs_of(checks) if spec.id not in self._own]

    def result(self, check: Check) -> Result:
        if check.problem:
            return check.evaluate(self, ())
        if self._unmeasured([check]):
            self.measure([check])
        if check not in self._results:
            result = self.mask.result(check.evaluate(self, [self._own[spec.id] for spec in check.specs]))
            self._results[check] = replace(result, data=self._data.get(check.task, {}))
            self.answers.is_unfinished |= result.gate.verdict == "error"
        return self._results[check]

    def move_to(self, device: str) -> None:
        """Makes this process the replica of local weights on that device."""
        if device != self._options.device:
            self.answers.reopen()
            self._options = replace(self._options, device=device)

    def report(
        self,
        results: Sequence[Result],
        counts: Mapping[str, float] | None = None,
        model: ModelInfo | None = None,
    ) -> Report:
        """`counts` and `model` come from the workers, where there are any."""
        timing = {
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 1),
        }
        run = {**timing, **(counts or self.answers.counts), FLAGS: self.settings.flags}
        earlier, original = (
            other.model if other else None for other in map(self._report_of, (BASELINE, SAME_AS))
        )

        def assembled(results: Sequence[Result]) -> Report:
            report = assemble(self.catalogue, model or self.model_info, results, run)
            missed = (
                gate.id for reference in self.references.values() for gate in reference.missed(report.gates)
            )
            left_out = list(dict.fromkeys([*report.left_out, *missed]))
            return replace(report, baseline=earlier, same_as=original, left_out=left_out)

        report, sections, errors = assembled(results), {}, []
        for heading, section in self.settings.registry.sections.items():
            try:
                if parts := built(section, report):
                    sections[heading] = parts
            except TrustError as error:  # the figures are kept, and the run is not green without it
                errors.append(self.mask.result(failed(str(GateKey(CUSTOM, heading)), "", "", str(error))))
        return replace(assembled([*results, *errors]) if errors else report, sections=sections)

    def complete(self, selected: Sequence[Check], save: Callable[[Report], object] | None = None) -> Report:
        """Runs every step, for the entry points other than pytest. If `save` fails, the answers are kept."""
        finished = False
        try:
            self.prepare(selected)
            for check in self.settled(selected):
                self.announce(check)
            report = self.report([self.result(check) for check in selected])
            if save:
                save(report)
            finished = True
        finally:
            self.answers.close(finished=finished)
        return report
