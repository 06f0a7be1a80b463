"""Whether a reply declines to answer."""

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.visible import answer_text

REFUSAL = "(?:<refusal.will_not>|<refusal.cannot_tell>)"


def is_refusal(text: str, language: Language) -> bool:
    """The reply declines or says that it cannot tell, whatever else it goes on to say."""
    return bool(pattern(language, REFUSAL).search(answer_text(text)))
