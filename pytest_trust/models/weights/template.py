"""What a checkpoint's chat template does with a request, found out without loading torch."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from pytest_trust.errors import UsageError
from pytest_trust.models.protocol import Request
from pytest_trust.models.weights.checkpoint import Checkpoint, read_json

_FILES = ("chat_template.jinja", "chat_template.json", "processor_config.json", "tokenizer_config.json")


def keeps_places(checkpoint: Checkpoint) -> bool | None:
    """False for LLaVA's, which puts all pictures before all text. None where there is no telling."""
    first, last = (_text(word) for word in ("BEFORE", "AFTER"))
    with_picture, without = (
        re.search("BEFORE(.*?)AFTER", _rendered(checkpoint, user=content), re.DOTALL)
        for content in ([first, {"type": "image"}, last], [first, last])
    )
    # A template for plain strings prints the list of parts.
    if not (with_picture and without) or "'type'" in without[1]:
        return None
    return with_picture[1] != without[1]


def check_system_prompts(checkpoint: Checkpoint, requests: Iterable[Request]) -> None:
    """A template may drop the system's turn in silence, and the model would be measured without it."""
    if not any(request.system_prompt for request in requests):
        return
    forms: list[Any] = [([_text("SYSTEM TEXT")], [_text("a")]), ("SYSTEM TEXT", "a")]
    rendered = [_rendered(checkpoint, system=system, user=user) for system, user in forms]
    if (any(rendered) or not source(checkpoint)) and not any("SYSTEM TEXT" in each for each in rendered):
        raise UsageError(
            f"{checkpoint.source} has no chat template that takes a system prompt. "
            "Put that text into the task's prompt instead."
        )


def _text(words: str) -> dict[str, str]:
    return {"type": "text", "text": words}


def _rendered(checkpoint: Checkpoint, **turns: Any) -> str:
    """Empty where the template cannot be rendered here."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    # transformers' own tag, which only marks the assistant's turns.
    text = re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", source(checkpoint))
    try:
        return (
            ImmutableSandboxedEnvironment(extensions=["jinja2.ext.loopcontrols"])
            .from_string(text)
            .render(
                messages=[{"role": role, "content": content} for role, content in turns.items()],
                add_generation_prompt=True,
                bos_token="",
                eos_token="",
                strftime_now=str,
            )
        )
    except Exception:  # a template can raise anything, and asking the model will report it
        return ""


@cache
def source(checkpoint: Checkpoint) -> str:
    """Empty for a model that has no chat template."""
    owner = checkpoint.with_processor
    for path in filter(None, map(owner.file, _FILES)):
        if path.suffix == ".jinja":
            return path.read_text(encoding="utf-8", errors="replace")
        if template := read_json(path).get("chat_template"):
            return str(template)
    return ""
