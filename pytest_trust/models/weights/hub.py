"""What is asked of the Hub about a model's files."""

import logging
from functools import cache
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError
from pytest_trust.models.failures import describe


def answers(repository: str) -> bool:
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
