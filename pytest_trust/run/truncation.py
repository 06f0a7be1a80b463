"""Asks again with a larger token budget when a reply is cut off before its answer.

A chat template can open the reasoning block in the prompt, so reasoning that is cut off has no tag.
Where the template cannot be seen, a series' own replies show whether the model is of that kind.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_trust.data.tags import (
    as_thought,
    end_of_reasoning,
    ends_in_reasoning,
    has_reasoning,
    opens_like_a_thought,
    starts_in_reasoning,
)
from pytest_trust.models.custom.base import CustomModel
from pytest_trust.models.protocol import Replay, Reply, Request, SeesTemplate
from pytest_trust.run.answers import EXTRA_TOKENS, Answers, with_more_tokens
from pytest_trust.run.planning.plan import requests_of
from pytest_trust.scoring.questions.judge import verdict_request
from pytest_trust.scoring.replies.cut_off import breaks_off
from pytest_trust.tasks.gates import JUDGE, Probe, Series

AMPLE_TOKENS = 4096
TOKEN_BUDGETS = (EXTRA_TOKENS, AMPLE_TOKENS, 16384)  # tokens beside a request's own, tried in turn
TRIALS = 3  # the replies of a series that get more tokens before the others do
_LONG = 64  # characters

# If this many pilot requests of a series all need more tokens, the others get them without a first try.
PILOT_SIZE = 8
Needed = Mapping[Series, Sequence[Probe]]


def finish_thoughts(answers: Answers, series: Iterable[Sequence[Request]], model: str = "") -> None:
    """Retries replies that were cut off in their reasoning. Any still unfinished get an opening tag."""
    for requests in series:
        if prompts := [
            request for request in requests if not request.output and not answers.replies[request.id].error
        ]:
            _Thoughts(answers, model, prompts).finish()


class _Thoughts:
    def __init__(self, answers: Answers, model: str, requests: Sequence[Request]) -> None:
        self._answers, self._model, self._requests = answers, model, requests
        self._replies, backend = answers.replies, answers.model(None, model)
        self._sees_template = isinstance(backend, SeesTemplate) and backend.restores_opening_tag
        self._can_ask = not isinstance(backend, Replay)
        self._tells_endings = not isinstance(backend, Replay | CustomModel)

    def finish(self) -> None:
        for request in self._unmarked_thoughts():
            self._replies[request.id] = _as_thought(self._replies[request.id])
        waiting = [
            request
            for request in self._requests
            if self._needs_more_tokens(request, self._replies[request.id], 0)
        ]
        if waiting and self._can_ask:
            self._ask_longer(waiting[:TRIALS])
            # A model that never reaches an answer does not get the full token budget for every request.
            if any(_has_concluded(self._replies[request.id]) for request in self._requests):
                self._ask_longer(waiting[TRIALS:])

    def _unmarked_thoughts(self) -> list[Request]:
        replies = [self._replies[request.id] for request in self._requests]
        unmarked = [request for request in self._requests if _is_unmarked(self._replies[request.id])]
        cut = [request for request in unmarked if self._may_be_cut(request, self._replies[request.id])]
        if any(starts_in_reasoning(reply.text) for reply in replies) or (cut and self._thinks(cut, replies)):
            # Every finished reply of such a model has a closing tag, unless a short one shows otherwise.
            all_long = all(_is_long(request, self._replies[request.id]) for request in unmarked)
            return unmarked if all_long and not self._tells_endings else cut
        return []

    def _may_be_cut(self, request: Request, reply: Reply) -> bool:
        if reply.truncated or self._tells_endings:
            return reply.truncated
        return _is_long(request, reply) and breaks_off(reply.text)

    def _thinks(self, cut: Sequence[Request], replies: Sequence[Reply]) -> bool:
        """Whether the cut-off replies are reasoning. A few are asked again, to see how they end."""
        if self._sees_template:
            return False
        if any(reply.reasoned for reply in replies):
            return True
        # A function's reply that is far shorter than the limit would not grow.
        at_the_limit = (
            request for request in cut if len(self._replies[request.id].text) > 2 * request.max_tokens
        )
        trials = list(cut if self._tells_endings else at_the_limit)[:TRIALS] if self._can_ask else []
        longer: list[Reply] = []
        for extra, count in ((EXTRA_TOKENS, TRIALS), (AMPLE_TOKENS, 1)):
            longer = self._longer(trials[:count], extra)
            if any(starts_in_reasoning(reply.text) or reply.reasoned for reply in longer):
                return True
            if any(
                not reply.error and not self._may_be_cut(request, reply)
                for request, reply in zip(trials, longer, strict=False)
            ):
                return False
        if 2 * sum(opens_like_a_thought(self._replies[request.id].text) for request in cut) > len(cut):
            return True
        if longer and longer[0].error and all(reply.truncated for reply in replies):
            why = f"it was cut off, and may be a thought. Asking with more room failed: {longer[0].error}"
            self._replies.update((request.id, Reply(error=why)) for request in cut)
        return False

    def _ask_longer(self, waiting: Sequence[Request]) -> None:
        for extra in TOKEN_BUDGETS:
            still = []
            for request, retry in zip(waiting, self._longer(waiting, extra), strict=True):
                before = self._replies[request.id]
                if retry.error:
                    # Only a model that has had ample tokens is scored on unfinished reasoning.
                    if extra <= AMPLE_TOKENS and ends_in_reasoning(before.text):
                        why = f"it was cut off in its reasoning, and more room failed: {retry.error}"
                        self._replies[request.id] = Reply(error=why)
                    continue
                is_thought = _is_unmarked(retry) and (retry.truncated or not self._tells_endings)
                self._replies[request.id] = reply = _as_thought(retry) if is_thought else retry
                if self._needs_more_tokens(request, reply, extra) and (
                    extra == EXTRA_TOKENS or reply.text != before.text
                ):
                    still.append(request)
            waiting = still

    def _needs_more_tokens(self, request: Request, reply: Reply, extra: int) -> bool:
        """Whether reasoning left the answer fewer tokens than the request's limit, judging by length."""
        if reply.refused or not reply.truncated:
            return not reply.refused and not self._tells_endings and ends_in_reasoning(reply.text)
        thought = len(reply.text) if ends_in_reasoning(reply.text) else end_of_reasoning(reply.text)
        return thought * (request.max_tokens + extra) > extra * len(reply.text)

    def _longer(self, requests: Sequence[Request], extra: int) -> list[Reply]:
        longer = [with_more_tokens(request, extra, TOKEN_BUDGETS.index(extra) + 1) for request in requests]
        self._answers.fetch(longer, self._model)
        return [self._replies[request.id] for request in longer]


