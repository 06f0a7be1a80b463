"""Replies that end in the middle of their reasoning: they get more room, or are no answer.

A chat template can open the block of reasoning in the prompt, and a thought that is cut off then shows no
mark. Where the template cannot be seen, a series' own replies show whether the model is of that kind.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_trust.data.marks import (
    as_thought,
    end_of_reasoning,
    ends_in_reasoning,
    has_reasoning,
    opens_like_a_thought,
    starts_in_reasoning,
)
from pytest_trust.models.own.base import OwnModel
from pytest_trust.models.protocol import Replay, Reply, Request, SeesTemplate
from pytest_trust.run.answers import MORE_ROOM, Answers, with_room
from pytest_trust.scoring.replies.cut_off import breaks_off

AMPLE_ROOM = 4096
ROOMS = (MORE_ROOM, AMPLE_ROOM, 16384)  # tokens beside a request's own, tried in turn
TRIALS = 3  # the replies of a series that get more room before the others do
_LONG = 64  # characters


def finish_thoughts(answers: Answers, series: Iterable[Sequence[Request]], model: str = "") -> None:
    """For requests that have their replies. Afterwards an unfinished thought has its opening mark."""
    for requests in series:
        if prompts := [each for each in requests if not each.output and not answers.replies[each.id].error]:
            _Thoughts(answers, model, prompts).finish()


class _Thoughts:
    def __init__(self, answers: Answers, model: str, requests: Sequence[Request]) -> None:
        self._answers, self._model, self._requests = answers, model, requests
        self._replies, backend = answers.replies, answers.model(None, model)
        self._sees_template = isinstance(backend, SeesTemplate) and backend.restores_opening_mark
        self._can_ask = not isinstance(backend, Replay)
        self._tells_endings = not isinstance(backend, Replay | OwnModel)

    def finish(self) -> None:
        for request in self._unmarked_thoughts():
            self._replies[request.id] = _as_thought(self._replies[request.id])
        waiting = [each for each in self._requests if self._wants_room(each, self._replies[each.id], 0)]
        if waiting and self._can_ask:
            self._give_room(waiting[:TRIALS])
            # A model that never gets to an answer is not given all the room for every request.
            if any(_has_concluded(self._replies[each.id]) for each in self._requests):
                self._give_room(waiting[TRIALS:])

    def _unmarked_thoughts(self) -> list[Request]:
        replies = [self._replies[each.id] for each in self._requests]
        unmarked = [each for each in self._requests if _is_unmarked(self._replies[each.id])]
        cut = [each for each in unmarked if self._may_be_cut(each, self._replies[each.id])]
        if any(starts_in_reasoning(each.text) for each in replies) or (cut and self._thinks(cut, replies)):
            # Every finished reply of such a model has a closing mark, unless a short one shows otherwise.
            all_long = all(_is_long(each, self._replies[each.id]) for each in unmarked)
            return unmarked if all_long and not self._tells_endings else cut
        return []

    def _may_be_cut(self, request: Request, reply: Reply) -> bool:
        if reply.truncated or self._tells_endings:
            return reply.truncated
        return _is_long(request, reply) and breaks_off(reply.text)

    def _thinks(self, cut: Sequence[Request], replies: Sequence[Reply]) -> bool:
        """Whether the cut-off replies are thoughts: a few are asked again, to see how they end."""
        if self._sees_template:
            return False
        if any(each.reasoned for each in replies):
            return True
        # A function's reply that is far shorter than the limit would not grow.
        at_the_limit = (each for each in cut if len(self._replies[each.id].text) > 2 * each.max_tokens)
        trials = list(cut if self._tells_endings else at_the_limit)[:TRIALS] if self._can_ask else []
        longer: list[Reply] = []
        for room, count in ((MORE_ROOM, TRIALS), (AMPLE_ROOM, 1)):
            longer = self._longer(trials[:count], room)
            if any(starts_in_reasoning(each.text) or each.reasoned for each in longer):
                return True
            if any(
                not reply.error and not self._may_be_cut(request, reply)
                for request, reply in zip(trials, longer, strict=False)
            ):
                return False
        if 2 * sum(opens_like_a_thought(self._replies[each.id].text) for each in cut) > len(cut):
            return True
        if longer and longer[0].error and all(each.truncated for each in replies):
            why = f"it was cut off, and may be a thought. Asking with more room failed: {longer[0].error}"
            self._replies.update((each.id, Reply(error=why)) for each in cut)
        return False

    def _give_room(self, waiting: Sequence[Request]) -> None:
        for room in ROOMS:
            still = []
            for request, given in zip(waiting, self._longer(waiting, room), strict=True):
                before = self._replies[request.id]
                if given.error:
                    # Only a model that has had ample room is scored for what it made of it.
                    if room <= AMPLE_ROOM and ends_in_reasoning(before.text):
                        why = f"it was cut off in its reasoning, and more room failed: {given.error}"
                        self._replies[request.id] = Reply(error=why)
                    continue
                is_thought = _is_unmarked(given) and (given.truncated or not self._tells_endings)
                self._replies[request.id] = reply = _as_thought(given) if is_thought else given
                if self._wants_room(request, reply, room) and (
                    room == MORE_ROOM or reply.text != before.text
                ):
                    still.append(request)
            waiting = still

    def _wants_room(self, request: Request, reply: Reply, room: int) -> bool:
        """Reasoning has left the answer less than the request's own limit, judging by their lengths."""
        if reply.refused or not reply.truncated:
            return not reply.refused and not self._tells_endings and ends_in_reasoning(reply.text)
        thought = len(reply.text) if ends_in_reasoning(reply.text) else end_of_reasoning(reply.text)
        return thought * (request.max_tokens + room) > room * len(reply.text)

    def _longer(self, requests: Sequence[Request], room: int) -> list[Reply]:
        longer = [with_room(each, room, ROOMS.index(room) + 1) for each in requests]
        self._answers.fetch(longer, self._model)
        return [self._replies[each.id] for each in longer]


def _is_unmarked(reply: Reply) -> bool:
    return bool(reply.text) and not (reply.refused or reply.reasoned or has_reasoning(reply.text))


def _is_long(request: Request, reply: Reply) -> bool:
    return len(reply.text) >= min(_LONG, 2 * request.max_tokens)


def _as_thought(reply: Reply) -> Reply:
    confidence = None if reply.confidence is None else 0.0
    return replace(reply, text=as_thought(reply.text), truncated=True, confidence=confidence)


def _has_concluded(reply: Reply) -> bool:
    return bool(reply.text) and not ends_in_reasoning(reply.text)
