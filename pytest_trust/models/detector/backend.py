"""An object detector from the Hub or a folder, through transformers."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError
from pytest_trust.models.arguments import Arguments, fingerprint_of
from pytest_trust.models.failures import FailFast
from pytest_trust.models.predicting import Predictor, wanted_by
from pytest_trust.models.protocol import ModelInfo, ModelOptions, Output, Request, Wanted
from pytest_trust.models.weights.checkpoint import open_checkpoint
from pytest_trust.models.weights.devices import kind_of, torch_device


class HubDetector(Predictor):
    pinned = True

    def __init__(self, spec: str, output: Output, options: ModelOptions) -> None:
        if not output.label:
            raise UsageError(
                "a Hub id or a folder is an object detector, which finds boxes. "
                f"For {output.name} give file.py:name or outputs:PATH."
            )
        name = Path(spec).resolve().name if Path(spec).is_absolute() else spec
        self._fail_fast = FailFast(name)
        self._device = torch_device(options.device)
        arguments = Arguments(options.args)
        self._checkpoint = open_checkpoint(spec, arguments)
        self.batch_size = arguments.count("batch_size", 2 if self._device == "cpu" else 8)
        self._settings: dict[str, Any] = {
            "label": arguments.text("label", output.label),
            "threshold": arguments.confidence(
                "threshold", 0.5 if options.threshold is None else options.threshold
            ),
            "trust_remote_code": arguments.flag("trust_remote_code", False),
        }
        arguments.reject_rest()
        self._detector: Any = None
        self.info = ModelInfo(
            name, "transformers", self._checkpoint.revision, self._settings | self._checkpoint.settings
        )

    @property
    def fingerprint(self) -> str:
        return fingerprint_of("detector", self.info.revision, self.info.settings, kind_of(self._device))

    def load(self) -> None:
        from pytest_trust.models.detector.network import Detector

        self._detector = self._detector or Detector(self._checkpoint, self._device, **self._settings)

    def close(self) -> None:
        self._detector = None

    def batches(self, requests: Sequence[Request]) -> Iterator[Sequence[Request]]:
        """Batches pictures of one size: padding would make a result depend on the rest of its batch."""

        def size(request: Request) -> tuple[int, int]:
            photograph = wanted_by([request])[0].photograph
            return photograph.width, photograph.height

        for _, alike in groupby(sorted(requests, key=size), key=size):
            yield from super().batches(list(alike))

    def predict(self, batch: Sequence[Wanted]) -> list[Any]:
        with ThreadPoolExecutor() as pool:
            return self._detector(list(pool.map(lambda wanted: wanted.photograph.load(), batch)))
