"""A lead and a helper, with the messages between them passed by hand."""

import shutil
import threading
from itertools import count
from pathlib import Path

import pytest
from PIL import Image

from pytest_trust.models.custom.code import LiveCode
from pytest_trust.run.session import Run
from pytest_trust.run.settings import load_settings
from pytest_trust.run.sharing import Helper, Lead


def opened(data, answer, **more):
    run = Run(load_settings({"data": str(data), "cache": "off", **more}), model=LiveCode.of(answer))
    run.answers.model().fingerprint = answer.__doc__ or "the same"
    return run, run.catalogue.select(only=["pope/all"])


def shared(project, helpers_model, *, data=None, over=None, **more):
    """What the lead answered itself, what it told the user, and its gate."""
    own, told = [], []
    run, cases = opened(project.data, lambda image, prompt: own.append(prompt) or "Yes", **more)
    run.tell = told.append
    helper = Helper(
        *opened(data or project.data, helpers_model), lambda *message: lead.receive(*message, "gw1")
    )
    lead = Lead(run, cases, lambda _, *message: helper.receive(*message), workers=2)
    run.share = lead.answer
    lead.receive("joined", True, "gw1")
    serving = threading.Thread(target=helper.serve, args=([],))
    serving.start()
    try:
        gate = run.complete(cases).gates[0]
    finally:
        helper.receive("over")
        (over or threading.Event()).set()
        serving.join()
    return len(own), "".join(told), gate


def yes(image, prompt):
    return "Yes"


def another(image, prompt):
    """Another checkpoint."""
    return "Maybe"


def test_each_request_is_answered_once_by_one_of_them(project):
    helped = []
    own, told, gate = shared(project, lambda image, prompt: helped.append(prompt) or "Yes")
    assert (own + len(helped), told, gate.value) == (200, "", 50)
    assert own and helped


def test_a_helper_with_another_model_takes_no_part(project):
    own, told, gate = shared(project, another)
    assert (own, gate.value) == (200, 50)
    assert "gw1 takes no more part: its model differs" in told


def test_a_helper_with_other_pictures_takes_no_part(project):
    data = Path(shutil.copytree(project.data, "copy"))
    for path in data.glob("*-0.png"):
        Image.new("RGB", (24, 24)).save(path)
    own, told, _ = shared(project, yes, data=data)
    assert own == 200
    assert "its pictures differ" in told


@pytest.mark.parametrize(("replies", "notice"), [(0, ""), (1, "gw1 takes no more part: it gave no reply")])
def test_the_lead_answers_for_a_helper_that_is_still_loading_or_has_gone_silent(
    project, monkeypatch, replies, notice
):
    monkeypatch.setattr("pytest_trust.run.sharing._PATIENCE", 0.5)
    calls, over = count(), threading.Event()
    own, told, gate = shared(
        project, lambda image, prompt: (next(calls) < replies or over.wait()) and "Yes", over=over
    )
    assert (own, gate.value) == (200 - replies, 50)
    assert notice in told if notice else not told


def test_what_fails_on_a_helper_is_asked_again_by_the_lead(project):
    def sometimes(image, prompt):
        if "2" in prompt:
            raise RuntimeError("no memory")
        return "Yes"

    assert shared(project, sometimes)[2].value == 50
