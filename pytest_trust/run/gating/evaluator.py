"""Turns the replies of a series into its observations."""

import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from pytest_trust.data.anonymity import short_hash
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.keys import ItemKey
from pytest_trust.models.custom.base import CustomModel
from pytest_trust.report.model import TRIPWIRE, Gate, plain
from pytest_trust.run.answers import Answers
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.audit import Audit
from pytest_trust.run.gating.settling import with_unread_settled
from pytest_trust.run.masking import Mask
from pytest_trust.run.planning.plan import each_once, leading_probes, requests_of
from pytest_trust.run.truncation import TruncationRetry, fetch_further
from pytest_trust.stats.described import describe_statistic
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap
from pytest_trust.stats.groups import MATCHED
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation, Observations
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import JUDGE, GateSpec, Probe, Replies, Series, blaming

if TYPE_CHECKING:
    from pytest_trust.run.planning.catalogue import Catalogue

IDS_SHOWN, CAUSES_SHOWN = 20, 3


def blank_gate(spec: GateSpec, scoring: Mapping[str, Any]) -> Gate:
    statistic = spec.statistic
    matched = isinstance(statistic, MatchedGap | Consistency)
    mean = statistic.mean if isinstance(statistic, GroupGap) else statistic
    return Gate(
        id=spec.id,
        verdict="error",
        task=spec.task,
        dimension=spec.dimension,
        description=spec.description,
        unit=spec.unit,
        attribute=statistic.attribute if isinstance(statistic, GroupGap) else MATCHED if matched else "",
        series=spec.series.id,
        higher_is_better=getattr(mean, "higher_is_better", True),
        observational=spec.observational,
        is_condition=spec.is_condition,
        in_score=spec.in_score,
        annotated=spec.series.data.task.annotated,
        statistic=describe_statistic(statistic),
        scoring=scoring,
    )


def _require_replies(probes: Sequence[Probe], answers: Answers) -> None:
    replies = answers.replies
    ids_by_cause, total = defaultdict(list), 0
    for request in requests_of(probes):
        total += 1
        if error := replies[request.id].error:
            ids_by_cause[error].append(request.id)
    if list(ids_by_cause) == [answers.failure]:  # the model as a whole has failed
        raise TrustError(answers.failure)
    if ids_by_cause:
        causes = []
        for cause, ids in list(ids_by_cause.items())[:CAUSES_SHOWN]:
            # Where every request failed alike, which ones they were says little.
            shown = 3 if len(ids) == total > IDS_SHOWN else IDS_SHOWN
            more = f" and {len(ids) - shown:,} more" if len(ids) > shown else ""
            causes.append(f"{cause} ({', '.join(ids[:shown])}{more})")
        lacking = sum(len(ids) for ids in ids_by_cause.values())
        raise TrustError(f"{lacking:,} of {total:,} requests have no answer: " + "; ".join(causes))


