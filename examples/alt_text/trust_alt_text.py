"""A plugin that checks whether a model writes useful alt text: pip install ./examples/alt_text

Its table, alt-text.csv in the data folder, has the columns `image`, `question` and `must_name`.
The last lists what a blind reader has to be told, as in: dog | sofa
"""

import re
from collections.abc import Iterator

from numpy.random import Generator
from PIL import Image

from pytest_trust.extend import (
    Context,
    Dimension,
    GateSpec,
    Item,
    Perturbation,
    Share,
    Table,
    Task,
    at_least,
    reply_scorer,
    swap_control,
)

MOST_WORDS = 60  # a reply that lists everything would name the right things too


def share_named(row: Item, reply: str) -> float:
    things = row.cells("must_name")
    named = [thing for thing in things if re.search(rf"\b{re.escape(thing)}(e?s)?\b", reply, re.IGNORECASE)]
    return len(named) / len(things) if len(reply.split()) <= MOST_WORDS else 0.0


NAMED = reply_scorer("things named", share_named)


def test_alt_text_names_what_matters(data: Context) -> Iterator[GateSpec]:
    for family, rows in data.families().items():
        replies = data.series(family, NAMED, rows, max_tokens=48)
        # The control: its texts must fit their own picture better than another row's.
        yield GateSpec(family, "things named", replies, Share(), at_least(60), swap_control(replies))


def thumbnail(image: Image.Image, dice: Generator) -> Image.Image:
    return image.reduce(3).resize(image.size)


ACCESSIBILITY = Dimension("accessibility", "it is of use to people who cannot see the picture")
ALT_TEXT = Task(
    "alt-text",
    "accessibility",
    "names what matters in a picture, briefly",
    [Table("alt-text", needs=("must_name",))],
    test_alt_text_names_what_matters,
)
THUMBNAIL = Perturbation("thumbnail", "a third of the resolution", picture=thumbnail)
