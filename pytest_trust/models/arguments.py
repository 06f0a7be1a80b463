"""Reads --model-arg values, and keeps the secret ones out of reports."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, cast

from pydantic import BeforeValidator, Field

from pytest_trust.config.credentials import HIDDEN, is_secret_name, learn, scrub_message, scrubbed
from pytest_trust.config.values import Number, expecting, validate, whole_number
from pytest_trust.errors import UsageError, about, unknown_name
from pytest_trust.textfiles import TooDeep, parse_json

# Part of every fingerprint. Raise it when a change to a back end alters replies or confidences.
BACKEND_VERSION = 1

_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False), expecting("a number of seconds above 0")]
# 0 must not become 0.0, which would change the model's fingerprint.
_Confidence = Annotated[
    Number, Field(ge=0, lt=1), BeforeValidator(parse_json), expecting("a confidence from 0 to under 1")
]


class Arguments:
    """Parses --model-arg values by type, and remembers which names the back end asked for."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._unread = {name: str(value) for name, value in given.items()}
        self._known: set[str] = set()

    def text(self, name: str, default: str = "") -> str:
        self._known.add(name)
        return self._unread.pop(name, default).strip()

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """Returns one of `choices`. The first is the default."""
        return str(self._typed(name, choices[0], Literal[tuple(choices)]))

    def flag(self, name: str, default: bool) -> bool:
        return bool(self._typed(name, default, bool))

    def count(self, name: str, default: int, *, least: int = 1) -> int:
        with about(f"--model-arg {name}"):
            return whole_number(least)(self.text(name, str(default)))

    def seconds(self, name: str, default: float) -> float:
        return float(self._typed(name, default, _Seconds))

    def confidence(self, name: str, default: float) -> float:
        return cast(float, self._typed(name, default, _Confidence))

    def _typed(self, name: str, default: object, kind: Any) -> Any:
        with about(f"--model-arg {name}"):
            return validate(kind, self.text(name, str(default)))

    def under(self, prefix: str, *, also: Iterable[str] = ()) -> dict[str, Any]:
        """Takes the values named `prefix.NAME`, and those named in `also`, which need no prefix."""
        self._known.update(also, [f"{prefix}.NAME"])
        names = [name for name in self._unread if name.startswith(f"{prefix}.") or name in also]
        return {name.removeprefix(f"{prefix}."): literal(self._unread.pop(name)) for name in names}

    def rest(self) -> dict[str, str]:
        unread, self._unread = self._unread, {}
        return unread

    def reject_rest(self) -> None:
        if self._unread:
            raise unknown_name("--model-arg", next(iter(self._unread)), self._known)


def literal(text: str) -> Any:
    """Parses a number, true, false, null, a list or an object. Any other text is returned as it is."""
    spelled = {"True": "true", "False": "false", "None": "null"}.get(text.strip(), text)
    try:
        return parse_json(spelled)
    except TooDeep as error:
        raise UsageError(f"a value of --model-arg cannot be read: {error}") from None
    except ValueError:
        return text


def without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    learn(settings)
    return {name: _shown(name, value) for name, value in settings.items()}


def fingerprint_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps([BACKEND_VERSION, *parts], sort_keys=True).encode()).hexdigest()


def _shown(name: str, value: Any) -> Any:
    if is_secret_name(name) and not isinstance(value, bool):
        return HIDDEN
    if isinstance(value, str):
        return scrub_message(value)
    return without_secrets(value) if isinstance(value, dict) else scrubbed(value)
