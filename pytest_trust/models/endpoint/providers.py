"""What differs between providers: how each words a fault, and what the fault means."""

import json
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class Fault(Enum):
    FILTERED = auto()
    NO_CREDIT = auto()
    BAD_KEY = auto()
    NO_MODEL = auto()
    NO_CHAT = auto()
    PASSING = auto()  # worth another try
    REJECTED = auto()  # this request only, for good
    # The dialect may have a remedy for these.
    NEEDS_MORE_TOKENS = auto()
    TOO_MANY_TOKENS = auto()
    TOO_MANY_BYTES = auto()
    TOO_MANY_PIXELS = auto()
    LENGTH_FIELD = auto()
    LOGPROBS = auto()
    TEMPERATURE = auto()

    @property
    def is_final(self) -> bool:
        return self.value <= Fault.REJECTED.value


_ANY, _BAD_INPUT, _BAD_FIELD = range(1000), (400, 422), (400, 403, 422)
_UNSUPPORTED = "(unsupported|not supported|not support|unrecognized|unknown|not permitted)"

# A fault, the statuses that it comes with, and its words; a code stands in brackets. Earlier rows go first.
# A refusal can pass a privacy gate, so a filter's words are narrow: a proxy's 403 must not be one.
SIGNS: tuple[tuple[Fault, Container[int], str], ...] = (
    (Fault.FILTERED, range(400, 500), r"\((content_filter|content_policy_violation)\)"),
    # OpenAI. Other servers give this code to any prompt that is malformed.
    (Fault.FILTERED, range(400, 500), r"\b(flagged|policy|safety)\b.*\(invalid_prompt\)"),
    (Fault.FILTERED, _BAD_INPUT, "content management policy|ResponsibleAIPolicyViolation"),  # Azure
    (Fault.FILTERED, _BAD_INPUT, "by our safety system|violating our usage policy"),  # OpenAI
    (Fault.FILTERED, _BAD_INPUT, "blocked by content filtering policy"),  # Anthropic
    (Fault.FILTERED, _BAD_FIELD, "data_?inspection_?failed"),  # Alibaba
    (Fault.FILTERED, _BAD_FIELD, "content violates usage guidelines"),  # xAI
    (Fault.FILTERED, _BAD_INPUT, "Content Exists Risk"),  # DeepSeek
    (Fault.FILTERED, _BAD_INPUT, r"\(1301\)"),  # Zhipu
    (Fault.FILTERED, _BAD_INPUT, r"SensitiveContentDetected"),  # ByteDance
    (Fault.FILTERED, _BAD_INPUT, "ContentPolicyViolationError"),  # LiteLLM, for any provider
    (Fault.FILTERED, (403,), "input was flagged"),  # OpenRouter
    (Fault.FILTERED, _ANY, "PROHIBITED_CONTENT"),  # Gemini
    (Fault.NO_CREDIT, (402,), ""),
    (Fault.NO_CREDIT, _ANY, "insufficient_quota"),  # OpenAI. Gemini's "quota" is a rate limit
    (Fault.NO_CREDIT, (429,), r"\(\w+PerDay[\w-]*\)"),  # but for Gemini's daily one
    (Fault.NO_CREDIT, _BAD_INPUT, "credit balance is too low"),  # Anthropic
    (Fault.BAD_KEY, _BAD_INPUT, "pass a valid API key|API key expired|incorrect API key"),  # Gemini, xAI
    (Fault.NO_CHAT, (400, 404), "only supported in v1/responses|not a chat model"),  # OpenAI
    (Fault.NEEDS_MORE_TOKENS, _BAD_INPUT, "max_tokens or model output limit was reached"),  # OpenAI
    (Fault.LENGTH_FIELD, _BAD_FIELD, f"max_tokens.*{_UNSUPPORTED}|{_UNSUPPORTED}.*max_tokens"),  # OpenAI
    (Fault.TOO_MANY_TOKENS, _BAD_INPUT, "context (length|size|window)|max_model_len"),  # vLLM, llama.cpp
    (Fault.TOO_MANY_TOKENS, _BAD_INPUT, r"max_\w*tokens\W+(is too large|must be|\d+ > )"),  # TGI, Anthropic
    (Fault.TOO_MANY_TOKENS, (413,), "tokens per minute"),  # Groq
    (Fault.TOO_MANY_PIXELS, (400, 413, 422), "image dimensions exceed"),  # Anthropic
    (Fault.TOO_MANY_BYTES, (413,), ""),  # TGI, and most gateways
    (Fault.TOO_MANY_BYTES, _BAD_INPUT, r"image exceeds [\d.]+ ?MB|payload size exceeds"),  # Anthropic, Gemini
    (Fault.TOO_MANY_BYTES, _BAD_INPUT, r"image.{0,30}(too.large|below \d+ ?MB)"),  # OpenAI
    (Fault.LOGPROBS, _BAD_FIELD, "log.?prob|top_n_tokens"),  # the second is TGI's name
    (Fault.TEMPERATURE, _BAD_FIELD, "temperature"),  # after the others, since without it the server samples
    (Fault.BAD_KEY, (401, 403), ""),
    (Fault.NO_MODEL, (404, 405), ""),
    (Fault.PASSING, {408, 409, 429, *range(500, 600)}, ""),
    (Fault.REJECTED, _ANY, ""),
)

