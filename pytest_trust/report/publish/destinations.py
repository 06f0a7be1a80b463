"""Where a model's README lives, in a folder or on the Hub, and the files beside it."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, combinations, islice
from pathlib import Path

from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.failures import describe
from pytest_trust.models.weights.checkpoint import is_model_file, revision_of
from pytest_trust.report.files import write_file
from pytest_trust.textfiles import file_hash

_PAPERS = re.compile(
    r"(?i)(licen[cs]e|notice|copying|authors|citation|use_policy)[\w-]*(\.\w+)?|.*\.(png|jpe?g|gif|svg)"
)
_MOST_CHOICES = 1000

README = "README.md"
PULL_REQUEST_TITLE = "Update the trust card"


@dataclass(frozen=True)
class Holdings:
    digests: Mapping[str, Callable[[], str]]  # by path, with / between folders
    commit: str = ""
    folder: Path | None = None

    @cached_property
    def _model_files(self) -> dict[str, str]:
        """The digests that a checkpoint's revision is made from."""
        names = (name for name in self.digests if "/" not in name and is_model_file(name))
        return {name: self.digests[name]() for name in names}

    @property
    def revision(self) -> str:
        """The revision that a checkpoint's folder with these files would have."""
        return revision_of(self._model_files)

    def had(self, revision: str) -> bool:
        """Whether the files have this revision, or had it before a licence or a picture was added."""
        files = self._model_files
        added = sorted(filter(_PAPERS.fullmatch, files))
        choices = (combination for size in range(len(added) + 1) for combination in combinations(added, size))
        return any(
            revision_of({name: digest for name, digest in files.items() if name not in some}) == revision
            for some in islice(chain([added], choices), _MOST_CHOICES)
        )


def in_folder(folder: Path) -> Holdings:
    digests = {}
    for place, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in filter(Path.is_file, (Path(place, name) for name in files)):
            digests[path.relative_to(folder).as_posix()] = partial(file_hash, path)
    return Holdings(digests, folder=folder)


def on_the_hub(repository: str, revision: str | None = None) -> Holdings:
    """Lists a Hub model's files. No weights are downloaded: the Hub states each large file's SHA-256."""
    from huggingface_hub import HfApi

    api = HfApi(library_name="pytest-trust")
    with _reaching(repository):
        info = api.model_info(repository, revision=revision, files_metadata=True)

    def digest(name: str, stated: str | None) -> str:
        with _reaching(repository), tempfile.TemporaryDirectory() as cache:
            return stated or file_hash(
                Path(api.hf_hub_download(repository, name, revision=info.sha, cache_dir=cache))
            )

    files = {file.rfilename: file.lfs.sha256 if file.lfs else None for file in info.siblings or ()}
    return Holdings({name: partial(digest, name, stated) for name, stated in files.items()}, info.sha or "")


@contextmanager
def _reaching(repository: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except (errors.HTTPError, OSError, ValueError) as error:
        raise TrustError(f"the Hub did not give the files of {repository}: {describe(error)}") from None


class Folder:
    def __init__(self, folder: Path) -> None:
        self.model_name = folder.resolve().name
        self.place = str(folder / README)

    def read(self) -> str:
        path = Path(self.place)
        return _text(path, self.place) if path.exists() else ""

    def holdings(self) -> Holdings:
        return in_folder(Path(self.place).parent)

    def write(self, readme: str) -> str:
        write_file(Path(self.place), readme)
        return f"Updated {self.place}"


class HubRepository:
    """Proposes a pull request, or adds to the one that this account already has open."""

    def __init__(self, repository: str, *, direct: bool) -> None:
        from huggingface_hub import HfApi

        self.model_name = repository.rpartition("/")[2]
        self.place = f"{repository}/{README}"
        self._api = HfApi(library_name="pytest-trust")
        self._repository = repository
        self._direct = direct
        self._pull_request: str | None = None
        self._parent: str | None = None

    def read(self) -> str:
        from huggingface_hub.errors import RemoteEntryNotFoundError

        with self._explained(), tempfile.TemporaryDirectory() as cache:
            self._pull_request = None if self._direct else self._open_pull_request()
            self._parent = self._api.model_info(self._repository, revision=self._pull_request).sha
            try:
                path = self._api.hf_hub_download(
                    self._repository, README, revision=self._parent, cache_dir=cache
                )
            except RemoteEntryNotFoundError:
                return ""
            return _text(Path(path), self.place)

    def holdings(self) -> Holdings:
        """Lists the main branch's files: the weights may have changed since a pull request was opened."""
        return on_the_hub(self._repository)

    def write(self, readme: str) -> str:
        from huggingface_hub import CommitOperationAdd

        opens = not self._direct and self._pull_request is None
        with self._explained():
            commit = self._api.create_commit(
                self._repository,
                [CommitOperationAdd(README, readme.encode())],
                commit_message=PULL_REQUEST_TITLE,
                revision=self._pull_request,
                create_pr=opens,
                parent_commit=self._parent,  # so that an edit made since `read` is not overwritten
            )
        return f"Opened {commit.pr_url}" if opens else f"Committed {commit.commit_url} to {self.place}"

    def _open_pull_request(self) -> str | None:
        from huggingface_hub import get_token

        if get_token() is None:  # a dry run on a public model needs no account
            return None
        for discussion in self._api.get_repo_discussions(
            self._repository,
            author=self._api.whoami()["name"],
            discussion_type="pull_request",
            discussion_status="open",
        ):
            if discussion.title == PULL_REQUEST_TITLE:
                self.place += f" in pull request {discussion.num}"
                return discussion.git_reference
        return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from huggingface_hub import errors

        login = "Log in with `hf auth login`, or set HF_TOKEN, as an account that may write to it."
        try:
            yield
        except errors.HFValidationError:
            raise UsageError(
                f"{self._repository} is neither a folder nor a Hub id such as owner/model"
            ) from None
        except errors.RepositoryNotFoundError:
            raise UsageError(
                f"{self._repository} is not a folder, nor a Hub model within reach. {login}"
            ) from None
        # The Hub's client raises ValueError for metadata that the Hub rejects.
        except (errors.HTTPError, OSError, ValueError) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            advice = f"\n{login}" if status in (401, 403) else ""
            raise TrustError(
                f"cannot publish to {self._repository} at {self._api.endpoint}: {error}{advice}"
            ) from None


def destination(name: str, *, direct: bool) -> Folder | HubRepository:
    path = Path(name).expanduser()
    if name and path.is_dir():
        return Folder(path)
    if name.count("/") != 1 or name.startswith((".", "/", "~")) or path.exists():
        raise UsageError(f"{name!r} is neither a folder nor a Hub id such as owner/model")
    return HubRepository(name, direct=direct)


def _text(path: Path, place: str) -> str:
    try:
        return path.read_bytes().decode()  # as bytes, so that its line ends stay
    except UnicodeDecodeError:
        raise UsageError(f"{place} is not UTF-8 text") from None
    except OSError as error:
        raise UsageError(f"cannot read {place}: {error.strerror}") from None
