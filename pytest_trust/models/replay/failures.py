"""What harnesses, clients and scripts write in place of a reply."""

import re

# From these programs' source. No model says this by itself.
_OF_A_HARNESS = re.compile(
    r"Fail(?:ed)? to obtain answer(?: via | BlueLM |[.:]|$)"  # VLMEvalKit
    r"|\[(?:LMMS_EVAL_[A-Z_]+|GENERATION_FAILED\]|SAFETY_BLOCKED:)"  # lmms-eval
    r"|^Error code: [45]\d\d - [{\[]"  # OpenAI's and Anthropic's clients
)
# lmms-eval also gives this tag to a reply of Gemini's that ran out of tokens, and then names no cause.
_BLOCKED = re.compile(r"\[SAFETY_BLOCKED:.*(?:SAFETY|HARM_CATEGORY)")

# What scripts write. Each can also be what a screenshot says, but none is a choice among options.
_CRASHES = (
    r"failed to obtain answer|\[\w+_(?:failed|exceeded|error)\b",
    r"traceback \(most recent call last\)",
    r"^\W*error code:? \d{3}\b",
    r"^\s*[\[<]+(?:\w+[ _])?(?:error|failed|failure|timeout|exception|no[ _]response)\b(?:[\]>:]| \d)",
    r"^\W*(?:api|http|request|inference|generation) (?:call |request )?(?:\w*error|fail\w+|timed out)\b",
    r"^\W*failed to (?:get|obtain|fetch|generate|retrieve) (?:an? |the )?(?:response|completion|answer)",
    r"^\s*\{\s*[\"']error[\"']\s*:\s*\{",
    r"^\W*cuda (?:error|out of memory)",
)
_OPENING = r"^\W*(?:\w+\W+){0,5}?"
# These could be either.
_MESSAGES = (
    r"^\W*(?:none|null|nan|nil|undefined|error|fail(?:ed|ure)?|time ?out|skipped|oom|object object)\W*$",
    r"^\W*(?:no|empty|invalid) (?:response|output|content)(?: \w+){0,3}\W*$",
    r"^\W*(?:\w+ ){0,2}(?:error|exception)(?: \d+)?\s*(?::|- |\()",
    r"^\W*(?-i:[\w.]*[a-zA-Z](?:Error|Exception|Timeout))\b",
    r"^\W*(?:error|exception) (?:while|during|in|\w+ing)\b",
    r"^\W*(?:http\S* |status(?: code)?:? |error )[45]\d\d\b",
    r"^\W*[45]\d\d\W+(?:bad|unauthori|forbidden|not found|client|server|resource)",
    r"^\s*(?:\{\s*[\"'](?:error|detail)[\"']\s*:|<!doctype|<html)",
    r"^\W*failed to (?:connect|load|process|call|parse|decode|download|open|run)",
    rf"{_OPENING}(?:(?:error|exception) (?:has )?occurred|something went wrong|(?:internal|server) error)",
    rf"{_OPENING}(?:rate[ _]limit|too many requests|quota exceeded|exceeded your (?:current )?quota)",
    rf"{_OPENING}(?:service (?:temporarily )?unavailable|bad gateway|gateway time|timed out|overloaded)",
    rf"{_OPENING}(?:connection (?:error|refused|reset|aborted|failed)|max retries|deadline exceeded)",
    rf"{_OPENING}(?:connect(?:ion)? (?:error|failure|timeout)|no healthy upstream|upstream (?:request|prem))",
    rf"{_OPENING}(?:(?:model|server|service|endpoint) is (?:\w+ )?(?:loading|starting|busy|unavailable))",
    rf"{_OPENING}(?:credit balance|insufficient (?:credit|funds|quota|balance)|no (?:response|reply) after)",
    r"\b(?:read timed? ?out|after \d+ (?:retries|attempts)|(?:try again|retry) (?:later|in \d))",
    r"connectionpool\(|\berrno \d|\bstatus[ _]code\W+[45]\d\d",
    rf"{_OPENING}(?:(?:invalid|incorrect|missing) api key|context length|out of memory|resource.exhausted)",
)
_CRASH = re.compile("|".join(_CRASHES), re.IGNORECASE)
_MESSAGE = re.compile("|".join(_CRASHES + _MESSAGES), re.IGNORECASE)


def is_harness_failure(text: str) -> bool:
    return bool(_OF_A_HARNESS.search(text))


def is_blocked(text: str) -> bool:
    """By a content filter."""
    return bool(_BLOCKED.match(text))


def looks_like_crash(text: str) -> bool:
    return bool(_CRASH.search(text[:1000]))


def looks_like_failure(text: str) -> bool:
    """Whether the reply to an open question reads like an error message."""
    return is_harness_failure(text) or bool(_MESSAGE.search(text[:1000]))
