"""The back end that runs vLLM in this process. vLLM batches and shares prefixes by itself."""

import importlib.util
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from importlib.metadata import packages_distributions, version
from typing import Any

from pytest_trust.errors import DataError, ModelError, UsageError
from pytest_trust.models import chat, predicting
from pytest_trust.models.arguments import Arguments, fingerprint_of, literal, without_secrets
from pytest_trust.models.confidence import ALTERNATIVES
from pytest_trust.models.failures import describe, failed
from pytest_trust.models.protocol import ModelInfo, ModelOptions, Reply, Request
from pytest_trust.models.templated import Answer, TemplatedModel
from pytest_trust.models.weights import devices
from pytest_trust.models.weights.checkpoint import open_checkpoint
from pytest_trust.models.weights.gathering import gathered
from pytest_trust.models.weights.processor import described, processor_settings
from pytest_trust.models.weights.template import Template
from pytest_trust.models.weights.vocabulary import Step, Vocabulary

# generation_config="vllm" keeps a checkpoint's own sampling settings out.
_DEFAULTS = {
    "enable_prefix_caching": True,
    "generation_config": "vllm",
    "seed": 0,
    "use_tqdm_on_load": False,
    "max_model_len": -1,  # the longest that fits: Qwen3-VL's own 262,144 tokens take tens of GB
    "limit_mm_per_prompt": {"video": 0},  # or memory is set aside for the longest video
}
_QUIET = {"VLLM_LOGGING_LEVEL": "ERROR", "VLLM_NO_USAGE_STATS": "1"}


