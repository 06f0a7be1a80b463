"""Projects that have the plugin installed and do not use it."""

import pytest

OWN_OPTION = """
import pytest

def pytest_addoption(parser):
    parser.addoption("--model", default="theirs")

@pytest.fixture
def model(request):
    return request.config.getoption("--model")
"""


def test_nothing_heavy_is_imported_printed_or_written(pytester):
    pytester.makepyfile(
        """
        import sys

        def test_light(request):
            assert "pytest_trust.plugin.hooks" in sys.modules
            assert request.fixturenames == ["request"]
            assert not {"numpy", "torch", "PIL", "scipy", "pandas", "rich", "pydantic"} & set(sys.modules)
        """
    )
    pytester.makepyprojecttoml('[tool.trust]\nnonsense = "never read"')
    result = pytester.runpytest_subprocess("-q")
    result.assert_outcomes(passed=1)
    assert len(result.outlines) == 2
    assert not (pytester.path / "trust-report").exists()


@pytest.mark.parametrize("arguments", [[], ["--model", "mine"], ["--model=mine"]])
def test_a_conftest_keeps_its_own_option_and_fixture(project, arguments):
    project.pytester.makeconftest(OWN_OPTION)
    project.pytester.makepyfile(f"def test_it(model): assert model == {'mine' if arguments else 'theirs'!r}")
    project.pytester.runpytest(*arguments).assert_outcomes(passed=1)


def test_gates_run_beside_such_a_conftest_and_are_not_silently_dropped(project):
    project.pytester.makeconftest(OWN_OPTION)
    project.pytester.makepyfile("def test_it(): pass")
    data = f"--trust-data={project.data}"
    assert project.pytester.runpytest("--trust-model=swatch_models.py:good", data, "-m", "pope").ret == 0
    assert project.verdicts() == {"pope/all": "pass"}
    assert project.pytester.runpytest("--model=swatch_models.py:good", data).ret == 4
    assert "needs --trust-model" in project.output()


def test_tests_that_need_a_model_skip_without_one(project):
    project.pytester.makepyfile(
        "def test_it(trust_model, trust_gate): assert 0",
        test_late="def test_it(request): request.getfixturevalue('trust_model')",
        test_early="import pytest\n@pytest.fixture(scope='module')\ndef heavy(): 1 / 0\n"
        "def test_it(heavy, trust_model): pass",
        test_typo="def test_it(trust_modle): pass",
    )
    project.pytester.runpytest().assert_outcomes(skipped=3, errors=1)


def test_no_fixture_of_ours_is_offered(pytester):
    assert "trust" not in pytester.runpytest_subprocess("--fixtures", "--no-header").stdout.str().replace(
        str(pytester.path), ""
    )
