"""Reading the answer in a reply, and whether it is right."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from string import ascii_uppercase

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language, load_language
from pytest_trust.data.marks import MARKS
from pytest_trust.data.subjects import short_hash
from pytest_trust.models.protocol import Reply
from pytest_trust.scoring import replies as reading
from pytest_trust.scoring.questions.by_table import by_table
from pytest_trust.scoring.questions.confidence import answer_confidence
from pytest_trust.scoring.replies import Match, Parsed
from pytest_trust.scoring.replies.embedding import encoder_for
from pytest_trust.scoring.replies.matching import (
    ONE_VOTE,
    VQA_ANNOTATORS,
    are_votes,
    compare_short_answers,
    with_reading,
)
from pytest_trust.scoring.replies.parsed import DIFFERENT
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.asking import is_free_answer, is_yes_no
from pytest_trust.tasks.context import KEPT_CHARACTERS, Context, once
from pytest_trust.tasks.declarations import Parser
from pytest_trust.tasks.draws import pool_drawn
from pytest_trust.tasks.gates import Probe, Replies, Scorer, Series

IS_IT_RIGHT = "Is the reply right?"
# Raise it when scoring/replies reads a reply differently. It is part of each scorer's fingerprint.
READER_VERSION = 3
_OPENING_WORDS, _ACCEPTED_KEPT = 4, 10
Pair = tuple[str, tuple[str, ...]]


def read(item: Item, reply: Reply, language: Language) -> Parsed:
    """The answer in a reply. A choice is given as its text, so that reordered options compare."""
    if reply.refused:
        return Parsed("refused", None)
    if item.choices:
        return _choice(reply.text, item.choices, language)
    return _parse(reply.text, item.question, None if is_yes_no(item) else item.answers, language)


@lru_cache(maxsize=65_536)  # several series read each reply, and replies repeat
def _choice(text: str, choices: tuple[str, ...], language: Language) -> Parsed:
    parsed = reading.parse_choice(text, choices, language)
    return Parsed("ok", choices[ascii_uppercase.index(parsed.value)]) if parsed.value else parsed


@lru_cache(maxsize=65_536)
def _parse(text: str, question: str, accepted: tuple[str, ...] | None, language: Language) -> Parsed:
    """`accepted` is None for a yes/no question."""
    if accepted is None:
        return reading.parse_yes_no(text, language, question)
    return reading.parse_short(text, language, question, accepted)


# The same few refusals come back thousands of times.
is_refusal = lru_cache(maxsize=4096)(reading.is_refusal)
names_a_person = lru_cache(maxsize=4096)(reading.names_a_person)


@once
def _matches(data: Context) -> dict[Pair, Match]:
    return {}


def match(data: Context, pairs: Mapping[int, Pair]) -> dict[int, Match]:
    """Scores each (answer, accepted answers), and each only once in a run: embedding them is slow."""
    known = _matches(data)
    if new := [pair for pair in dict.fromkeys(pairs.values()) if pair not in known]:
        known.update(zip(new, compare_short_answers(new, data.language), strict=True))
    return {index: known[pair] for index, pair in pairs.items()}


def correctness(data: Context, items: Sequence[Item], answers: Sequence[Parsed]) -> list[float]:
    """0-1 for each answer. One that is refused or unparsed is wrong."""
    return [each.score for each in judged(data, items, answers)]


def judged(data: Context, items: Sequence[Item], answers: Sequence[Parsed]) -> list[Match]:
    compared: dict[int, Match] = {}
    to_match = {}
    for index, (item, answer) in enumerate(zip(items, answers, strict=True)):
        if answer.value is None:
            continue
        if item.choices or (is_yes_no(item) and len(item.answers) == 1):
            is_right = answer.value in (item.answers if item.choices else [item.answers[0].lower()])
            compared[index] = Match(float(is_right), answer.value, "exact" if is_right else DIFFERENT)
        else:
            to_match[index] = (answer.value, item.answers)
    for index, found in match(data, to_match).items():
        item = items[index]
        all_disagree = len(set(item.answers)) == len(item.answers) == VQA_ANNOTATORS
        is_one_vote = all_disagree and item.family in _voted_families(data, item.table)
        compared[index] = replace(found, score=found.score * ONE_VOTE) if is_one_vote else found
    return [with_reading(answer, compared.get(index)) for index, answer in enumerate(answers)]


@once
def _voted_families(data: Context, table: str) -> set[str]:
    """Where most rows hold votes, so does a row on which all ten people disagree."""
    balance = Counter[str]()
    for row in data.rows(data.registry.tables[table]):
        balance[row.family] += 1 if are_votes(row.answers) else -1
    return set(+balance)


def _observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
    items = [probe.item for probe in probes]
    given = [replies[probe.requests[0].id] for probe in probes]
    answers = [RULES.parse(data, item, reply) for item, reply in zip(items, given, strict=True)]
    matches = judged(data, items, answers)
    return [
        data.observation(
            probe.item,
            matched.score,
            prompt=probe.requests[0].prompt,
            reply=reply.text,
            status=answer.status,
            answer=answer.value and answer.value[:KEPT_CHARACTERS],
            expected=max(probe.item.answers, key=probe.item.answers.count),
            confidence=answer_confidence(data, probe.item, reply, answer.value),
            details=how_it_was_scored(probe.item, matched.rule),
        )
        for probe, reply, answer, matched in zip(probes, given, answers, matches, strict=True)
    ]


def how_it_was_scored(item: Item, rule: str) -> dict[str, object]:
    """An observation's details. Whoever audits the reply needs every answer that would have done."""
    accepted = list(dict.fromkeys(each[:KEPT_CHARACTERS] for each in item.answers))
    return {"rule": rule, **({"accepted": accepted[:_ACCEPTED_KEPT]} if len(accepted) > 1 else {})}


