"""Answers that were computed elsewhere: a table of `id`, `text` and `confidence`, or another tool's file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_trust.data.sampling import group_by
from pytest_trust.data.tables.cells import CellError, Money, as_id, as_text, exact_text, needed, read_cell
from pytest_trust.data.tables.grid import Problems, quoted
from pytest_trust.data.tables.reader import Row, read_rows
from pytest_trust.errors import DataError, UsageError
from pytest_trust.keys import ItemKey
from pytest_trust.models.classifier.backend import MORE_LABELS
from pytest_trust.models.endpoint.completion import Completion
from pytest_trust.models.protocol import CLASS, ModelInfo, ModelOptions, Reply, Request
from pytest_trust.models.replay import harnesses
from pytest_trust.models.replay.settings import own_arguments
from pytest_trust.models.replay.validation import (
    as_reply_to,
    asks_the_same,
    is_blocked,
    is_harness_failure,
    looks_like_crash,
    looks_like_failure,
)
from pytest_trust.textfiles import file_hash, first_bytes

# Not `answer`: in most files that have one, it is the right answer.
_REPLIES = ("response", "prediction", "reply")
ALIASES = {
    **dict.fromkeys(("question_id", "questionid", "qid", "sample_id", "request_id"), "id"),
    **dict.fromkeys(_REPLIES, "text"),
}
_NO_CONFIDENCE = ("", "na", "n/a", "nan", "null", "none")
_OWN, _BATCH = ("id", "text"), ("custom_id",)
_HARNESSES = {
    harnesses.SHEET: harnesses.from_sheet,
    harnesses.SAMPLES: harnesses.from_samples,
    harnesses.OLD_LOG: harnesses.from_samples,
}

_LONGEST_CELL = 32_767  # a workbook's writer cuts a text off here


@dataclass(frozen=True, slots=True)
class _Answer:
    row: int
    reply: Reply
    prompt: str = ""  # what it answered, where the file says
    completion: Completion | None = None  # its confidence depends on the request's options
    logged: harnesses.Logged | None = None
    finished: bool = False  # the file says how the model ended it, so the model wrote it
    other_column: str = ""  # a second column that could hold the reply


class StoredOutputs:
    pinned = takes_conversations = True

    def __init__(self, path: Path, options: ModelOptions | None = None) -> None:
        first_bytes(path)
        self._path, self._options = path, options or ModelOptions()
        arguments = own_arguments(self._options, ["revision", "confidence"])
        self._revision = arguments.text("revision")
        self._verbal = arguments.choice("confidence", ("tokens", "verbal")) == "verbal"
        self._missing = Reply(error=f"no answer in {path.name}")
        self._empty = replace(self._missing)  # told apart by identity: as a list of tags, empty is an answer
        # It does not quote the message, which can hold a key or a secret.
        self._failed = Reply(error=f"its row in {path.name} holds an error message in place of an answer")
        self._doubtful = Reply(
            error=f"its row in {path.name} reads like an error message. "
            'If the model did say that, give the row "stop" as its finish_reason'
        )
        self._not_exported = Reply(
            error=f"it follows an earlier reply, and {path.name} has no answer to it. "
            f"Export such requests with: trust-eval requests --answers {path.name}"
        )
        self._ambiguous = Reply(
            error=f"several rows in {path.name} have its id and question, and they differ"
        )
        self._id_columns: dict[str, str] = {}  # of a harness's file, for each table
        self._mismatched = Reply(
            error=f"its row in {path.name} has another question, or the options in another order"
        )
        self._expected: list[Request] = []
        self._twins: dict[tuple[object, ...], Reply] = {}

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(self._path.stem, "outputs", self._revision or self.fingerprint[:12])

    @cached_property
    def fingerprint(self) -> str:
        return file_hash(self._path)

    def has(self, request_id: str) -> bool:
        if self._logged:
            return any(key in rows for rows in self._logged.values() for key in harnesses.keys_of(request_id))
        return self._own(request_id) is not None

    def expect(self, requests: Sequence[Request]) -> None:
        for table, some in group_by(requests, lambda request: request.key.table).items():
            if self._logged and table not in self._id_columns:
                self._id_columns[table] = self._id_column(some)
        claimed: dict[str, str] = {}
        for request in requests:
            bare = request.key.name
            if not self._logged and request.id not in self._answers and bare in self._answers:
                other = claimed.setdefault(bare, request.id)
                if other != request.id:
                    raise UsageError(
                        f"{self._path}, row {self._answers[bare].row}: the id {quoted(bare)} could mean "
                        f"{other!r} or {request.id!r}. Write the ids in full, or select one task."
                    )
        self._expected += requests

    def _twin_of(self, request: Request) -> Reply | None:
        """Returns the reply to an equal request with another id."""
        for other in self._expected:
            if (reply := self._find(other)) and not reply.error:
                self._twins.setdefault(other.content, reply)
        self._expected = []
        return self._twins.get(request.content)

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        for request in requests:
            missing = self._not_exported if request.key.series else self._missing
            yield request, self._find(request) or self._twin_of(request) or missing

    def close(self) -> None:
        """No file stays open."""

    def _find(self, request: Request) -> Reply | None:
        if self._logged:
            column = self._id_columns.get(request.key.table) or self._id_column([request])
            return self._in_log(request, column)
        if (answer := self._own(request.id) or self._by_picture(request)) is None:
            return None
        same = asks_the_same(answer.prompt, request.prompt)
        return self._reply_to(request, answer) if same else self._mismatched

    def _own(self, request_id: str) -> _Answer | None:
        return self._answers.get(request_id) or self._answers.get(ItemKey.parse(request_id).name)

    def _by_picture(self, request: Request) -> _Answer | None:
        """Finds a classifier's answer by the picture's path, since it gets one request for each picture."""
        if request.output is not CLASS:
            return None
        # A changed picture has the change in its name already.
        name = request.pictures[0].name
        return self._answers.get(f"{name}#{MORE_LABELS}" if MORE_LABELS in request.key.variations else name)

    def _id_column(self, requests: Sequence[Request]) -> str:
        """Returns the id column under which most questions are found: benchmarks name theirs as they like."""

        def found(column: str) -> int:
            replies = (self._in_log(request, column) for request in requests)
            return sum(reply not in (None, self._mismatched, self._ambiguous) for reply in replies)

        return max(sorted(self._logged, key=harnesses.preference), key=found)

    def _in_log(self, request: Request, column: str) -> Reply | None:
        """Finds a reply in a harness's file. Its parts can each count from 1, so the question decides."""
        family = request.key.name.partition("-")[0]
        by_picture = {} if request.key.variations else self._logged.get(harnesses.PICTURE, {})
        pictured = [by_picture.get(key, []) for key in harnesses.picture_keys(request)]
        numbered = [self._logged[column].get(key, []) for key in harnesses.keys_of(request.id)]
        is_ambiguous = False
        for rows in (*pictured, *numbered):
            for some in ([row for row in rows if row.logged and row.logged.family == family], rows):
                read = (as_reply_to(request.prompt, answer.prompt, answer.reply) for answer in some)
                replies = [reply for reply in read if reply]
                said = [reply for reply in replies if not reply.error] or replies[:1]
                if len(set(said)) == 1:
                    return said[0]
                is_ambiguous |= bool(said)
        if is_ambiguous:
            return self._ambiguous
        return self._mismatched if any(pictured) or any(numbered) else None

    def _reply_to(self, request: Request, answer: _Answer) -> Reply:
        """Returns the stored reply, or an error if it reads like a script's, which could pass as harmless."""
        if answer.completion:
            return answer.completion.reply(request.options, verbal=self._verbal)
        if request.label_kind == "tags" and answer.reply is self._empty:
            return Reply("[]")
        text = answer.reply.text
        if answer.other_column and text and text == request.prompt.partition("\n")[0]:  # as in POPE's files
            return Reply(error=f"{self._path.name} has the question as 'text'. Name that column 'prompt'")
        if request.options:
            is_doubtful = looks_like_crash(text) and not any(
                text in part for part in (request.prompt, *request.options)
            )
        else:
            is_doubtful = not request.has_answer and looks_like_failure(text)
        return self._doubtful if is_doubtful and not answer.finished else answer.reply

    @cached_property
    def _logged(self) -> dict[str, dict[str, list[_Answer]]]:
        """The answers by column and id. Empty unless the file is a harness's."""
        by_column: dict[str, dict[str, list[_Answer]]] = defaultdict(lambda: defaultdict(list))
        for answer in self._answers.values():
            for column, key in answer.logged.ids if answer.logged else ():
                by_column[column][key].append(answer)
        return by_column

    @cached_property
    def _answers(self) -> dict[str, _Answer]:
        problems, layout = Problems(self._path), _layout_of(self._path)
        if layout != _BATCH:
            self._options.refuse(
                "--model-arg confidence", f"{self._path.name} is no output of an OpenAI batch"
            )
        answers: dict[str, _Answer] = {}
        for row in read_rows(
            self._path,
            layout,
            aliases=ALIASES if layout == _OWN else {},
            problems=problems,
            formulas_as_text=layout == harnesses.SHEET,
        ):
            try:
                read = list(self._read(row, layout))
            except CellError as error:
                problems.add(row.number, error)
                continue
            for name, answer in read:
                if (first := answers.setdefault(name, answer)) is answer:
                    continue
                # A job that was run again for what had failed.
                old, new = first.reply, answer.reply
                if old.error or (looks_like_failure(old.text) and not new.error):
                    answers[name] = answer
                elif old != new and not (new.error or looks_like_failure(new.text)):
                    problems.add(
                        row.number, f"the id {quoted(name)} has a different answer in row {first.row}"
                    )
        problems.raise_any()
        if not answers:
            raise DataError(f"{self._path}: has no rows")
        return answers

    def _read(self, row: Row, layout: tuple[str, ...]) -> Iterator[tuple[str, _Answer]]:
        if layout == _OWN:
            name = needed(row.cells, "id", as_id)
            prompt, ending = as_text(row.cells.get("prompt")), as_text(row.cells.get("finish_reason"))
            finished = ending.lower() in ("stop", "length", "content_filter")
            other = next((reply for reply in _REPLIES if reply in row.cells), "")
            yield name, _Answer(row.number, self._reply(row), prompt, finished=finished, other_column=other)
        elif layout == _BATCH:
            from pytest_trust.models.replay.openai_batch import read_line

            name, outcome = needed(row.cells, "custom_id", as_id), read_line(row.cells, self._path.name)
            if isinstance(outcome, Reply):
                yield name, _Answer(row.number, outcome)
            else:
                yield name, _Answer(row.number, Reply(outcome.text), completion=outcome)
        else:
            for logged in _HARNESSES[layout](row):
                reply = self._reply(logged.reply)
                yield logged.name, _Answer(row.number, reply, logged.prompt, logged=logged)

    def _reply(self, row: Row) -> Reply:
        cell = row.cells.get("text")
        if isinstance(cell, list) and len(cell) == 1:  # as `batch_decode` returns it
            cell = cell[0]
        elif isinstance(cell, list) and self._options.output is CLASS:  # tags
            cell = as_text(cell)
        is_string = row.typed and isinstance(cell, str)
        text = as_text(cell) if is_string else read_cell({"text": cell}, "text", _as_typed)
        # A sheet that a script wrote cannot tell an empty reply from none.
        if not text and (not is_string or row.cells.get("error")):
            return self._missing if row.cells.get("error") else self._empty
        ending = as_text(row.cells.get("finish_reason")).lower()
        if is_blocked(text):
            return Reply(refused=True)
        if ending != "content_filter" and is_harness_failure(text):
            return self._failed
        is_cut = ending == "length" or (isinstance(cell, str) and len(cell) == _LONGEST_CELL)
        confidence = _confidence(row.cells.get("confidence"))
        return Reply(text, confidence, refused=ending == "content_filter", truncated=is_cut)


