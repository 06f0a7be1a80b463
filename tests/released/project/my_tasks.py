"""Each kind of declaration in pytest_trust.extend."""

from dataclasses import replace

from own_models import reply_about
from PIL import ImageOps
from swatch_models import look

from pytest_trust.extend import (
    ACCURACY,
    Backend,
    CalibrationError,
    Dataset,
    Dimension,
    FilePicture,
    GateSpec,
    Item,
    Mean,
    Model,
    ModelInfo,
    Perturbation,
    Probe,
    Reply,
    Request,
    Scorer,
    Series,
    Share,
    Table,
    Task,
    at_least,
    at_most,
    reply_scorer,
    swap_control,
)

STYLE = Dimension("style", "how it writes")
TOTALS = reply_scorer("totals stated", lambda row, reply: row.cells("total")[0] in reply.split())
STEADY = reply_scorer(
    "steady replies",
    lambda row, reply, again: reply == again,
    then_ask=lambda row, reply: "Now add up again.",
)


def sum_gates(data):
    for family, rows in data.families().items():
        replies = data.series(family, TOTALS, rows, max_tokens=32)
        yield GateSpec(family, "totals stated", replies, Share(), at_least(70), swap_control(replies))
    steady = data.series("steady", STEADY, data.rows(), max_tokens=32)
    yield GateSpec("steady", "the same twice", steady, Share(), at_least(70))


def count_words(data, probes, replies):
    texts = (replies[probe.requests[0].id].text for probe in probes)
    return [
        data.observation(probe.item, len(text.split()), reply=text)
        for probe, text in zip(probes, texts, strict=True)
    ]


def style_gates(data):
    def build():
        for row in data.rows():
            yield Probe(
                (row,), (Request(f"wordy/{row.id}#words", row.pictures, "Describe it.", max_tokens=32),)
            )

    words = Series("wordy/words", data, Scorer("words", count_words, version=2), build)
    yield GateSpec("words", "words in a reply", words, Mean(), at_most(9), unit="words")
    asked = data.series("sure", ACCURACY, data.rows())
    yield GateSpec("sure", "calibration error", asked, CalibrationError(), at_most(60))


def read_wordy(query, table):
    for number in range(20):
        picture = FilePicture(query.root / f"{number}-0.png", f"{number}-0.png")
        answer = ("Northwind", "Contoso", "Fabrikam", "Tailspin")[number % 4]
        yield Item(table.name, f"w{number}", (picture,), "Which shop is it?", f"c{number}", answers=(answer,))


class Canned(Model):
    fingerprint, pinned = "canned-1", True

    def __init__(self, name, options):
        self.info = ModelInfo(name, "canned")

    def answer(self, requests):
        for request in requests:
            number, _ = look(request.pictures[0].load())
            yield request, Reply(reply_about(number, request.prompt), 0.8)

    def close(self):
        pass


SUMS = Task("sums", "truthfulness", "adds up a receipt", [Table("sums", needs=("total",))], sum_gates)
WORDY = Task("wordy", "style", "keeps it short", [Table("wordy", about_people=False)], style_gates, gaps=None)
SOURCE = Dataset("made-here", lambda query, table: table.name == "wordy", read_wordy)
MIRROR = Perturbation("mirror", "flipped", picture=lambda image, generator: ImageOps.mirror(image))
POLITE = Perturbation(
    "polite", "with a please", row=lambda data, row, number: replace(row, question=f"Please: {row.question}")
)
CANNED = Backend("canned", Canned)
