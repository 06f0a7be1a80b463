"""Finds a model's files, in a folder or on the Hub, and names their exact version.

Each part of a model comes from the nearest place that has it: its own folder, the folder of its training run,
and then the base of an adapter. A file that may be part of it and is not used is an error.
"""

import hashlib
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.arguments import Arguments
from pytest_trust.models.failures import describe
from pytest_trust.models.weights import files
from pytest_trust.models.weights.files import ADAPTER_CONFIG, CONFIG
from pytest_trust.textfiles import file_hash, parse_json

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# These come and go beside finished weights, and are no part of a folder's revision.
_NOT_HASHED = re.compile(r"\..*|.*\.(md|log|html|pdf|xml)|(optimizer|scheduler|rng_state|trainer_state).*")


def _hub_serves(repository: str) -> bool:
    import huggingface_hub as hub

    try:
        hub.get_hf_file_metadata(
            hub.hf_hub_url(repository, "config.json"), timeout=hub.constants.HF_HUB_ETAG_TIMEOUT
        )
    except hub.errors.RemoteEntryNotFoundError:  # an adapter
        return True
    except Exception:  # whatever kept the Hub from serving, the cache is what is left
        return False
    return True


def download(repository: str, file: str, revision: str) -> Path | None:
    """Returns the file in the Hub cache, downloaded if need be. Offline, the client uses that cache alone."""
    from huggingface_hub import _CACHED_NO_EXIST, errors, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import tqdm

    class Silent(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **{**kwargs, "disable": True})

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(repository, file, revision=revision or None, tqdm_class=Silent))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.RevisionNotFoundError as error:
        raise UsageError(f"{repository} has no revision {revision!r} on the Hub.") from error
    except errors.GatedRepoError as error:
        raise UsageError(f"{repository} is gated: accept its terms on the Hub, then set HF_TOKEN.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UsageError(
            f"unknown model {repository!r}: it is neither a folder nor on the Hub. "
            "A private model needs HF_TOKEN."
        ) from error
    except (OSError, errors.HfHubHTTPError) as error:
        if try_to_load_from_cache(repository, file, revision=revision or None) is _CACHED_NO_EXIST:
            return None
        raise UsageError(
            f"cannot find the model {repository!r}: it is not a folder, not in the local Hub cache, "
            f"and the Hub did not serve it ({describe(error.__cause__ or error)})"
        ) from error
    finally:
        logger.setLevel(level)


@cache
def listing(repository: str, commit: str) -> frozenset[str]:
    import huggingface_hub as hub

    try:
        return frozenset(hub.list_repo_files(repository, revision=commit))
    except Exception as error:  # the client raises those of its transport too
        raise UsageError(
            f"the Hub did not list the files of {repository} ({describe(error)}). "
            "To use what is in the local cache, set HF_HUB_OFFLINE=1."
        ) from error


def file_size(repository: str, file: str, commit: str) -> int:
    import huggingface_hub as hub

    try:
        return hub.get_hf_file_metadata(hub.hf_hub_url(repository, file, revision=commit)).size or 0
    except Exception:  # no such file, or a fault that loading the model will report
        return 0


