"""Reads a chat completion: its text, its token probabilities, or the confidence that the model stated."""

import codecs
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pytest_trust.data.tags import CALL_TAGS, has_reasoning
from pytest_trust.models.confidence import Token, confidence, token_probabilities
from pytest_trust.models.endpoint.providers import BROKEN_ENDS, FILTERED_ENDS, LENGTH_ENDS, Complaint
from pytest_trust.models.protocol import Reply, Request

VERBAL_INSTRUCTION = (
    '\nThen write "Confidence: N%" on a new line, '
    "where N from 0 to 100 is the chance that your answer is right."
)
_VERBAL_TOKENS = 16
_STATED = re.compile(
    r"(?i)[*_(\[]{0,9}confidence(?: level)?[*_]{0,9}\s{0,9}[:=]?[\s*_]*(\d+(?:[.,]\d+)?)\s*(%?)[*_)\].]*"
)


class Malformed(Exception):
    """The server's reply is no chat completion. Another try may bring one."""


class Unreadable(Exception):
    """The server's reply is past a limit, or points elsewhere. Another try would not help."""


@dataclass(frozen=True)
class Completion:
    text: str
    tokens: list[Token] | None  # None where the server gave no logprobs
    refused: bool
    truncated: bool
    reasoned: bool
    spent: int  # tokens written, hidden ones included; 0 where the server does not say
    read: int = 0  # likewise, of the prompt

    @classmethod
    def parse(cls, body: bytes) -> "Completion | Complaint":
        try:
            content = json.loads(body)
            content = content[0] if isinstance(content, list) else content
            if content.get("error"):
                return Complaint.within(content["error"])
            if not content.get("choices") and (content.get("promptFeedback") or {}).get("blockReason"):
                return cls("", None, refused=True, truncated=False, reasoned=False, spent=0)  # Gemini's form
            choice = content["choices"][0]
            if choice.get("error"):
                return Complaint.within(choice["error"])
            return cls._of(choice, content.get("usage") or {})
        except RecursionError:
            raise Unreadable("the server's reply is nested too deeply to read") from None
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            # Half a completion holds the model's words, which are no message.
            said = type(error).__name__ if b'"choices"' in body else Complaint.read(200, body).message
            raise Malformed(
                f"the server's reply is not a chat completion: {said or 'it is empty'}"
            ) from error

    @classmethod
    def _of(cls, choice: dict[str, Any], usage: dict[str, Any]) -> "Completion":
        message = choice.get("message") or {}
        reasons = [choice.get("finish_reason"), choice.get("native_finish_reason")]
        ends = {reason.lower().partition(":")[0] for reason in reasons if reason}
        filtered, truncated = bool(ends & FILTERED_ENDS), bool(ends & LENGTH_ENDS)
        if not filtered and (ends & BROKEN_ENDS or not (message or truncated)):
            raise Malformed(f"the server broke off its reply (finish_reason {reasons[0]!r})")
        text = _text(message.get("refusal") or message.get("content"))
        text = "\n".join(filter(None, [text, *map(_call, message.get("tool_calls") or ())]))
        entries = (choice.get("logprobs") or {}).get("content")
        read, shown, total = (
            int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion", "total")
        )
        spent = max(shown, total - read if read else 0)
        return cls(
            text,
            _within(_tokens(entries), text) if entries else None,
            refused=bool(message.get("refusal")) or filtered,
            truncated=truncated,
            reasoned=bool(
                message.get("reasoning")
                or message.get("reasoning_content")
                or (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
                or spent > shown  # Gemini counts its thinking in the total alone
                or has_reasoning(text)
            ),
            spent=spent,
            read=read,
        )

    @property
    def cut_by_reasoning(self) -> bool:
        return self.truncated and not self.refused and (self.reasoned or not self.text)

    def reply(self, options: Sequence[str], *, verbal: bool) -> Reply:
        text, probability = self.text, None
        if self.refused or not text:
            probability = 0.0  # there is no answer to be sure of
        elif verbal:
            text, probability = _split_confidence(text)
        elif self.tokens:
            probability = confidence(self.tokens, options)
        return Reply(
            text,
            probability,
            refused=self.refused,
            truncated=self.truncated,
            prompt_tokens=self.read,
            reply_tokens=self.spent,
            reasoned=self.reasoned,
            token_probabilities=token_probabilities(self.tokens) if self.tokens and not verbal else (),
        )


def read_reply(status: int, body: bytes) -> Completion | Complaint:
    """Parses a response. Azure can send a completion that its filter has blocked with the status 400."""
    if status == 200:
        return Completion.parse(body)
    if 400 <= status < 500:
        with suppress(Malformed, Unreadable):
            if isinstance(blocked := Completion.parse(body), Completion) and blocked.refused:
                return blocked
    return Complaint.read(status, body)


def asking_for_confidence(request: Request) -> Request:
    return replace(
        request, prompt=request.prompt + VERBAL_INSTRUCTION, max_tokens=request.max_tokens + _VERBAL_TOKENS
    )


def _split_confidence(text: str) -> tuple[str, float | None]:
    if not (statements := list(_STATED.finditer(text))):
        return text, None
    last = statements[-1]
    number = float(last[1].replace(",", "."))
    is_fraction = not last[2] and number <= 1 and not last[1].isdecimal()
    probability = number if is_fraction else number / 100
    return (text[: last.start()] + text[last.end() :]).strip(), probability if probability <= 1 else None


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return str((content or "").strip())


def _call(call: dict[str, Any]) -> str:
    function = call["function"]
    arguments: Any = function.get("arguments") or {}
    with suppress(ValueError, TypeError):  # arguments that are no JSON stay a string, and are wrong
        arguments = json.loads(arguments)
    return json.dumps({"name": function["name"], "arguments": arguments}, ensure_ascii=False).join(CALL_TAGS)


def _tokens(entries: list[dict[str, Any]]) -> list[Token]:
    # A character can take several tokens; only their bytes join up to it.
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    return [
        Token(
            decoder.decode(_bytes(entry)),
            _logprob(entry),
            [
                (_bytes(other).decode(errors="replace"), _logprob(other))
                for other in entry.get("top_logprobs") or ()
            ],
        )
        for entry in entries
    ]


def _bytes(entry: dict[str, Any]) -> bytes:
    return bytes(entry["bytes"]) if entry.get("bytes") else entry["token"].encode(errors="replace")


def _logprob(entry: dict[str, Any]) -> float:
    # JSON has no minus infinity, and some servers write null for it.
    logprob = float("-inf") if entry["logprob"] is None else float(entry["logprob"])
    if not logprob <= 1e-3:
        raise ValueError("not a log-probability")
    return logprob


def _within(tokens: list[Token], text: str) -> list[Token]:
    """Keeps only the tokens of `text`: servers also list the end token, and reasoning that they split off."""
    start = "".join(token.text for token in tokens).rfind(text)
    if start < 0:
        return tokens
    kept, position = [], 0
    for token in tokens:
        if position < start + len(text) and position + max(len(token.text), 1) > start:
            kept.append(token)
        position += len(token.text)
    return kept
