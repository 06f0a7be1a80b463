"""A scorer made from a plain function of a row and its reply."""

from collections.abc import Callable, Sequence

from pytest_trust.data.items import Item
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.custom.hashing import code_hash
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
    then_say: Callable[[Item, str], str] | None = None,
    model: str = "",
    version: int = 1,
) -> Scorer:
    """Makes a scorer from `score(item, reply)`, which gives 0 to 1. A refusal by the back end scores 0.

    `then_say(item, reply)` returns the user's next turn in the conversation. `then_ask` returns a prompt that
    starts a new one about the same picture. `score` gets the reply to either as a third argument, from
    `model` or else from the model under test.
    """
    if then_ask and then_say:
        raise UsageError(f"the scorer {name!r} takes then_ask or then_say, and not both")
    next_prompt = then_ask or then_say

    def follow_up(data: Context, probe: Probe, replies: Replies) -> list[Request]:
        assert next_prompt is not None
        first = probe.requests[0]
        prompt = next_prompt(probe.item, visible_text(replies[first.id].text).strip())
        system_prompt = "" if model else first.system_prompt
        if then_say:
            tokens = max(first.max_tokens, SECOND_ROUND_TOKENS)
            return [
                first.followed_by(replies[first.id], prompt, max_tokens=tokens, system_prompt=system_prompt)
            ]
        key = first.key.varied(name)
        return [
            Request(key, first.pictures, prompt, max_tokens=SECOND_ROUND_TOKENS, system_prompt=system_prompt)
        ]

    def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
        observations = []
        for probe in probes:
            item, received = probe.item, [replies[request.id] for request in probe.requests]
            texts = [visible_text(reply.text).strip() for reply in received]
            value = 0.0 if received[0].refused else score(item, *texts)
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
                    status="refused" if received[0].refused else "ok",
                    answer=" ".join(reply.casefold().split())[:KEPT_CHARACTERS] if item.group else None,
                    expected=next(iter(item.answers), None),
                    confidence=answer_confidence(data, item, received[0]),
                    details={
                        **how_it_was_scored(item, DECLINED if received[0].refused else name),
                        **({"second_reply": second[0][:KEPT_CHARACTERS]} if second else {}),
                    },
                )
            )
        return observations

    # Under two keys, since a stored baseline may know an installed function by its name alone.
    code, installed = (
        [code_hash(function, read_installed=read) for function in (score, next_prompt) if function]
        for read in (False, True)
    )
    settings: dict[str, object] = {"code": code}
    if installed != code:
        settings["installed_code"] = installed
    if then_say:
        settings["turns"] = 2
    return Scorer(
        name,
        observe,
        version=version,
        settings=settings,
        follow_up=follow_up if next_prompt else None,
        retry_truncated=is_blank,
        model=model,
        reader=lambda data, item: "unmeasured",
        to_decide=IS_IT_RIGHT,
        right_by="function",
    )
