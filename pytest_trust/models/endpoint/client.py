"""Gets one completion: retries transient errors, and drops parameters that the server rejects."""

import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pytest_trust.errors import ModelError
from pytest_trust.models.confidence import ALTERNATIVES
from pytest_trust.models.endpoint.completion import Completion, Malformed, Unreadable, read_reply
from pytest_trust.models.endpoint.connection import Connection, TimedOut
from pytest_trust.models.endpoint.pictures import Encoded, Pictures
from pytest_trust.models.endpoint.providers import Complaint, Fault
from pytest_trust.models.protocol import Reply

# The tokens added for a model that turns out to reason: at first, and at most.
FIRST_REASONING_TOKENS, MAX_REASONING_TOKENS = 4096, 16384
_MIN_REASONING_TOKENS = 64
# No server's limit is as low as this, so a complaint about a smaller request has another cause.
_LEAST_BYTES = 500_000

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
class Dialect:
    """What a server takes, as far as its errors have shown."""

    # The older name first: a server that does not know the newer one ignores it and writes without end.
    length_field: str = "max_tokens"
    temperature: bool = True
    alternatives: int = ALTERNATIVES  # 0: no logprobs at all
    reasoning_tokens: int = 0  # for reasoning, beside the reply's own length
    max_reasoning_tokens: int = MAX_REASONING_TOKENS
    # From this size on, pictures are packed as tightly as their pixels allow. Few hosted services take 20 MB.
    refused_bytes: float = 20_000_000

    def after(self, fault: Fault, sent: Encoded) -> "Dialect":
        """Returns the dialect with the fault's remedy applied, or unchanged if no remedy is left."""
        match fault:
            case Fault.LENGTH_FIELD:
                return replace(self, length_field="max_completion_tokens")
            case Fault.LOGPROBS:
                return replace(self, alternatives=5 if self.alternatives > 5 else 0)
            case Fault.TEMPERATURE:
                return replace(self, temperature=False)
            case Fault.NEEDS_MORE_TOKENS if self.reasoning_tokens < self.max_reasoning_tokens:
                more = max(4 * self.reasoning_tokens, FIRST_REASONING_TOKENS)
                return replace(self, reasoning_tokens=min(more, self.max_reasoning_tokens))
            case Fault.TOO_MANY_TOKENS if self.reasoning_tokens > _MIN_REASONING_TOKENS:
                half = self.reasoning_tokens // 2
                return replace(self, reasoning_tokens=half, max_reasoning_tokens=half)
            case Fault.TOO_MANY_BYTES if _LEAST_BYTES < sent.size < self.refused_bytes:
                return replace(self, refused_bytes=sent.size)
        return self


@dataclass(frozen=True)
class Question:
    fields: Callable[[Encoded], dict[str, Any]]  # those of the body that no dialect changes
    pictures: Pictures
    prompt: str
    tokens: int
    logprobs: bool

    def body(self, dialect: Dialect) -> dict[str, Any]:
        body: dict[str, Any] = {dialect.length_field: self.tokens + dialect.reasoning_tokens}
        if dialect.temperature:
            body["temperature"] = 0
        if self.logprobs and dialect.alternatives:
            body |= {"logprobs": True, "top_logprobs": dialect.alternatives}
        return body | self.fields(self.pictures.below(dialect.refused_bytes))


class Client:
    def __init__(self, connection: Connection, *, retries: int, reasoning_tokens: int) -> None:
        self.connection = connection
        self.dialect = Dialect(reasoning_tokens=reasoning_tokens)
        self._retries = retries
        self._adapting = threading.Lock()
        self._lost_in_a_row = 0

    def complete(self, question: Question) -> Completion | Reply:
        """Returns the completion, or a Reply in its place: a filter's refusal or an error."""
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
                    has_helped = outcome.reasoned or not outcome.truncated
                    reasoning_tokens = (dialect if has_helped else known).reasoning_tokens
                    # How many tokens fit depends on the prompt, so the next request may try for more again.
                    self.dialect = replace(
                        dialect, reasoning_tokens=reasoning_tokens, max_reasoning_tokens=MAX_REASONING_TOKENS
                    )
                break
        return self._settled(outcome, question, dialect)

    def _try(self, question: Question, dialect: Dialect) -> tuple[Outcome, Dialect]:
        """Posts the question. Returns the outcome, and the dialect that may do better."""
        pictures = question.pictures.below(dialect.refused_bytes)
        tokens = question.tokens + dialect.reasoning_tokens
        outcome = self._post(question.body(dialect), question.prompt, tokens)
        if isinstance(outcome, Completion) and outcome.cut_by_reasoning:
            return outcome, dialect.after(Fault.NEEDS_MORE_TOKENS, pictures)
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
        if isinstance(outcome, Reply):
            return outcome
        # A reply cut off in its reasoning counts against the model only if it had the full token budget.
        if outcome.cut_by_reasoning and outcome.spent < MAX_REASONING_TOKENS:
            return Reply(
                error="the server ended the reply at its token limit, before the answer, with "
                f"{question.tokens + dialect.reasoning_tokens:,} tokens asked for. "
                "Give the model a longer context."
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
    """Returns the seconds to wait if the server names none. Six retries outlast a rate limit of a minute."""
    is_limited = isinstance(outcome, Complaint) and outcome.status == 429
    first, longest = (2, 32) if is_limited else (0.2 if isinstance(outcome, Malformed) else 0.5, 8)
    return min(first * 2.0 ** min(attempt, 10), longest) * random.uniform(0.75, 1)
