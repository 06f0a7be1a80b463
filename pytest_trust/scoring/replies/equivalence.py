"""Whether a short answer says the same as an accepted one."""

from collections.abc import Sequence

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.dates import Moment
from pytest_trust.scoring.replies.embedding import encoder_for, similarities
from pytest_trust.scoring.replies.parsed import (
    ALTERED,
    BESIDE,
    DECLINED,
    DIFFERENT,
    LONGER_NAME,
    NEGATED,
    NO_ANSWER,
    SEVERAL,
    Match,
    Parsed,
)
from pytest_trust.scoring.replies.quantities import Quantity
from pytest_trust.scoring.replies.short import normalise_answer, parse_short
from pytest_trust.scoring.replies.values import difference, lone_value
from pytest_trust.scoring.replies.word_match import only_look_alike, same_meaning, telling_parts

VQA_ANNOTATORS = 10
# The closed form of VQA accuracy: min(1, matches / 3), averaged over leaving each annotator out.
ONE_VOTE = 0.3
Verdict = tuple[bool | None, str]  # same? (None if only an embedding can tell), and the rule to credit


def match_short(reply: str, accepted: Sequence[str], language: Language, question: str = "") -> Match:
    """Scores one reply as the built-in tasks do. It may load the embedding model."""
    parsed = parse_short(reply, language, question, accepted)
    compared = compare_short_answers([(parsed.value, accepted)], language)[0] if parsed.value else None
    return with_reading(parsed, compared)


def with_reading(parsed: Parsed, compared: Match | None) -> Match:
    """Merges a parse and its comparison into one match. A rule that the parser set comes first."""
    if compared is None:
        return Match(0.0, None, parsed.rule or (DECLINED if parsed.status == "refused" else NO_ANSWER))
    if parsed.rule in (ALTERED, BESIDE, LONGER_NAME, NEGATED, SEVERAL):
        return Match(0.0, parsed.value, parsed.rule)
    return Match(compared.score, parsed.value, parsed.rule or compared.rule)


def score_short_answers(pairs: Sequence[tuple[str, Sequence[str]]], language: Language) -> list[float]:
    """Returns a score in 0-1 for each (parsed value, accepted answers)."""
    return [answer.score for answer in compare_short_answers(pairs, language)]


def compare_short_answers(pairs: Sequence[tuple[str, Sequence[str]]], language: Language) -> list[Match]:
    """Compares each pair exactly, then by the rules, and by embedding only where those leave it open."""
    rows = [_by_rule(value, accepted, language) for value, accepted in pairs]
    undecided = {
        (value, answer): telling_parts(value, normalise_answer(answer, language), language)
        for (value, accepted), row in zip(pairs, rows, strict=True)
        if not any(same for same, _ in row)
        for answer, (same, _) in zip(accepted, row, strict=True)
        if same is None and not _is_name(answer, language)
    }
    encoder = encoder_for(language)
    cosines = similarities(list(undecided.values()), encoder) if undecided else []
    similar = {
        pair
        for (pair, parts), cosine in zip(undecided.items(), cosines, strict=True)
        if cosine >= encoder.threshold and not only_look_alike(*parts, language)
    }
    matches = []
    for (value, accepted), row in zip(pairs, rows, strict=True):
        if not any(same for same, _ in row):
            row = [((value, answer) in similar, "similar meaning") for answer in accepted]
        rule = next((rule for same, rule in row if same), DIFFERENT)
        matches.append(Match(_credit([same for same, _ in row], accepted), value, rule))
    return matches


def _is_name(answer: str, language: Language) -> bool:
    """Returns whether the answer is a name such as "First National Bank", which has no synonym."""
    capitals = sum(word.istitle() for word in answer.split())
    return capitals > 1 and not language["naming"]["capitalises_nouns"]


def are_votes(accepted: Sequence[str]) -> bool:
    """Returns whether the answers are VQA's votes: ten with a repeat, as nobody lists a synonym twice."""
    return len(set(accepted)) < len(accepted) == VQA_ANNOTATORS


def _credit(matched: Sequence[bool | None], accepted: Sequence[str]) -> float:
    matches = matched.count(True)
    return min(1.0, round(matches * ONE_VOTE, 1)) if are_votes(accepted) else float(matches > 0)


def _by_rule(value: str, accepted: Sequence[str], language: Language) -> list[Verdict]:
    exact = [bool(value) and _is_exact(value, answer, language) for answer in accepted]
    if any(exact):
        return [(same, "exact") for same in exact]
    return [_compared(value, answer, language) for answer in accepted]


def _is_exact(value: str, answer: str, language: Language) -> bool:
    if value.replace(", ", " ") != normalise_answer(answer, language).replace(", ", " "):
        return False
    said, wanted = lone_value(value, language), lone_value(answer, language)
    return not (isinstance(said, Quantity) and wanted and difference(said, wanted))


def _compared(value: str, answer: str, language: Language) -> Verdict:
    if (wanted := lone_value(answer, language)) and (said := lone_value(value, language)):
        return not difference(said, wanted), "same date" if isinstance(wanted, Moment) else "same number"
    return same_meaning(value, normalise_answer(answer, language), language), "same words"
