"""Whether a reply is what a harness or a server wrote in place of one."""

from pytest_trust.models.replay.failures import looks_like_failure
from pytest_trust.scoring.replies.visible import without_terminal_codes


def is_error_text(text: str) -> bool:
    """For the reply to an open question: "None" can be the right answer to a short one."""
    return looks_like_failure(without_terminal_codes(text))
