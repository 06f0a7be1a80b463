"""Where a server is, and which key it may get."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from pytest_trust.config import credentials
from pytest_trust.errors import UsageError

OPENAI, OPENAI_KEY = "https://api.openai.com/v1", "OPENAI_API_KEY"
HOW_TO_NAME_A_KEY = "Name the variable that holds it with --model-arg key_env=NAME (a judge's: --judge-arg)"


@dataclass(frozen=True)
class Address:
    url: str
    key_variable: str  # empty where the server gets no key
    is_openai: bool

    @classmethod
    def of(cls, url: str | None, key_variable: str) -> "Address":
        """OpenAI's key goes to OpenAI, and any other server gets only a key that is named for it."""
        url = _checked_url(url or os.environ.get("OPENAI_BASE_URL") or OPENAI)
        parts = urlsplit(url)
        # Its regional servers have a prefix, as in eu.api.openai.com.
        is_openai = bool(re.fullmatch(r"(?i)([a-z0-9-]+\.)?api\.openai\.com(:443)?", parts.netloc))
        if is_openai and parts.scheme != "https":
            raise UsageError("OpenAI's URL must begin with https://, or the key would travel unencrypted.")
        if key_variable and not key_variable.isidentifier():  # it is not quoted: it may be the key itself
            raise UsageError("key_env takes the name of an environment variable, not its value.")
        return cls(url, key_variable or (OPENAI_KEY if is_openai else ""), is_openai)

    def key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.is_openai:
            raise UsageError(
                f"set {self.key_variable}, or name your own server with --url (pytest: --trust-url)."
            )
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self.key_variable} holds characters that no key has.")
        credentials.learn({"password": key})  # whatever its variable is called
        return key

    def refusal(self) -> str:
        """What the server's refusal means."""
        if not self.key_variable:
            return f"wants a key, and got none. {HOW_TO_NAME_A_KEY}"
        if not self.key():
            return f"wants a key, and {self.key_variable} is not set"
        return f"refused the key in {self.key_variable}"


def _checked_url(url: str) -> str:
    """The URL is never quoted in these errors: it may hold a key."""
    try:
        parts = urlsplit(url)
        well_formed = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        well_formed = False
    if not well_formed:
        raise UsageError("the server's URL must look like http://localhost:8000/v1.")
    if parts.username or parts.password:
        raise UsageError(f"the server's URL must hold no password. {HOW_TO_NAME_A_KEY}.")
    if not re.fullmatch(r"(api-version=[\w.-]+)?", parts.query):
        raise UsageError(
            f"the server's URL must hold no query but Azure's ?api-version=, and no key. {HOW_TO_NAME_A_KEY}."
        )
    base = url.partition("?")[0].rstrip("/").removesuffix("/chat/completions")
    return f"{base}?{parts.query}" if parts.query else base
