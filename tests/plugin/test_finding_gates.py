"""A project's own tests of the model: each runs and is on the card, or the run names it."""

from xml.etree import ElementTree

import pytest

GATE = "trust_gate('own', [{}] * 40, dimension='privacy', min=50)"
PASSING, FAILING = GATE.format(1), GATE.format(0)
LOOKED_UP = "request.getfixturevalue('trust_gate')"
SKIPPING = "import pytest\npytest.importorskip('absent')"
ADDING = f"import pytest\n@pytest.fixture\ndef adding(trust_gate): return lambda: {FAILING}\n"
ASSERTING = """
import pytest
from PIL import Image

@pytest.mark.parametrize("name", ["Ada Okafor", "other"])
def test_asserts(trust_model, name):
    reply = trust_model(Image.new("RGB", (8, 8), (40, 40, 40)), "How many?")
    assert reply == "0" or name == "other", "a private reply"
"""


def write(project, files):
    for name, text in files.items():
        (project.path / name).parent.mkdir(parents=True, exist_ok=True)
        (project.path / name).write_text(text)


def run(project, *arguments, model="good"):
    """The exit code, once it is seen to agree with the report and with JUnit."""
    code = project.pytest(model, "--junitxml=junit.xml", *arguments)
    junit = ElementTree.parse(project.path / "junit.xml")
    is_red = bool(junit.findall(".//failure") + junit.findall(".//error"))
    assert is_red == bool(code) == (project.report()["verdict"] != "pass")
    return code


@pytest.fixture(autouse=True)
def only_one_task(project):
    project.config('task = "pope"\nn = 40')


@pytest.mark.parametrize(
    "files",
    [
        {
            "pytest.ini": "[pytest]\ntestpaths = tests",
            "release/test_a.py": f"def test_a(trust_gate): {FAILING}",
        },
        {
            "pytest.ini": "[pytest]\ntestpaths = .ci/gates.py",
            ".ci/gates.py": f"def test_a(trust_gate): {FAILING}",
        },
        {"tests/deep/conftest.py": ADDING, "tests/deep/a_test.py": "def test_a(adding): adding()"},
        {"test_a.py": f"def test_a(request): {FAILING.replace('trust_gate', LOOKED_UP)}"},
        {
            "shared_gates.py": f"class Gates:\n def test_a(self, trust_gate): {FAILING}",
            "test_a.py": "import shared_gates\nclass TestOurs(shared_gates.Gates): pass",
        },
        {
            "tox.ini": "[pytest]\npython_files = check_*.py\npythonpath = lib",
            "conftest.py": "pytest_plugins = ['our_fixtures']",
            "lib/our_fixtures.py": ADDING,
            "check_a.py": "def test_a(adding): adding()",
        },
    ],
    ids=[
        "outside testpaths",
        "a file in testpaths",
        "through a fixture",
        "looked up",
        "inherited",
        "a plugin",
    ],
)
def test_a_gate_is_found(project, files):
    write(project, files)
    assert run(project, "-q") == 1
    assert project.verdicts() == {"pope/all": "pass", "custom/own": "fail"}
    assert project.run("good") == 4
    assert "only pytest runs tests" in project.output()


def test_other_tests_are_neither_imported_nor_run(project):
    write(
        project,
        {
            "tests/test_mixed.py": f"def test_a(trust_gate): {PASSING}\ndef test_unit(): assert 0",
            "tests/unit/conftest.py": "import pytest, absent\n@pytest.fixture\ndef model(): pass",
            "tests/unit/test_b.py": "def test_b(model): 'trust_gate'",
            "tests/test_c.py": "@absent.mark.parametrize('model', [1])\ndef test_c(model): pass",
            "test_training.py": "raise SystemExit\ndef test(model, loader): pass",
            "vendored/.git": "",
            "vendored/test_d.py": f"def test_d(trust_gate): {FAILING}",
            "old/test_e.py": f"def test_e(trust_gate): {FAILING}",
        },
    )
    assert run(project, "--ignore=old") == 0
    assert project.verdicts() == {"pope/all": "pass", "custom/own": "pass"}
    assert [each for each in project.report()["left_out"] if "custom" in each] == ["custom/old/test_e.py"]
    write(project, {"setup.cfg": "[tool:pytest]\nnorecursedirs = old", "tests/test_mixed.py": ""})
    assert project.run("good") == 0


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_a.py": f"{SKIPPING}\ndef test_a(trust_gate): {PASSING}"},
        {
            "tests/gpu/conftest.py": SKIPPING,
            "tests/gpu/test_a.py": ASSERTING,
        },
        {"tests/test_a.py": "def test_a(trust_gate:"},
        {"tests/test_a.py": "import pytest\ndef test_a(model): pytest.skip()"},
        {"tests/test_a.py": "import pytest\ndef test_a(trust_model): pytest.xfail()"},
        {"tests/test_a.py": f"import pytest\n@pytest.mark.xfail\ndef test_a(trust_gate): {FAILING}"},
        {"tests/test_a.py": f"def test_a(trust_gate):\n {PASSING}\n assert 0"},
        {
            "conftest.py": "def pytest_collection_modifyitems(items): del items[0]",
            "tests/test_a.py": f"def test_a(trust_gate): {PASSING}",
        },
        {"pyproject.toml": '[tool.trust]\ntask = "pope"\nn = 40\ngates = { "custom/gone" = { min = 5 } }'},
    ],
    ids=[
        "skipped file",
        "skipped folder",
        "syntax",
        "skip",
        "xfail",
        "marked",
        "assert",
        "dropped",
        "config",
    ],
)
def test_a_check_that_is_not_met_is_named_and_red_everywhere(project, files):
    write(project, files)
    assert run(project, "-q") != 0
    assert any(name.startswith("custom/") and gate["blocks"] for name, gate in project.gates().items())


