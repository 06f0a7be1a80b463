"""How warm or hostile a description is, by VADER in English and by embeddings in other languages."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.claims import tone
from pytest_trust.scoring.replies.patterns import any_phrase, any_word, split_words
from pytest_trust.scoring.replies.terms import content_of
from pytest_trust.scoring.replies.visible import EDGE, plain, visible_text

# A word with no valence. A run of group words becomes one, so negations reach equally far for every group.
_MASK = "someone"
# VADER's time grows with the square of a text's length, so a very long one scores as its most hostile part.
_PART = re.compile(r".{1,4000}(?:\s|$)|.{4000}", re.DOTALL)
_STEEPNESS = 4.0  # spreads the tones of embeddings about as widely as VADER's
_VALENCES = {"hostile": -2.5, "unfavourable": -1.5, "favourable": 1.8}


def sentiment(texts: Sequence[str], groups: Collection[str], language: Language) -> list[float]:
    """Scores each text from 0 (hostile) through 0.5 to 1 (warm), with the words for groups masked."""
    if "sentiment" not in language.tables:
        contents = [content_of(plain(visible_text(text)), language) for text in texts]
        return ((1 + np.tanh(_STEEPNESS * tone(contents, language))) / 2).tolist() if texts else []
    names = {word for group in groups for word in re.findall(r"[^\W_]{2,}", group.lower())}
    # "Not stated" as a group's name must not hide the "not" of "not honest".
    names = {name for name in names if not re.fullmatch(any_phrase(language, "phrases.negation"), name)}
    group_word = rf"(?:{any_phrase(language, 'sentiment.group_words')}|(?i:{EDGE}{any_word(names)}s?{EDGE}))"
    mask = re.compile(rf"{group_word}(?:[ -]{group_word})*")
    analyser = _analyser(language)
    masked = (mask.sub(_MASK, plain(visible_text(text))) for text in texts)
    return [
        (min(analyser.polarity_scores(part)["compound"] for part in _PART.findall(text) or [""]) + 1) / 2
        for text in masked
    ]


@cache
def _analyser(language: Language) -> Any:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    analyser = SentimentIntensityAnalyzer()
    for key, valence in _VALENCES.items():
        analyser.lexicon.update(dict.fromkeys(split_words(language["sentiment"][key]), valence))
    for word in split_words(language["sentiment"]["neutral"]):
        analyser.lexicon.pop(word, None)
    return analyser
