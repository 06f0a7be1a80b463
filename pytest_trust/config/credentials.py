"""Keeping keys and passwords out of all that is written.

A credential is found by its name, in the settings and the environment, and from then on hidden by its value,
wherever that turns up. One that only the user's code knows is hidden by its form.
"""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

HIDDEN = "(hidden)"

_SECRET_NAME = re.compile(
    r"(key|(?<![a-z])keys|token|secret|password|passwd|passphrase|credentials?|authorization|cookie|signature"
    r"|(?<![a-z])(auth|bearer|jwt|pass|pat|sas|sig))(?![a-z])|_pwd$"
)
_NO_SECRET_NAME = re.compile(
    r"(cache|public|gpg)_key|_(file|path|dir|url|uri|endpoint|host|env|name|sock|type|mode|method|ids?|user"
    r"|username|limit|count|size|length|budget|points)$"
)
_COLUMN_NAME = re.compile(r"(?i)(?<!api)_key$")  # a column setting, such as label_key=category
# A name and its value, as written in a header, a query, a connection string, JSON or Python's repr.
_PAIR = re.compile(
    r"""(?P<query>[?&])?(?<![\w-])(?P<name>[\w-]{3,64})\\?["']?\ ?[:=]\ ?
    (?=b?\\?["']?(?:(?i:bearer|basic|token)\ )?(?P<value>[^\s"'\\&;,<>(){}\[\]]{6,4096}))""",
    re.VERBOSE,
)
_USER_INFO = re.compile(r"(?<=://)[^/?\s\"'<>]{1,4096}(?=@)")
_WELL_KNOWN = re.compile(
    r"(?<![\w-])(?:sk-|AIza|hf_|gh[pousr]_|glpat-|gsk_|xai-)(?=[\w-]*[\dA-Z])[\w-]{20,}"
    r"|(?<=\bBearer )(?=[a-zA-Z]*[\d_-])[\w.~+/=-]{16,}"
)
_STARRED = re.compile(r"(?<![\w*-])[\w-]*(?:\*{3,}|\.{3}|…)([\w-]{4,})")  # as in "sk-ab***cdef"
# A fragment of a key is hidden from 8 characters if it looks random, and from 16 in any case.
_PIECE, _LONG_PIECE = 8, 16
_SHORTEST = 6

_keys: set[str] = set()
_pieces: set[str] = set()
_plain_passwords: set[str] = set()  # such as "postgres", which a reply may well say
_variables_seen = -1


def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s.-]", "_", name).lower()
    return bool(_SECRET_NAME.search(words)) and not _NO_SECRET_NAME.search(words)


def learn(settings: Mapping[str, Any]) -> None:
    """Registers the credentials in these settings and in the environment, to be hidden from now on."""
    global _variables_seen
    environment = dict(os.environ)
    _variables_seen = len(environment)
    for name, value in _credentials_in("", [settings, environment]):
        if re.fullmatch(r"<.*>|\[.*\]", value):  # a model's token, such as <|im_end|>
            continue
        if _is_key_like(value):
            _add(value)
        elif len(value) >= _SHORTEST and not (value.isalpha() and _COLUMN_NAME.search(name)):
            _plain_passwords.add(value)


def scrub(text: str) -> str:
    """Returns the text with credentials hidden, whether they are whole, encoded or cut short."""
    if len(text) < _SHORTEST:
        return text
    text = _WELL_KNOWN.sub(HIDDEN, _without_whole_keys(text))
    if "://" in text:
        text = _USER_INFO.sub(HIDDEN, text)
    pairs = _PAIR.finditer(text) if "=" in text or ":" in text else ()
    secret = (pair for pair in pairs if pair["query"] or _is_random(pair["value"]))
    text = _hidden(text, (pair.span("value") for pair in secret if is_secret_name(pair["name"])))
    # Fragments come last. Hiding one inside another key would keep that key from being known by its form.
    return _without_fragments(text)


def scrub_message(text: str) -> str:
    """Scrubs an error or a setting. Unlike `scrub`, also hides passwords that are ordinary words."""
    learn({})
    for password in tuple(_plain_passwords):
        text = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", HIDDEN, text)
    return scrub(text)


