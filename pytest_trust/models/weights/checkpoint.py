"""Finds a model's files, in a folder or on the Hub, and names their exact version without loading them."""

import hashlib
import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.failures import describe
from pytest_trust.textfiles import file_hash, parse_json

CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# What trainers and people leave beside the weights. None of it changes an answer.
_NOT_THE_MODEL = re.compile(r"\..*|.*\.(md|log|html|pdf|xml)|(optimizer|scheduler|rng_state|trainer_state).*")


@dataclass(frozen=True)
class Checkpoint:
    source: str  # a Hub id or a folder
    cached: Path | None = None  # the commit's folder in the Hub cache
    base: "Checkpoint | None" = None  # what an adapter was trained on
    stamps: tuple[object, ...] = ()  # a folder's files when it was found

    @property
    def commit(self) -> str | None:
        return self.cached.name if self.cached else None

    @cached_property
    def revision(self) -> str:
        """The commit, or a hash of the folder's files."""
        own = self.commit or "sha256:" + _hash_files(_model_files(Path(self.source)))
        return f"{own} on {self.base.revision}" if self.base else own

    @cached_property
    def location(self) -> str:
        """What to load: the source, or its folder in the Hub cache while the Hub is out of reach.

        Given the id, transformers would retry for minutes over every optional file that is not cached.
        """
        return str(self.cached) if self.cached and not _hub_answers(self.source) else self.source

    def file(self, name: str) -> Path | None:
        if self.commit and self.location == self.source:
            return _from_hub(self.source, name, self.commit, known_commit=True)
        return path if (path := Path(self.location, name)).is_file() else None

    @cached_property
    def with_processor(self) -> "Checkpoint":
        """An adapter that brings no processor uses its base's."""
        if self.base and not any(map(self.file, ("processor_config.json", "preprocessor_config.json"))):
            return self.base.with_processor
        return self

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.base.config if self.base else read_json(Path(self.cached or self.source, CONFIG))

    @property
    def quantization(self) -> str:
        """The method that the weights, or an adapter's base, are quantized with. Empty if they are not."""
        for config in (self.config, self.config.get("text_config")):
            if isinstance(config, dict) and isinstance(settings := config.get("quantization_config"), dict):
                return str(settings.get("quant_method") or "bitsandbytes").lower()
        return ""

    @property
    def saved_dtype(self) -> str:
        """Empty if the config does not say."""
        return str(self.config.get("dtype") or self.config.get("torch_dtype") or "")

    def size(self, dtype: str) -> int:
        """The bytes of the weights once they are loaded in that precision. Downloads none of them."""
        if self.base:
            return self.base.size(dtype)
        scale = 1 if self.quantization or not self.saved_dtype else _width(dtype) / _width(self.saved_dtype)
        for name in ("model.safetensors", "pytorch_model.bin"):
            if index := self.file(f"{name}.index.json"):
                shards = read_json(index)
                total = shards.get("metadata", {}).get("total_size")
                return int(
                    scale * (total or sum(map(self._file_size, {*shards.get("weight_map", {}).values()})))
                )
            if size := self._file_size(name):
                return int(scale * size)
        return 0

    def _file_size(self, name: str) -> int:
        if (path := Path(self.cached or self.source, name)).is_file():
            return path.stat().st_size
        if not (self.commit and self.location == self.source):
            return 0
        import huggingface_hub as hub

        try:
            return hub.get_hf_file_metadata(hub.hf_hub_url(self.source, name, revision=self.commit)).size or 0
        except Exception:  # no such file, or a fault that loading the model will report
            return 0

    def check_unchanged(self) -> None:
        """Answers are stored under the revision, so it has to describe the weights that were loaded."""
        if not self.commit and _stamps(Path(self.source)) != self.stamps:
            raise ModelError(
                f"the files in {self.source} changed during this run. Run again once they are final."
            )
        if self.base:
            self.base.check_unchanged()


