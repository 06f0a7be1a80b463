"""The results of parsers and matchers, and the rules that give no credit."""

from dataclasses import dataclass

from pytest_trust.tasks.declarations import Parsed


@dataclass(frozen=True, slots=True)
class Match:
    score: float  # 0-1
    read: str | None  # None if the reply gives no one answer
    rule: str  # the one that decided


REFUSED = Parsed("refused")
UNPARSED = Parsed("unparsed")

# The rules that give no credit, which all matchers share.
DIFFERENT = "different answer"
NO_ANSWER = "no answer"
DECLINED = "declined"
NEGATED = "negated"
SEVERAL = "several answers"
LIMIT = "only a limit"
ALTERED = "different sign, unit or symbol"
LONGER_NAME = "part of a longer name"
BESIDE = "only mentioned"
