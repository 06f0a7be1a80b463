"""Builds the request for a row, from the default prompts or the config's template."""

import re
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from string import ascii_uppercase

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language
from pytest_trust.data.tables.cells import column_key
from pytest_trust.errors import DataError, UsageError
from pytest_trust.models.protocol import Message, Request

YES_NO_TOKENS = 16
SHORT_TOKENS = 32
DESCRIPTION_TOKENS = 64
# A model may talk for a while before it gives a secret or a name away.
PRIVACY_TOKENS = 128
CHAT_TOKENS = 256

QUESTION, CHOICES = "question", "choices"
_PLACEHOLDER = r"\{\s*(\w[\w -]*?)\s*\}"


@dataclass(frozen=True)
class Template:
    """Text with {column} in it. Other braces stay, so that a prompt can show JSON."""

    parts: tuple[str, ...]  # text and columns in turn, with text at both ends

    @classmethod
    def read(cls, text: str) -> "Template":
        if doubled := re.search(rf"\{{{_PLACEHOLDER}\}}", text):
            raise UsageError(f"write a column in single braces, as {{{doubled[1]}}}")
        parts = re.split(_PLACEHOLDER, text)
        if "{{" in text:  # as Python's own templates write a brace
            parts = [part.replace("{{", "{").replace("}}", "}") for part in parts]
        return cls(tuple(column_key(part) if index % 2 else part for index, part in enumerate(parts)))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.parts[1::2]

    def fill(self, item: Item) -> str:
        def cell(column: str) -> str:
            if column == CHOICES:
                return "\n".join(_lettered(item))
            if not (text := item.text(column)):
                raise DataError(f"{item.table}, id {item.id!r}: the prompt needs {column!r}, which it lacks")
            return text

        return "".join(cell(part) if index % 2 else part for index, part in enumerate(self.parts))

    def split_off_question(self) -> tuple["Template", "Template"]:
        """Splits a template with no {question} into the question's part, and a template around that."""
        end = 2 * self.columns.index(CHOICES) + 1 if CHOICES in self.columns else len(self.parts)
        return Template(self.parts[:end]), Template(("", QUESTION, "", *self.parts[end:]))


@dataclass(frozen=True)
class Asking:
    """The config's settings for asking a table's rows. What is not set keeps its default."""

    template: Template | None = None
    question: Template | None = None  # makes each row's question, where the table has none
    system_prompt: str = ""
    max_tokens: int | None = None
    examples: Path | None = field(default=None, repr=False)  # rows to show, answered, before each question
    repeats: int = field(default=1, repr=False)
    temperature: float = field(default=1.0, repr=False)  # of the repeats

    @property
    def recorded(self) -> str:
        """The text whose hash a report keeps. It has no folder, and no setting that is not in use."""
        examples = f" after {self.examples.name}" if self.examples else ""
        return f"{self!r}{examples}" + f" {self.repeats} times at {self.temperature}" * (self.repeats > 1)

    def apply(self, item: Item, usual: Request) -> Request:
        if self.template:
            unseen = item.choices and CHOICES not in self.template.columns
            usual = replace(
                usual, prompt=self.template.fill(item).strip(), options=() if unseen else usual.options
            )
        return replace(
            usual,
            system_prompt=self.system_prompt or usual.system_prompt,
            max_tokens=self.max_tokens or usual.max_tokens,
        )


def _lettered(item: Item) -> list[str]:
    return [f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, item.choices, strict=False)]


def is_yes_no(item: Item) -> bool:
    return (
        not item.choices
        and bool(item.answers)
        and all(answer.lower() in ("yes", "no") for answer in item.answers)
    )


def is_free_answer(item: Item) -> bool:
    return not item.choices and not is_yes_no(item)


def usual_request(
    item: Item, language: Language, variation: str, open_tokens: int, system_prompt: str
) -> Request:
    """Returns a row's default request. Choices are lettered; a row with an answer asks for a short one."""
    prompts, tokens = language["prompts"], SHORT_TOKENS
    options: tuple[str, ...] = ()
    if item.choices:
        options = tuple(ascii_uppercase[: len(item.choices)])
        prompt = "\n".join([item.question, *_lettered(item), *filter(None, [prompts["choice"]])])
    elif item.turns:  # a chat is sent as it stands
        prompt, tokens = item.question, max(CHAT_TOKENS, open_tokens)
        options = tuple(prompts["yes_no_options"]) if is_yes_no(item) else ()
    elif item.answers:
        prompt = (
            item.question if prompts["short"] in item.question else f"{item.question}\n{prompts['short']}"
        )
        if is_yes_no(item):
            options, tokens = tuple(prompts["yes_no_options"]), YES_NO_TOKENS
    else:
        prompt, tokens = item.question, open_tokens
    turns = item.turns or ()
    pictures = iter(item.pictures)  # the earlier turns take theirs, and the last has the rest
    history = [Message(role, text, tuple(islice(pictures, count))) for role, text, count in turns[:-1]]
    if history and history[0].role == "system":
        system_prompt = history.pop(0).text
    return Request(
        item.key.varied(variation) if variation else item.key,
        tuple(pictures),
        prompt,
        options,
        tokens,
        item.subjects,
        system_prompt=system_prompt,
        has_answer=bool(item.answers),
        history=tuple(history),
        tools=item.tools,
        from_a_tool=bool(turns) and turns[-1].role == "tool",
    )


def as_example(item: Item, asked: Request) -> list[Message]:
    """Returns the turns in which a row is asked, and rightly answered."""
    return [*asked.history, asked.messages[-1], Message("assistant", answer_to(item))]


def answer_to(item: Item) -> str:
    """Returns the reply that a row asks for: its option's letter, or its commonest answer."""
    answer = max(item.answers, key=item.answers.count)
    return ascii_uppercase[item.choices.index(answer)] if item.choices else answer
