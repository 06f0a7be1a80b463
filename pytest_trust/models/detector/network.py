"""Loads and runs a transformers object detector."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from PIL import Image

from pytest_trust.errors import ModelError, unknown_name
from pytest_trust.models.local.loading import quiet
from pytest_trust.models.weights.checkpoint import Checkpoint
from pytest_trust.models.weights.networks import inference_on, load_with_processor

_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
_CONVOLUTION_AND_NORM = (("conv", "convolution", 0), ("bn", "normalization", 1))


def _timm_to_transformers() -> dict[str, str]:
    """Maps the names of a ResNet's weights in timm to those in transformers."""
    names = {}
    for short, long, place in _CONVOLUTION_AND_NORM:
        names[rf"\.model\.{short}1\."] = f".model.embedder.embedder.{long}."
        for stage in range(4):
            block, target = rf"\.model\.layer{stage + 1}\.(\d+)", rf".model.encoder.stages.{stage}.layers.\1"
            names[rf"{block}\.downsample\.{place}\."] = f"{target}.shortcut.{long}."
            for layer in range(3):
                names[rf"{block}\.{short}{layer + 1}\."] = f"{target}.layer.{layer}.{long}."
    return names


def _without_timm(checkpoint: Checkpoint) -> dict[str, Any]:
    """Returns the loading options that swap an early DETR's timm ResNet for transformers' equal one."""
    config = dict(checkpoint.root.config)
    config |= {
        name: checkpoint.config[name] for name in ("id2label", "label2id") if name in checkpoint.config
    }
    plain = config.get("model_type") == "detr" and not (
        config.get("dilation") or config.get("backbone_config")
    )
    if not (plain and config.get("use_timm_backbone", True) and config.get("backbone") in _RESNET_DEPTHS):
        return {}
    stages = [f"stage{number}" for number in range(1, 5)]
    backbone = transformers.ResNetConfig(depths=_RESNET_DEPTHS[config.pop("backbone")], out_features=stages)
    config.update(backbone_config=backbone, use_timm_backbone=False, backbone_kwargs=None)
    return {"config": transformers.DetrConfig(**config), "key_mapping": _timm_to_transformers()}


class Detector:
    def __init__(
        self, checkpoint: Checkpoint, device: str, *, label: str, threshold: float, trust_remote_code: bool
    ) -> None:
        loaders = transformers.AutoModelForObjectDetection, transformers.AutoImageProcessor
        with quiet():
            keywords = {"trust_remote_code": trust_remote_code, **_without_timm(checkpoint)}
        self._model, self._processor = load_with_processor(
            checkpoint, loaders, "an object detector", device, **keywords
        )
        names = self._model.config.id2label
        self._classes = [int(index) for index, name in names.items() if name.casefold() == label.casefold()]
        if not self._classes:
            raise ModelError(
                f"{unknown_name('class', label, names.values())} Name it with --model-arg label=."
            )
        self._threshold = threshold

    def __call__(self, pictures: Sequence[Image.Image]) -> list[dict[str, Any]]:
        """Returns the boxes and scores for each picture. All must have one size."""
        width, height = pictures[0].size
        inputs = self._processor(images=list(pictures), return_tensors="pt")
        with inference_on(len(pictures)):
            outputs = self._model(**inputs.to(self._model.device, dtype=self._model.dtype))
        processed = self._processor.post_process_object_detection(
            outputs, threshold=self._threshold, target_sizes=[(height, width)] * len(pictures)
        )
        results = []
        for output in processed:
            wanted = torch.isin(output["labels"].cpu(), torch.tensor(self._classes))
            frame = torch.tensor([width, height, width, height])
            boxes = output["boxes"].float().cpu()[wanted].clamp(min=0).minimum(frame)
            results.append({"detections": boxes, "scores": output["scores"].cpu()[wanted]})
        return results