class VllmModel(TemplatedModel):
    pinned = True

    def __init__(self, name: str, source: str, options: ModelOptions) -> None:
        if importlib.util.find_spec("vllm") is None:
            raise UsageError(
                "vllm: models need vLLM, and so Python 3.11 or later: pip install 'pytest-trust[vllm]'."
            )
        if options.device not in (None, devices.SPREAD, "cuda"):
            raise UsageError("vLLM picks its own device. Choose GPUs with CUDA_VISIBLE_DEVICES.")
        if options.url:
            raise UsageError("vllm: runs in this process. For `vllm serve`, write --model openai:NAME.")
        arguments = Arguments(options.args)
        self._checkpoint = open_checkpoint(source, arguments)
        super().__init__(f"vllm:{name}", Template(self._checkpoint, arguments))
        self._batch_size = arguments.count("batch_size", 256)
        self._reasoning_tokens = arguments.count("reasoning_tokens", 0, least=0)
        self._processor = processor_settings(self._checkpoint, arguments)
        self._engine_settings = {name: literal(value) for name, value in arguments.rest().items()}
        if self._checkpoint.base:
            raise UsageError(f"{name} is an adapter. Merge it into its base model, or leave out vllm:.")
        self._llm: Any = None
        self._folder = ExitStack()  # vLLM reads the processor's files while it runs

    @cached_property
    def _settings(self) -> dict[str, Any]:
        reasoning = {"reasoning_tokens": self._reasoning_tokens} if self._reasoning_tokens else {}
        return {
            "confidence": "tokens",
            **self._processor,
            **self._template.recorded,
            **self._engine_settings,
            **reasoning,
        }

    @cached_property
    def info(self) -> ModelInfo:
        settings = self._settings | described(self._checkpoint, self._template, self._processor)
        return ModelInfo(self._name, "vllm", self._checkpoint.revision, without_secrets(settings))

    @cached_property
    def fingerprint(self) -> str:
        builds = sorted((name, version(name)) for name in set(packages_distributions().get("vllm", ())))
        return fingerprint_of("vllm", builds, self._checkpoint.revision, self._settings)

    def _started(self) -> Answer:
        self._llm = self._llm or self._start()
        return self._answer

    def close(self) -> None:
        self._llm = None  # vLLM stops its worker processes when the engine is collected
        self._folder.close()

    def _start(self) -> Any:
        for name, value in _QUIET.items():
            os.environ.setdefault(name, value)
        settings = {**_DEFAULTS, **self._engine_settings}
        if self._processor:
            settings["mm_processor_kwargs"] = {**self._processor, **settings.get("mm_processor_kwargs", {})}
        location, commit = self._folder.enter_context(gathered(self._checkpoint, with_weights=True))
        try:
            import vllm

            llm = vllm.LLM(location, revision=commit, **settings)
        except Exception as error:  # vLLM raises every kind of error for a model that it cannot run
            if isinstance(error, TypeError) and "unexpected keyword" in str(error):
                raise UsageError(f"vLLM does not know a --model-arg: {error}") from error
            raise ModelError(f"vLLM cannot load {self._checkpoint.source}: {describe(error)}") from error
        self._checkpoint.check_unchanged()
        self._vocabulary = Vocabulary(llm.get_tokenizer(), self._template)
        return llm

    def _answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        # A batch at a time: its pictures are all in memory, and its answers are saved only at its end.
        batch: dict[Request, list[Any]] = {}
        for group, images in predicting.by_picture(requests, predicting.load_images, threads=4):
            try:
                parts = {
                    key: {"type": "image_pil", "image_pil": image} for key, image in images.result().items()
                }
            except DataError as error:
                yield from failed(group, error)
                continue
            for request in group:
                if batch and request.tools != next(iter(batch)).tools:  # a call takes one list of them
                    yield from self._chat(batch)
                    batch = {}
                batch[request] = chat.conversation(
                    request, parts.__getitem__, self.layout(request), bare_text=True, for_a_server=True
                )
            if len(batch) >= self._batch_size:
                yield from self._chat(batch)
                batch = {}
        if batch:
            yield from self._chat(batch)

    def _chat(self, batch: Mapping[Request, list[Any]]) -> Iterator[tuple[Request, Reply]]:
        from vllm import SamplingParams

        sampling = [
            SamplingParams(
                max_tokens=request.max_tokens + self._reasoning_tokens,
                logprobs=ALTERNATIVES,
                stop_token_ids=self._vocabulary.end_tokens,
                **request.sampling_settings or {"temperature": 0},
            )
            for request in batch
        ]
        template = self._template
        try:
            outputs = self._llm.chat(
                list(batch.values()),
                sampling_params=sampling,
                use_tqdm=False,
                # Mistral's tokenizer refuses to be given a template.
                chat_template=template.text if template.text != template.saved else None,
                chat_template_kwargs=template.settings or None,
                **next(iter(batch)).offered,
            )
        except Exception as error:
            if not _is_about_a_request(error):
                raise ModelError(f"vLLM failed: {describe(error)}") from error
            if len(batch) == 1:
                yield from failed(batch, error)
            else:  # vLLM rejects a whole batch for one prompt that is too long
                requests = list(batch)
                for half in (requests[: len(batch) // 2], requests[len(batch) // 2 :]):
                    yield from self._chat({request: batch[request] for request in half})
            return
        for request, output in zip(batch, outputs, strict=True):
            yield request, self._reply(request, output)

    def _reply(self, request: Request, result: Any) -> Reply:
        output, read = result.outputs[0], len(getattr(result, "prompt_token_ids", None) or ())
        if output.finish_reason not in ("stop", "length"):
            return Reply(error=f"vLLM broke off this request ({output.finish_reason})")
        steps = [
            Step(
                token,
                likeliest[token].logprob,
                [(other, entry.logprob) for other, entry in likeliest.items()],
            )
            for token, likeliest in zip(output.token_ids, output.logprobs, strict=True)
        ]
        return self._vocabulary.reply(request, steps, truncated=output.finish_reason == "length", read=read)


def _is_about_a_request(error: Exception) -> bool:
    # vLLM's own errors for bad input stopped being ValueErrors between releases.
    return any(kind.__name__ in ("ValueError", "VLLMClientError") for kind in type(error).__mro__)
