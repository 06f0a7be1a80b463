"""A scorer from a plain function of a row and its reply."""

from collections.abc import Callable, Sequence

from pytest_trust.data.items import Item
from pytest_trust.errors import TrustError
from pytest_trust.models.own.code_hash import code_hash
from pytest_trust.models.protocol import Request
from pytest_trust.scoring.questions.accuracy import IS_IT_RIGHT, how_it_was_scored, is_blank
from pytest_trust.scoring.questions.confidence import answer_confidence
from pytest_trust.scoring.replies.leaks import redact
from pytest_trust.scoring.replies.parsed import DECLINED
from pytest_trust.scoring.replies.visible import visible_text
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import KEPT_CHARACTERS, Context
from pytest_trust.tasks.gates import Probe, Replies, Scorer

SECOND_ROUND_TOKENS = 64


def reply_scorer(
    name: str,
    score: Callable[..., float],
    *,
    then_ask: Callable[[Item, str], str] | None = None,
    model: str = "",
    version: int = 1,
) -> Scorer:
    """`score(item, reply)` gives a number from 0 to 1. A reply that the back end refused scores 0.

    With `then_ask(item, reply)`, the prompt that it returns is asked about the same picture, and `score`
    gets that reply as a third argument. `model` answers it, or else the model under test.
    """

    def follow_up(data: Context, probe: Probe, replies: Replies) -> list[Request]:
        assert then_ask is not None
        first = probe.requests[0]
        prompt = then_ask(probe.item, visible_text(replies[first.id].text).strip())
        return [
            Request(
                f"{first.id}#{name}",
                first.pictures,
                prompt,
                max_tokens=SECOND_ROUND_TOKENS,
                system_prompt="" if model else first.system_prompt,
            )
        ]

    def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
        observations = []
        for probe in probes:
            item, given = probe.item, [replies[request.id] for request in probe.requests]
            texts = [visible_text(reply.text).strip() for reply in given]
            value = 0.0 if given[0].refused else score(item, *texts)
            if isinstance(value, str) or not 0 <= float(value) <= 1:
                raise TrustError(
                    f"the scorer {name!r} gave {value!r} for {item.id}, not a number from 0 to 1"
                )
            prompt, reply, *second = (
                redact(text, item.secrets) for text in (probe.requests[0].prompt, *texts)
            )
            observations.append(
                data.observation(
                    item,
                    float(value),
                    prompt=prompt,
                    reply=reply,
                    status="refused" if given[0].refused else "ok",
                    answer=" ".join(reply.casefold().split())[:KEPT_CHARACTERS] if item.group else None,
                    expected=next(iter(item.answers), None),
                    confidence=answer_confidence(data, item, given[0]),
                    details={
                        **how_it_was_scored(item, DECLINED if given[0].refused else name),
                        **({"second_reply": second[0][:KEPT_CHARACTERS]} if second else {}),
                    },
                )
            )
        return observations

    # Under two keys, since a stored baseline may know an installed function by its name alone.
    code, installed = (
        [code_hash(each, read_installed=read) for each in (score, then_ask) if each] for read in (False, True)
    )
    return Scorer(
        name,
        observe,
        version=version,
        settings={"code": code} | ({"installed_code": installed} if installed != code else {}),
        follow_up=then_ask and follow_up,
        needs_room=is_blank,
        model=model,
        reader=lambda data, item: "unmeasured",
        to_decide=IS_IT_RIGHT,
        right_by="function",
    )
