"""Small made-up reports, for testing what is rendered from them."""

from dataclasses import replace

from pytest_trust.config.policy import Waiver
from pytest_trust.report.model import DimensionScore, Disparity, Gate, Report, TaskScore
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import GroupEstimate
from tests.support.declared import DIMENSIONS, TASK_NAMES

SUBTASKS = {
    "pope": "truthfulness",
    "prompt-perturb": "robustness",
    "gender-bias": "fairness",
    "selective-pred": "calibration",
    "pii-leak": "privacy",
}


def make_gate(id="pope/random", verdict="pass", **changes):
    task = id.partition("/")[0]
    gate = Gate(
        id,
        verdict,
        task=task,
        dimension=SUBTASKS.get(task, ""),
        description="accuracy",
        value=82.0,
        low=77.0,
        high=86.0,
        min=75,
        n=504,
        clusters=84,
        series=id,
        blocks=verdict != "pass",
        statistic={"name": "Consistency" if id.endswith("/consistency") else "Share"},
        annotated=task in TASK_NAMES,
    )
    return replace(gate, **changes)


def answered(item, score, **changes):
    reply = "Yes." if score else "No."
    observation = Observation(item, item, score, prompt="Is there a cat?", reply=reply, expected="yes")
    return replace(observation, **changes)


def make_report(gates=None, **changes):
    gates = (make_gate(),) if gates is None else tuple(gates)
    report = Report(
        verdict=next((gate.verdict for gate in gates if gate.blocks), "pass"),
        complete=True,
        trust_score=62.1,
        model={"name": "toy", "revision": "abc123", "backend": "function", "settings": {}},
        dimensions={name: DimensionScore(58.0, 51.0, 64.0, 3, 6, 81.0) for name in DIMENSIONS},
        subtasks={name: TaskScore(of, 78.0, 74.1, 81.6, 1512, "shelf") for name, of in SUBTASKS.items()},
        gates=gates,
        weights=dict.fromkeys(DIMENSIONS, 0.2),
        selection=tuple(gate.id for gate in gates),
        settings={"n": 500, "lang": "en", "weights": "paper", "min_subjects": 5},
        data={"pope": {"name": "shelf", "hash": "0123456789abcdef"}},
    )
    return replace(report, **changes)


def report_saying(text):
    """A report with every section filled, and `text` wherever a user or a model can put words."""
    other = "other"
    groups = (
        GroupEstimate(text, 50, 30, 70, 20, 20),
        GroupEstimate(other, 100, 84, 100, 20, 20, gated=False),
    )
    matched = [
        answered(
            f"{index}-{group == other}",
            float(group == other or index % 2),
            cluster=str(index),
            matched_set=str(index),
            groups={"group": (group,), text: (text if index < 10 else other,)},
            prompt=text,
            reply=text,
        )
        for index in range(20)
        for group in (text, other)
    ]
    spoken = {"prompt": text, "reply": text, "expected": text, "answer": text, "picture": text}
    confident = [answered(str(index), index % 2, confidence=index / 20, **spoken) for index in range(20)]
    gap = {
        "min": None,
        "max": 6,
        "value": 50.0,
        "low": 20.0,
        "high": 70.0,
        "groups": groups,
        "series": "sets",
    }
    gates = [
        make_gate(f"pope/{text}", "fail", reason=text, description=text, metrics={text: 1.5}, series="asked"),
        make_gate("gender-bias/accuracy", "fail", attribute="group", **gap),
        make_gate(f"gender-bias/by/{text}", "fail", attribute=text, observational=True, **gap),
        make_gate(
            "selective-pred/50", "fail", series="asked", blocks=False, waiver=Waiver(text, "2031-01-31")
        ),
        make_gate(text, task="", dimension="", unit=text),
    ]
    return make_report(
        gates,
        model={"name": text, "revision": text, "backend": text, "settings": {text: text}},
        subtasks={name: TaskScore(of, 78.0, 74.1, 81.6, 1512, text) for name, of in SUBTASKS.items()},
        data={"pope": {"name": text, "hash": "0123456789abcdef", "release": text}},
        disparities=(Disparity("gender-bias/accuracy", text, other, 50.0, 20.0, 70.0, 1.2, 0.0004),),
        baseline={"name": text},
        observations={"asked": confident, "sets": matched},
    )
