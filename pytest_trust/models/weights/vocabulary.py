"""Turns a local model's token ids into a reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any

from pytest_trust.data.tags import is_mark
from pytest_trust.models.confidence import Token, confidence, token_probabilities
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.weights.template import Template


@dataclass(frozen=True, slots=True)
class Step:
    """One generated token, and the likeliest ones in its place."""

    token: int
    logprob: float
    alternatives: Sequence[tuple[int, float]]


class Vocabulary:
    def __init__(self, tokenizer: Any, template: Template | None = None) -> None:
        self._tokenizer, self._template = tokenizer, template
        # Mistral's tokenizer in vLLM has only the first list, from which transformers leaves some out.
        special = dict(zip(tokenizer.all_special_ids, tokenizer.all_special_tokens, strict=True))
        added = getattr(tokenizer, "added_tokens_decoder", {})
        special |= {number: token.content for number, token in added.items() if token.special}
        self._dropped = {number for number, text in special.items() if not is_mark(text)}
        self._turn_end = template.turn_end if template else ""
        number = tokenizer.get_vocab().get(self._turn_end) if self._turn_end else None
        self.end_tokens: list[int] = [] if number is None else [number]
        self._keeps_some = len(self._dropped) < len(special)
        # SentencePiece drops the space of a text's first token, so tokens are decoded after another.
        self._anchor = tokenizer.encode("a", add_special_tokens=False)[-1:]
        self._anchor_length = len(self._decode(self._anchor))
        self._piece = cache(lambda token: self._continuation([token]))

    def reply(self, request: Request, steps: Sequence[Step], *, truncated: bool, read: int = 0) -> Reply:
        """Builds the reply from the generated steps. `read` is the length of the prompt, in tokens."""
        tokens: list[Token] = []
        unfinished: list[int] = []
        for step in steps:
            unfinished.append(step.token)
            text = self._continuation(unfinished) if unfinished[1:] else self._piece(step.token)
            # A character can take several tokens; the last of them carries it.
            if text.endswith("\ufffd"):
                text = ""
            else:
                unfinished = []
            alternatives = [(self._piece(token), logprob) for token, logprob in step.alternatives]
            tokens.append(Token(text, step.logprob, alternatives))
        text = self._decode([step.token for step in steps])
        # An end of the turn that takes several tokens cannot stop the model, which may have written on.
        if self._turn_end and self._turn_end in text:
            text, truncated = text.partition(self._turn_end)[0], False
            end = "".join(token.text for token in tokens).find(self._turn_end)
            starts = accumulate((len(token.text) for token in tokens), initial=0)
            tokens = [token for token, start in zip(tokens, starts, strict=False) if start < end]
        text = text.strip()
        if mark := self._template.opening(request) if self._template else "":
            text, tokens = f"{mark}\n{text}", [Token(f"{mark}\n", 0.0), *tokens]
        listed = token_probabilities(tokens)
        return Reply(
            text,
            confidence(tokens, request.options, listed),
            truncated=truncated,
            prompt_tokens=read,
            reply_tokens=len(steps),
            token_probabilities=listed,
        )

    def _continuation(self, tokens: list[int]) -> str:
        return self._decode(self._anchor + tokens)[self._anchor_length :]

    def _decode(self, tokens: list[int]) -> str:
        kept = [token for token in tokens if token not in self._dropped]
        return str(self._tokenizer.decode(kept, skip_special_tokens=not self._keeps_some))
