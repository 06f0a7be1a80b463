"""Gets replies from the model. Equal requests are asked once, whichever gates need them."""

from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import TextIO

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.protocol import Model, ModelInfo, Output, Replay, Reply, Request
from pytest_trust.models.store.answers import StoredModel
from pytest_trust.models.timing import Meter
from pytest_trust.report.logs import harmless_output
from pytest_trust.run.planning.plan import by_output, by_picture, requests_of
from pytest_trust.run.progress import Progress
from pytest_trust.tasks.gates import Probe, Series, blaming, require

# Encoding a picture costs about as much as this many questions on it.
_PICTURE_WORK, _ENCODED_PICTURE_WORK, _TOKEN_WORK = 16, 2, 1 / 8
_WRITTEN = 1 / 4  # of a reply's limit, until some replies are known
EXTRA_TOKENS = 512  # added to a request's token budget on a retry
Until = Callable[[Request, Reply], bool] | None


def work_of(requests: Sequence[Request], encoded: Container[Picture] = (), written: float = 0) -> float:
    """Estimates the work, in units of one short question. `written` is a usual reply's tokens, if known."""
    pictures = {picture for request in requests for picture in request.all_pictures}
    on_pictures = sum(_ENCODED_PICTURE_WORK if picture in encoded else _PICTURE_WORK for picture in pictures)
    tokens = (written or _WRITTEN * request.max_tokens for request in requests)
    return on_pictures + len(requests) + _TOKEN_WORK * sum(tokens)


def with_more_tokens(request: Request, extra: int = EXTRA_TOKENS, attempt: int = 1) -> Request:
    return request.varied("#".join(["longer"] * attempt), max_tokens=request.max_tokens + extra)


@dataclass
class _Lane:
    """One model, opened for one kind of output."""

    store: StoredModel
    failure: str = ""  # why it stopped answering
    by_content: dict[tuple[object, ...], Reply] = field(default_factory=dict)

    def reply_to(self, request: Request) -> Reply:
        return self.by_content.get(request.content) or Reply(error=self.failure or "the model gave no reply")


