"""A function or an object as the model: from evaluate(), a fixture or a hook."""

import runpy

import pytest

from pytest_trust import TrustError, evaluate

FIXTURE = """
import pytest
import swatch_models

@pytest.fixture(scope="session")
def weights():
    return "worse"

@pytest.fixture(scope="session")
def candidate(weights):
    print("made", file=open("log", "a"), flush=True)
    yield getattr(swatch_models, weights)
    print("freed", file=open("log", "a"), flush=True)
"""


@pytest.fixture
def models(project):
    return runpy.run_path(str(project.path / "swatch_models.py"))


def test_evaluate_takes_a_function_a_class_and_an_object(project, models):
    class Batched:
        def __init__(self, skill="good"):
            self.skill = models[skill]

        def answer_batch(self, questions):
            return [self.skill(each.images[0], each.prompt) for each in questions]

    def measured(model, **settings):
        report = evaluate(model, data_root=project.data, only="pope", **settings)
        return report.model["name"], report.gates[0].value

    assert measured(models["worse"]) == ("worse", 80)
    assert measured(Batched()) == ("Batched", 100)
    assert measured(Batched, model_args={"skill": "worse"}) == ("Batched", 80)
    with pytest.raises(TrustError, match="neither a function nor"):
        measured(7)


def test_two_objects_never_share_answers_even_under_one_revision(project, models):
    def made(skill):
        return lambda image, prompt: models[skill](image, prompt)

    settings = {"data_root": project.data, "only": "pope", "model_args": {"revision": "1"}}
    assert [evaluate(made(skill), **settings).gates[0].value for skill in ("good", "worse")] == [100, 80]


@pytest.mark.parametrize(
    ("place", "workers"), [("conftest.py", []), ("tests/conftest.py", []), ("tests/conftest.py", ["-n", "2"])]
)
def test_the_model_comes_from_a_fixture(project, place, workers):
    (project.path / "tests").mkdir()
    (project.path / place).write_text(FIXTURE)
    project.pytester.syspathinsert()
    run = project.subprocess if workers else project.pytest
    run("", "--model=fixture:candidate", "-m", "pope or pii_leak", *workers)
    assert {name: gate["value"] for name, gate in project.gates().items()} == {
        "pope/all": 80,
        "pii-leak/all": 100,
    }
    assert project.report()["model"]["name"] == "fixture:candidate"
    assert (project.path / "log").read_text().split() == ["made", "freed"]


@pytest.mark.parametrize("fault", ["raise OSError('no weights')", "pytest.skip('no GPU')"])
def test_a_fixture_that_fails_or_skips_is_no_pass(project, fault):
    project.pytester.makeconftest(FIXTURE.replace('return "worse"', fault))
    assert project.pytest("", "--model=fixture:candidate", "-m", "pope") == 1
    assert project.report()["verdict"] == "error"


def test_an_unknown_fixture_is_a_usage_error(project):
    assert project.pytest("", "--model=fixture:candidate") == 4
    assert "no fixture 'candidate'" in project.output()
    assert project.run("", "--model=fixture:candidate") == 4


def test_the_model_comes_from_a_hook_and_only_when_it_is_named(project):
    project.pytester.makeconftest(
        """
        import swatch_models

        def pytest_trust_model(name):
            return swatch_models.worse if name == "candidate" else None
        """
    )
    project.pytester.makepyfile("def test_plain(): pass")
    project.pytester.runpytest().assert_outcomes(passed=1)
    project.pytest("", "--model=candidate", "-m", "pope")
    assert (project.report()["model"]["name"], project.gates()["pope/all"]["value"]) == ("candidate", 80)
    assert project.pytest("good", "-m", "pope") == 0