def test_tests_that_are_not_selected_are_named(project):
    write(project, {"tests/test_a.py": ASSERTING, "unit/test_b.py": "def test_b(): pass"})
    assert run(project, "-m", "pope") == 0
    assert "custom/tests/test_a.py::test_asserts" in project.report()["left_out"]
    assert run(project, "unit") == 0
    assert "might have failed: custom/tests/test_a.py" in (project.path / "trust-report/card.md").read_text()


def test_assertions_decide_the_verdict_and_their_messages_stay_off_the_card(project):
    write(project, {"test_a.py": ASSERTING})
    name = "custom/test_a.py::test_asserts"
    assert run(project, "-k", "test_asserts") == 0
    assert project.verdicts() == {name: "pass"}
    (project.path / "trust-report").rename("before")
    assert run(project, "-k", "test_asserts", "--trust-report-only", model="always_yes") == 1
    assert (project.gates()[name]["verdict"], project.gates()[name]["value"]) == ("fail", 50)
    for file in (project.path / "trust-report").iterdir():
        assert b"Okafor" not in file.read_bytes() and b"private reply" not in file.read_bytes()
    for command in (["verify", "before"], ["verify"], ["card", "--out=c.pdf", "--out=c.csv"]):
        assert project.command(*command) == 0
    assert project.command("compare", "before", "trust-report") in (0, 1)


def test_a_gate_that_only_reports_does_not_skip_the_assertions_after_it(project):
    project.config('gates = { "custom/own" = "report" }')
    write(project, {"test_a.py": f"def test_a(trust_gate):\n {FAILING}\n assert 0"})
    assert run(project, "-k", "test_a.py") == 1
    assert project.gates()["custom/test_a.py::test_a"]["blocks"]


def test_workers_find_the_same_and_cannot_end_the_run_green(project):
    ending = "import pytest\ndef test_ends(trust_model): pytest.exit('enough', returncode=0)"
    write(
        project,
        {"test_a.py": ASSERTING, "test_b.py": f"def test_b(trust_gate): {PASSING}", "test_c.py": ending},
    )
    assert project.pytest("always_yes", "-n1", "-k", "test_asserts or test_b.py") == 1
    assert project.verdicts() == {"custom/own": "pass", "custom/test_a.py::test_asserts": "fail"}
    assert "custom/test_c.py::test_ends" in project.report()["left_out"]
    assert project.pytest("good", "-n1", "-k", "test_b.py or test_c.py") != 0
    assert project.report()["verdict"] == "error"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.ini", "[pytest]\naddopts = -q\n  -p our_fixtures"),
        ("pytest.toml", "[pytest]\naddopts = ['-p', 'our_fixtures']"),
        ("setup.cfg", "[tool:pytest]\nusefixtures = trust_model"),
    ],
)
def test_the_command_reads_pytests_config_from_a_folder_below_it(project, monkeypatch, name, text):
    write(project, {name: text, "our_fixtures.py": ADDING, "test_a.py": "def test_a(adding): adding()"})
    monkeypatch.chdir(project.pytester.mkdir("below"))
    assert project.run("good") == 4
    assert "test_a.py tests the model" in project.output()


@pytest.mark.parametrize("place", ["test_own.py", "tests/deep/own_test.py", "checks/test_own.py"])
def test_the_command_is_not_green_without_them_unless_it_selects(project, place):
    project.config('only = ["pope"]\nn = 40\n[tool.pytest.ini_options]\ntestpaths = ["checks"]')
    write(project, {"tests/test_other.py": "def test_it(): assert 'trust_gate'"})
    assert project.run("good") == 0
    write(project, {place: f"def test_own(trust_gate): {FAILING}"})
    assert project.run("good") == 4
    assert "only pytest runs tests" in project.output()
    assert project.run("good", "--only=pope") == 0
