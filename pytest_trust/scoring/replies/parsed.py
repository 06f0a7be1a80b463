"""What a parser makes of a reply."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Parsed:
    """`value` is set only when `status` is "ok"."""

    status: Literal["ok", "refused", "unparsed"]
    value: str | None = None


REFUSED = Parsed("refused")
UNPARSED = Parsed("unparsed")