@dataclass(frozen=True)
class Checkpoint:
    source: str  # a Hub id or a folder
    cached: Path | None = None  # the commit's folder in the Hub cache
    base: "Checkpoint | None" = None  # what an adapter was trained on
    run: "Checkpoint | None" = None  # the folder above a step of training
    ignored: tuple[str, ...] = ()  # patterns of the files and tensors that the user has set aside
    stamps: tuple[object, ...] = ()  # a folder's files when it was found

    @property
    def commit(self) -> str | None:
        return self.cached.name if self.cached else None

    @cached_property
    def revision(self) -> str:
        """The commit, or a hash of the files."""
        version = self.commit or revision_of(_digests(self._hashed))
        return f"{version} on {self.base.revision}" if self.base else version

    @cached_property
    def location(self) -> str:
        """What to load: the source, or its folder in the Hub cache while the Hub is out of reach.

        Given the id, transformers would retry for minutes over every optional file that is not cached.
        """
        return str(self.cached) if self.cached and not _hub_serves(self.source) else self.source

    @property
    def _is_online(self) -> bool:
        return bool(self.cached) and self.location == self.source

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of its files, with their subfolders."""
        if self._is_online:
            return listing(self.source, str(self.commit))
        return frozenset(_walk(Path(self.location)))

    def has(self, name: str) -> bool:
        return name in self.names if self._is_online else Path(self.location, name).is_file()

    def file(self, name: str) -> Path | None:
        if not self.has(name):
            return None
        if self._is_online:
            return download(self.source, name, str(self.commit))
        return Path(self.location, name)

    def json(self, name: str) -> dict[str, Any]:
        """Reads one of its JSON files. Empty if there is no such file."""
        return read_json(path) if (path := self.file(name)) else {}

    @property
    def _own_places(self) -> list["Checkpoint"]:
        return [self, self.run] if self.run else [self]

    @property
    def places(self) -> list["Checkpoint"]:
        """Where its parts are looked for, the nearest first."""
        return self._own_places + (self.base.places if self.base else [])

    @property
    def root(self) -> "Checkpoint":
        """The checkpoint with the full weights, under any adapters."""
        return self.base.root if self.base else self

    def nearest(self, *names: str) -> "Checkpoint | None":
        return next((place for place in self.places if any(map(place.has, names))), None)

    def part(self, name: str) -> dict[str, Any]:
        """Reads the nearest JSON file of that name. Empty if there is none."""
        return (self.nearest(name) or self).json(name)

    @cached_property
    def config_place(self) -> "Checkpoint":
        """The nearest place with a model's config.json. A trainer's settings may have that name too."""
        return next((place for place in self.places if "model_type" in place.json(CONFIG)), self.root)

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.config_place.json(CONFIG)

    @property
    def _own_image_settings(self) -> dict[str, Any]:
        return self.json(files.PROCESSOR).get("image_processor") or self.json(files.IMAGE_PROCESSOR)

    @cached_property
    def image_place(self) -> "Checkpoint | None":
        return next((place for place in self.places if place._own_image_settings), None)

    @property
    def image_settings(self) -> dict[str, Any]:
        return self.image_place._own_image_settings if self.image_place else {}

    @cached_property
    def tokenizer_places(self) -> dict[str, "Checkpoint"]:
        """The place of each tokenizer file, up to the nearest vocabulary: farther files would not fit it."""
        places: dict[str, Checkpoint] = {}
        for place in self.places:
            places = {name: place for name in files.TOKENIZER if place.has(name)} | places
            if any(map(place.has, files.VOCABULARIES)):
                break
        return places

    @cached_property
    def weights(self) -> list[list[str]]:
        """The files of each format that the weights are saved in. The first format is loaded."""
        formats: dict[str, list[str]] = {}
        for name in filter(self.has, files.ADAPTER_WEIGHTS if self.base else files.WEIGHTS):
            whole = name.removesuffix(".index.json")
            if whole not in formats:
                shards = [name] if name == whole else self.json(name).get("weight_map", {}).values()
                formats[whole] = sorted(set(shards))
        return list(formats.values())

    @property
    def trained_layers(self) -> list[str]:
        return [
            name for name in files.TRAINED_LAYERS if self.base and self.has(name) and not self.ignores(name)
        ]

    def ignores(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.ignored)

    @property
    def settings(self) -> dict[str, Any]:
        """For the report and the fingerprint: the files in which an adapter departs from its base."""
        brought = list(self.trained_layers)
        for name in (CONFIG, files.GENERATION, files.TOKENIZER_CONFIG, *files.TEMPLATES) if self.base else ():
            # Beside its own image processor, the processor's other files are expected.
            is_usual = self.image_place is self and name not in (CONFIG, files.GENERATION)
            brought += [name] if self.nearest(name) in self._own_places and not is_usual else []
        settings = {"adapter_files": ", ".join(brought), "ignore": ",".join(self.ignored)}
        inherited = {
            f"base.{name}": value for name, value in (self.base.settings if self.base else {}).items()
        }
        inherited.pop("base.ignore", None)
        return inherited | {name: value for name, value in settings.items() if value}

    @cached_property
    def quantization(self) -> str:
        """The method that the weights, or an adapter's base, are quantized with. Empty if they are not."""
        for config in (self.root.config, self.root.config.get("text_config")):
            if isinstance(config, dict) and isinstance(settings := config.get("quantization_config"), dict):
                return str(settings.get("quant_method") or "bitsandbytes").lower()
        return ""

    @property
    def saved_dtype(self) -> str:
        """The dtype that the weights are saved in. Empty if the config does not say."""
        return str(self.root.config.get("dtype") or self.root.config.get("torch_dtype") or "")

    def size(self, dtype: str) -> int:
        """Returns the bytes of the weights once loaded in that precision. Downloads none of them."""
        if self.base:
            return self.base.size(dtype)
        scale = 1 if self.quantization or not self.saved_dtype else _width(dtype) / _width(self.saved_dtype)
        index = self.json(files.WEIGHTS[1]) or self.json(files.WEIGHTS[3])
        total = index.get("metadata", {}).get("total_size")
        return int(scale * (total or sum(map(self._file_size, next(iter(self.weights), [])))))

    def _file_size(self, name: str) -> int:
        if (path := Path(self.cached or self.source, name)).is_file():
            return path.stat().st_size
        return file_size(self.source, name, str(self.commit)) if self._is_online else 0

    @property
    def _hashed(self) -> dict[str, Path]:
        """The files that make up the revision: a folder's own, and those that it takes from its run."""
        folder = Path(self.source)
        names = [path.name for path in sorted(folder.iterdir()) if is_model_file(path.name)]
        names += [name for weight in self.weights for name in weight if "/" in name]
        if self.run:
            taken = [name for name, place in self.tokenizer_places.items() if place is self.run]
            taken += [name for name in (files.GENERATION, files.PROCESSOR) if not self.has(name)]
            taken += [CONFIG] if self.config_place is self.run else []
            taken += [] if self.image_place is self else [files.PROCESSOR, files.IMAGE_PROCESSOR]
            if not (
                any(map(self.has, files.TEMPLATES)) or "chat_template" in self.json(files.TOKENIZER_CONFIG)
            ):
                taken += [*files.TEMPLATES, files.PROCESSOR, files.TOKENIZER_CONFIG]
            names += [f"../{name}" for name in sorted(set(taken))]
        return {name: folder / name for name in names if (folder / name).is_file()}

    def stamped(self) -> "Checkpoint":
        """Returns a copy that records the sizes and dates that its files have now."""
        if self.commit:
            return self
        stats = {name: path.stat() for name, path in self._hashed.items()}
        return replace(
            self, stamps=tuple((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items())
        )

    def check_unchanged(self) -> None:
        """Raises if the files have changed: answers are stored under the revision of the loaded weights."""
        # A copy has none of the cached lists of files.
        if replace(self).stamped().stamps != self.stamps:
            raise ModelError(
                f"the files in {self.source} changed during this run. Run again once they are final."
            )
        if self.base:
            self.base.check_unchanged()


def open_checkpoint(name: str, arguments: Arguments) -> Checkpoint:
    """Finds a checkpoint with the --model-arg values that every back end of local weights takes."""
    ignored = tuple(filter(None, map(str.strip, arguments.text("ignore").split(","))))
    return find_checkpoint(name, arguments.text("revision"), arguments.text("base"), ignored)


def find_checkpoint(
    name: str, revision: str = "", base: str = "", ignored: tuple[str, ...] = ()
) -> Checkpoint:
    checkpoint = replace(_place(name, revision), ignored=ignored)
    if not (checkpoint.has(CONFIG) or checkpoint.has(ADAPTER_CONFIG)):
        raise UsageError(f"{name} is not a transformers model: it has no {CONFIG} or {ADAPTER_CONFIG}.")
    config = checkpoint.json(CONFIG)
    if "mm_vision_tower" in config and not config.keys() & {"vision_config", "auto_map"}:
        raise UsageError(
            f"{name} is in the layout of LLaVA's own repository, which transformers does not load. "
            "Convert it with convert_llava_weights_to_hf.py from transformers' source, "
            "or wrap it in a function: --model file.py:name."
        )
    if checkpoint.has(ADAPTER_CONFIG):
        checkpoint = replace(checkpoint, base=_base_of(checkpoint, base))
    elif base:
        raise UsageError(f"--model-arg base is for an adapter, and {name} has no {ADAPTER_CONFIG}.")
    _account_for_files(checkpoint)
    return checkpoint.stamped()


def _place(name: str, revision: str) -> Checkpoint:
    folder = Path(name).expanduser()
    if folder.is_dir():
        if revision:
            raise UsageError(
                f"--model-arg revision is for Hub models: the revision of {name} is a hash of its files."
            )
        folder = folder.resolve()
        is_step = files.TRAINING_STEP.fullmatch(folder.name)
        return Checkpoint(str(folder), run=Checkpoint(str(folder.parent)) if is_step else None)
    if folder.is_file():
        raise UsageError(f"{name} is a file. Name the model's folder, or for stored replies outputs:{name}.")
    if not HUB_ID.fullmatch(name):
        raise UsageError(f"the model folder {name} does not exist.")
    config = download(name, CONFIG, revision) or download(name, ADAPTER_CONFIG, revision)
    if config is None:
        raise UsageError(f"{name} is not a transformers model: it has no {CONFIG} or {ADAPTER_CONFIG}.")
    return Checkpoint(name, cached=config.parent)


def _base_of(adapter: Checkpoint, named: str) -> Checkpoint:
    settings = adapter.json(ADAPTER_CONFIG)
    base = named or settings.get("base_model_name_or_path")
    try:
        if not base or str(Path(base).resolve()) == adapter.source or base == adapter.source:
            raise UsageError("it must name the model that the adapter was trained on.")
        revision = "" if named or Path(base).is_dir() else settings.get("revision") or ""
        return find_checkpoint(base, revision, ignored=adapter.ignored)
    except UsageError as error:
        if named:
            raise UsageError(f"--model-arg base: {error}") from error
        raise UsageError(
            f"{adapter.source}/{ADAPTER_CONFIG}: base_model_name_or_path: {error} "
            "If the base is elsewhere, name it with --model-arg base=."
        ) from error


def _account_for_files(checkpoint: Checkpoint) -> None:
    used = [*files.PARTS, ADAPTER_CONFIG, *checkpoint.trained_layers]
    used += [name for weight in checkpoint.weights for name in weight]
    if left := [name for name in files.unaccounted(checkpoint.names, used) if not checkpoint.ignores(name)]:
        raise UsageError(
            f"{checkpoint.source} holds {listed(left)}, which would not be loaded, so another model than the "
            f"one that was saved might be measured. What is no part of it can be set aside: "
            f"--model-arg ignore={left[0]}"
        )
    if not (checkpoint.base and checkpoint.run):
        return
    for name in files.TRAINED_LAYERS:
        if checkpoint.run.has(name) and not (checkpoint.has(name) or checkpoint.ignores(name)):
            raise UsageError(
                f"{checkpoint.source} lacks {name}, in which the folder above keeps the layers that were "
                f"trained in full. To measure the adapter without them: --model-arg ignore={name}"
            )


def listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = parse_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from error
    if not isinstance(content, dict):
        raise UsageError(f"{path} must hold a JSON object.")
    return content


def _width(dtype: str) -> int:
    return 2 if dtype in ("float16", "bfloat16") else 4


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not files.OTHER_FOLDERS.fullmatch(name)]
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in names)


def is_model_file(name: str) -> bool:
    return not _NOT_HASHED.fullmatch(name)


def revision_of(digests: Mapping[str, str]) -> str:
    """Computes a folder's revision from the SHA-256 of each file, by name."""
    return "sha256:" + hashlib.sha256(json.dumps(sorted(digests.items())).encode()).hexdigest()[:40]


def _digests(paths: Mapping[str, Path]) -> dict[str, str]:
    with ThreadPoolExecutor(8) as pool:
        return dict(zip(paths, pool.map(_hash_file, paths.values()), strict=True))


def _hash_file(path: Path) -> str:
    try:
        return file_hash(path)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from error