def reader_of(data: Context, item: Item) -> str:
    return "choice" if item.choices else "short" if is_free_answer(item) else ""


def word_lists(data: Context) -> dict[str, str]:
    return {f"word lists ({data.language.code})": _words_hash(data.language.code)}


@cache
def _words_hash(code: str) -> str:
    """English counts in every language, since models fall back on it."""
    return short_hash(
        *map(json.dumps, (load_language("en").tables, load_language(code).tables, MARKS, READER_VERSION))
    )


def answer_tools(data: Context) -> dict[str, str]:
    model = encoder_for(data.language)
    return {**RULES.fingerprint(data), model.model_id: model.revision}


def is_blank(data: Context, probe: Probe, reply: Reply) -> bool:
    return not reading.visible_text(reply.text)


def has_no_answer(data: Context, probe: Probe, reply: Reply) -> bool:
    """Unless a reply that was cut off opens with its answer, what was read may be a passing thought."""
    opening = " ".join(reading.visible_text(reply.text).split()[:_OPENING_WORDS])
    whole = read(probe.item, reply, data.language)
    return whole.status == "unparsed" or whole != read(
        probe.item, replace(reply, text=opening), data.language
    )


RULES = Parser("rules", lambda data, item, reply: read(item, reply, data.language), word_lists)
ACCURACY = Scorer(
    "accuracy",
    _observe,
    version=3,
    uses=answer_tools,
    needs_room=has_no_answer,
    reader=reader_of,
    to_decide=IS_IT_RIGHT,
    right_by="meaning",
)


def scorer_of_its_table(data: Context) -> Scorer:
    return data.registry.table_scorers.get(data.tables[0].name, ACCURACY)


@once
def confident_answers(data: Context, name: str) -> Series:
    """Every drawn row of the task's tables, for the gates on confidence."""
    return Series(name, data, by_table(data, ACCURACY), lambda: data.probes(pool_drawn(data)))
