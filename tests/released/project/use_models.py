"""A model in memory, and the attributes of a report that came with tripwires."""

from noisy import answer

from pytest_trust import evaluate

report = evaluate(answer, data_root="tables", only="pope", n=30, cache="off")
print(report.verdict, [(each.id, each.kind, each.verdict) for each in report.entries])
print([(gate.id, gate.value, gate.n) for gate in report.gates], report.left_out[:3])