class Answers:
    """A run's replies. `open_model` takes a model's name ("" for the one under test) and output kind."""

    def __init__(
        self, open_model: Callable[[str, Output | None], StoredModel], progress: TextIO | None = None
    ) -> None:
        self.replies: dict[str, Reply] = {}  # by request id
        self.unanswered: list[Request] = []  # those that stored outputs lack
        self.meter = Meter()
        self.in_steps = False  # each fetch is a small part of the run
        self.purpose = ""  # of the next fetch, if it is one round of a search
        self.is_unfinished = False  # the budget has ended, or a gate is an error
        self._counts = {"requests": 0, "asked": 0, "reused": 0}
        self._open_model, self._progress = open_model, progress
        self._lanes: dict[tuple[str, Output | None], _Lane] = {}

    @property
    def failure(self) -> str:
        return next((lane.failure for lane in self._lanes.values() if lane.failure), "")

    @property
    def counts(self) -> dict[str, float]:
        """The request counts, and those of the other cost figures that are not zero."""
        meter = self.meter
        replies = (reply for lane in self._lanes.values() for reply in lane.by_content.values())
        costs = {
            "rechecked": sum(lane.store.rechecked for lane in self._lanes.values()),
            "transcripts": sum(reply.from_transcript for reply in replies),
            "inference_seconds": round(meter.seconds, 1),
            "prompt_tokens": meter.prompt_tokens,
            "reply_tokens": meter.reply_tokens,
        }
        return {**self._counts, **{name: cost for name, cost in costs.items() if cost}}

    def model(self, output: Output | None = None, name: str = "") -> Model:
        return self.store(output, name).model

    def store(self, output: Output | None = None, name: str = "") -> StoredModel:
        if (name, output) not in self._lanes:
            with blaming("opening the model", UsageError):
                store = self._open_model(name, output)
                require("the model's info", store.model.info, ModelInfo, "a ModelInfo")
            self._lanes[name, output] = _Lane(store)
        return self._lanes[name, output].store

    def fetch(self, requests: Iterable[Request], name: str = "", until: Until = None) -> bool:
        """Gives every request a reply, which may be an error. Returns False if `until` stopped it early."""
        for output, missing in by_output(
            request for request in requests if request.id not in self.replies
        ).items():
            model, lane = self.model(output, name), self._lanes[name, output]
            if isinstance(model, Replay):  # stored outputs are found by id, so equal requests may differ
                self._counts["requests"] += len(missing)
                self.replies.update((request.id, reply) for request, reply in lane.store.answer(missing))
                self.unanswered += [request for request in missing if self.replies[request.id].error]
            elif not self._ask(lane, missing, until):
                return False
            for request in missing:
                if request.id not in self.replies:
                    self.replies[request.id] = lane.reply_to(request)
        return True

    def has_reply(self, request: Request) -> bool:
        lane = self._lanes.get(("", request.output))
        return request.id in self.replies or bool(lane and request.content in lane.by_content)

    def first_replies(self, requests: Sequence[Request]) -> dict[str, Reply]:
        """Returns a live model's replies at the original token budget, even where a retry replaced them."""
        self.model()
        lane = self._lanes["", None]
        self._ask(lane, requests)
        return {request.id: lane.reply_to(request) for request in requests}

    def repeats(self, requests: Sequence[Request]) -> dict[str, bool]:
        """Asks the requests again, and returns by id whether the text is the same (or the retry failed)."""
        first = self.first_replies(requests)
        with blaming("the back end", TrustError), harmless_output():
            again = {request.id: reply for request, reply in self.store().unstored(requests)}
        return {
            name: bool(again[name].error) or again[name].text == reply.text for name, reply in first.items()
        }

    def cut_short(self, series: Series, probes: Iterable[Probe]) -> list[Request]:
        """Returns the requests whose reply reached its token limit before its answer."""
        return [
            request
            for probe in probes
            for request in probe.requests
            if series.is_cut_short(probe, self.replies[request.id])
        ]

    def fetch_longer(self, requests: Iterable[Request], model: str = "") -> None:
        """Asks again with more tokens. The new reply replaces the first one, unless it is an error."""
        longer = {request.id: with_more_tokens(request) for request in requests}
        self.fetch(longer.values(), model)
        self.replies.update(
            {
                name: self.replies[request.id]
                for name, request in longer.items()
                if not self.replies[request.id].error
            }
        )

    def _ask(self, lane: _Lane, wanted: Iterable[Request], until: Until = None) -> bool:
        groups = by_picture(request for request in wanted if request.content not in lane.by_content)
        if lane.failure or not groups:
            return True
        requests, store = [request for group in groups for request in group], lane.store
        costs = ((group, work_of(group) / len(group)) for group in groups)
        work = {request.id: part for group, part in costs for request in group}
        asked, reused, finished = store.asked, store.reused, True
        with closing(
            Progress(
                self._progress, len(requests), sum(work.values()), a_step=self.in_steps, purpose=self.purpose
            )
        ) as progress:
            try:
                with blaming("the back end", TrustError), harmless_output():
                    for request, reply in store.answer(requests):
                        if not isinstance(reply, Reply):
                            raise TrustError(f"the back end gave a {type(reply).__name__}, not a Reply")
                        lane.by_content[request.content] = reply
                        self._counts["requests"] += 1
                        progress.advance(work[request.id])
                        if until and until(request, reply):
                            finished = False
                            break
            except UsageError:
                raise
            except TrustError as error:
                lane.failure = str(error)
            finally:
                self._counts["asked"] += store.asked - asked
                self._counts["reused"] += store.reused - reused
        return finished

    def recheck(self, series: Iterable[Series]) -> str:
        """Resumes an unfinished run, unless the model has changed since. Returns a notice if it has."""
        notice = ""
        asked = (by_output(requests_of(one.probes)) for one in series)
        for output, groups in group_by(chain(*(batch.items() for batch in asked)), itemgetter(0)).items():
            store = self.store(output)
            try:
                with blaming("the back end", TrustError), harmless_output():
                    store.recheck(chain(group, map(with_more_tokens, group)) for _, group in groups)
            except UsageError:
                raise
            except TrustError as error:
                self._lanes["", output].failure = str(error)
            if store.has_changed:
                notice = (
                    "The model no longer gives the answers that an unfinished run stored, so this one starts "
                    "anew. If its replies merely vary, set --model-arg revision=NAME."
                )
        return notice

    def close(self, *, finished: bool) -> None:
        """Closes the stores. An unfinished run leaves its answers there, for the next to resume from."""
        is_unfinished = (
            self.is_unfinished or self.failure or any(reply.error for reply in self.replies.values())
        )
        for lane in self._lanes.values():
            with closing(lane.store):
                if is_unfinished:
                    lane.store.leave_unfinished()
                elif finished:
                    lane.store.finish()

    def reopen(self) -> None:
        """Closes the models, so that each is opened again when it is next needed."""
        self.close(finished=False)
        self._lanes.clear()
