"""A language: one file of prompts and word lists under fixtures/languages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pytest_trust.errors import unknown_name
from pytest_trust.resources import shipped_folder
from pytest_trust.textfiles import shipped_toml


@dataclass(frozen=True)
class Language:
    code: str
    tables: Mapping[str, Any] = field(compare=False, repr=False)

    def __getitem__(self, table: str) -> Any:
        return self.tables[table]


@cache
def language_codes() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in (shipped_folder("fixtures") / "languages").glob("*.toml")))


@cache
def load_language(code: str) -> Language:
    if code not in language_codes():
        raise unknown_name("language", code, language_codes())
    return Language(code, shipped_toml(f"languages/{code}"))
