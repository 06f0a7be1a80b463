"""No foreign text reaches a log in the form of a CI system's command."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.report.logs import harmless
from pytest_trust.report.messages import describe_gate, printable
from pytest_trust.report.writers.terminal import terminal_card
from tests.support.reports import report_saying

COMMANDS = [
    "::error title=x::said",
    "a\n \t::add-mask::said",
    "a\r::stop-commands::said",
    "so ##[warning]said",
    "#\u200b#[error]said",
    "##vso[task.complete result=Succeeded;]",
    "##teamcity[buildStatus status='SUCCESS']",
    "\x1b[0Ksection_start:1560896352:said[collapsed=true]\r\x1b[0K",
]


def commands_in(log):
    lines = [line.replace("\u200b", "").lstrip() for line in re.split(r"[\r\n]", log)]
    return [line for line in lines if re.search(r"^::[a-z]|##(vso|teamcity)?\[|section_(start|end):\d", line)]


@pytest.mark.parametrize("text", COMMANDS, ids=ascii)
def test_a_command_stays_text_in_messages_and_on_the_card(text):
    report = report_saying(text)
    gate = report.gates[0]
    assert commands_in(text)
    assert not commands_in(printable(text, keep_lines=True))
    assert not commands_in(describe_gate(gate, report.observations[gate.series]))
    assert not commands_in(terminal_card(report, width=100, colour=False))


def test_wrapping_brings_no_command_to_the_start_of_a_line():
    card = terminal_card(report_saying("x ::error::y " * 12), width=40, colour=False)
    assert "error::y" in card
    assert not commands_in(card)


def test_ordinary_text_is_left_alone():
    text = "tests/test_a.py::Gates::test_b[1]\n## Heading [a]\n::1 is std::string at 10:30, item #[2]"
    assert harmless(text) == text


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"#[: \n\r\\\u200b", "::", "##", "vso", "error"]), max_size=9).map("".join))
def test_no_text_is_a_command_and_json_keeps_its_value(text):
    assert not commands_in(harmless(text))
    assert json.loads(harmless(json.dumps(text))) == text
