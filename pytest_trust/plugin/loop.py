"""In a run that asks in steps, each case runs as soon as its gate is decided."""

import io
import sys
from collections.abc import Iterator, Sequence

import pytest

from pytest_trust.data.sampling import group_by
from pytest_trust.errors import UsageError
from pytest_trust.plugin.handles import case_of
from pytest_trust.plugin.runner import Runner


class BetweenCases(io.StringIO):
    """Standard error, with each line on a line of its own and not after pytest's dots."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__()
        self._config = config

    def isatty(self) -> bool:
        return sys.stderr.isatty()

    def write(self, text: str, /) -> int:
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.ensure_newline()
            terminal.flush()
        return sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


class AsDecided:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.testsfailed and not session.config.option.continue_on_collection_errors:
            return None
        for item, following in self._in_order(session):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)
        return True

    def _in_order(self, session: pytest.Session) -> Iterator[tuple[pytest.Item, pytest.Item | None]]:
        by_case = group_by(session.items, lambda item: (gate := case_of(item)) and gate.case)
        left = list(session.items)
        while True:
            try:
                case = self._runner.next_settled()
            except UsageError:
                raise pytest.UsageError(self._runner.usage_error) from None
            if case is None:
                break
            for item in by_case.pop(case, ()):
                left.remove(item)
                yield item, _farthest(item, left)
        yield from zip(left, [*left[1:], None], strict=False)


def _farthest(item: pytest.Item, others: Sequence[pytest.Item]) -> pytest.Item | None:
    """Which one runs next is not known yet. This one makes pytest tear down all that any of them lacks."""
    parents = set(item.listchain())
    return min(others, key=lambda other: len(parents.intersection(other.listchain())), default=None)
