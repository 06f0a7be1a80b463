"""An object detector from the Hub or a folder, through transformers."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

from pytest_trust.data.people.photographs import Photograph
from pytest_trust.errors import UsageError
from pytest_trust.models.arguments import Arguments, fingerprint_of, literal
from pytest_trust.models.predicting import Find, VisionModel, load_picture, torch_device
from pytest_trust.models.protocol import ModelInfo, ModelOptions, Request
from pytest_trust.models.weights.checkpoint import find_checkpoint
from pytest_trust.models.weights.devices import kind_of
from pytest_trust.scoring.vision.base import Scorer

_LABELS = {"person_localization": "person", "face_localization": "face"}


class HubDetector(VisionModel):
    pinned = True

    def __init__(self, spec: str, options: ModelOptions, scorer: Scorer, find: Find) -> None:
        if scorer.task not in _LABELS:
            raise UsageError(
                f"a Hub id or a folder is an object detector, for {' and '.join(_LABELS)}. "
                f"For {scorer.task} give file.py:name or outputs:PATH."
            )
        name = Path(spec).resolve().name if Path(spec).is_absolute() else spec
        super().__init__(name, scorer, find)
        self._device = torch_device(options.device)
        arguments = Arguments(options.args)
        self._checkpoint = find_checkpoint(spec, arguments.text("revision"))
        self.batch_size = arguments.count("batch_size", 2 if self._device == "cpu" else 8)
        self._settings = {
            "label": arguments.text("label", _LABELS[scorer.task]),
            "threshold": literal(arguments.text("threshold", "0.5")),
            "trust_remote_code": arguments.flag("trust_remote_code", False),
        }
        arguments.reject_rest()
        threshold = self._settings["threshold"]
        if type(threshold) not in (int, float) or not 0 <= threshold < 1:
            raise UsageError(f"--model-arg threshold={threshold}: expected a confidence from 0 to under 1.")
        self._detector: Any = None
        self.info = ModelInfo(name, "transformers", self._checkpoint.revision, self._settings)

    @property
    def fingerprint(self) -> str:
        return fingerprint_of("detector", self.info.revision, self._settings, kind_of(self._device))

    def load(self) -> None:
        from pytest_trust.models.detector.network import Detector

        self._detector = self._detector or Detector(self._checkpoint, self._device, **self._settings)

    def close(self) -> None:
        self._detector = None

    def batches(self, requests: Sequence[Request]) -> Iterator[Sequence[Request]]:
        """Of pictures of one size: padding would make a result depend on the rest of its batch."""

        def size(request: Request) -> tuple[int, int]:
            photograph = self._find(request)
            return photograph.width, photograph.height

        for _, alike in groupby(sorted(requests, key=size), key=size):
            yield from super().batches(list(alike))

    def predict(self, photographs: Sequence[Photograph]) -> list[Any]:
        with ThreadPoolExecutor() as pool:
            return self._detector(list(pool.map(load_picture, photographs)))
