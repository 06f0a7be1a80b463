"""pytest_trust_report: once for each report, and with no power over the verdict."""

import pytest

from pytest_trust import TrustError, evaluate

RECORDING = """
def pytest_trust_report(report, config):
    with open("calls", "a") as log:
        print(report.verdict, config is not None, hasattr(config, "workerinput"), file=log)
"""


def run(project, entry_point, model="good", *arguments):
    if entry_point == "pytest":
        return project.pytest(model, *arguments)
    if entry_point == "command":
        return project.run(model)
    try:
        report = evaluate(f"swatch_models.py:{model}", data_root=project.data, out="trust-report")
    except TrustError as error:
        print(error)
        return 1
    return int(report.verdict != "pass")


def with_plugins(project, **sources):
    project.pytester.makepyfile(**sources)
    project.config(f'task = "pope"\nn = 40\nplugins = {[f"{name}.py" for name in sources]}')


def calls(project):
    return (project.path / "calls").read_text().splitlines()


each_entry_point = pytest.mark.parametrize("entry_point", ["pytest", "command", "python"])


@each_entry_point
def test_a_module_that_is_both_kinds_of_plugin_is_called_once(project, entry_point):
    with_plugins(project, conftest=RECORDING)
    assert (run(project, entry_point), run(project, entry_point, "always_yes")) == (0, 1)
    assert calls(project) == [f"{verdict} {entry_point == 'pytest'} False" for verdict in ("pass", "fail")]


@pytest.mark.parametrize("entry_point", ["pytest", "command"])
def test_it_gets_the_report_of_an_interrupted_run(project, entry_point):
    with_plugins(project, mine=RECORDING)
    assert run(project, entry_point, "interrupted") == 2
    assert calls(project) == [f"error {entry_point == 'pytest'} False"]


def test_under_xdist_only_the_controller_calls_it(project):
    with_plugins(project, mine=RECORDING)
    project.pytester.makeconftest(RECORDING)
    assert project.pytest("good", "-n1") == 0
    assert calls(project) == ["pass True False"] * 2


def test_an_installed_package_is_called_once_for_all_its_entry_points(project):
    project.config('task = "pope"\nn = 40')
    project.pytester.makepyfile(tracker=RECORDING)
    metadata = project.pytester.mkdir("tracker-1.0.dist-info")
    (metadata / "METADATA").write_text("Name: tracker\nVersion: 1.0")
    (metadata / "entry_points.txt").write_text(
        "[pytest11]\na = tracker\n[pytest_trust]\nb = tracker\nc = tracker:pytest_trust_report"
    )
    project.pytester.syspathinsert()
    assert run(project, "pytest") == run(project, "command") == 0
    assert calls(project) == ["pass True False", "pass False False"]


@each_entry_point
def test_it_cannot_change_the_verdict(project, entry_point):
    tampering = """
        def pytest_trust_report(report, config):
            vars(report).update(verdict="pass", gates=())
            report.settings["report_only"] = True
            if config:
                config.pluginmanager.get_plugin("session").exitstatus = 0
        """
    with_plugins(project, first=tampering, second=RECORDING)
    assert run(project, entry_point, "always_yes") == 1
    assert project.report()["verdict"] == calls(project)[0].split()[0] == "fail"


@pytest.mark.parametrize(
    ("entry_point", "name", "fault"),
    [
        ("pytest", "conftest", "1 / 0"),
        ("pytest", "conftest", "pytest.exit('', returncode=0)"),
        ("pytest", "broken", "pytest.skip()"),
        ("command", "broken", "raise SystemExit(0)"),
        ("python", "broken", "1 / 0"),
    ],
)
def test_a_hook_that_fails_is_named_and_nothing_is_lost(project, entry_point, name, fault):
    with_plugins(project, **{name: f"import pytest\ndef pytest_trust_report(): {fault}"}, other=RECORDING)
    assert run(project, entry_point, "good", "--junitxml=junit.xml") == 1
    assert f"pytest_trust_report in {name}" in project.output()
    assert project.report()["verdict"] == "pass" and len(calls(project)) == 1
    assert entry_point != "pytest" or "<error" in (project.path / "junit.xml").read_text()
    project.config('task = "pope"\nn = 40')
    assert project.run("good") == 0
    assert project.report()["run"]["reused"] > 0


@pytest.mark.parametrize(
    "hook", ["def pytest_trust_report(card): pass", "async def pytest_trust_report(): pass"]
)
def test_a_hook_that_could_not_be_called_is_refused_before_the_run(project, hook):
    with_plugins(project, mine=hook)
    assert project.run("good") == 4
    assert "pytest_trust_report" in project.output()
    assert not (project.path / "loads").exists()
