"""Getting replies from the model: each content is asked once, whichever gates need it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TextIO

from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.store.answers import StoredModel
from pytest_trust.run.planning.plan import by_picture
from pytest_trust.run.progress import Progress

# For the time left: encoding a picture costs about as much as this many questions on it.
PICTURE_WORK = 16


class Answers:
    def __init__(self, open_store: Callable[[], StoredModel], progress: TextIO | None = None) -> None:
        self.replies: dict[str, Reply] = {}  # by request id
        self.counts = {"requests": 0, "asked": 0, "reused": 0}
        self.failure = ""  # why the model stopped answering
        self._open_store, self._progress = open_store, progress
        self._store: StoredModel | None = None
        self._by_content: dict[tuple[object, ...], Reply] = {}

    def fetch(self, requests: Sequence[Request]) -> None:
        """Afterwards every request has a reply, if only an error."""
        missing = [request for request in requests if request.id not in self.replies]
        if not missing:
            return
        self._store = store = self._store or self._open_store()
        if store.info.backend == "outputs":  # its rows go by id, and twins may differ
            self.counts["requests"] += len(missing)
            self.replies.update((request.id, reply) for request, reply in store.answer(missing))
        elif not self.failure:
            self._ask(store, by_picture(each for each in missing if each.content not in self._by_content))
        unanswered = Reply(error=self.failure or "the model gave no reply")
        for request in missing:
            if request.id not in self.replies:
                self.replies[request.id] = self._by_content.get(request.content, unanswered)

    def _ask(self, store: StoredModel, groups: list[list[Request]]) -> None:
        requests = [request for group in groups for request in group]
        work = {request.id: 1 + PICTURE_WORK / len(group) for group in groups for request in group}
        asked, reused = store.asked, store.reused
        with closing(Progress(self._progress, len(requests), sum(work.values()))) as progress:
            try:
                for request, reply in store.answer(requests):
                    self._by_content[request.content] = reply
                    self.counts["requests"] += 1
                    progress.advance(work[request.id])
            except UsageError:
                raise
            except TrustError as error:
                self.failure = str(error)
        self.counts["asked"] += store.asked - asked
        self.counts["reused"] += store.reused - reused

    def close(self, *, finished: bool) -> None:
        """A run that did not finish leaves its answers in the store, for the next one to resume from."""
        store, self._store = self._store or self._open_store(), None
        with closing(store):
            if finished and not self.failure:
                store.finish()
