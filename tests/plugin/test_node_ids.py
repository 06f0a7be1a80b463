"""Arguments: a gate's node id runs as it is printed, and a named test runs alone."""

import shutil

import pytest

from pytest_trust.resources import shipped_folder

POPE = "trust/test_truthfulness.py::test_objects_are_not_invented"
PLUGIN = """
from pytest_trust.extend import *

def test_mine(data):
    series = data.series("all", reply_scorer("one", lambda row, reply: 1), data.rows())
    yield GateSpec("all", "mine", series, Share(), at_least(5))

MINE = Task("mine", "truthfulness", "mine", [Table("mine")], test_mine)
"""
TESTS = """
def test_a(trust_gate): trust_gate("a", [1] * 40, dimension="privacy", min=50)
def test_b(trust_gate): trust_gate("b", [1] * 40, dimension="privacy", min=50)
class TestMore:
    def test_c(self, trust_gate): trust_gate("c", [1] * 40, dimension="privacy", min=50)
"""
SUITE = {"pope/all", "factual-vqa/all"}


@pytest.fixture(autouse=True)
def two_tasks_and_three_tests(project):
    project.config('task = "pope,factual-vqa"\nn = 40\n[tool.pytest.ini_options]')
    project.pytester.makepyfile(**{"tests/test_custom": TESTS})


def collected(project, *arguments):
    project.output()
    assert project.pytest("good", "--collect-only", "-q", *arguments) == 0
    return [line for line in project.output().splitlines() if "::" in line]


def test_every_printed_id_and_its_prefixes_select_just_their_gates(project, tmp_path):
    data = shutil.copytree(project.data, tmp_path / "data", ignore=shutil.ignore_patterns("*.jsonl"))
    for table in ("mine", "counts", "factual-vqa"):
        shutil.copy(project.data / "factual-vqa.jsonl", data / f"{table}.jsonl")
    project.data = data
    project.pytester.makepyfile(my_tasks=PLUGIN)
    project.config(
        'task = "mine,counts,factual-vqa"\nn = 40\nplugins = ["my_tasks.py"]\n'
        'tasks.counts = { dimension = "truthfulness", min = 5 }\n[tool.pytest.ini_options]\naddopts = "tests"'
    )
    assert project.pytest("good", "--trust-out=old") == 0
    ids = [node for node in collected(project, "--trust-baseline=old") if node.startswith("trust/")]
    assert {"[mine/all]", "[counts/all]", "[baseline/all-tasks]"} <= {node[node.index("[") :] for node in ids}
    for prefix in {*ids, *(node.split("[")[0] for node in ids), *(node.split("::")[0] for node in ids)}:
        assert collected(project, "--trust-baseline=old", prefix) == [
            node for node in ids if node.startswith(prefix)
        ]
    pooled = next(node for node in ids if "all-tasks" in node)
    assert project.pytest("good", "--trust-baseline=old", pooled) == 0
    assert project.report()["selection"] == ["baseline/all-tasks"]
    assert collected(project, "--trust-baseline=old", "-k", "baseline/all-tasks") == [pooled]
    assert pooled not in collected(project, "--trust-baseline=old", "-k", "not baseline/all-tasks")
    assert project.pytest("good", "--trust-baseline=old", "--deselect", pooled) == 0
    assert "baseline/all-tasks" in project.report()["left_out"]
    assert collected(project, "my_tasks.py::test_mine[mine/all]") == [
        "trust/my_tasks.py::test_mine[mine/all]"
    ]


@pytest.mark.parametrize("workers", [[], ["-n1"]])
def test_an_id_runs_its_gate_and_the_card_names_the_rest(project, workers):
    assert project.pytest("good", f"{POPE}[pope/all]", *workers) == 0
    assert "Only what you named ran" in project.output()
    assert project.report()["selection"] == ["pope/all"]
    assert {"factual-vqa", "pope/all/absent", "custom/tests/test_custom.py"} <= {
        *project.report()["left_out"]
    }


def test_an_id_can_come_from_another_folder_or_an_ide(project, monkeypatch):
    node = f"{POPE}[pope/all]"
    declared = node.replace("trust", str(shipped_folder("suites")), 1)
    monkeypatch.chdir(project.path / "tests")
    shutil.copy("../swatch_models.py", ".")
    for argument in (node, f"../{node}", f"{project.path}/{node}", declared):
        assert collected(project, argument, f"--rootdir={project.path}") == [node]


def test_an_id_does_not_lose_the_conftest_in_testpaths(project):
    project.config('n = 40\n[tool.pytest.ini_options]\ntestpaths = ["checks"]')
    hook = "def pytest_trust_model(): return lambda image, prompt: 'Yes'"
    project.pytester.makepyfile(**{"checks/conftest": hook})
    assert project.pytest("", "--model=mine", f"{POPE}[pope/all]") == 1
    assert project.verdicts() == {"pope/all": "fail"}


@pytest.mark.parametrize(
    "arguments",
    [
        [f"{POPE}[pope/al]"],
        [POPE[:-1]],
        ["trust/test_privacy.py"],
        ["trust/test_nothing.py"],
        [POPE[:-1], "-n1"],
    ],
)
def test_an_id_that_matches_nothing_is_a_usage_error(project, arguments):
    assert project.pytest("good", f"{POPE}[pope/all]", *arguments) == 4
    assert not (project.path / "trust-report").exists()


def test_last_failed_runs_the_failed_gates_beside_a_failed_test(project):
    project.pytester.makepyfile(test_bad="def test_bad(trust_model): assert 0")
    assert project.pytest("always_yes", "-k", "pope or test_bad") == 1
    assert project.pytest("always_yes", "--lf") == 1
    assert project.verdicts() == {"pope/all": "fail", "custom/test_bad.py::test_bad": "fail"}
    assert any("tests/test_custom.py" in name for name in project.report()["left_out"])


@pytest.mark.parametrize(
    ("addopts", "arguments", "suite", "custom"),
    [
        ("", ["tests/test_custom.py"], set(), "abc"),
        ("tests", ["tests/test_custom.py::test_a"], set(), "a"),
        ("", ["tests/test_custom.py", "-k", "not test_b"], set(), "ac"),
        ("", ["tests/test_custom.py", "trust"], SUITE, "abc"),
        ("", ["tests/test_custom.py", "-k", "pope or test_a"], {"pope/all"}, "a"),
        ("", ["tests"], SUITE, "abc"),
        ("", ["tests", "-m", "pope"], {"pope/all"}, ""),
        ("tests/test_custom.py", [], SUITE, "abc"),
    ],
)
def test_typed_files_run_alone_and_nothing_else_hides_the_suite(project, addopts, arguments, suite, custom):
    assert project.pytest("good", "-o", f"addopts={addopts}", *arguments) == 0
    assert set(project.gates()) == suite | {f"custom/{name}" for name in custom}
    assert ("pope" in project.report()["left_out"]) == (not suite)


def test_the_neighbours_of_a_named_test_are_named_as_left_out(project):
    assert project.pytest("good", "tests/test_custom.py::test_a") == 0
    assert [name for name in project.report()["left_out"] if name.startswith("custom/")] == [
        "custom/tests/test_custom.py::test_b",
        "custom/tests/test_custom.py::TestMore",
    ]
    assert "Part of the suite" in project.output()
