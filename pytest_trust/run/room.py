"""Asking, with more room for replies that meet their token limit before their answer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pytest_trust.models.protocol import Replay, Reply, Request
from pytest_trust.run.answers import Answers
from pytest_trust.run.planning.plan import requests_of
from pytest_trust.run.thoughts import finish_thoughts
from pytest_trust.scoring.questions.judge import verdict_request
from pytest_trust.tasks.gates import JUDGE, Probe, Series

# If this many of a series' first probes all need more room, the others get it without a first try.
WITNESSES = 8
Needed = Mapping[Series, Sequence[Probe]]


class Room:
    """A series is judged by its own first probes, so its replies do not depend on the order of asking."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._tight: set[int] = set()  # the token limits at which replies keep being cut short

    def fetch(self, requests: Sequence[Request], needed: Needed) -> None:
        self._fetch(requests, needed)
        finish_thoughts(self._answers, (list(requests_of(probes)) for probes in needed.values()))

    def _fetch(self, requests: Sequence[Request], needed: Needed) -> None:
        answers = self._answers
        needed = {series: probes for series, probes in needed.items() if series.scorer.needs_room}
        if not needed or isinstance(answers.model(), Replay):
            answers.fetch(requests)
            return
        owners = {
            request.id: (series, probe)
            for series, probes in needed.items()
            for probe in probes
            for request in probe.requests
        }
        in_a_row: Counter[int] = Counter()

        def shows_a_tight_limit(request: Request, reply: Reply) -> bool:
            limit = request.max_tokens
            if request.id not in owners or limit in self._tight:
                return False
            series, probe = owners[request.id]
            in_a_row[limit] = in_a_row[limit] + 1 if series.is_cut_short(probe, reply) else 0
            if in_a_row[limit] == WITNESSES:
                self._tight.add(limit)
            return limit in self._tight

        # Asking witnesses apart encodes their pictures twice, so only a model that gives cause pays for it.
        finished = False
        while not finished:
            answers.fetch_with_room(self._foreseen(needed, self._tight))
            finished = answers.fetch(requests, until=shows_a_tight_limit)
        cut = [each for series, probes in needed.items() for each in answers.cut_short(series, probes)]
        answers.fetch_with_room([*cut, *self._foreseen(needed, {each.max_tokens for each in cut})])

    def _foreseen(self, needed: Needed, limits: set[int]) -> Iterator[Request]:
        """The requests with these limits, of each series whose witnesses were all cut short."""
        trials = {
            (series, limit): witnesses
            for series, probes in needed.items()
            for limit in sorted(limits)
            if len(witnesses := _witnesses(probes, limit)) == WITNESSES
        }
        replies = self._answers.first_replies([each for trial in trials.values() for _, each in trial])
        for (series, limit), witnesses in trials.items():
            if all(series.is_cut_short(probe, replies[each.id]) for probe, each in witnesses):
                yield from (each for each in requests_of(needed[series]) if each.max_tokens == limit)


def fetch_further(answers: Answers, requests: Sequence[Request], model: str = "") -> None:
    """For requests that belong to no first round. A judge that explains itself is then asked for one word."""
    _fetch_whole(answers, requests, model)
    if model == JUDGE:
        replies = answers.replies
        again = {each.id: asked for each in requests if (asked := verdict_request(each, replies[each.id]))}
        _fetch_whole(answers, list(again.values()), model)
        replies.update({name: replies[each.id] for name, each in again.items() if replies[each.id].error})


def _fetch_whole(answers: Answers, requests: Sequence[Request], model: str) -> None:
    answers.fetch(requests, model)
    if model == JUDGE:  # its verdict may come last
        answers.fetch_with_room((each for each in requests if answers.replies[each.id].truncated), JUDGE)
    finish_thoughts(answers, [requests], model)


def _witnesses(probes: Sequence[Probe], limit: int) -> list[tuple[Probe, Request]]:
    found: list[tuple[Probe, Request]] = []
    for probe in probes:
        found += [(probe, each) for each in probe.requests if each.max_tokens == limit][:1]
        if len(found) == WITNESSES:
            break
    return found
