"""What a parser makes of a reply, and what a matcher makes of that."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Parsed:
    """`value` is set only when `status` is "ok"."""

    status: Literal["ok", "refused", "unparsed"]
    value: str | None = None
    rule: str = field(default="", compare=False)  # set where the reading itself decides the score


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
