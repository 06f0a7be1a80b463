"""The public names of Sony's FHIBE API, imported on first use, so that its scripts run here."""

from importlib import import_module
from typing import Any

_MODULES = {
    "wrapper": "BaseModelWrapper",
    "bias_report": "BiasReport",
    "evaluate": "evaluate_task",
    "loader": "image_data_loader_from_paths ImageDataset open_image_with_pil pil_image_collate_function",
    "files": "create_folders get_project_root read_json_file save_json_file",
}
_HOMES = {
    name: f"pytest_trust.compat.fhibe.{module}"
    for module, names in _MODULES.items()
    for name in names.split()
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