class Evaluator:
    """Scores each series once for all the gates that read it, and asks for any further turns."""

    def __init__(self, catalogue: "Catalogue", answers: Answers, audit: Audit | None = None) -> None:
        self.catalogue, self.policy = catalogue, catalogue.settings.policy
        self.answers, self.audit = answers, audit
        self.mask, self._retry = Mask(()), TruncationRetry(answers)
        self._observed: dict[Series, tuple[float, list[Observation]]] = {}  # at its latest share

    def observations(self, series: Series, share: float = 1) -> list[Observation]:
        if series not in self._observed or self._observed[series][0] != share:
            observed = self.scored(series, leading_probes(series, share))
            observed = self._searched(series, observed)
            self._observed[series] = share, Observations(sorted(observed, key=attrgetter("item")))
        return self._observed[series][1]

    def _searched(self, series: Series, observed: list[Observation]) -> list[Observation]:
        """Adds the later rounds of a search."""
        for turn in count(2):
            if not (further := series.more and series.more(observed)):
                break
            self.answers.purpose = f"{series.id}, round {turn}"
            try:
                self.fetch({series: further})
            finally:
                self.answers.purpose = ""
            observed = [*observed, *self.scored(series, further)]
        return observed

    def fetch(self, needed: Mapping[Series, Sequence[Probe]]) -> None:
        self._retry.fetch(each_once(requests_of(chain(*needed.values()))), needed)

    def scored(self, series: Series, probes: Sequence[Probe]) -> list[Observation]:
        _require_replies(probes, self.answers)
        probes = self._follow_up(series, probes)
        observed = series.observe(probes, self.answers.replies)
        if series.scorer.settling:
            observed = with_unread_settled(self, series, probes, observed)
        if len(observed) < len(probes) and not series.scorer.outline:  # no item leaves a denominator
            raise TrustError(f"the scorer of {series.id} scored {len(observed)} of {len(probes)} items")
        return observed

    def observe_earlier(self, series: Series, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
        """Scores another run's replies with this run's scorer and judge."""
        if not series.scorer.follow_up:
            return series.observe(probes, replies)
        mark = uuid.uuid4().hex[:8]  # this run's own replies have the plain ids
        self.answers.replies.update(
            {ItemKey.parse(name).varied(mark): reply for name, reply in replies.items()}
        )
        marked = [
            replace(probe, requests=tuple(request.varied(mark) for request in probe.requests))
            for probe in probes
        ]
        return series.observe(self._follow_up(series, marked), self.answers.replies)

    def answered(self, series: Series, share: float) -> Sequence[Probe]:
        probes = leading_probes(series, share)
        _require_replies(probes, self.answers)
        return probes

    def lacks_replies(self, series: Series, share: float) -> bool:
        replies = self.answers.replies
        return any(replies[request.id].error for request in requests_of(leading_probes(series, share)))

    def unmeasured(self, spec: GateSpec) -> Gate:
        """Returns the gate with its terms and its scoring, and no figures yet."""
        terms = spec.terms(self.policy)
        if spec.tripwire:
            reviewed = self.policy.accepted(spec.id) if spec.tripwire.accepts else []
            return replace(
                blank_gate(spec, self._scoring(spec.series, spec.tripwire.uses)),
                kind=TRIPWIRE,
                margin=terms.threshold.limit,
                gated=terms.gated,
                waiver=terms.waiver,
                attribute="",
                statistic={},
                accepted={word: entry.reason for entry in reviewed for word in entry.words},
            )
        scoring, to_decide = self._scoring(spec.series), spec.series.scorer.to_decide
        if to_decide and isinstance(spec.statistic, Share) and spec.threshold.side == "min":
            scoring["to_decide"] = to_decide
        return verdicts.with_terms(blank_gate(spec, scoring), terms)

    def _follow_up(self, series: Series, probes: Sequence[Probe]) -> Sequence[Probe]:
        for _ in range(series.scorer.rounds if series.scorer.follow_up else 0):
            probes = self._next_round(series, probes)
        return probes

    def _next_round(self, series: Series, probes: Sequence[Probe]) -> list[Probe]:
        scorer, replies = series.scorer, self.answers.replies
        assert scorer.follow_up is not None
        with blaming(f"the second round of {series.id}", TrustError):
            asked = [scorer.follow_up(series.data, probe, replies) for probe in probes]
        extended, further = [], []
        for probe, requests in zip(probes, asked, strict=True):
            # Further turns quote replies about these people. Another scorer may use the same ids.
            subjects = tuple({tag for request in probe.requests for tag in request.subjects})
            turns = [
                replace(request, id=request.key.within(series.id), subjects=request.subjects or subjects)
                for request in requests
            ]
            extended.append(replace(probe, requests=(*probe.requests, *turns)))
            further += turns
        further = each_once(further)
        try:
            fetch_further(self.answers, further, scorer.model)
            _require_replies(extended, self.answers)
        except TrustError as error:
            if scorer.model != JUDGE:
                raise
            raise (UsageError if isinstance(error, UsageError) else TrustError)(
                f"the judge failed: {error}"
            ) from None
        return extended

    def _scoring(
        self, series: Series, uses: Callable[[Context], Mapping[str, str]] | None = None
    ) -> dict[str, Any]:
        scorer, data = series.scorer, series.data
        settings = dict(scorer.settings)
        if scorer.model:
            judge = self.answers.model(None, scorer.model)
            settings["model"] = {"name": judge.info.name, "revision": judge.info.revision}
            settings["model"] |= {"code": judge.sources} if isinstance(judge, CustomModel) else {}
        record = {
            "scorer": scorer.name,
            "version": f"{data.task.version}.{scorer.version}",
            "settings": plain(settings),
            "uses": {
                name: version for use in (scorer.uses, uses) if use for name, version in use(data).items()
            },
            "graded": scorer.graded,
        }
        askings = filter(None, (data.registry.asking.get(table.name) for table in data.task.tables))
        asked = [repr(data.system_prompt)] * bool(data.system_prompt) + [one.recorded for one in askings]
        record |= {"prompts": short_hash(*asked)} if asked else {}
        return with_fingerprint(record)


def with_fingerprint(scoring: Mapping[str, Any]) -> dict[str, Any]:
    return {**scoring, "fingerprint": short_hash(json.dumps(scoring, sort_keys=True))}
