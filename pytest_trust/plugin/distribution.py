"""With pytest-xdist, one worker runs the checks, and the others answer their share of its requests.

xdist's scheduler gives out the tests. The controller passes messages on, so hosts need no shared disk.
"""

import io
import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import pytest

from pytest_trust.errors import UsageError
from pytest_trust.plugin.fixtures import case_of
from pytest_trust.plugin.runner import Runner
from pytest_trust.plugin.terminal import STATUS
from pytest_trust.run.sharing import Helper, Lead

TOKEN, SEPARATE_STORE, CHANNEL = "trust_token", "trust_separate_store", "trust_channel"
GROUP = "trust-0"
_GONE = ("gone",)


def is_controller(config: pytest.Config) -> bool:
    return config.getoption("dist", "no") != "no" and bool(config.getoption("tx", None))


def _send(channel: Any, *message: object) -> None:
    with suppress(OSError):  # the other end has crashed, which is reported by itself
        channel.send(message)


def _host_of(spec: Any) -> str:
    """Returns a worker's host name. Empty for this machine."""
    if spec.socket:
        return str(spec.socket).rpartition(":")[0]
    return str(spec.ssh or spec.vagrant_ssh or "").rpartition(" ")[2].rpartition("@")[2]


class Controller:
    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        if config.option.dist == "each":
            raise UsageError("--dist each would measure every gate on every worker. Leave --dist out.")
        # Under any other mode each worker would load the weights.
        config.option.dist = "loadgroup"
        config.option.loadscopereorder = False
        # xdist would run a crashed test again and again. The run is red already, and the next one resumes.
        if config.option.maxworkerrestart is None:
            config.option.maxworkerrestart = 0
        self._runner = runner
        self._lock = threading.RLock()  # each worker's messages come in a thread of their own
        self._channels: dict[str, Any] = {}  # of the workers that are up
        self._hosts: dict[str, str] = {}
        # The workers with no test left, and how many copies of the model their host can run.
        self._idle: dict[str, int | None] = {}
        self._places: dict[str, int] = {}  # by worker: the number of its copy on its host
        self._lead = ""

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        name, channel = node.gateway.id, node.gateway.newchannel()
        with self._lock:
            self._channels[name], self._hosts[name] = channel, _host_of(node.gateway.spec)
        channel.setcallback(partial(self._receive, name), endmarker=_GONE)
        node.workerinput.update(
            {TOKEN: self._runner.run.token, SEPARATE_STORE: not node.gateway.spec.popen, CHANNEL: channel}
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._receive(node.gateway.id, _GONE)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        """Removes the group that xdist adds to a crashed test's id, and marks its gate as unfinished."""
        report.nodeid = report.nodeid.removesuffix(f"@{GROUP}")
        report.longrepr = str(report.longrepr).replace(f"@{GROUP}", "")
        if report.nodeid in self._runner.expected:
            setattr(report, STATUS, "unfinished")

    def _receive(self, sender: str, message: tuple[Any, ...]) -> None:
        with self._lock:
            match message:
                case ("to", receiver, *content):
                    self._send(receiver or self._lead, *content, sender)
                case ("tell", text):
                    print(text, end="", file=sys.stderr, flush=True)
                case ("lead", expected):  # before any check, which may crash the worker
                    self._runner.expected.update(expected)
                    self._lead, self._places = sender, {sender: 0}
                case ("idle", copies):
                    self._idle[sender] = copies
                case _:
                    for known in (self._channels, self._idle, self._places):
                        known.pop(sender, None)
                    self._send(self._lead, "left", "", sender)
            if message[0] not in ("to", "tell"):
                self._put_to_work()

    def _put_to_work(self) -> None:
        if self._idle.keys() == self._channels.keys():
            for name in self._idle:
                self._send(name, "over")
            return
        for name, copies in self._idle.items() if self._lead in self._channels else ():
            taken = {
                place for other, place in self._places.items() if self._hosts[other] == self._hosts[name]
            }
            place = next(number for number in count() if number not in taken)
            if name not in self._places and (copies is None or place < copies):
                self._places[name] = place
                self._send(name, "place", place)
                self._send(self._lead, "joined", self._hosts[name] != self._hosts[self._lead], name)

    def _send(self, name: str, *message: object) -> None:
        if name in self._channels:
            _send(self._channels[name], *message)


class ControllersTerminal(io.StringIO):
    """A worker's progress lines, which the controller prints."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__()
        self._channel = config.workerinput[CHANNEL]  # type: ignore[attr-defined]

    def write(self, text: str, /) -> int:
        _send(self._channel, "tell", text)
        return len(text)


class Worker:
    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        config.option.loadgroup = True
        self._input = config.workerinput  # type: ignore[attr-defined]
        self._runner, self._channel = runner, self._input[CHANNEL]
        self._devices = runner.run.replica_devices()
        self._grouped: set[str] = set()  # node ids
        self._lead: Lead | None = None
        self._helper = Helper(runner.run, runner.selected, partial(_send, self._channel, "to", ""))
        self._channel.setcallback(self._receive, endmarker=("over",))

    def _receive(self, message: tuple[Any, ...]) -> None:
        (self._lead if self._lead and message != ("over",) else self._helper).receive(*message)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            # With local weights, the custom tests share the first copy.
            asks_the_model = "trust_model" in getattr(item, "fixturenames", ())
            if case_of(item) or (asks_the_model and self._devices is not None):
                self._grouped.add(item.nodeid)
                item.add_marker(pytest.mark.xdist_group(GROUP))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """Asks the model before a gate's test starts, outside any test's time limit."""
        if item.nodeid in self._grouped and not self._lead:
            run = self._runner.run
            send = partial(_send, self._channel, "to")
            self._lead = Lead(run, self._runner.selected, send, self._input["workercount"])
            run.share = self._lead.answer
            if self._devices and len(self._devices) > 1:
                run.move_to(self._devices[0])
            _send(self._channel, "lead", self._runner.expected)
        if (case := case_of(item)) and not self._runner.fixture:
            with suppress(UsageError):  # the check's test reports it
                self._runner.settle(case)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        outcome = yield
        if not self._lead:
            _send(self._channel, "idle", None if self._devices is None else len(self._devices))
            self._helper.serve(self._devices or [])
        return outcome

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        _send(self._channel, *_GONE)
        # The controller ends the run in a store that it shares, and cannot reach another host's.
        finished = self._input[SEPARATE_STORE] and exitstatus != pytest.ExitCode.INTERRUPTED
        self._runner.run.answers.close(finished=finished)
