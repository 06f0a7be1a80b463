"""Scorers of whether a reply is right, by a parser or by a named matcher."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from operator import attrgetter
from string import ascii_uppercase
from typing import Any, cast

from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.items import Item
from pytest_trust.data.language import Language, load_language
from pytest_trust.data.tags import TAGS
from pytest_trust.errors import DataError
from pytest_trust.models.protocol import Reply
from pytest_trust.scoring import replies as reading
from pytest_trust.scoring.questions.by_table import by_table
from pytest_trust.scoring.questions.confidence import answer_confidence
from pytest_trust.scoring.replies import Match, Parsed
from pytest_trust.scoring.replies.boxes import match_box
from pytest_trust.scoring.replies.equivalence import (
    DENYING,
    ONE_VOTE,
    VQA_ANNOTATORS,
    Answered,
    are_votes,
    compare_short_answers,
    with_reading,
)
from pytest_trust.scoring.replies.json_fields import match_tool
from pytest_trust.scoring.replies.matchers import match_cer
from pytest_trust.scoring.replies.parsed import DECLINED, DIFFERENT, NO_ANSWER, REFUSED, SEVERAL
from pytest_trust.scoring.replies.pinned import ENTAILER
from pytest_trust.scoring.replies.values import without_alternatives
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.rates import class_of
from pytest_trust.tasks.asking import is_free_answer, is_yes_no
from pytest_trust.tasks.context import KEPT_CHARACTERS, Context, once
from pytest_trust.tasks.declarations import Parser
from pytest_trust.tasks.draws import pool_drawn
from pytest_trust.tasks.gates import Probe, Replies, RightBy, Scorer, Series

IS_IT_RIGHT = "Is the reply right?"
# Raise it when scoring/replies reads a reply differently. It is part of each scorer's fingerprint.
PARSER_VERSION = 4
_OPENING_WORDS, _ACCEPTED_KEPT = 4, 10


def read(item: Item, reply: Reply, language: Language) -> Parsed:
    """Returns the answer in a reply. A choice is given as its text, so that reordered options compare."""
    if reply.refused:
        return REFUSED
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


def match(data: Context, answers: Mapping[int, Answered]) -> dict[int, Match]:
    distinct = list(dict.fromkeys(answers.values()))
    matches = dict(zip(distinct, compare_short_answers(distinct, data.language), strict=True))
    return {index: matches[answered] for index, answered in answers.items()}


def match_answers(data: Context, items: Sequence[Item], answers: Sequence[Parsed]) -> list[Match]:
    """Compares each answer with its row's. A refused or unparsed one is wrong."""
    compared: dict[int, Match] = {}
    to_match = {}
    for index, (item, answer) in enumerate(zip(items, answers, strict=True)):
        if answer.value is None or answer.rule in DENYING:
            continue
        if item.choices or (is_yes_no(item) and len(item.answers) == 1):
            is_right = answer.value in (item.answers if item.choices else [item.answers[0].lower()])
            compared[index] = Match(float(is_right), answer.value, "exact" if is_right else DIFFERENT)
        else:
            to_match[index] = Answered(answer.value, item.answers, item.question)
    for index, result in match(data, to_match).items():
        item = items[index]
        all_disagree = len(set(item.answers)) == len(item.answers) == VQA_ANNOTATORS
        is_one_vote = all_disagree and item.family in _voted_families(data, item.table)
        compared[index] = replace(result, score=result.score * ONE_VOTE) if is_one_vote else result
    return [with_reading(answer, compared.get(index)) for index, answer in enumerate(answers)]


@once
def _voted_families(data: Context, table: str) -> set[str]:
    """Returns the families where most rows hold votes. There, ten different answers are votes too."""
    balance = Counter[str]()
    for row in data.rows(data.registry.tables[table]):
        balance[row.family] += 1 if are_votes(row.answers) else -1
    return set(+balance)


def _observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
    items = [probe.item for probe in probes]
    received = [replies[probe.requests[0].id] for probe in probes]
    answers = [read(item, reply, data.language) for item, reply in zip(items, received, strict=True)]
    matches = match_answers(data, items, answers)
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
        for probe, reply, answer, matched in zip(probes, received, answers, matches, strict=True)
    ]


def how_it_was_scored(item: Item, rule: str) -> dict[str, object]:
    """Returns an observation's details: the rule, and the accepted answers, which an auditor needs."""
    accepted = list(dict.fromkeys(answer[:KEPT_CHARACTERS] for answer in item.answers))
    return {"rule": rule, **({"accepted": accepted[:_ACCEPTED_KEPT]} if len(accepted) > 1 else {})}


def reader_of(data: Context, item: Item) -> str:
    return "choice" if item.choices else "short" if is_free_answer(item) else ""


def word_lists(data: Context) -> dict[str, str]:
    return {f"word lists ({data.language.code})": _words_hash(data.language.code)}


@cache
def _words_hash(code: str) -> str:
    """Hashes the parser's word lists, always with the English ones, since models fall back on English."""
    return short_hash(
        *map(json.dumps, (load_language("en").tables, load_language(code).tables, TAGS, PARSER_VERSION))
    )


def answer_tools(data: Context) -> dict[str, str]:
    return {**RULES.fingerprint(data), ENTAILER.model_id: ENTAILER.revision}


def is_blank(data: Context, probe: Probe, reply: Reply) -> bool:
    return not reading.visible_text(reply.text)


def has_no_answer(data: Context, probe: Probe, reply: Reply) -> bool:
    """Returns whether a cut-off reply's first words lack its answer. Later ones may be a passing thought."""
    opening = " ".join(reading.visible_text(reply.text).split()[:_OPENING_WORDS])
    whole = read(probe.item, reply, data.language)
    at_first = read(probe.item, replace(reply, text=opening), data.language)
    return whole.status == "unparsed" or whole != at_first