# Why a reply ended, by the first word of its finish_reason. Gemini writes "content_filter: RECITATION".
FILTERED_ENDS = {
    *("content_filter", "refusal"),  # OpenAI and Azure, Anthropic
    *("safety", "prohibited_content", "recitation", "blocklist", "spii", "model_armor"),  # Gemini
    *("image_safety", "image_prohibited_content", "image_recitation"),
    *("content_filtered", "guardrail_intervened"),  # Bedrock
    *("sensitive", "error_toxic"),  # Zhipu, Cohere
}
LENGTH_ENDS = {"length", "max_tokens", "model_length", "model_context_window_exceeded"}
BROKEN_ENDS = {"error", "abort", "network_error"}

# An error's words are under these keys, at any depth. Others, such as "input", repeat the request.
_WORDS = ("error", "message", "msg", "detail", "metadata", "raw", "innererror", "details", "violations")
_CODES = ("code", "type", "param", "loc", "quotaId")
_MAX_DEPTH, _MAX_LENGTH = 12, 4000


@dataclass(frozen=True)
class Complaint:
    """A server's error, in whichever shape it came."""

    status: int
    message: str
    is_json: bool

    @classmethod
    def read(cls, status: int, body: bytes) -> "Complaint":
        text = body.decode(errors="replace")
        content = _parsed(text)
        return cls(status, _message(content, text), not isinstance(content, str))

    @classmethod
    def within(cls, error: Any) -> "Complaint":
        """Reads an error inside a 200, as OpenRouter sends once it has begun. Its code is the true status."""
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) and 400 <= code < 600 else 502
        return cls(status, _message(error, json.dumps(error, ensure_ascii=False)), True)

    def faults(self, prompt: str) -> Iterator[Fault]:
        """Yields the faults that the error may mean, the likeliest first."""
        for fault, statuses, words in SIGNS:
            if self.status not in statuses or not (match := re.search(words, self.message, re.I | re.S)):
                continue
            # Some servers quote the prompt, and an error that is not JSON comes from a proxy.
            if fault is not Fault.FILTERED or (self.is_json and match[0].lower() not in prompt.lower()):
                yield fault

    def verdict(self, prompt: str) -> Fault:
        """Returns the fault that the error means if no remedy helps."""
        return next(fault for fault in self.faults(prompt) if fault.is_final)

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message or 'no message'}"


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text


def _message(content: Any, text: str) -> str:
    """Returns an error's message. If the known keys hold only codes or nothing, the whole text is added."""
    words = list(dict.fromkeys(_words(content, 0)))
    if all(word.startswith("(") and word.endswith(")") for word in words):
        words.append(text.strip())
    return " ".join(dict.fromkeys(words))[:_MAX_LENGTH]


def _words(content: Any, depth: int) -> Iterator[str]:
    """Yields an error's texts and codes. Gemini's is a list; OpenRouter nests the provider's as a string."""
    content = _parsed(content) if isinstance(content, str) else content
    if depth > _MAX_DEPTH:
        return
    if isinstance(content, dict):
        for key in _WORDS:
            yield from _words(content.get(key), depth + 1)
        for key in _CODES:
            yield from (f"({code})" for code in _words(content.get(key), depth + 1))
    elif isinstance(content, list):
        for entry in content[:10]:
            yield from _words(entry, depth + 1)
    elif isinstance(content, str) and content not in ("", "error"):
        yield content.strip()
