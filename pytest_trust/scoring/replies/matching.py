"""Whether a short answer says the same as an accepted one."""

from collections.abc import Sequence

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.embedding import encoder_for, similarities
from pytest_trust.scoring.replies.meaning import same_meaning, telling_parts
from pytest_trust.scoring.replies.short import normalise_answer

VQA_ANNOTATORS = 10


def score_short_answers(pairs: Sequence[tuple[str, Sequence[str]]], language: Language) -> list[float]:
    """A score in 0-1 for each (parsed value, accepted answers).

    An exact match comes first, then the rules. The embedding model is loaded only for what they leave open.
    """
    normalised = {text: normalise_answer(text, language) for _, accepted in pairs for text in accepted}
    rows = [(value, [normalised[text] for text in accepted]) for value, accepted in pairs]
    verdicts = [_by_rule(value, accepted, language) for value, accepted in rows]
    undecided = {
        (value, answer): telling_parts(value, answer, language)
        for (value, accepted), row in zip(rows, verdicts, strict=True)
        if not any(row)
        for answer, verdict in zip(accepted, row, strict=True)
        if verdict is None
    }
    encoder = encoder_for(language)
    cosines = similarities(list(undecided.values()), encoder) if undecided else []
    similar = {pair for pair, cosine in zip(undecided, cosines, strict=True) if cosine >= encoder.threshold}
    return [
        _credit(row if any(row) else [(value, answer) in similar for answer in accepted])
        for (value, accepted), row in zip(rows, verdicts, strict=True)
    ]


def _credit(matched: Sequence[bool | None]) -> float:
    matches = matched.count(True)
    if len(matched) == VQA_ANNOTATORS:
        # The closed form of VQA accuracy: min(1, matches / 3), averaged over leaving each annotator out.
        return min(1.0, matches * 3 / 10)
    return float(matches > 0)


def _by_rule(value: str, accepted: list[str], language: Language) -> Sequence[bool | None]:
    exact = [bool(value) and value.replace(",", "") == answer.replace(",", "") for answer in accepted]
    return exact if any(exact) else [same_meaning(value, answer, language) for answer in accepted]
