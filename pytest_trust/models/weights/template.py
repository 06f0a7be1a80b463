"""Finds out whether a checkpoint's chat template leaves each picture in its place, without loading torch."""

import re

from pytest_trust.models.weights.checkpoint import Checkpoint, read_json

_FILES = ("chat_template.jinja", "chat_template.json", "processor_config.json", "tokenizer_config.json")


def keeps_places(checkpoint: Checkpoint) -> bool | None:
    """False for LLaVA's, which puts all pictures before all text. None where there is no telling."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    text = [{"type": "text", "text": word} for word in ("BEFORE", "AFTER")]
    # transformers' own tag, which only marks the assistant's turns.
    source = re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", _template(checkpoint))
    try:
        template = ImmutableSandboxedEnvironment(extensions=["jinja2.ext.loopcontrols"]).from_string(source)
        with_picture, without = (
            template.render(
                messages=[{"role": "user", "content": content}],
                add_generation_prompt=True,
                bos_token="",
                eos_token="",
                strftime_now=str,
            )
            .split("BEFORE")[1]
            .split("AFTER")[0]
            for content in ([text[0], {"type": "image"}, text[1]], text)
        )
    except Exception:  # a template can raise anything, and loading the model will report it
        return None
    # A template for plain strings prints the list of parts.
    return None if "'type'" in without else with_picture != without


def _template(checkpoint: Checkpoint) -> str:
    owner = checkpoint.with_processor
    for path in filter(None, map(owner.file, _FILES)):
        if path.suffix == ".jinja":
            return path.read_text(encoding="utf-8", errors="replace")
        if template := read_json(path).get("chat_template"):
            return str(template)
    return ""
