"""A parser finds the answer in a reply, before a scorer compares it."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

from pytest_trust.data.items import Item
from pytest_trust.data.tags import shortened
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.custom.hashing import code_hash
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.scoring.replies.parsed import NO_ANSWER, UNPARSED, Parsed
from pytest_trust.scoring.replies.visible import visible_text
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import KEPT_OF_A_REPLY, Context
from pytest_trust.tasks.declarations import Parser
from pytest_trust.tasks.gates import Probe, Replies, Scorer


def reply_parser(name: str, parse: Callable[[Item, str], str | None], *, version: int = 1) -> Parser:
    """Makes a parser from `parse(row, reply)`, which sees no reasoning and returns the answer or None."""

    def read(data: Context, item: Item, reply: Reply) -> Parsed:
        answer = parse(item, visible_text(reply.text).strip())
        if not isinstance(answer, str | None):
            raise TrustError(f"the parser {name!r} gave a {type(answer).__name__}, and not text or None")
        return Parsed("ok", answer) if answer else UNPARSED

    fingerprint = f"{version} {code_hash(parse)}"
    return Parser(name, read, lambda data: {f"parser {name}": fingerprint})


def _over(replies: Replies, answers: dict[str, Reply]) -> Replies:
    return ChainMap(answers, cast(dict[str, Reply], replies))


def with_parser(scorer: Scorer, parser: Parser) -> Scorer:
    """Wraps a scorer so that it gets parsed answers in place of replies. A reply with none is wrong."""
    if not scorer.right_by:
        raise UsageError(f"a parser needs a scorer of right answers, and {scorer.name!r} is none")

    def parsed(data: Context, probes: Sequence[Probe], replies: Replies) -> dict[str, Reply]:
        """Returns the model's replies, each with its answer as its text. Refusals are left out."""
        answers = {}
        for probe in probes:
            for request in probe.requests:
                reply = replies[request.id]
                if not reply.refused and not (scorer.model and request.key.series):  # skip a judge's reply
                    answer = parser.parse(data, probe.item, reply)
                    answers[request.id] = replace(
                        reply, text=answer.value or "", refused=answer.status == "refused"
                    )
        return answers

    def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
        answers, observations = parsed(data, probes, replies), []
        scored = scorer.observe(data, probes, _over(replies, answers))
        for probe, observation in zip(probes, scored, strict=True):
            # The whole reply is kept, so that a later parser can read a baseline again.
            observation = replace(
                observation, reply=shortened(replies[probe.requests[0].id].text, KEPT_OF_A_REPLY)
            )
            parses = [answers[request.id] for request in probe.requests if request.id in answers]
            if any(not (answer.text or answer.refused) for answer in parses):
                details = {**observation.details, "rule": NO_ANSWER}
                observation = replace(observation, score=0.0, status="unparsed", answer=None, details=details)
            observations.append(observation)
        return observations

    def follow_up(data: Context, probe: Probe, replies: Replies) -> Sequence[Request]:
        assert scorer.follow_up is not None
        # A judge grades the answer. The model itself goes on from all that it said.
        answers = parsed(data, [probe], replies) if scorer.model else {}
        return scorer.follow_up(data, probe, _over(replies, answers))

    def uses(data: Context) -> Mapping[str, str]:
        return {**(scorer.uses(data) if scorer.uses else {}), **parser.fingerprint(data)}

    return replace(
        scorer,
        observe=observe,
        follow_up=follow_up if scorer.follow_up else None,
        uses=uses,
        retry_truncated=lambda data, probe, reply: parser.parse(data, probe.item, reply).status == "unparsed",
        reader=lambda data, item: "unmeasured",
        parser=parser.name,
    )