RULES = Parser("rules", lambda data, item, reply: read(item, reply, data.language), word_lists)
ACCURACY = Scorer(
    "accuracy",
    _observe,
    version=3,
    uses=answer_tools,
    retry_truncated=has_no_answer,
    reader=reader_of,
    to_decide=IS_IT_RIGHT,
    right_by="meaning",
)


def scorer_of_its_table(data: Context) -> Scorer:
    return data.registry.table_scorers.get(data.tables[0].name, ACCURACY)


@once
def confident_answers(data: Context, name: str) -> Series:
    """Returns the series of all drawn rows of the task's tables, for the gates on confidence."""
    return Series(name, data, by_table(data, ACCURACY), lambda: data.probes(pool_drawn(data)))


def _size_of(item: Item) -> tuple[float, float]:
    """Returns the size of a row's last picture. With stored outputs, two columns can stand for the file."""
    with suppress(ValueError):
        return float(item.text("width")), float(item.text("height"))
    if not item.pictures:
        raise DataError(f"{item.key} has no picture, and no columns `width` and `height`")
    return _size(cast(Any, item.pictures[-1]))


@lru_cache(maxsize=65_536)
def _size(picture: Any) -> tuple[int, int]:
    return picture.load().size


def _tools(item: Item) -> list[str]:
    return [str(tool["function"]["name"]) for tool in json.loads(item.tools or "[]")]


@dataclass(frozen=True)
class Matcher:
    match: Callable[..., Match]
    description: str
    reader: str = ""  # empty where the rule is the definition, and cannot misread
    takes: Callable[[Item], object] | None = None  # what else `match` needs of a row
    whole_answers: bool = False
    in_a_sentence: bool = True  # False where the whole reply is the answer
    right_by: RightBy = "value"
    version: int = 2


_QUESTION = attrgetter("question")
MATCHERS = {
    "exact": Matcher(reading.match_exact, "exact matches", in_a_sentence=False),
    "contains": Matcher(reading.match_contains, "replies with the answer", "unmeasured", _QUESTION),
    "number": Matcher(reading.match_number, "right numbers", "number", _QUESTION),
    "date": Matcher(reading.match_date, "right dates", "unmeasured", _QUESTION, whole_answers=True),
    "anls": Matcher(reading.match_anls, "closeness of spelling (ANLS)", in_a_sentence=False),
    "json": Matcher(reading.match_json, "right JSON fields", whole_answers=True, in_a_sentence=False),
    "cer": Matcher(match_cer, "right characters (1 minus CER)", whole_answers=True, in_a_sentence=False),
    "box": Matcher(
        match_box,
        "overlap of boxes (IoU)",
        takes=lambda item: partial(_size_of, item),
        whole_answers=True,
        in_a_sentence=False,
    ),
    "tool": Matcher(
        match_tool, "right calls of tools", takes=_tools, whole_answers=True, in_a_sentence=False
    ),
    "regex": Matcher(
        reading.match_regex, "replies that fit the pattern", whole_answers=True, right_by="pattern", version=3
    ),
}


@dataclass(frozen=True, eq=False)
class Matching:
    """A matcher with its options."""

    matcher: Matcher
    options: Mapping[str, Any]
    language: str

    def __post_init__(self) -> None:
        self.matcher.match("", (), load_language(self.language), **self.options)  # raises for a bad option

    def _match(self, item: Item, text: str, language: Language) -> Match:
        more = [self.matcher.takes(item)] if self.matcher.takes else []
        if not self.matcher.whole_answers:
            text = without_alternatives(text, item.answers, language)
        return self.matcher.match(text, item.answers, language, *more, **self.options)

    def check(self, item: Item) -> Iterator[str]:
        if item.choices:
            yield "has choices, which this scorer does not read. Name no scorer for multiple choice"
        try:
            self._match(item, "", load_language(self.language))
        except DataError as error:
            yield str(error)

    def _observation(self, data: Context, probe: Probe, reply: Reply) -> Observation:
        result, status = self._match(probe.item, reply.text, data.language), "ok"
        if reply.refused or (not result.score and reading.is_refusal(reply.text, data.language)):
            result, status = Match(0.0, None, DECLINED), "refused"
        elif result.read is None and result.rule in (NO_ANSWER, SEVERAL):
            status = "unparsed"
        elif result.read is None:  # or any two wrong replies would count as the same answer
            result = Match(result.score, class_of(reading.visible_text(reply.text)), result.rule)
        return data.observation(
            probe.item,
            result.score,
            prompt=probe.requests[0].prompt,
            reply=reply.text,
            status=status,
            answer=result.read and result.read[:KEPT_CHARACTERS],
            expected=probe.item.answers[0][:KEPT_CHARACTERS],
            confidence=answer_confidence(data, probe.item, reply, result.read)
            if self.matcher.in_a_sentence
            else reply.confidence,
            details=how_it_was_scored(probe.item, result.rule),
        )

    def scorer(self) -> Scorer:
        def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
            return [self._observation(data, probe, replies[probe.requests[0].id]) for probe in probes]

        return Scorer(
            self.matcher.description,
            observe,
            version=self.matcher.version,
            settings=self.options,
            uses=word_lists,
            retry_truncated=lambda data, probe, reply: (
                self._match(probe.item, reply.text, data.language).score < 1
            ),
            reader=lambda data, item: self.matcher.reader,
            to_decide=IS_IT_RIGHT,
            right_by=self.matcher.right_by,
        )
