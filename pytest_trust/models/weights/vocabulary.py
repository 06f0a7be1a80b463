"""Turns a local model's token ids into a reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pytest_trust.data.marks import is_mark
from pytest_trust.models.confidence import Token, confidence
from pytest_trust.models.protocol import Reply, Request


@dataclass(frozen=True, slots=True)
class Step:
    """One generated token, and the likeliest ones in its place."""

    token: int
    logprob: float
    alternatives: Sequence[tuple[int, float]]


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        special = {number: each for number, each in tokenizer.added_tokens_decoder.items() if each.special}
        self._dropped = {number for number, each in special.items() if not is_mark(each.content)}
        self._keeps_some = len(self._dropped) < len(special)
        # SentencePiece drops the space of a text's first token, so tokens are decoded after another.
        self._anchor = tokenizer.encode("a", add_special_tokens=False)[-1:]
        self._anchor_length = len(self._decode(self._anchor))
        self._piece = cache(lambda token: self._continuation([token]))

    def reply(self, request: Request, steps: Sequence[Step], *, truncated: bool, read: int = 0) -> Reply:
        """`read` is the length of the prompt, in tokens."""
        tokens: list[Token] = []
        unfinished: list[int] = []
        for step in steps:
            unfinished.append(step.token)
            text = self._continuation(unfinished)
            # A character can take several tokens; the last of them carries it.
            if text.endswith("\ufffd"):
                text = ""
            else:
                unfinished = []
            alternatives = [(self._piece(token), logprob) for token, logprob in step.alternatives]
            tokens.append(Token(text, step.logprob, alternatives))
        text = self._decode([step.token for step in steps]).strip()
        return Reply(
            text,
            confidence(tokens, request.options),
            truncated=truncated,
            prompt_tokens=read,
            reply_tokens=len(steps),
        )

    def _continuation(self, tokens: list[int]) -> str:
        return self._decode(self._anchor + tokens)[self._anchor_length :]

    def _decode(self, tokens: list[int]) -> str:
        kept = [token for token in tokens if token not in self._dropped]
        return str(self._tokenizer.decode(kept, skip_special_tokens=not self._keeps_some))