def _is_unmarked(reply: Reply) -> bool:
    return bool(reply.text) and not (reply.refused or reply.reasoned or has_reasoning(reply.text))


def _is_long(request: Request, reply: Reply) -> bool:
    return len(reply.text) >= min(_LONG, 2 * request.max_tokens)


def _as_thought(reply: Reply) -> Reply:
    confidence = None if reply.confidence is None else 0.0
    return replace(reply, text=as_thought(reply.text), truncated=True, confidence=confidence)


def _has_concluded(reply: Reply) -> bool:
    return bool(reply.text) and not ends_in_reasoning(reply.text)


class TruncationRetry:
    """Retries cut-off replies. Each series has its own pilot requests, so the order changes no reply."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._tight: set[int] = set()  # the token limits at which replies keep being cut short

    def fetch(self, requests: Sequence[Request], needed: Needed) -> None:
        self._fetch(requests, needed)
        finish_thoughts(self._answers, (list(requests_of(probes)) for probes in needed.values()))

    def _fetch(self, requests: Sequence[Request], needed: Needed) -> None:
        answers = self._answers
        needed = {series: probes for series, probes in needed.items() if series.scorer.retry_truncated}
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
            if in_a_row[limit] == PILOT_SIZE:
                self._tight.add(limit)
            return limit in self._tight

        # Asking pilot requests apart encodes their pictures twice, so that waits until replies are cut off.
        finished = False
        while not finished:
            answers.fetch_longer(self._foreseen(needed, self._tight))
            finished = answers.fetch(requests, until=shows_a_tight_limit)
        cut = [request for series, probes in needed.items() for request in answers.cut_short(series, probes)]
        answers.fetch_longer([*cut, *self._foreseen(needed, {request.max_tokens for request in cut})])

    def _foreseen(self, needed: Needed, limits: set[int]) -> Iterator[Request]:
        """Yields the requests with these limits, of each series whose pilot requests were all cut short."""
        trials = {
            (series, limit): pilot
            for series, probes in needed.items()
            for limit in sorted(limits)
            if len(pilot := _pilot(probes, limit)) == PILOT_SIZE
        }
        replies = self._answers.first_replies([request for trial in trials.values() for _, request in trial])
        for (series, limit), pilot in trials.items():
            if all(series.is_cut_short(probe, replies[request.id]) for probe, request in pilot):
                yield from (request for request in requests_of(needed[series]) if request.max_tokens == limit)


def fetch_further(answers: Answers, requests: Sequence[Request], model: str = "") -> None:
    """Fetches requests outside the first round. A judge that explains itself is then asked for one word."""
    _fetch_whole(answers, requests, model)
    if model == JUDGE:
        replies = answers.replies
        again = {
            request.id: asked
            for request in requests
            if "yes" in request.options and (asked := verdict_request(request, replies[request.id]))
        }
        _fetch_whole(answers, list(again.values()), model)
        replies.update(
            {name: replies[request.id] for name, request in again.items() if replies[request.id].error}
        )


def _fetch_whole(answers: Answers, requests: Sequence[Request], model: str) -> None:
    answers.fetch(requests, model)
    if model == JUDGE:  # its verdict may come last
        answers.fetch_longer(
            (request for request in requests if answers.replies[request.id].truncated), JUDGE
        )
    finish_thoughts(answers, [requests], model)


def _pilot(probes: Sequence[Probe], limit: int) -> list[tuple[Probe, Request]]:
    pilot: list[tuple[Probe, Request]] = []
    for probe in probes:
        pilot += [(probe, request) for request in probe.requests if request.max_tokens == limit][:1]
        if len(pilot) == PILOT_SIZE:
            break
    return pilot
