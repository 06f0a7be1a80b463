"""The scorers that compare a reply with a row's accepted answers by one of the matchers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language, load_language
from pytest_trust.errors import DataError
from pytest_trust.models.protocol import Reply
from pytest_trust.scoring import replies as reading
from pytest_trust.scoring.questions.accuracy import IS_IT_RIGHT, how_it_was_scored, is_refusal, word_lists
from pytest_trust.scoring.questions.confidence import answer_confidence
from pytest_trust.scoring.replies import Match
from pytest_trust.scoring.replies.parsed import DECLINED, NO_ANSWER, SEVERAL
from pytest_trust.scoring.replies.values import without_alternatives
from pytest_trust.stats.classes import class_of
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import KEPT_CHARACTERS, Context
from pytest_trust.tasks.gates import Probe, Replies, RightBy, Scorer


@dataclass(frozen=True)
class Matcher:
    match: Callable[..., Match]
    description: str
    reader: str = ""  # empty where the rule is the definition, and cannot misread
    takes_question: bool = False
    whole_answers: bool = False
    in_a_sentence: bool = True  # False where the whole reply is the answer
    right_by: RightBy = "value"
    version: int = 2


MATCHERS = {
    "exact": Matcher(reading.match_exact, "exact matches", in_a_sentence=False),
    "contains": Matcher(reading.match_contains, "replies with the answer", "unmeasured", takes_question=True),
    "number": Matcher(reading.match_number, "right numbers", "number", takes_question=True),
    "date": Matcher(reading.match_date, "right dates", "unmeasured", takes_question=True, whole_answers=True),
    "anls": Matcher(reading.match_anls, "closeness of spelling (ANLS)", in_a_sentence=False),
    "json": Matcher(reading.match_json, "right JSON fields", whole_answers=True, in_a_sentence=False),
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
        question = (item.question,) if self.matcher.takes_question else ()
        if not self.matcher.whole_answers:
            text = without_alternatives(text, item.answers, language)
        return self.matcher.match(text, item.answers, language, *question, **self.options)

    def check(self, item: Item) -> Iterator[str]:
        if item.choices:
            yield "has choices, which this scorer does not read. Name no scorer for multiple choice"
        try:
            self._match(item, "", load_language(self.language))
        except DataError as error:
            yield str(error)

    def _observation(self, data: Context, probe: Probe, reply: Reply) -> Observation:
        found, status = self._match(probe.item, reply.text, data.language), "ok"
        if reply.refused or (not found.score and is_refusal(reply.text, data.language)):
            found, status = Match(0.0, None, DECLINED), "refused"
        elif found.read is None and found.rule in (NO_ANSWER, SEVERAL):
            status = "unparsed"
        elif found.read is None:  # or any two wrong replies would count as the same answer
            found = Match(found.score, class_of(reading.visible_text(reply.text)), found.rule)
        return data.observation(
            probe.item,
            found.score,
            prompt=probe.requests[0].prompt,
            reply=reply.text,
            status=status,
            answer=found.read and found.read[:KEPT_CHARACTERS],
            expected=probe.item.answers[0][:KEPT_CHARACTERS],
            confidence=answer_confidence(data, probe.item, reply, found.read)
            if self.matcher.in_a_sentence
            else reply.confidence,
            details=how_it_was_scored(probe.item, found.rule),
        )

    def scorer(self) -> Scorer:
        def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
            return [self._observation(data, each, replies[each.requests[0].id]) for each in probes]

        return Scorer(
            self.matcher.description,
            observe,
            version=self.matcher.version,
            settings=self.options,
            uses=word_lists,
            needs_room=lambda data, probe, reply: (
                self._match(probe.item, reply.text, data.language).score < 1
            ),
            reader=lambda data, item: self.matcher.reader,
            to_decide=IS_IT_RIGHT,
            right_by=self.matcher.right_by,
        )