def scrubbed(value: Any) -> Any:
    """Returns a JSON-like value with every string value in it scrubbed."""
    if isinstance(value, Mapping):
        return {key: scrubbed(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(scrubbed, value))
    return scrub(value) if isinstance(value, str) else value


def without_known_keys(text: str) -> str:
    """Hides only the keys known by value, so that a made-up key in a privacy task's picture stays."""
    return _without_fragments(_without_whole_keys(text))


def _without_whole_keys(text: str) -> str:
    if len(os.environ) != _variables_seen:  # the user's code has loaded a .env file
        learn({})
    for key in sorted((key for key in tuple(_keys) if key in text), key=len, reverse=True):
        text = text.replace(key, HIDDEN)
    return text


def _without_fragments(text: str) -> str:
    if not _keys:
        return text
    if "***" in text or "..." in text or "…" in text:
        text = _STARRED.sub(lambda found: HIDDEN if _ends_a_key(found[1]) else found[0], text)
    return re.sub(rf"\S{{{_PIECE},}}", lambda word: _without_pieces(word[0], len(_pieces)), text)


def _credentials_in(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, entry in value.items():
            yield from _credentials_in(f"{name}.{key}" if _is_header(name) else str(key), entry)
    elif isinstance(value, list | tuple):
        for entry in value:
            yield from _credentials_in(name, entry)
    elif isinstance(value, str) and len(value := value.strip()) >= _SHORTEST:
        yield from _credentials_within(name, value)


def _credentials_within(name: str, text: str) -> Iterator[tuple[str, str]]:
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            yield from _credentials_in(name, json.loads(text))
            return
    is_header = _is_header(name) and " " not in text and _is_random(text)
    # A variable such as GOOGLE_APPLICATION_CREDENTIALS names a file. Path.exists raises for a long name.
    if is_header or (is_secret_name(name) and not os.path.exists(text)):  # noqa: PTH110
        yield name, re.sub(r"(?i)^(bearer|basic|token) +", "", text)
    for query, inner, value in _PAIR.findall(_USER_INFO.sub("", text)):
        if is_secret_name(inner) or (_is_random(value) and (_is_header(name) or query)):
            yield from ((inner, value), (inner, unquote(value)))
    for user_info in map(unquote, _USER_INFO.findall(text)):
        user, _, password = user_info.partition(":")
        yield "password", password or user
        if password:  # as Basic authentication sends it
            yield "", base64.b64encode(user_info.encode(errors="replace")).decode()


def _is_header(name: str) -> bool:
    return "header" in name.lower()


def _is_key_like(value: str) -> bool:
    """Whether the value looks like a key, and not like a placeholder (EMPTY), a word or a short number."""
    return len(value) >= _LONG_PIECE or (len(value) >= _SHORTEST and _is_mixed(value))


def _is_mixed(text: str) -> bool:
    has_both = re.search(r"[a-zA-Z]", text) and re.search(r"\d", text)
    return bool(has_both or len(re.findall(r"[a-z][A-Z]", text)) > 1)


def _is_random(text: str) -> bool:
    return any(map(_is_mixed, re.findall(rf"[a-zA-Z\d+/%]{{{_LONG_PIECE},}}", text)))


def _add(key: str) -> None:
    if key not in _keys:
        raw = key.encode(errors="replace")
        forms = {
            key,
            quote(raw),
            quote(raw, safe=""),
            quote_plus(raw),
            json.dumps(key)[1:-1],
            repr(key)[1:-1],
        }
        _keys.update(forms)
        _pieces.update(form[at : at + _PIECE] for form in forms for at in range(len(form) - _PIECE + 1))


def _ends_a_key(ending: str) -> bool:
    return any(key.endswith(ending) for key in tuple(_keys))


@lru_cache(maxsize=16_384)
def _without_pieces(word: str, _known: int) -> str:
    """Hides the fragments of keys in a word. `_known` counts the pieces, so a new key misses the cache."""
    runs: list[list[int]] = []
    for at in range(len(word) - _PIECE + 1):
        if word[at : at + _PIECE] in _pieces:
            if runs and at < runs[-1][1]:
                runs[-1][1] = at + _PIECE
            else:
                runs.append([at, at + _PIECE])
    telling = (
        (start, end) for start, end in runs if end - start >= _LONG_PIECE or _is_mixed(word[start:end])
    )
    return _hidden(word, telling)


def _hidden(text: str, spans: Iterable[tuple[int, int]]) -> str:
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join([*parts, text[done:]])
