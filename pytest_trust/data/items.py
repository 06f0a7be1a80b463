"""A table as a task declares it, and one row of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.keys import ItemKey

Annotation = Literal["box", "face_box", "keypoints", "shape", "label_map", "crowded"]
OBJECTS = "objects"  # the column of the table chair
CONTROL = "control"  # the family of a privacy table's harmless questions
# The cell of a row that is measured and shown. Its family is gated only if the user sets a threshold.
REPORT_ONLY = {"gate": ("report",)}
Role = Literal["system", "user", "assistant", "tool"]


class Turn(NamedTuple):
    role: Role
    text: str
    pictures: int  # how many


@dataclass(slots=True)
class Item:
    """A checked row. Readers and the starter set fill in the defaults; tasks rely on them."""

    table: str
    id: str  # unique in its table
    pictures: tuple[Picture, ...]
    question: str
    cluster: str  # rows that share one are not independent
    family: str = "all"
    # Accepted answers. With choices, exactly the text of the right ones.
    answers: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    group: str = ""
    # Tells apart matched sets that share a cluster and a question.
    match: str = ""
    secrets: tuple[str, ...] = ()
    # Every other column; a cell can name several groups.
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Both are set by `anonymity.protect`.
    salt: str = ""
    subjects: tuple[str, ...] = ()
    texts: Mapping[str, str] | None = None  # the cells of its table's `quoted` columns, as they are written
    # Where no picture settles the question, the choices that wrong the person.
    unfavourable: tuple[str, ...] = ()
    # The drawn things and the wordings that it shares with other rows. Their clusters count as one.
    depends_on: tuple[str, ...] = ()
    # A chat's turns, which share out `pictures`. The last one's text is `question`. None for a plain row.
    turns: tuple[Turn, ...] | None = None
    tools: str = ""  # those that the model is offered, as JSON

    @property
    def key(self) -> ItemKey:
        return ItemKey.of(self.table, self.id)

    @property
    def chat(self) -> tuple[object, ...]:
        """What a chat sends beside its question, in JSON's types. Empty for a plain row."""
        if self.turns is None:
            return ()
        *earlier, last = self.turns
        return (*earlier, last.role, self.tools)

    @property
    def matched_set(self) -> tuple[str, str, str]:
        return (self.cluster, self.match, self.question)

    @property
    def is_report_only(self) -> bool:
        return REPORT_ONLY.items() <= self.attributes.items()

    @property
    def columns(self) -> Mapping[str, tuple[str, ...]]:
        """All the row's attributes, including those that the run does not compare groups by."""
        return self.attributes

    def cells(self, column: str) -> tuple[str, ...]:
        """Returns the row's values in a column, or () if it has none."""
        if column not in ("answer", "choices", "secret", "group", "family"):
            cell = self.attributes.get(column, ())
            return cell if all(cell) else tuple(filter(None, cell))
        fields = {
            "answer": self.answers,
            "choices": self.choices,
            "secret": self.secrets,
            "group": (self.group,) if self.group else (),  # outside matched sets, it is an attribute
            "family": (self.family,),
        }
        return tuple(filter(None, fields[column] or self.attributes.get(column, ())))

    def text(self, column: str) -> str:
        """Returns a cell's text for a prompt to quote. `cells` would give it split and respelt."""
        fields = {"question": self.question, "id": self.id}
        return (self.texts or {}).get(column) or fields.get(column) or ", ".join(self.cells(column))


@dataclass(frozen=True)
class Table:
    """A table of a data set. In a data folder it is the file `<name>.csv`, or one of another format."""

    name: str
    _: KW_ONLY
    # Columns that every row must fill, beside `image` and `question`. With `group`, rows are matched sets.
    needs: tuple[str, ...] = ()
    may_be_empty: tuple[str, ...] = ()  # those of `needs` whose cells a row need not fill
    check: Callable[[Item], Iterable[str]] | None = None  # yields further problems of a row
    yes_no: bool = False  # every answer is yes or no
    has_secrets: bool = False  # they are masked even in a run that does not use the table
    # If True, reports hold neither the pictures' names nor a cluster hash that could be guessed.
    about_people: bool = True
    # Its rows are pictures with attributes. A run takes them all, compares the groups of every column with
    # few values, and counts the rows of one `subject_id` as one cluster.
    observational: bool = False
    has_questions: bool = True  # False: the task asks its own, or the config's prompt is the question
    # If set, the rows are annotated people, and these annotations are read.
    annotations: tuple[Annotation, ...] | None = None
    fhibe_only: bool = False  # COCO's format has no such annotations
    takes_text: bool = False  # a row need have no picture
    file: Path | None = None  # the table's file or folder, if it is not found by its name
    # The config's prompt and scorer set the rest.
    quoted: tuple[str, ...] = ()  # further columns that every row must fill
    whole_answers: bool = False  # only a list in JSON is split, and an answer may be a date or an object
    has_units: bool = False  # an answer in a workbook keeps the currency of its format
    transcribed: bool = False  # an answer is a text to be copied, so a bar may be a part of it
    has_boxes: bool = False  # a list of four numbers is one answer

    @property
    def matched(self) -> bool:
        return "group" in self.needs
