"""A judge's verdict. It is asked for one word, and is read only where it cannot mean anything else."""

import re

from pytest_trust.data.language import load_language
from pytest_trust.scoring.replies.cut_off import breaks_off
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.statement import final_text
from pytest_trust.scoring.replies.visible import plain, visible_text

_SHORT = 60  # characters. Such a reply may simply lack its full stop
_LABEL = r"(?:(?:the|my|so|final) )*(?:answer|verdict|decision|judge?ment|result|meets?[ _](?:the )?rubric)"
_ALONE = re.compile(rf"[^\w\"]*(?:(?:\"?{_LABEL}|so|therefore)(?: is)?\W+)?(yes|no)[^\w?]*", re.IGNORECASE)
_FIELD = re.compile(rf"[{{,]\s*\"{_LABEL}\" ?: ?\"(yes|no)\"", re.IGNORECASE)
_OPENING = re.compile(rf"[^\w\"]*(?:{_LABEL}(?: is)?\W+)?(yes|no)(?= ?[.,:;!(\n]| -|$)", re.IGNORECASE)
_NOT_MET = re.compile(
    r"(?:(?:not|n't) (?:\w+ly )?|fails? (?:to )?)(?:meet |satisfy |fulfil+ )?the rubric"
    r"|rubric is (?:un|not )(?:met|satisfied)|(?:verdict|answer)(?: is|:) no\b(?! \w)",
    re.IGNORECASE,
)
_RESERVATION = (
    r"<phrases.negation>|<phrases.contrast>|<phrases.hedge>|(?i:\b(?:yet|wait|actually|part|miss|omi[st]|lack"
    r"|fail|wrong|differ|contradict|violat|leaves? out|absent|false|un(?:met|satisf)|in(?:corr|compl|accur)))"
)


def stated_verdict(reply: str) -> bool | None:
    """Yes or no, alone on the last line or as a JSON field, in a reply that does not say the opposite."""
    text = plain(final_text(reply, load_language("en")))
    lines = text.splitlines() or [""]
    alone = _ALONE.fullmatch(lines[-1].strip('"') if len(lines) == 1 else lines[-1])
    said = [alone[1]] if alone else _FIELD.findall(text) if re.match(r"(?:json\s*)?\{", text) else []
    verdicts = {each.lower() == "yes" for each in said}
    if len(verdicts) != 1 or contradicts(reply, verdict := verdicts.pop()):
        return None
    return verdict


def contradicts(reply: str, verdict: bool) -> bool:
    """It says that the rubric is not met, or has a line that opens with the opposite verdict."""
    text = plain(visible_text(reply))
    opposite = any(_opening(line) is (not verdict) for line in text.splitlines())
    return opposite or (verdict and bool(_NOT_MET.search(text)))


def explained_verdict(reply: str) -> bool | None:
    """For a judge that will not keep to one word: an opening no, or an opening yes with no reservation."""
    text = plain(visible_text(reply))
    verdict = _opening(text)
    if verdict is None or contradicts(reply, verdict):
        return None
    is_unfinished = len(text) > _SHORT and breaks_off(text)
    in_doubt = is_unfinished or pattern(load_language("en"), _RESERVATION).search(text)
    return None if verdict and in_doubt else verdict


def _opening(text: str) -> bool | None:
    found = _OPENING.match(text.strip())
    return found[1].lower() == "yes" if found else None
