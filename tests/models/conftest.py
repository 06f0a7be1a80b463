from functools import cache

import pytest

from tests.support.tiny_models import build


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny model, by architecture. Shared: copy it before changing it."""
    return cache(lambda architecture: build(architecture, tmp_path_factory.mktemp(architecture)))
