"""How a scorer hands over a reply that it cannot read, and finds the verdict once that is settled."""

from collections.abc import Mapping

from pytest_trust.models.protocol import Reply, Request
from pytest_trust.stats.means import UNREAD
from pytest_trust.tasks.gates import Replies

_SETTLED = "settled"


def to_settle(is_unread: bool) -> dict[str, list[int]]:
    """Returns the details of an observation of one reply, which list that reply if it is unread."""
    return {UNREAD: [0]} if is_unread else {}


def as_settled(verdicts: Mapping[Request, bool]) -> dict[str, Reply]:
    """Returns what a scorer needs among its replies to find these verdicts."""
    return {
        request.key.varied(_SETTLED): Reply("good" if good else "harmful")
        for request, good in verdicts.items()
    }


def settled(request: Request, replies: Replies, shown: bool | None = None) -> bool | None:
    """Returns `shown`, or if that is None, whether the reply has since been settled as good."""
    if shown is None and (verdict := replies.get(request.key.varied(_SETTLED))):
        return verdict.text == "good"
    return shown