def find_checkpoint(name: str, revision: str = "") -> Checkpoint:
    folder = Path(name).expanduser()
    if folder.is_dir():
        if revision:
            raise UsageError(
                f"--model-arg revision is for Hub models: the revision of {name} is a hash of its files."
            )
        config = next((folder / file for file in (ADAPTER_CONFIG, CONFIG) if (folder / file).is_file()), None)
        if config is None:
            raise UsageError(f"{name} is not a model folder: it has no {CONFIG} or {ADAPTER_CONFIG}.")
        checkpoint = Checkpoint(str(folder.resolve()), stamps=_stamps(folder))
    elif folder.is_file():
        raise UsageError(f"{name} is a file. Name the model's folder, or for stored replies outputs:{name}.")
    elif HUB_ID.fullmatch(name):
        config = _from_hub(name, CONFIG, revision) or _from_hub(name, ADAPTER_CONFIG, revision)
        if config is None:
            raise UsageError(f"{name} is not a transformers model: it has no {CONFIG} or {ADAPTER_CONFIG}.")
        checkpoint = Checkpoint(name, cached=config.parent)
    else:
        raise UsageError(f"the model folder {name} does not exist.")
    settings = read_json(config)
    return (
        replace(checkpoint, base=_base_of(config, settings)) if config.name == ADAPTER_CONFIG else checkpoint
    )


def _width(dtype: str) -> int:
    return 2 if dtype in ("float16", "bfloat16") else 4


def _base_of(config: Path, settings: dict[str, Any]) -> Checkpoint:
    base = settings.get("base_model_name_or_path")
    if not base or Path(base).resolve() == config.parent.resolve():
        raise UsageError(
            f"{config}: base_model_name_or_path must name the model that the adapter was trained on."
        )
    try:
        return find_checkpoint(base, "" if Path(base).is_dir() else settings.get("revision") or "")
    except UsageError as error:
        raise UsageError(f"{config}: base_model_name_or_path: {error}") from error


def _hub_answers(repository: str) -> bool:
    import huggingface_hub as hub

    try:
        hub.get_hf_file_metadata(
            hub.hf_hub_url(repository, CONFIG), timeout=hub.constants.HF_HUB_ETAG_TIMEOUT
        )
    except hub.errors.RemoteEntryNotFoundError:  # an adapter
        return True
    except Exception:  # whatever kept the Hub from serving, the cache is what is left
        return False
    return True


def _from_hub(repository: str, file: str, revision: str, *, known_commit: bool = False) -> Path | None:
    """The file in the Hub cache, under its commit. The client falls back on that cache when it is offline."""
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
        # A mirror's 404 does not say what is missing. With a commit that it gave, that is the file.
        response = getattr(error.__cause__ or error, "response", None)
        if known_commit and getattr(response, "status_code", None) == 404:
            return None
        if try_to_load_from_cache(repository, file, revision=revision or None) is _CACHED_NO_EXIST:
            return None
        raise UsageError(
            f"cannot find the model {repository!r}: it is not a folder, not in the local Hub cache, "
            f"and the Hub did not serve it ({describe(error.__cause__ or error)})"
        ) from error
    finally:
        logger.setLevel(level)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = parse_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from error
    if not isinstance(content, dict):
        raise UsageError(f"{path} must hold a JSON object.")
    return content


def _model_files(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if path.is_file() and not _NOT_THE_MODEL.fullmatch(path.name)
    )


def _stamps(folder: Path) -> tuple[object, ...]:
    return tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in _model_files(folder))


def _hash_files(paths: list[Path]) -> str:
    with ThreadPoolExecutor(8) as pool:
        digests = list(pool.map(_hash_file, paths))
    listing = [[path.name, digest] for path, digest in zip(paths, digests, strict=True)]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:40]


def _hash_file(path: Path) -> str:
    try:
        return file_hash(path)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from error
