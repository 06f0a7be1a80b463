"""The names with which a script for FHIBE's own API runs here."""

from importlib import import_module
from typing import Any

_HOMES = {
    "BaseModelWrapper": "pytest_trust.compat.fhibe.wrapper",
    "BiasReport": "pytest_trust.compat.fhibe.bias_report",
    "evaluate_task": "pytest_trust.compat.fhibe.evaluate",
    "image_data_loader_from_paths": "pytest_trust.compat.fhibe.loader",
}
__all__ = ["BaseModelWrapper", "BiasReport", "evaluate_task", "image_data_loader_from_paths"]  # noqa: F822


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