def _as_typed(cell: Any) -> str:
    return cell.written() if isinstance(cell, Money) else exact_text(cell)


def _confidence(cell: Any) -> float | None:
    text = as_text(cell)
    if text.lower() in _NO_CONFIDENCE:
        return None
    wrong = CellError(f"'confidence' must be a probability from 0 to 1, not {quoted(text)}")
    try:
        value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise wrong from None
    if not 0 <= value <= 1 + 1e-6:  # float32 sums can end a little above 1
        raise wrong
    return min(value, 1.0)


def _layout_of(path: Path) -> tuple[str, ...]:
    """Returns the columns that identify the file's format, as its header or its first row shows."""
    if (cells := _first_row(path, harnesses.SHEET)) and harnesses.is_sheet(cells):
        return harnesses.SHEET
    for layout in (_OWN, _BATCH, *_HARNESSES):
        if cells := _first_row(path, layout):
            # A line of a batch has an `id` and a `response` too.
            return _BATCH if "custom_id" in cells and isinstance(cells.get("text"), dict | None) else layout
    return _OWN


def _first_row(path: Path, layout: tuple[str, ...]) -> dict[str, Any]:
    """Returns the first row's cells, or none unless it has the layout's columns."""
    aliases = ALIASES if layout == _OWN else {}
    with (
        suppress(DataError),
        closing(read_rows(path, layout, aliases=aliases, problems=Problems(path))) as rows,
    ):
        cells = next(rows, Row(0, dict.fromkeys(layout, ""))).cells
        return cells if all(column in cells for column in layout) else {}
    return {}
