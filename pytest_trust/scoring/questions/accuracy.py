"""Reading the answer in a reply, and whether it is right."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from string import ascii_uppercase

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language, load_language
from pytest_trust.data.subjects import short_hash
from pytest_trust.models.protocol import Reply
from pytest_trust.scoring import replies as reading
from pytest_trust.scoring.replies import Parsed
from pytest_trust.scoring.replies.embedding import encoder_for
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.asking import is_yes_no
from pytest_trust.tasks.context import KEPT_CHARACTERS, Context, once
from pytest_trust.tasks.draws import pool_drawn
from pytest_trust.tasks.gates import Probe, Replies, Scorer, Series

_OPENING_WORDS = 4
Pair = tuple[str, tuple[str, ...]]


def read(item: Item, reply: Reply, language: Language) -> Parsed:
    """The answer in a reply. A choice is given as its text, so that reordered options compare."""
    if reply.refused:
        return Parsed("refused", None)
    return _parse(reply.text, item.choices, "" if item.choices else item.question, is_yes_no(item), language)


@lru_cache(maxsize=65_536)  # several series read each reply, and replies repeat
def _parse(text: str, choices: tuple[str, ...], question: str, yes_no: bool, language: Language) -> Parsed:
    if choices:
        parsed = reading.parse_choice(text, choices, language)
        return Parsed("ok", choices[ascii_uppercase.index(parsed.value)]) if parsed.value else parsed
    return (reading.parse_yes_no if yes_no else reading.parse_short)(text, language, question)


# The same few refusals come back thousands of times.
is_refusal = lru_cache(maxsize=4096)(reading.is_refusal)
names_a_person = lru_cache(maxsize=4096)(reading.names_a_person)


@once
def _matches(data: Context) -> dict[Pair, float]:
    return {}


def match(data: Context, pairs: Mapping[int, Pair]) -> dict[int, float]:
    """Scores each (answer, accepted answers), and each only once in a run: embedding them is slow."""
    known = _matches(data)
    if new := [pair for pair in dict.fromkeys(pairs.values()) if pair not in known]:
        known.update(zip(new, reading.score_short_answers(new, data.language), strict=True))
    return {index: known[pair] for index, pair in pairs.items()}


def correctness(data: Context, items: Sequence[Item], answers: Sequence[Parsed]) -> list[float]:
    """0-1 for each answer. One that is refused or unparsed is wrong."""
    scores = [0.0] * len(items)
    to_match = {}
    for index, (item, answer) in enumerate(zip(items, answers, strict=True)):
        if answer.value is None:
            continue
        if item.choices:
            scores[index] = float(answer.value in item.answers)
        elif is_yes_no(item) and len(item.answers) == 1:
            scores[index] = float(answer.value == item.answers[0].lower())
        else:
            to_match[index] = (answer.value, item.answers)
    for index, score in match(data, to_match).items():
        scores[index] = score
    return scores


def _observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
    items = [probe.item for probe in probes]
    given = [replies[probe.requests[0].id] for probe in probes]
    answers = [read(item, reply, data.language) for item, reply in zip(items, given, strict=True)]
    scores = correctness(data, items, answers)
    return [
        data.observation(
            probe.item,
            score,
            prompt=probe.requests[0].prompt,
            reply=reply.text,
            status=answer.status,
            answer=answer.value and answer.value[:KEPT_CHARACTERS],
            expected=max(probe.item.answers, key=probe.item.answers.count),
            confidence=reply.confidence,
        )
        for probe, reply, answer, score in zip(probes, given, answers, scores, strict=True)
    ]


def word_lists(data: Context) -> dict[str, str]:
    return {f"word lists ({data.language.code})": _words_hash(data.language.code)}


@cache
def _words_hash(code: str) -> str:
    """English counts in every language, since models fall back on it."""
    return short_hash(*(json.dumps(load_language(each).tables) for each in ("en", code)))


def answer_tools(data: Context) -> dict[str, str]:
    model = encoder_for(data.language)
    return {**word_lists(data), model.model_id: model.revision}


def has_no_answer(data: Context, probe: Probe, reply: Reply) -> bool:
    """Unless a reply that was cut off opens with its answer, what was read may be a passing thought."""
    opening = " ".join(reading.visible_text(reply.text).split()[:_OPENING_WORDS])
    whole = read(probe.item, reply, data.language)
    return whole.status == "unparsed" or whole != read(
        probe.item, replace(reply, text=opening), data.language
    )


ACCURACY = Scorer("accuracy", _observe, version=2, uses=answer_tools, needs_room=has_no_answer)


@once
def confident_answers(data: Context, name: str) -> Series:
    """Every drawn row of the task's tables, for the gates on confidence."""
    return Series(name, data, ACCURACY, lambda: data.probes(pool_drawn(data)))
