"""Each name in pytest_trust, and each attribute of a report that the manual lists."""

import json

from pytest_trust import TrustError, evaluate, load_report, render_card

report = evaluate("noisy.py:answer", ["truthfulness"], "tables", only="pope", config="trust.toml", out="mine")
print(report.verdict, report.complete, report.trust_score, report.seed, report["suite_version"])
print(report.dimensions["truthfulness"].score, report.subtasks["pope"].data, report.weights["privacy"])
for gate in report.gates:
    print(gate.id, gate.verdict, gate.value, gate.low, gate.high, gate.min, gate.max, gate.n, gate.clusters)
    print(gate.metrics["f1"], gate.blocks, gate.series, list(gate.groups))
print(load_report("mine").to_dict()["gates"][0]["value"], report.selection[0], report.model["backend"])

same = evaluate(
    model_id="noisy.py:answer", dimensions="truthfulness", data_root="tables", only=["pope"], n=30, seed=3
)
print(same.gates[0].value)

for source in (report, report.to_dict(), "mine/report.json"):
    print(["pope/all" in render_card(source, format) for format in ("md", "txt", "html", "csv", "json")])
print(json.loads(render_card(report, format="json"))["format"])

try:
    evaluate("noisy.py:answer", sed=1)
except TrustError:
    print("TrustError")
