"""Each gate's figures in the JUnit file, in the places that its schema allows."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import pytest
from _pytest.junitxml import xml_key

from pytest_trust.report.messages import printable
from pytest_trust.report.model import Gate, Report

FIGURES = ("verdict", "value", "low", "high", "min", "max", "margin", "unit", "n", "clusters")


def _figures(gate: Gate) -> dict[str, str]:
    figures = {**{name: getattr(gate, name) for name in FIGURES}, **gate.metrics}
    return {printable(name): printable(value) for name, value in figures.items() if value is not None}


def describe_case(config: pytest.Config, report: pytest.TestReport, gates: Sequence[Gate]) -> None:
    """Before pytest's own plugin closes the test case."""
    xml = config.stash.get(xml_key, None)
    if xml is None:
        return
    for gate in gates:
        case, figures = xml.node_reporter(report), {"gate": printable(gate.id), **_figures(gate)}
        output = Element("system-out")
        output.text = "\n".join(f"{name}={value}" for name, value in figures.items())
        case.append(output)
        if xml.family != "xunit2":  # whose schema has no properties on a test case
            for name, value in figures.items():
                case.add_property(name, value)


def add_error(config: pytest.Config, node: str, message: str) -> None:
    """For what makes the run red, and failed no test. The file would look green."""
    xml = config.stash.get(xml_key, None)
    if xml is not None:
        report = pytest.TestReport(
            node, (node.partition("::")[0], None, node), {}, "failed", message, "setup"
        )
        xml.pytest_runtest_logreport(report)
        xml.finalize(report)


def describe_suite(config: pytest.Config, report: Report) -> None:
    xml = config.stash.get(xml_key, None)
    if xml is None:
        return
    overall = {"verdict": report.verdict, "score": report.trust_score, "model": report.model["name"]}
    overall["score_is_partial"] = report.partial_score or None
    for name, value in overall.items():
        if value is not None:
            xml.add_global_property(f"trust.{name}", printable(value))
    for gate in report.entries:
        for name, figure in _figures(gate).items():
            xml.add_global_property(f"{printable(gate.id)}.{name}", figure)
