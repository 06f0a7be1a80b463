"""A plugin's code counts by what it is, wherever it is installed."""

import importlib
import sys

import pytest

from pytest_trust.extend import reply_scorer

BLUR = "def blur(image, dice=None):\n    return image.rotate({angle})\n"
DECLARED = "from pytest_trust.extend import Perturbation\nTURN = Perturbation('turn', 'turned', picture={})\n"
FORMS = {
    "its own function": {"site-packages/acme/plugin.py": BLUR + DECLARED.format("blur")},
    "what a factory holds": {
        "site-packages/acme/plugin.py": "def by(angle): return lambda image, dice: image.rotate(angle)\n"
        + DECLARED.format("by({angle})")
    },
    "a data file": {
        "site-packages/acme/angle.txt": "{angle}",
        "site-packages/acme/plugin.py": "import acme\ndef blur(image, dice): return image if acme else 0\n"
        + DECLARED.format("blur"),
    },
    "a library": {
        "site-packages/acme_filters.py": BLUR,
        "acme/plugin.py": "import acme_filters\n"
        + DECLARED.format("lambda image, dice: acme_filters.blur(image)"),
    },
    "an import in the function": {
        "acme/filters.py": BLUR,
        "acme/plugin.py": "def blur(image, dice):\n from .filters import blur\n return blur(image)\n"
        + DECLARED.format("blur"),
    },
}


@pytest.fixture
def install(project, monkeypatch):
    monkeypatch.syspath_prepend(project.pytester.mkdir("site-packages"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def install(files, angle):
        for name, text in files.items():
            (path := project.path / name).parent.mkdir(exist_ok=True)
            path.write_text(text.format(angle=angle))
            if path.parent.name == "acme":
                path.with_name("__init__.py").touch()
        for name in [name for name in sys.modules if name.startswith("acme")]:
            del sys.modules[name]
        importlib.invalidate_caches()

    return install


@pytest.mark.parametrize("form", FORMS)
def test_a_changed_perturbation_is_asked_again(project, install, form):
    reused = []
    for angle in (0, 0, 180):
        install(FORMS[form], angle)
        project.run(
            "good", "--plugins=acme.plugin", "--only=image-noise/turn", "--n=8", "--model-arg=revision=1"
        )
        counts = project.report()["run"]
        reused.append(counts["reused"] / counts["requests"])
    assert 0 == reused[0] < reused[2] < reused[1] == 1


def test_an_installed_scorer_records_its_code(install):
    settings = []
    for limit in (1, 1, 22):
        install({"site-packages/acme/plugin.py": "def score(row, reply): return len(reply) < {angle}"}, limit)
        settings.append(reply_scorer("short", importlib.import_module("acme.plugin").score).settings)
    assert settings[0] == settings[1] != settings[2]
