"""Gets one completion: retries what may pass, adapts to what the server takes, and sorts out the rest."""

import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pytest_trust.errors import ModelError
from pytest_trust.models.endpoint.completion import Completion, Malformed, Unreadable, read_reply
from pytest_trust.models.endpoint.connection import Connection, TimedOut
from pytest_trust.models.endpoint.dialect import MOST_ROOM, Dialect
from pytest_trust.models.endpoint.pictures import Encoded, Pictures
from pytest_trust.models.endpoint.providers import Complaint, Fault
from pytest_trust.models.protocol import Reply

# After this many requests in a row use up their retries, the server is gone even if a gateway answers.
_LOST_IN_A_ROW = 10
_ENDS_THE_RUN = {
    Fault.NO_CHAT: "serves this model only through the Responses API. Call that from a custom model",
    Fault.NO_MODEL: "has no such model or path (most URLs end in /v1)",
    Fault.NO_CREDIT: "says that the account has no quota or credit left",
}
_TOO_LARGE = (
    "the server refuses a picture of this size, and none is made smaller unasked. "
    "Allow that with --model-arg image_format=jpeg, or max_side=PIXELS."
)
Outcome = Completion | Complaint | Reply


@dataclass(frozen=True)
class Question:
    body: Callable[[Encoded], dict[str, Any]]
    pictures: Pictures
    prompt: str
    tokens: int
    logprobs: bool


class Client:
    def __init__(self, connection: Connection, *, retries: int, room: int) -> None:
        self.connection = connection
        self.dialect = Dialect(room=room)
        self._retries = retries
        self._adapting = threading.Lock()
        self._lost_in_a_row = 0

    def complete(self, question: Question) -> Completion | Reply:
        """The completion, or the Reply that stands in for one: a filter's refusal or an error."""
        while True:
            dialect = known = self.dialect
            outcome, remedy = self._try(question, dialect)
            if remedy == dialect:
                break
            # One request finds out what the server takes, and those beside it wait for that.
            with self._adapting:
                if self.dialect != known:
                    continue
                while remedy != dialect:
                    dialect = remedy
                    outcome, remedy = self._try(question, dialect)
                # Only a success shows that the remedy was the right one.
                if isinstance(outcome, Completion):
                    room = dialect.room if outcome.reasoned or not outcome.truncated else known.room
                    # How much room fits depends on the prompt, so the next request may try for more again.
                    self.dialect = replace(dialect, room=room, most_room=MOST_ROOM)
                break
        return self._settled(outcome, question, dialect)

    def _try(self, question: Question, dialect: Dialect) -> tuple[Outcome, Dialect]:
        """The outcome, and the dialect that may do better."""
        pictures = question.pictures.below(dialect.refused_bytes)
        body = {**dialect.fields(question.tokens, logprobs=question.logprobs), **question.body(pictures)}
        outcome = self._post(body, question.prompt, question.tokens + dialect.room)
        if isinstance(outcome, Completion) and outcome.cut_by_reasoning:
            return outcome, dialect.after(Fault.NEEDS_ROOM, pictures)
        for fault in outcome.faults(question.prompt) if isinstance(outcome, Complaint) else ():
            if (remedy := dialect.after(fault, pictures)) != dialect or fault.is_final:
                return outcome, remedy
        return outcome, dialect

    def _post(self, body: dict[str, Any], prompt: str, tokens: int) -> Outcome:
        outcome: Completion | Complaint | Exception
        for attempt in range(self._retries + 1):
            wait = None
            try:
                status, content, wait = self.connection.post(body, tokens)
                outcome = read_reply(status, content)
            except Unreadable as error:
                return Reply(error=str(error))
            except (Malformed, TimedOut, ConnectionError) as error:
                outcome = error
            else:
                if isinstance(outcome, Completion):
                    self._lost_in_a_row = 0
                    return outcome
                if outcome.verdict(prompt) is not Fault.PASSING:
                    return outcome
            if attempt < self._retries:
                time.sleep(wait or _pause(outcome, attempt))
        if isinstance(outcome, ConnectionError):
            self.connection.check_alive()
        return self._lost(self.connection.describe(outcome))

    def _settled(self, outcome: Outcome, question: Question, dialect: Dialect) -> Completion | Reply:
        if isinstance(outcome, Complaint):
            fault, said = outcome.verdict(question.prompt), self.connection.describe(outcome)
            if fault is Fault.BAD_KEY or fault in _ENDS_THE_RUN:
                what = _ENDS_THE_RUN.get(fault) or self.connection.address.refusal()
                raise ModelError(f"the server at {self.connection.url} {what}. {said}")
            if fault is Fault.FILTERED:
                return Reply(confidence=0.0, refused=True)
            is_too_large = {Fault.TOO_MANY_BYTES, Fault.TOO_MANY_PIXELS} & {*outcome.faults(question.prompt)}
            return Reply(error=f"{_TOO_LARGE} {said}" if is_too_large else said)
        # A model that has had all the room has failed by itself. One that has not must not be scored for it.
        if isinstance(outcome, Completion) and outcome.cut_by_reasoning and outcome.spent < MOST_ROOM:
            return Reply(
                error="the server ended the reply at its token limit, before the answer, with "
                f"{question.tokens + dialect.room:,} tokens asked for. Give the model a longer context."
            )
        return outcome

    def _lost(self, said: str) -> Reply:
        self._lost_in_a_row += 1
        if self._lost_in_a_row >= _LOST_IN_A_ROW:
            raise ModelError(
                f"the server at {self.connection.url} failed {_LOST_IN_A_ROW} requests in a row, "
                f"retries included. The last: {said}"
            )
        return Reply(error=f"no answer, with {self._retries} retries: {said}")


def _pause(outcome: Complaint | Exception, attempt: int) -> float:
    """Where the server names none. A rate limit is usually for a minute, which six retries outlast."""
    is_limited = isinstance(outcome, Complaint) and outcome.status == 429
    first, longest = (2, 32) if is_limited else (0.2 if isinstance(outcome, Malformed) else 0.5, 8)
    return min(first * 2.0 ** min(attempt, 10), longest) * random.uniform(0.75, 1)
