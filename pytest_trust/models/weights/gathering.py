"""Puts the parts of a model that lie in several places into one folder, since its loaders read only one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory

from pytest_trust.models.weights import files, template
from pytest_trust.models.weights.checkpoint import Checkpoint


@contextmanager
def gathered(checkpoint: Checkpoint, *, with_weights: bool = False) -> Iterator[tuple[str, str | None]]:
    """A folder or Hub id with all of the checkpoint's parts, and its commit. Weights are only linked."""
    if len(checkpoint.places) == 1:
        yield checkpoint.location, checkpoint.commit
        return
    with TemporaryDirectory(prefix="trust-model-") as temporary:
        folder = Path(temporary)
        # The last are a model's own code, and the vocabulary that only this code knows.
        others = [files.CONFIG, files.GENERATION, files.VIDEO_PROCESSOR]
        others += [
            name
            for each in (checkpoint, checkpoint.root)
            for name in each.names
            if name.endswith((".py", ".tiktoken"))
        ]
        places = {name: checkpoint.nearest(name) for name in others if "/" not in name}
        for name, place in (places | checkpoint.tokenizer_places).items():
            if place and (path := place.file(name)):
                copyfile(path, folder / name)
        # Inside the processor's config, these two would win over nearer files.
        processor = checkpoint.part(files.PROCESSOR)
        for key in ("image_processor", "chat_template"):
            processor.pop(key, None)
        for name, content in (
            (files.PROCESSOR, processor),
            (files.IMAGE_PROCESSOR, checkpoint.image_settings),
        ):
            if content:
                (folder / name).write_text(json.dumps(content), encoding="utf-8")
        if text := template.source(checkpoint):
            (folder / files.TEMPLATES[0]).write_text(text, encoding="utf-8")
        for name in (
            {*files.WEIGHTS, *(name for each in checkpoint.weights for name in each)} if with_weights else ()
        ):
            if path := checkpoint.file(name):
                (folder / name).symlink_to(path)
        yield temporary, None
