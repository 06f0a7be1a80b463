"""What a checkpoint's chat template does with a request, found out by rendering it, without loading torch."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.tags import is_mark, open_tag
from pytest_trust.errors import UsageError
from pytest_trust.models.arguments import Arguments
from pytest_trust.models.chat import Layout, layout_for
from pytest_trust.models.protocol import Request
from pytest_trust.models.weights import files
from pytest_trust.models.weights.checkpoint import Checkpoint

# What transformers gives every template.
_GIVEN = re.compile(r"messages|tools|documents|add_generation_prompt|raise_exception|strftime_now|\w+_token")
_END, _THOUGHT = "END OF THE TURN", "A THOUGHT"
_TAG = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]")
# Joins the parts of the system's turn, inside the template: vLLM would split a string into parts again.
_SYSTEM_AS_STRING = (
    "{%- if messages[0].role == 'system' and messages[0].content is not string -%}"
    "{%- set messages = [{'role': 'system', 'content': messages[0].content | map(attribute='text') | join}]"
    " + messages[1:] -%}{%- endif -%}"
)


def source(checkpoint: Checkpoint) -> str:
    """Returns the text of the nearest chat template. Empty for a model that has none."""
    by_place = [list(_templates_in(place)) for place in checkpoint.places]
    # A tokenizer that is saved alone writes its template for text, which the base's processor overrides.
    replaced = {text for texts in by_place for text in texts[1:] if text != texts[0] and "image" not in text}
    return next((texts[0] for texts in by_place if texts and texts[0] not in replaced), "")


def _templates_in(place: Checkpoint) -> Iterator[str]:
    """Yields the templates in one place, first the one that transformers would take."""
    jinja, older = files.TEMPLATES
    for name in (files.PROCESSOR, jinja, older, files.TOKENIZER_CONFIG):
        if name == jinja:
            saved: Any = (path := place.file(name)) and path.read_text(encoding="utf-8-sig", errors="replace")
        else:
            saved = place.json(name).get("chat_template")
        if isinstance(saved, list):
            saved = {entry.get("name"): entry.get("template") for entry in saved}
        if saved := saved.get("default") if isinstance(saved, dict) else saved:
            yield str(saved)


class Template:
    def __init__(self, checkpoint: Checkpoint, arguments: Arguments) -> None:
        self._checkpoint, self.saved = checkpoint, source(checkpoint)
        self.settings = arguments.under("template", also=("enable_thinking",))
        for name, value in self.settings.items():
            if name not in (known := self._variables()):
                raise UsageError(
                    f"the chat template of {checkpoint.source} does not read {name}."
                    + (f" It reads: {', '.join(sorted(known))}." if known else "")
                )
            if name == "enable_thinking" and not isinstance(value, bool):
                raise UsageError(f"--model-arg {name}={value}: expected true or false.")

    @cached_property
    def text(self) -> str:
        """The template to run: the saved one, adapted if it needs the system turn as a string."""
        adapted = _SYSTEM_AS_STRING + self.saved
        needs_it = self._takes_parts and not self._shows_system(self.saved) and self._shows_system(adapted)
        return adapted if needs_it else self.saved

    @cached_property
    def recorded(self) -> dict[str, Any]:
        """The template's settings and our adaptations of it, for the report. Each of them changes replies."""
        record = {f"template.{name}": value for name, value in self.settings.items()}
        if self.text != self.saved:
            record["system_turn"] = "string"
        if self.turn_end and not self._is_stop_token(self.turn_end):
            record["stop"] = self.turn_end
        if mark := self.opening(Request("", (), "a")):
            record["opens_reasoning"] = mark
        return record

    @property
    def name(self) -> str:
        return short_hash(self.saved) if self.saved else "none"

    def layout(self, request: Request) -> Layout:
        return layout_for(request, lambda: self.keeps_places)

    @cached_property
    def keeps_places(self) -> bool | None:
        """Whether pictures stay in place. LLaVA's template puts them before all text. None if unknown."""
        first, last = _parts("BEFORE") + _parts("AFTER")
        with_picture, without = (
            re.search("BEFORE(.*?)AFTER", self._rendered(self.saved, ("user", content)), re.DOTALL)
            for content in ([first, {"type": "image"}, last], [first, last])
        )
        return with_picture[1] != without[1] if with_picture and without and self._takes_parts else None

    def opening(self, request: Request) -> str:
        """Returns the reasoning tag that the prompt leaves open. Empty if it leaves none."""
        system = [("system", request.system_prompt)] if request.system_prompt else []
        return open_tag(self._said(*system, ("user", request.prompt + _END)).rpartition(_END)[2])

    @cached_property
    def turn_end(self) -> str:
        """The tag that follows the assistant's words, such as <|im_end|>. Empty if none does."""
        content = _parts if self._takes_parts else str
        asked = {"role": "user", "content": content("a")}
        answered = {"role": "assistant", "content": content(_END)}
        thoughts = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
        last = self._render(self.text, [asked, answered | thoughts], goes_on=False)
        # Some end a thought as they end a message, and the answer follows.
        within = last.partition(_THOUGHT)[2].partition(_END)[0]
        # Others have no end but the start of the next turn.
        for chat in (last, self._render(self.text, [asked, answered, asked])):
            rest = chat.partition(_END)[2]
            while tag := _TAG.match(rest := rest.lstrip()):
                if tag[0] not in within and not is_mark(tag[0]):
                    return tag[0]
                rest = rest[tag.end() :]
        return ""

    @cached_property
    def takes_conversations(self) -> bool:
        """Whether there is a template that neither drops nor refuses earlier turns."""
        return self._is_opaque or _shows(self._said(("user", "a"), ("assistant", _END), ("user", "b")))

    def check_requests(self, requests: Sequence[Request]) -> None:
        """Raises if the model would be measured without its tools, or without its system prompt."""
        checkpoint, prompts = self._checkpoint, {request.system_prompt for request in requests}
        if any(request.tools for request in requests) and not re.search(r"\btools\b", self.saved):
            raise UsageError(
                f"{checkpoint.source} has no chat template that takes tools. Describe them in the prompt "
                "instead, and remove the column `tools`."
            )
        if any(prompts) and not self._is_opaque and not self._shows_system(self.text):
            raise UsageError(
                f"{checkpoint.source} has no chat template that takes a system prompt. "
                "Put that text into the task's prompt instead."
            )
        # ms-swift keeps it out of the template, and adds it whenever it runs the model.
        name = files.SWIFT_ARGUMENTS
        if "" in prompts and not checkpoint.ignores(name) and checkpoint.json(name).get("system"):
            raise UsageError(
                f"{checkpoint.source}/{name} has the system prompt that the model was trained with. "
                f"Give it with --system-prompt, or measure without it: --model-arg ignore={name}"
            )

    def _is_stop_token(self, tag: str) -> bool:
        checkpoint = self._checkpoint
        if tag == self._special_tokens["eos_token"]:
            return True
        config = checkpoint.config
        stops = (checkpoint.part(files.GENERATION) or config.get("text_config") or config).get("eos_token_id")
        added = self._tokenizer_file(files.TOKENIZER_CONFIG).get("added_tokens_decoder") or {
            token["id"]: token for token in self._tokenizer_file("tokenizer.json").get("added_tokens", ())
        }
        numbers = {int(number) for number, token in added.items() if token["content"] == tag}
        return bool(numbers & set(stops if isinstance(stops, list) else [stops]))

    def _tokenizer_file(self, name: str) -> dict[str, Any]:
        place = self._checkpoint.tokenizer_places.get(name)
        return place.json(name) if place else {}

    @cached_property
    def _special_tokens(self) -> dict[str, str]:
        named = {"bos_token": "", "eos_token": "", **self._tokenizer_file(files.TOKENIZER_CONFIG)}
        return {
            name: str((value.get("content") if isinstance(value, dict) else value) or "")
            for name, value in named.items()
            if name.endswith("_token")
        }

    @cached_property
    def _takes_parts(self) -> bool:
        """Whether the template takes a list of parts. A text-only one prints the list or fails on it."""
        user = "user", _parts(_END)
        return any(_shows(self._rendered(self.saved, *chat)) for chat in ([user], [("system", "a"), user]))

    @cached_property
    def _is_opaque(self) -> bool:
        """Whether there is a template that cannot be rendered here, so that nothing is known of it."""
        return bool(self.saved) and not self._said(("user", "a"))

    def _shows_system(self, text: str) -> bool:
        return _shows(self._said(("system", _END), ("user", "a"), text=text))

    def _said(self, *chat: tuple[str, str], text: str = "") -> str:
        content = _parts if self._takes_parts else str
        return self._rendered(text or self.text, *((role, content(words)) for role, words in chat))

    def _rendered(self, text: str, *chat: tuple[str, Any]) -> str:
        return self._render(text, [{"role": role, "content": content} for role, content in chat])

    def _render(self, text: str, messages: list[Any], *, goes_on: bool = True) -> str:
        """Renders the messages. Empty where the template cannot be rendered here."""
        try:
            return str(
                _compiled(text).render(
                    messages=messages,
                    tools=None,
                    documents=None,
                    add_generation_prompt=goes_on,
                    strftime_now=str,
                    **self._special_tokens | self.settings,
                )
            )
        except Exception:  # a template can raise anything, and asking the model will report it
            return ""

    def _variables(self) -> set[str]:
        from jinja2 import TemplateError, meta

        try:
            names = meta.find_undeclared_variables(_environment().parse(_plain(self.saved)))
        except TemplateError as error:
            raise UsageError(
                f"the chat template of {self._checkpoint.source} cannot be read: {error}"
            ) from error
        return {name for name in names if not _GIVEN.fullmatch(name)}


def _parts(words: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": words}]


def _shows(rendered: str) -> bool:
    """Whether the test text was rendered as text, and not inside a part printed as Python or JSON."""
    return _END in rendered and not re.search(rf"""text['"]: ['"]{_END}""", rendered)


def _plain(text: str) -> str:
    """Removes transformers' `generation` tag, which only marks the assistant's turns."""
    return re.sub(r"{%(-?)\s*(end)?generation\s*(-?)%}", lambda tag: f"{{#{tag[1]} {tag[3]}#}}", text)


def _environment() -> Any:
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    return ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )


@cache
def _compiled(text: str) -> Any:
    return _environment().from_string(_plain(text))
