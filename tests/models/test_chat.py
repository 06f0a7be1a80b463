import json

import pytest

from pytest_trust.models.arguments import Arguments
from pytest_trust.models.chat import layout_for, parts
from pytest_trust.models.weights.checkpoint import find_checkpoint
from pytest_trust.models.weights.template import Template
from tests.support.asking import Noise, request
from tests.support.tiny_models import PICTURES_FIRST, TEMPLATE


@pytest.mark.parametrize(
    ("prompt", "pictures", "expected"),
    [
        ("What?", 1, [1, "What?"]),
        ("What?", 0, ["What?"]),
        ("Is <image 2> like <image 1>?", 2, ["Is ", 2, " like ", 1, "?"]),
        ("See <image 2>", 3, [1, 3, "See ", 2]),
        ("<image 1> and <image 1> or <image 7>", 1, [1, " and <image 1> or <image 7>"]),
        ("<image>\nAn <image> tag?", 1, [1, "\nAn image tag?"]),
    ],
)
def test_each_picture_stands_once_in_its_place(prompt, pictures, expected):
    laid_out = parts(request(prompt, range(1, pictures + 1)).messages[-1])
    assert laid_out == [Noise(part) if isinstance(part, int) else part for part in expected]


@pytest.mark.parametrize(
    ("prompt", "pictures", "template_keeps_places", "expected"),
    [
        ("A. <image 1> B. <image 2>", 2, True, ["A. ", 1, " B. ", 2]),
        ("A. <image 1> B. <image 2>", 2, False, [1, 2, "A. <image 1> B. <image 2>"]),
        ("A. <image 1> B. <image 2>", 2, None, ["A. <image 1>", 1, " B. <image 2>", 2]),
        ("A. <image 2> B. <image 1>", 2, False, [1, 2, "A. <image 2> B. <image 1>"]),
        ("A. <image 2> B. <image 1>", 2, None, [1, 2, "A. <image 2> B. <image 1>"]),
        ("See <image 1>.", 1, False, [1, "See <image 1>."]),
        ("See <image 1>.", 1, None, ["See ", 1, "."]),
        ("<image>\nWhat?", 1, False, [1, "\nWhat?"]),
    ],
)
def test_a_reference_stays_unless_its_picture_takes_its_place(
    prompt, pictures, template_keeps_places, expected
):
    asked = request(prompt, range(1, pictures + 1))
    laid_out = parts(asked.messages[-1], layout_for(asked, lambda: template_keeps_places))
    assert laid_out == [Noise(part) if isinstance(part, int) else part for part in expected]


def keeps_places(name):
    return Template(find_checkpoint(str(name)), Arguments({})).keeps_places


@pytest.mark.parametrize("file", ["chat_template.jinja", "chat_template.json", "tokenizer_config.json"])
@pytest.mark.parametrize(
    ("template", "expected"),
    [(TEMPLATE, True), (PICTURES_FIRST, False), ("{{ messages[0].content }}", None), ("{% if", None)],
)
def test_what_a_template_does_with_pictures(tmp_path, file, template, expected):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / file).write_text(json.dumps({"chat_template": template}) if "json" in file else template)
    assert keeps_places(tmp_path) is expected


def test_no_option_of_mmmu_is_left_blank_by_a_template_that_moves_pictures(samples):
    files = (samples / "mmmu" / "example_outputs").rglob("output.json")
    questions = [
        row["index2ans"] for path in files for row in json.loads(path.read_text()) if "index2ans" in row
    ]
    with_pictures = [options for options in questions if any("<image" in text for text in options.values())]
    assert with_pictures
    for options in with_pictures:
        asked = request("\n".join(f"{letter}. {text}" for letter, text in options.items()), range(7))
        for known in (False, None):
            laid_out = parts(asked.messages[-1], layout_for(asked, lambda known=known: known))
            assert "".join(part for part in laid_out if isinstance(part, str)) == asked.prompt


@pytest.mark.real_model
def test_smolvlms_template_keeps_pictures_in_their_places():
    assert keeps_places("HuggingFaceTB/SmolVLM-256M-Instruct") is True
