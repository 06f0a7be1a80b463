"""The files that a folder or a Hub repository holds, each with its SHA-256 when that is asked for."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, combinations, islice
from pathlib import Path

from pytest_trust.errors import TrustError
from pytest_trust.models.failures import describe
from pytest_trust.models.weights.checkpoint import is_model_file, revision_of
from pytest_trust.textfiles import file_hash

_PAPERS = re.compile(
    r"(?i)(licen[cs]e|notice|copying|authors|citation|use_policy)[\w-]*(\.\w+)?|.*\.(png|jpe?g|gif|svg)"
)
_MOST_CHOICES = 1000


@dataclass(frozen=True)
class Holdings:
    digests: Mapping[str, Callable[[], str]]  # by path, with / between folders
    commit: str = ""
    folder: Path | None = None

    @cached_property
    def _model_files(self) -> dict[str, str]:
        """The digests that a checkpoint's revision is made from."""
        own = (name for name in self.digests if "/" not in name and is_model_file(name))
        return {name: self.digests[name]() for name in own}

    @property
    def revision(self) -> str:
        """As a checkpoint's folder with these files would have it."""
        return revision_of(self._model_files)

    def had(self, revision: str) -> bool:
        """Whether that is its revision, or was before a licence or a picture was added."""
        own = self._model_files
        added = sorted(filter(_PAPERS.fullmatch, own))
        choices = (each for size in range(len(added) + 1) for each in combinations(added, size))
        return any(
            revision_of({name: digest for name, digest in own.items() if name not in some}) == revision
            for some in islice(chain([added], choices), _MOST_CHOICES)
        )


def in_folder(folder: Path) -> Holdings:
    digests = {}
    for place, folders, files in os.walk(folder):
        folders[:] = [each for each in folders if not each.startswith(".")]
        for path in filter(Path.is_file, (Path(place, name) for name in files)):
            digests[path.relative_to(folder).as_posix()] = partial(file_hash, path)
    return Holdings(digests, folder=folder)


def on_the_hub(repository: str, revision: str | None = None) -> Holdings:
    """No weights are downloaded: the Hub states the SHA-256 of each large file."""
    from huggingface_hub import HfApi

    api = HfApi(library_name="pytest-trust")
    with _reaching(repository):
        info = api.model_info(repository, revision=revision, files_metadata=True)

    def digest(name: str, stated: str | None) -> str:
        with _reaching(repository), tempfile.TemporaryDirectory() as cache:
            return stated or file_hash(
                Path(api.hf_hub_download(repository, name, revision=info.sha, cache_dir=cache))
            )

    files = {each.rfilename: each.lfs.sha256 if each.lfs else None for each in info.siblings or ()}
    return Holdings({name: partial(digest, name, stated) for name, stated in files.items()}, info.sha or "")


@contextmanager
def _reaching(repository: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except (errors.HTTPError, OSError, ValueError) as error:
        raise TrustError(f"the Hub did not give the files of {repository}: {describe(error)}") from None
