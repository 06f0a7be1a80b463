"""The [tool.trust.about] table: what only the user can tell an auditor."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pytest_trust.config import values
from pytest_trust.config.values import setting


@dataclass(frozen=True)
class About:
    owner: str = setting("", values.text)
    intended_use: str = setting("", values.text)
    thresholds: str = setting("", values.text)  # why they are what they are
    data: str = setting("", values.text)
    synthetic: bool = setting(False, values.switch)
    attributes: Mapping[str, str] = setting({}, values.texts_by_name)  # what each means, and who reported it


def read_about(value: Any) -> dict[str, Any]:
    return values.checked(About, values.table(value))
