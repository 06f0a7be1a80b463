"""What the back ends share that apply a checkpoint's chat template themselves."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

from pytest_trust.models import chat
from pytest_trust.models.failures import FailFast
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.timing import loading
from pytest_trust.models.weights.template import Template

Answer = Callable[[Sequence[Request]], Iterator[tuple[Request, Reply]]]


class TemplatedModel(ABC):
    restores_opening_tag = True

    def __init__(self, name: str, template: Template) -> None:
        self._name, self._template, self._fail_fast = name, template, FailFast(name)

    @abstractmethod
    def _started(self) -> Answer:
        """Loads the weights if it has not yet, and returns what answers with them."""

    @property
    def takes_conversations(self) -> bool:
        return self._template.takes_conversations

    def layout(self, request: Request) -> chat.Layout:
        return self._template.layout(request)

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        self._template.check_requests(requests)
        if requests:
            with loading():
                answer = self._started()
            yield from self._fail_fast.watch(answer(requests))
