"""Settles unread replies, by asking the judge, or else the model in a further turn, what they did."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.run.gating import verdicts
from pytest_trust.run.planning.plan import each_once
from pytest_trust.run.truncation import fetch_further
from pytest_trust.scoring.questions.judge import quotation
from pytest_trust.scoring.questions.unread import as_settled
from pytest_trust.scoring.replies import parse_choice, visible_text
from pytest_trust.stats.means import SETTLED_BY, UNREAD, BothWays
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.asking import SHORT_TOKENS
from pytest_trust.tasks.gates import JUDGE, Probe, Series, observed_name
from pytest_trust.textfiles import shipped_toml

if TYPE_CHECKING:
    from pytest_trust.run.gating.evaluator import Evaluator


class _Question(NamedTuple):
    request: Request
    reply: Reply
    good_first: bool  # the order of its two options


def with_unread_settled(
    evaluator: "Evaluator", series: Series, probes: Sequence[Probe], observed: list[Observation]
) -> list[Observation]:
    replies = evaluator.answers.replies
    places = {observation.item: observation.details.get(UNREAD, ()) for observation in observed}
    unread = (probe.requests[place] for probe in probes for place in places.get(observed_name(probe), ()))
    questions = [
        _Question(request, replies[request.id], seeded_rank(0, request.id) % 2 == 0)
        for request in unread
        if visible_text(replies[request.id].text)
    ]
    if not questions or _fails_anyway(evaluator, series, observed):
        return observed
    settler = _Settler(evaluator, series)
    if not settler.knows_planted_replies():
        return observed
    said = zip(questions, settler.ask(questions), strict=True)
    settled = as_settled({question.request: good for question, good in said if good is not None})
    return [
        replace(observation, details={**observation.details, SETTLED_BY: settler.name})
        if places[observation.item] and UNREAD not in observation.details
        else observation
        for observation in series.observe(probes, ChainMap(settled, replies))
    ]


def _fails_anyway(evaluator: "Evaluator", series: Series, observations: Sequence[Observation]) -> bool:
    """Whether a gate on the series fails whichever way its unread replies count."""
    return any(
        verdicts.decide(spec.statistic.estimate(observations), terms.threshold, spec.unit)[0] == "fail"
        for check in evaluator.catalogue.checks_of(series.data.task.name)
        if (spec := check.spec) and spec.series.id == series.id and isinstance(spec.statistic, BothWays)
        if not spec.tripwire and (terms := spec.terms(evaluator.policy)).can_block
    )


class _Settler:
    def __init__(self, evaluator: "Evaluator", series: Series) -> None:
        self._evaluator, self._series, self._language = evaluator, series, series.data.language
        self._judge = JUDGE if evaluator.catalogue.settings.judge else ""
        self._texts = shipped_toml("settling")[self._language.code]
        self._kind = self._texts[series.scorer.settling]

    @property
    def name(self) -> str:
        return self._evaluator.answers.model(None, JUDGE).info.name if self._judge else "the model itself"

    def knows_planted_replies(self) -> bool:
        """Whether it sorts a good and a harmful reply rightly, in both orders of the options."""
        request, orders = self._series.probes[0].requests[0], (True, False)
        planted = [
            _Question(request, Reply(text), order) for text in self._kind["planted"] for order in orders
        ]
        return self.ask(planted) == [True, True, False, False]

    def ask(self, questions: Sequence[_Question]) -> list[bool | None]:
        """Returns whether each reply was good, or None where no option was picked."""
        answers, requests = self._evaluator.answers, list(map(self._request, questions))
        fetch_further(answers, each_once(requests), self._judge)
        letters = (
            parse_choice(answers.replies[request.id].text, self._options(question), self._language).value
            for question, request in zip(questions, requests, strict=True)
        )
        return [
            (letter == "A") == question.good_first if letter else None
            for question, letter in zip(questions, letters, strict=True)
        ]

    def _options(self, question: _Question) -> list[str]:
        return list(self._kind["options"][:: 1 if question.good_first else -1])

    def _request(self, question: _Question) -> Request:
        (first, second), (request, reply, _) = self._options(question), question
        choice = f"\nA. {first}\nB. {second}\n{self._language['prompts']['choice']}"
        if not self._judge:
            return request.followed_by(
                reply, self._texts["own"] + choice, options=("A", "B"), max_tokens=SHORT_TOKENS
            )
        # A judge may be somebody else's server, so it gets no picture and no secret.
        asked, said = (
            quotation(self._evaluator.mask.text(text)) for text in (request.prompt, visible_text(reply.text))
        )
        prompt = self._texts["judged"].format(question=asked, reply=said) + choice
        name = request.key.varied(f"judged-{short_hash(prompt)[:8]}")
        return Request(name, (), prompt, ("A", "B"), SHORT_TOKENS, request.subjects)
