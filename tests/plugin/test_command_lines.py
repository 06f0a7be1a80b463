"""Command lines that pytest would read in another way than they were meant."""

import pytest

OWN_OPTION = (
    "def pytest_addoption(parser): parser.addoption('--model'); parser.addoption('--trust-remote-code')"
)


@pytest.mark.parametrize(
    ("files", "arguments", "code"),
    [
        ({}, ["--trust-report-only"], 4),
        ({"flags": "--trust-n=5"}, ["@flags"], 4),
        ({"tox.ini": "[pytest]\naddopts = --trust-n=5"}, [], 0),
        ({"tox.ini": "[pytest]\naddopts = --trust-model=a/b"}, ["--trust-model=off"], 0),
        ({}, ["--model=a/b", "--trust-remote-code=yes"], 0),
        ({}, ["--model=mine.py:answer"], 4),
        ({"tox.ini": "[pytest]\naddopts = --trust-n=5"}, ["--model=a/b"], 4),
        ({"pyproject.toml": "[tool.trust.gates]"}, ["--model", "a/b"], 4),
        ({"pyproject.toml": "[tool.trust.gates]"}, ["--model", "a/b", "--trust-model=off"], 0),
        ({"test_gate.py": "def test_gate(trust_gate): pass"}, ["--model=a/b"], 1),
    ],
)
def test_a_run_that_is_meant_to_gate_does_not_pass_without_a_model(project, files, arguments, code):
    project.pytester.makeconftest(OWN_OPTION)
    for name, text in {"test_unit.py": "def test_unit(): pass", **files}.items():
        (project.path / name).write_text(text)
    assert project.pytester.runpytest(*arguments).ret == code
    assert not code or "needs --trust-model" in project.output()


@pytest.mark.parametrize("flag", ["--trust-cache", "--model", "--their-folder"])
def test_a_value_after_a_space_does_not_move_the_project(project, monkeypatch, flag):
    """The strict threshold and the model are both lost with the root."""
    other, inner = project.pytester.mkdir("other"), project.pytester.mkdir("inner")
    (other / "tox.ini").write_text("[pytest]")
    (inner / "pytest.ini").write_text("[pytest]\naddopts = --trust-config=strict.toml\npythonpath = ..")
    (inner / "strict.toml").write_text('n = 40\n[gates]\n"pope" = { min = 99 }')
    (inner / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--their-folder')\n"
        "def pytest_trust_model(name):\n from swatch_models import good\n return good"
    )
    monkeypatch.chdir(inner)
    given = {"--model": "mine", flag: "../other"}
    arguments = [
        f"--trust-data={project.data}",
        "-m",
        "pope",
        *(word for pair in given.items() for word in pair),
    ]
    arguments += ["."] * (flag == "--their-folder")  # or pytest would not load the conftest that has it
    assert project.pytester.runpytest(*arguments).ret == 1
    assert project.gates("inner/trust-report/report.json")["pope/all"]["min"] == 99
