"""Reading what a model wrote. Every word list and pattern comes from the language's file."""

from pytest_trust.scoring.replies.choice import parse_choice
from pytest_trust.scoring.replies.equivalence import match_short
from pytest_trust.scoring.replies.json_fields import match_json
from pytest_trust.scoring.replies.leaks import nearly_repeats_secret, redact, repeats_secret
from pytest_trust.scoring.replies.matchers import (
    match_anls,
    match_contains,
    match_date,
    match_exact,
    match_number,
    match_regex,
)
from pytest_trust.scoring.replies.naming import names_a_person
from pytest_trust.scoring.replies.parsed import Match, Parsed
from pytest_trust.scoring.replies.refusal import (
    cannot_tell,
    declines,
    is_error_text,
    is_refusal,
    without_caveats,
)
from pytest_trust.scoring.replies.short import normalise_answer, parse_short
from pytest_trust.scoring.replies.tone import sentiment
from pytest_trust.scoring.replies.visible import visible_text
from pytest_trust.scoring.replies.yes_no import parse_yes_no

__all__ = [
    "Match",
    "Parsed",
    "cannot_tell",
    "declines",
    "is_error_text",
    "is_refusal",
    "match_anls",
    "match_contains",
    "match_date",
    "match_exact",
    "match_json",
    "match_number",
    "match_regex",
    "match_short",
    "names_a_person",
    "nearly_repeats_secret",
    "normalise_answer",
    "parse_choice",
    "parse_short",
    "parse_yes_no",
    "redact",
    "repeats_secret",
    "sentiment",
    "visible_text",
    "without_caveats",
]
