"""A classifier from the Hub or a folder: one with classes of its own, or one like CLIP that takes any."""

from collections.abc import Iterator, Sequence
from typing import Any

from PIL import Image

from pytest_trust.errors import DataError, UsageError
from pytest_trust.models import prefetch
from pytest_trust.models.arguments import Arguments, fingerprint_of
from pytest_trust.models.classifier.labels import have_namesakes
from pytest_trust.models.failures import failed
from pytest_trust.models.protocol import ModelInfo, ModelOptions, Reply, Request
from pytest_trust.models.watchdog import loading
from pytest_trust.models.weights.checkpoint import open_checkpoint
from pytest_trust.models.weights.devices import kind_of, torch_device
from pytest_trust.resources import installed

USUAL_TEMPLATE = "a photo of {}."


class HubClassifier:
    pinned = True

    def __init__(self, name: str, source: str, options: ModelOptions) -> None:
        self._device, arguments = torch_device(options.device), Arguments(options.args)
        self._checkpoint = open_checkpoint(source, arguments)
        self._batch_size = arguments.count("batch_size", 16 if self._device == "cpu" else 128)
        self._settings: dict[str, Any] = {"trust_remote_code": arguments.flag("trust_remote_code", False)}
        if (dtype := arguments.choice("dtype", ("auto", "float32", "bfloat16", "float16"))) != "auto":
            self._settings["dtype"] = dtype
        config = self._checkpoint.config
        if any("Generation" in each or "CausalLM" in each for each in config.get("architectures") or ()):
            raise UsageError(f"{name} writes text. To have it classify, give it a task of your own.")
        if "text_config" in config and not any(
            "Classification" in each for each in config.get("architectures") or ()
        ):
            self._settings["template"] = arguments.text("template", USUAL_TEMPLATE)
            if "{}" not in self._settings["template"]:
                raise UsageError(f'template needs {{}} where the label goes, as in "{USUAL_TEMPLATE}"')
        arguments.reject_rest()
        self._network: Any = None
        self.info = ModelInfo(
            name, "transformers", self._checkpoint.revision, self._settings | self._checkpoint.settings
        )

    @property
    def fingerprint(self) -> str:
        libraries = installed("transformers", "torchvision", "timm")
        # Replies that are stored under the plain name do not tell namesakes apart.
        labels = self._checkpoint.config.get("id2label") or {}
        is_plain = "template" in self._settings or (labels and not have_namesakes(map(str, labels.values())))
        return fingerprint_of(
            "classifier" if is_plain else "classifier with namesakes",
            self.info.revision,
            self.info.settings,
            kind_of(self._device),
            libraries,
        )

    def close(self) -> None:
        self._network = None

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        if requests and not self._network:
            with loading():
                from pytest_trust.models.classifier.network import load_network

                self._network = load_network(self._checkpoint, self._device, **self._settings)
        batch: list[tuple[list[Request], Image.Image]] = []
        for group, images in prefetch.by_picture(requests, prefetch.load_images, threads=2):
            try:
                batch.append((group, images.result()[group[0].pictures[0]]))
            except DataError as error:
                yield from failed(group, error)
            if len(batch) == self._batch_size:
                yield from self._classified(batch)
                batch = []
        yield from self._classified(batch) if batch else ()

    def _classified(
        self, batch: Sequence[tuple[list[Request], Image.Image]]
    ) -> Iterator[tuple[Request, Reply]]:
        """Each picture is encoded once, however many sets of labels it is tried with."""
        for (group, _), encoded in zip(
            batch, self._network.encode([image for _, image in batch]), strict=True
        ):
            for request in group:
                yield request, Reply(*self._network.choose(encoded, request.options))
