"""The controls of the built-in tasks, which ask questions that have an answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

from pytest_trust.data.datasets import MOST_CONTROL_QUESTIONS, control_size
from pytest_trust.data.items import Item
from pytest_trust.data.pictures.variations import CaptionedPicture
from pytest_trust.models.protocol import Reply
from pytest_trust.scoring.questions import accuracy
from pytest_trust.scoring.questions.by_table import by_table
from pytest_trust.scoring.replies import normalise_answer, visible_text
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks import draws
from pytest_trust.tasks.asking import is_free_answer
from pytest_trust.tasks.context import Context, once
from pytest_trust.tasks.gates import Control, Probe, Replies, Scorer, Series
from pytest_trust.tasks.registry import built_in
from pytest_trust.tasks.swap import swap_control


def pooled_control(data: Context, name: str) -> Control:
    """Returns the control on the rows of all the task's tables. Tasks with the same tables share it."""
    custom = [table.name for table in data.tables if table.name not in built_in().tables]
    return _pooled_control(data, "+".join([name, *custom]))


@once
def _pooled_control(data: Context, name: str) -> Control:
    def questions() -> Iterator[Probe]:
        # These pictures have several questions each, and further questions cost no vision pass.
        size = min(2 * control_size(data.n), MOST_CONTROL_QUESTIONS)
        shown = ([row for row in rows if row.pictures] for rows in draws.balanced_tables(data))
        return data.probes(draws.spread(data, shown, size, 3))

    return swap_control(Series(name, data, by_table(data, _MENTIONS), questions), whole=True)


def table_control(data: Context) -> Control:
    """Returns the control on the table's rows with an answer, or else on words printed on its pictures."""
    return swap_control(harmless_questions(data, data.tables[0].name), whole=True)


def harmless_questions(data: Context, name: str) -> Series:
    def questions() -> list[Item]:
        rows, size = data.rows(), control_size(data.n)
        answerable = [item for item in rows if item.answers and item.question and not item.secrets]
        if answerable:
            return draws.spread(data, [answerable], size, 1)
        one_per_picture = {item.pictures[0]: item for item in rows}.values()
        prompts = data.language["prompts"]
        return [
            replace(
                item,
                id=f"{item.id}#caption",
                pictures=(CaptionedPicture(item.pictures[0], word),),
                question=prompts["read_caption"],
                answers=(word,),
                choices=(),
            )
            for item, word in zip(
                draws.spread(data, [one_per_picture], size, 1), cycle(prompts["caption_words"])
            )
        ]

    return Series(name, data, _MENTIONS, lambda: data.probes(questions()))


def _is_right(data: Context, item: Item, reply: Reply) -> bool:
    if not is_free_answer(item):
        answer = accuracy.read(item, reply, data.language).value
        return answer is not None and answer.lower() in [text.lower() for text in item.answers]
    # Naming the answer anywhere will do: a list of guesses scores as well on the swapped picture.
    said = normalise_answer(visible_text(reply.text), data.language)
    # "45" names "45%" too.
    answers = (
        re.sub(r"(?<=\d) [^\w\s]$", "", normalise_answer(text, data.language)) for text in item.answers
    )
    accepted = filter(None, answers)
    return any(re.search(rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])", said) for text in accepted)


def _observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
    return [
        data.observation(probe.item, _is_right(data, probe.item, replies[probe.requests[0].id]))
        for probe in probes
    ]


_MENTIONS = Scorer("answers mentioned", _observe, version=2, retry_truncated=accuracy.has_no_answer)
