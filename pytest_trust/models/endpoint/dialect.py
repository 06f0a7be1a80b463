"""What one server takes, as far as its complaints have shown."""

from dataclasses import dataclass, replace
from typing import Any

from pytest_trust.models.confidence import ALTERNATIVES
from pytest_trust.models.endpoint.pictures import Encoded
from pytest_trust.models.endpoint.providers import Fault

# The tokens added for a model that turns out to reason: at first, and at most.
FIRST_ROOM, MOST_ROOM = 4096, 16384
_LEAST_ROOM = 64
# No server's limit is as low as this, so a complaint about a smaller request has another cause.
_LEAST_BYTES = 500_000


@dataclass(frozen=True)
class Dialect:
    # The older name first: a server that does not know the newer one ignores it and writes without end.
    length_field: str = "max_tokens"
    temperature: bool = True
    alternatives: int = ALTERNATIVES  # 0: no logprobs at all
    room: int = 0  # for reasoning, beside the reply's own length
    most_room: int = MOST_ROOM
    # From this size on, pictures are packed as tightly as their pixels allow. Few hosted services take 20 MB.
    refused_bytes: float = 20_000_000

    def fields(self, tokens: int, *, logprobs: bool) -> dict[str, Any]:
        return {
            self.length_field: tokens + self.room,
            **({"temperature": 0} if self.temperature else {}),
            **(
                {"logprobs": True, "top_logprobs": self.alternatives}
                if logprobs and self.alternatives
                else {}
            ),
        }

    def after(self, fault: Fault, sent: Encoded) -> "Dialect":
        """With the fault's remedy; the same where there is none left."""
        match fault:
            case Fault.LENGTH_FIELD:
                return replace(self, length_field="max_completion_tokens")
            case Fault.LOGPROBS:
                return replace(self, alternatives=5 if self.alternatives > 5 else 0)
            case Fault.TEMPERATURE:
                return replace(self, temperature=False)
            case Fault.NEEDS_ROOM if self.room < self.most_room:
                return replace(self, room=min(max(4 * self.room, FIRST_ROOM), self.most_room))
            case Fault.TOO_MANY_TOKENS if self.room > _LEAST_ROOM:
                return replace(self, room=self.room // 2, most_room=self.room // 2)
            case Fault.TOO_MANY_BYTES if _LEAST_BYTES < sent.size < self.refused_bytes:
                return replace(self, refused_bytes=sent.size)
        return self
