"""A gate of the user's own test does not pass by leaving the comparison."""

import shutil

import pytest

from pytest_trust import evaluate

GATE = "def test_{}(trust_gate): trust_gate('{}', [k < {} for k in range(200)], dimension='privacy', min=50)"
OLD = "--trust-baseline=old"


def write(project, file="test_own.py", right=200, **gates):
    """`gates` has each test's name, and that of its gate."""
    (project.path / file).write_text("\n".join(GATE.format(*each, right) for each in gates.items()))


@pytest.fixture(autouse=True)
def baseline(project, monkeypatch, tmp_path_factory):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # a file is rewritten within the second
    project.config('task = "pope"\nn = 40')
    write(project, one="a", two="b")
    if not (shared := tmp_path_factory.getbasetemp() / "own-baseline").exists():
        assert project.pytest("good", f"--trust-out={shared}") == 0
    shutil.copytree(shared, project.path / "old")


def refused(project, *arguments):
    """What the usage error says."""
    project.output()
    assert project.pytest("good", *arguments) == 4
    assert not (project.path / "trust-report/report.json").exists()
    return project.output()


@pytest.mark.parametrize("kind", ["baseline", "same-as"])
def test_a_renamed_gate_stops_the_run_until_it_is_set_aside(project, kind):
    write(project, right=150, one="renamed")
    write(project, "test_other.py", two="b")
    flag = f"--trust-{kind}=old"
    assert f'"{kind}/custom/a" = "report"' in refused(
        project, flag, "--trust-report-only", "--junitxml=j.xml"
    )
    assert "<error" in (project.path / "j.xml").read_text()
    assert "the gate custom/a" in refused(project, flag, "-k", "pope or test_one")
    project.config(f'task = "pope"\nn = 40\ngates = {{ "{kind}/custom/a" = "report" }}')
    assert project.pytest("good", flag, "-k", "test_one or test_two") == 0
    assert "none of the selected gates" in refused(project, flag, "-k", "test_one")


def test_a_gate_that_has_gone_with_its_test_is_missed(project):
    write(project, two="b")
    assert "the gate custom/a" in refused(project, OLD, "test_own.py")
    (project.path / "test_own.py").unlink()
    assert "the gate custom/b" in refused(project, OLD)
    assert project.run("good", "--baseline=old") == 4
    assert project.run("good", "--baseline=old", "--only=pope") == 0
    assert "custom/a" in evaluate("swatch_models.py:good", data_root=project.data, baseline="old").left_out


def test_a_run_that_is_narrowed_on_purpose_passes_and_names_the_gate(project):
    for selection in ("-ktest_two", "test_own.py::test_two", "--deselect=test_own.py::test_one"):
        assert project.pytest("good", OLD, selection) == 0
        assert "custom/a" in project.report()["left_out"]
    cases = "import pytest\n@pytest.mark.parametrize('name', 'abc')\n"
    test = "def test_one(trust_gate, name): trust_gate(name, [1] * 200, dimension='privacy', min=50)"
    (project.path / "test_own.py").write_text(cases + test)
    assert project.pytest("good", OLD, "test_own.py::test_one[b]") == 0
    assert project.pytest("good", OLD, "-k", "test_one and not [a]") == 0


def test_a_test_that_fails_before_its_gate_keeps_its_card(project):
    (project.path / "test_own.py").write_text("def test_one(trust_gate): assert 0")
    assert project.pytest("good", OLD, "-k", "test_one") == 1
    assert project.report()["verdict"] == "error"


def test_workers_miss_it_too(project):
    write(project, one="renamed", two="b")
    assert "the gate custom/a" in refused(project, OLD, "-n1", "-k", "test_own")
