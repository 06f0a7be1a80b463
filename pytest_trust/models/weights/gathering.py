"""Puts the parts of a model that lie in several places into one folder, since its loaders read only one."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory

from pytest_trust.models.weights import files, template
from pytest_trust.models.weights.checkpoint import Checkpoint

_OWN_CODE = re.compile(r"[^/]+\.(py|tiktoken)")  # with the vocabulary that only such code reads


@contextmanager
def gathered(checkpoint: Checkpoint, *, with_weights: bool = False) -> Iterator[tuple[str, str | None]]:
    """Yields a folder or Hub id with the config and processor, and its commit. Weights are linked."""
    owners = {checkpoint.config_place, checkpoint.image_place, checkpoint.nearest(files.PROCESSOR)}
    owners |= {*checkpoint.tokenizer_places.values()}
    if with_weights:
        owners |= {checkpoint, checkpoint.nearest(files.GENERATION), checkpoint.nearest(*files.TEMPLATES)}
    if owners <= {checkpoint.config_place, None}:
        yield checkpoint.config_place.location, checkpoint.config_place.commit
        return
    with TemporaryDirectory(prefix="trust-model-") as temporary:
        _write_parts(checkpoint, Path(temporary))
        weights = {*files.WEIGHTS, *chain(*checkpoint.weights)} if with_weights else ()
        for name in filter(checkpoint.has, weights):
            Path(temporary, name).symlink_to(str(checkpoint.file(name)))
        yield temporary, None


def _write_parts(checkpoint: Checkpoint, folder: Path) -> None:
    places = {name: checkpoint.nearest(name) for name in (files.GENERATION, files.VIDEO_PROCESSOR)}
    for owner in (checkpoint.root, checkpoint):
        places |= dict.fromkeys(filter(_OWN_CODE.fullmatch, owner.names), owner)
    places |= {files.CONFIG: checkpoint.config_place, **checkpoint.tokenizer_places}
    for name, place in places.items():
        if place and (path := place.file(name)):
            copyfile(path, folder / name)
    # Inside the processor's config, these two would win over nearer files.
    processor = checkpoint.part(files.PROCESSOR)
    for key in ("image_processor", "chat_template"):
        processor.pop(key, None)
    for name, content in {
        files.PROCESSOR: processor,
        files.IMAGE_PROCESSOR: checkpoint.image_settings,
    }.items():
        if content:
            (folder / name).write_text(json.dumps(content), encoding="utf-8")
    if text := template.source(checkpoint):
        (folder / files.TEMPLATES[0]).write_text(text, encoding="utf-8")
