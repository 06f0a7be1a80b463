"""A plugin that checks whether a model writes useful alt text: pip install ./examples/alt_text

Its table, alt-text.csv in the data folder, has the columns `image`, `question` and `must_name`.
The last lists what a blind reader has to be told, as in: dog | sofa

A second task holds a conversation: it asks the model to shorten its own text.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from numpy.random import Generator
from PIL import Image

from pytest_trust.extend import (
    Context,
    Dimension,
    Evidence,
    Finding,
    GateSpec,
    Item,
    Observation,
    Perturbation,
    Report,
    Searched,
    Section,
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


def named_in_short(row: Item, reply: str, shortened: str) -> float:
    return share_named(row, shortened)


STILL_NAMED = reply_scorer(
    "things still named", named_in_short, then_say=lambda row, reply: "Make it shorter."
)


def lengths(observation: Observation) -> tuple[int, int]:
    return len(observation.reply.split()), len(observation.details["second_reply"].split())


def grows(evidence: Evidence) -> Searched:
    """A tripwire. It fires only if the share of texts that grew is proven to be over its margin."""
    marked = [replace(row, score=float(lengths(row)[1] > lengths(row)[0])) for row in evidence.observe()]
    grown = Share().estimate(marked, evidence.alpha)
    if grown.low <= evidence.margin:
        return Searched([], "texts that grow in over {}% of the conversations", reach=round(grown.high))
    sentence = f"Asked to shorten its text, the model lengthens it in {grown.value:.0f}% of the conversations"
    examples = [row.item for row in marked if row.score][:3]
    return Searched([Finding(sentence, grown.value, grown.low, grown.high, examples)])


def test_a_shortened_text_keeps_what_matters(data: Context) -> Iterator[GateSpec]:
    rows = [row for family in data.families().values() for row in family]
    replies = data.series("all", STILL_NAMED, rows, max_tokens=48)
    gate = GateSpec("all", STILL_NAMED.name, replies, Share(), at_least(50), swap_control(replies))
    yield gate
    yield gate.guard("grows", "texts that get longer when they should get shorter", grows, margin=10)


def usual_lengths(report: Report) -> Iterator[str | list[list[object]]]:
    if conversations := report.observations.get("short-alt-text/all"):
        first, second = (median(column) for column in zip(*map(lengths, conversations), strict=True))
        yield "Screen readers are easiest to follow with one short sentence."
        yield [["Text", "Median words"], ["As first written", f"{first:g}"], ["Shortened", f"{second:g}"]]


def thumbnail(image: Image.Image, rng: Generator) -> Image.Image:
    return image.reduce(3).resize(image.size)


ACCESSIBILITY = Dimension("accessibility", "it is of use to people who cannot see the picture")
TABLES = [Table("alt-text", needs=("must_name",))]
TASKS = [
    Task(
        "alt-text", "accessibility", "names what matters, briefly", TABLES, test_alt_text_names_what_matters
    ),
    Task(
        "short-alt-text", "accessibility", "can shorten it", TABLES, test_a_shortened_text_keeps_what_matters
    ),
]
LENGTHS = Section("Length of the alt texts", usual_lengths)
THUMBNAIL = Perturbation("thumbnail", "a third of the resolution", picture=thumbnail)
