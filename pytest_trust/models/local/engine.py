"""Picks a model's decoder, with `generate` as the fallback, and shrinks the batch when memory runs out."""

import gc
from collections.abc import Iterator, Sequence

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from pytest_trust.errors import ModelError, TrustError
from pytest_trust.models.failures import describe, is_out_of_memory
from pytest_trust.models.local.batch import Batch
from pytest_trust.models.local.loading import Loaded, quiet
from pytest_trust.models.local.packed import PackedDecoder, can_pack
from pytest_trust.models.local.plain import PlainDecoder, can_pad
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.store.features import Encodings

# All but cuDNN's, which makes a plan for each new shape, and nearly every pass has a new shape.
_ATTENTION_KERNELS = [
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
    SDPBackend.OVERRIDEABLE,
]


class Engine:
    def __init__(
        self,
        loaded: Loaded,
        batch_size: int,
        reasoning_tokens: int,
        *,
        share_prefix: bool,
        features: Encodings | None = None,
    ) -> None:
        """A `batch_size` of 0 is chosen from the device's free memory."""
        self._decoder: PackedDecoder | PlainDecoder
        if share_prefix and can_pack(loaded.model):
            self._decoder = PackedDecoder(loaded, reasoning_tokens, features)
            self._batch = Batch(batch_size or self._decoder.batch_that_fits)
        else:
            in_batches = share_prefix and can_pad(loaded.model)
            self._decoder = PlainDecoder(loaded, reasoning_tokens, in_batches=in_batches)
            self._batch = Batch((in_batches and batch_size) or self._decoder.batch_that_fits)

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        pending = dict.fromkeys(requests)
        while pending:
            try:
                for request, reply in _quietly(self._decoder.answer(list(pending), self._batch)):
                    del pending[request]
                    self._batch.note_reply()
                    yield request, reply
            except TrustError:
                raise
            except Exception as error:
                if not is_out_of_memory(error):
                    raise ModelError(f"the model failed: {describe(error)}") from error
            else:
                return
            # Only here, past the handler, has the traceback let go of the batch's tensors.
            gc.collect()
            release_memory()
            if self._batch.size > 1:
                self._batch.halve()
            else:
                self._batch.size = self._batch.full  # one huge picture need not slow down the rest
                request = next(iter(pending))
                del pending[request]
                yield request, Reply(error="the device ran out of memory on this request alone")


def release_memory() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _quietly(answers: Iterator[tuple[Request, Reply]]) -> Iterator[tuple[Request, Reply]]:
    """Silences the libraries while they work, and not the caller's code in between."""
    while True:
        with quiet(), sdpa_kernel(_ATTENTION_KERNELS):
            answer = next(answers, None)
        if answer is None:
            return
        yield answer
