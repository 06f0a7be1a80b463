"""Answers that were computed elsewhere: a table of `id`, `text` and `confidence`, or another tool's file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_trust.data.language import language_codes, load_language
from pytest_trust.data.tables.cells import CellError, as_id, as_text, exact_text, needed, read_cell
from pytest_trust.data.tables.problems import Problems, quoted
from pytest_trust.data.tables.reader import Row, read_rows
from pytest_trust.errors import DataError, UsageError
from pytest_trust.models.endpoint.completion import Completion
from pytest_trust.models.protocol import CLASS, ModelInfo, ModelOptions, Reply, Request
from pytest_trust.models.replay import harnesses
from pytest_trust.models.replay.prompts import as_reply_to, asks_the_same
from pytest_trust.models.replay.settings import own_arguments
from pytest_trust.textfiles import file_hash, first_bytes

# Not `answer`: in most files that have one, it is the right answer.
ALIASES = {"question_id": "id", "response": "text", "prediction": "text"}
_NO_CONFIDENCE = ("", "na", "n/a", "nan", "null", "none")
_OWN, _BATCH = ("id", "text"), ("custom_id",)
_HARNESSES = {
    harnesses.SHEET: harnesses.from_sheet,
    harnesses.SAMPLES: harnesses.from_samples,
    harnesses.OLD_LOG: harnesses.from_samples,
}

# What harnesses and clients write in place of a reply.
_FAILURES = (
    r"failed to obtain answer",  # VLMEvalKit
    r"\[\w+_(?:failed|exceeded|error)\b",  # lmms-eval: "[LMMS_EVAL_REQUEST_FAILED after 5 retries]"
    r"traceback \(most recent call last\)",
    r"^\W*error code:? \d{3}\b",
    r"^\s*[\[<]+(?:\w+[ _])?(?:error|failed|failure|timeout|exception|no[ _]response)\b(?:[\]>:]| \d)",
    r"^\W*(?:api|http|request|inference|generation) (?:call |request )?(?:\w*error|fail\w+|timed out)\b",
    r"^\W*failed to (?:get|obtain|fetch|generate|retrieve) (?:an? |the )?(?:response|completion|answer)",
    r"^\s*\{\s*[\"']error[\"']\s*:\s*\{",
    r"^\W*cuda (?:error|out of memory)",
)
_OPENING = r"^\W*(?:\w+\W+){0,5}?"
# These can also be the answer to a short question: "None", or what a screenshot says.
_LIKELY_FAILURES = (
    r"^\W*(?:none|null|nan|nil|undefined|error|fail(?:ed|ure)?|time ?out|skipped|oom|object object)\W*$",
    r"^\W*(?:no|empty|invalid) (?:response|output|content)(?: \w+){0,3}\W*$",
    r"^\W*(?:\w+ ){0,2}(?:error|exception)(?: \d+)?\s*(?::|- |\()",
    r"^\W*(?-i:[\w.]*[a-zA-Z](?:Error|Exception|Timeout))\b",
    r"^\W*(?:error|exception) (?:while|during|in|\w+ing)\b",
    r"^\W*(?:http\S* |status(?: code)?:? |error )[45]\d\d\b",
    r"^\W*[45]\d\d\W+(?:bad|unauthori|forbidden|not found|client|server|resource)",
    r"^\s*(?:\{\s*[\"'](?:error|detail)[\"']\s*:|<!doctype|<html)",
    r"^\W*failed to (?:connect|load|process|call|parse|decode|download|open|run)",
    rf"{_OPENING}(?:(?:error|exception) (?:has )?occurred|something went wrong|(?:internal|server) error)",
    rf"{_OPENING}(?:rate[ _]limit|too many requests|quota exceeded|exceeded your (?:current )?quota)",
    rf"{_OPENING}(?:service (?:temporarily )?unavailable|bad gateway|gateway time|timed out|overloaded)",
    rf"{_OPENING}(?:connection (?:error|refused|reset|aborted|failed)|max retries|deadline exceeded)",
    rf"{_OPENING}(?:connect(?:ion)? (?:error|failure|timeout)|no healthy upstream|upstream (?:request|prem))",
    rf"{_OPENING}(?:(?:model|server|service|endpoint) is (?:\w+ )?(?:loading|starting|busy|unavailable))",
    rf"{_OPENING}(?:credit balance|insufficient (?:credit|funds|quota|balance)|no (?:response|reply) after)",
    r"\b(?:read timed? ?out|after \d+ (?:retries|attempts)|(?:try again|retry) (?:later|in \d))",
    r"connectionpool\(|\berrno \d|\bstatus[ _]code\W+[45]\d\d",
    rf"{_OPENING}(?:(?:invalid|incorrect|missing) api key|context length|out of memory|resource.exhausted)",
)
_FAILURE = re.compile("|".join(_FAILURES), re.IGNORECASE)
_ANY_FAILURE = re.compile("|".join(_FAILURES + _LIKELY_FAILURES), re.IGNORECASE)


def looks_like_failure(text: str) -> bool:
    """Whether the reply to an open question is an error message of a harness or a server."""
    return bool(_ANY_FAILURE.search(text[:1000]))


@dataclass(frozen=True, slots=True)
class _Answer:
    row: int
    reply: Reply
    prompt: str = ""  # what it answered, where the file says
    completion: Completion | None = None  # its confidence depends on the request's options
    logged: harnesses.Logged | None = None


class StoredOutputs:
    pinned = True

    def __init__(self, path: Path, options: ModelOptions | None = None) -> None:
        first_bytes(path)
        self._path, self._options = path, options or ModelOptions()
        arguments = own_arguments(self._options, ["revision", "confidence"])
        self._revision = arguments.text("revision")
        self._verbal = arguments.choice("confidence", ("tokens", "verbal")) == "verbal"
        self._missing = Reply(error=f"no answer in {path.name}")
        # It does not quote the message, which can hold a key or a secret.
        self._failed = Reply(error=f"its row in {path.name} holds an error message in place of an answer")
        self._mismatched = Reply(
            error=f"its row in {path.name} has another question, or the options in another order"
        )
        self._twins: dict[tuple[object, ...], Reply] = {}

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(self._path.stem, "outputs", self._revision or self.fingerprint[:12])

    @cached_property
    def fingerprint(self) -> str:
        return file_hash(self._path)

    def has(self, request_id: str) -> bool:
        if self._logged:
            return any(key in self._logged for key in harnesses.keys_of(request_id))
        return self._own(request_id) is not None

    def expect(self, requests: Sequence[Request]) -> None:
        claimed: dict[str, str] = {}
        for request in requests:
            bare = _without_table(request.id)
            if not self._logged and request.id not in self._answers and bare in self._answers:
                other = claimed.setdefault(bare, request.id)
                if other != request.id:
                    raise UsageError(
                        f"{self._path}, row {self._answers[bare].row}: the id {quoted(bare)} could mean "
                        f"{other!r} or {request.id!r}. Write the ids in full, or select one task."
                    )
            if (reply := self._find(request)) and not reply.error:
                self._twins.setdefault(request.content, reply)

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        for request in requests:
            yield request, self._find(request) or self._twins.get(request.content, self._missing)

    def close(self) -> None:
        """No file stays open."""

    def _find(self, request: Request) -> Reply | None:
        if self._logged:
            return self._in_log(request)
        if (answer := self._own(request.id) or self._by_picture(request)) is None:
            return None
        same = asks_the_same(answer.prompt, request.prompt)
        return self._reply_to(request, answer) if same else self._mismatched

    def _own(self, request_id: str) -> _Answer | None:
        return self._answers.get(request_id) or self._answers.get(_without_table(request_id))

    def _by_picture(self, request: Request) -> _Answer | None:
        """A classifier gets one request for each picture, so the picture's path can serve as its id."""
        if request.output is not CLASS:
            return None
        name, (_, mark, variation) = request.pictures[0].name, request.id.partition("#")
        return self._answers.get(name.removesuffix(mark + variation) + mark + variation)

    def _in_log(self, request: Request) -> Reply | None:
        """A benchmark's parts can each number their rows from 1, so the question decides among those."""
        family = _without_table(request.id).partition("-")[0]

        def is_of_another_part(answer: _Answer) -> bool:
            return not (answer.logged and answer.logged.family == family)

        keys = [*harnesses.picture_keys(request), *harnesses.keys_of(request.id)]
        rows = [each for key in keys for each in sorted(self._logged.get(key, ()), key=is_of_another_part)]
        found = (as_reply_to(request.prompt, each.prompt, self._reply_to(request, each)) for each in rows)
        return next(filter(None, found), self._mismatched if rows else None)

    def _reply_to(self, request: Request, answer: _Answer) -> Reply:
        if answer.completion:
            return answer.completion.reply(request.options, verbal=self._verbal)
        reply = answer.reply
        failed = (
            not reply.refused
            and not request.options
            and looks_like_failure(reply.text)
            and not _wants_a_short_answer(request)
        )
        return self._failed if failed else reply

    @cached_property
    def _logged(self) -> dict[str, list[_Answer]]:
        """Empty unless the file is a harness's."""
        found = defaultdict(list)
        for answer in self._answers.values():
            for key in answer.logged.keys if answer.logged else ():
                found[key].append(answer)
        return found

    @cached_property
    def _answers(self) -> dict[str, _Answer]:
        problems, layout = Problems(self._path), _layout_of(self._path)
        if layout != _BATCH:
            self._options.refuse(
                "--model-arg confidence", f"{self._path.name} is no output of an OpenAI batch"
            )
        answers: dict[str, _Answer] = {}
        for row in read_rows(
            self._path, layout, aliases=ALIASES if layout == _OWN else {}, problems=problems
        ):
            try:
                read = list(self._read(row, layout))
            except CellError as error:
                problems.add(row.number, error)
                continue
            for name, answer in read:
                first = answers.setdefault(name, answer)
                # A job that was run again for what had failed.
                if first.reply.error or (looks_like_failure(first.reply.text) and not answer.reply.error):
                    answers[name] = answer
                elif (
                    not (answer.reply.error or looks_like_failure(answer.reply.text))
                    and first.reply != answer.reply
                ):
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
            yield name, _Answer(row.number, self._reply(row), as_text(row.cells.get("prompt")))
        elif layout == _BATCH:
            from pytest_trust.models.replay.openai_batch import read_line

            name, outcome = needed(row.cells, "custom_id", as_id), read_line(row.cells, self._path.name)
            if isinstance(outcome, Reply):
                yield name, _Answer(row.number, outcome)
            else:
                yield name, _Answer(row.number, Reply(outcome.text), completion=outcome)
        else:
            for each in _HARNESSES[layout](row):
                yield each.name, _Answer(row.number, self._reply(each.reply), each.prompt, logged=each)

    def _reply(self, row: Row) -> Reply:
        cell = row.cells.get("text")
        if isinstance(cell, list) and len(cell) == 1:  # as `batch_decode` returns it
            cell = cell[0]
        is_string = row.typed and isinstance(cell, str)
        text = as_text(cell) if is_string else read_cell({"text": cell}, "text", exact_text)
        # Only JSON can tell an empty reply from none.
        if not text and (not is_string or row.cells.get("error")):
            return self._missing
        ending = as_text(row.cells.get("finish_reason")).lower()
        if ending != "content_filter" and _FAILURE.search(text):
            return self._failed
        confidence = _confidence(row.cells.get("confidence"))
        return Reply(text, confidence, refused=ending == "content_filter", truncated=ending == "length")


def _wants_a_short_answer(request: Request) -> bool:
    instructions = (load_language(code)["prompts"]["short"] for code in language_codes())
    return any(each in request.prompt for each in instructions)


def _without_table(request_id: str) -> str:
    return request_id.partition("/")[2]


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
    """The columns that the file goes by, as its header or its first row shows."""
    for layout in (_OWN, _BATCH, *_HARNESSES):
        aliases = ALIASES if layout == _OWN else {}
        with (
            suppress(DataError),
            closing(read_rows(path, layout, aliases=aliases, problems=Problems(path))) as rows,
        ):
            cells = next(rows, Row(0, dict.fromkeys(layout, ""))).cells
            if all(column in cells for column in layout):
                # A line of a batch has an `id` and a `response` too.
                return (
                    _BATCH if "custom_id" in cells and isinstance(cells.get("text"), dict | None) else layout
                )
    return _OWN
