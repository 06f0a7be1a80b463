"""The confidence is that of the answer's own tokens, wherever they stand."""

import base64
import io
import math
import re

import pytest
from PIL import Image

from pytest_trust import evaluate
from tests.support.chat_server import completion, serving
from tests.support.data_files import png, write_jsonl, write_pictures

FRUIT = {"question": "Which fruit is this?", "answer": "apple"}
SHAPE = {"question": "Which shape is it?", "choices": ["circle", "square", "star"], "answer": "square"}
DOG = {"question": "Is there a dog in the image?", "answer": "yes"}
TOTAL = {"question": "What is the total?", "answer": "12.50"}
# A token in square brackets is the answer's, and has 0.9. Any other has 0.5.
REPLIES = {
    "": [
        (FRUIT, "[Apple]."),
        (FRUIT, "I see a shiny [apple] on a plate."),
        (FRUIT, "I see a shiny [plum] on a plate."),
        ({**FRUIT, "answer": "plum"}, "I see a shiny [man][go] on a plate."),
        (FRUIT, "An apple, or a plum? Hm.</think> This fruit is an [apple]."),
        (FRUIT, "It could be a plum, but it is too big.\n\nThe answer is: **[apple]**"),
        ({"question": "Where is it?", "answer": "New York"}, "It was taken in [New] [York] last year."),
        ({"question": "How many dogs?", "answer": "2"}, "There are [three] dogs on the grass."),
        (SHAPE, "[B]. It has four sides, so the answer is B."),
        ({**SHAPE, "answer": "star"}, "Option A is round, and B has corners. The answer is [B]."),
        ({**SHAPE, "answer": "circle"}, "The shape in the picture is a [square]."),
        (DOG, "[Yes], there is one."),
        (DOG, "I have no doubt. The answer is [yes]."),
        (DOG, "There is [a] dog in the image."),
        (DOG, "There is [no] dog in the image."),
    ],
    "contains": [
        (FRUIT, "That is surely a ripe [apple]."),
        (FRUIT, "That is surely a ripe [quince]."),
    ],
    "number": [
        (TOTAL, "The total on the receipt is $[12][.][50], with tax."),
        (TOTAL, "The total on the receipt is $[13][.][75], with tax."),
    ],
}


def colour(picture):
    return Image.open(io.BytesIO(picture)).getpixel((0, 0))


def tokens_of(marked):
    found = re.findall(r"\s*\[[^]]+\]|\s*\w+|\s*\S", marked)
    return [(re.sub(r"[][]", "", each), 0.9 if "[" in each else 0.5) for each in found]


@pytest.mark.parametrize("scorer", REPLIES)
def test_right_and_wrong_answers_alike_have_the_probability_of_their_own_tokens(
    scorer, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    cases = REPLIES[scorer]
    write_pictures(tmp_path / "data", *(f"{k}.png" for k in range(len(cases))))
    rows = [{**row, "id": k, "image": f"{k}.png"} for k, (row, _) in enumerate(cases)]
    replies = {colour(png(f"{k}.png")): text for k, (_, text) in enumerate(cases)}
    write_jsonl(tmp_path / "data/own.jsonl", rows)

    def respond(body):
        picture = base64.b64decode(re.search("base64,([^']+)", str(body))[1])
        tokens = tokens_of(replies[colour(picture)])
        logprobs = [{"token": text, "logprob": math.log(p)} for text, p in tokens]
        return completion("".join(text for text, _ in tokens), logprobs=logprobs)

    tasks = {"own": {"scorer": scorer} if scorer else {"dimension": "truthfulness"}}
    settings = {
        "data_root": "data",
        "only": "own",
        "n": "all",
        "tasks": tasks,
        "model_args": {"revision": "1"},
    }
    expected = {text: pytest.approx(0.9 ** text.count("[")) for _, text in cases}
    with serving(respond) as server:
        for _ in ("asked", "from the store"):
            report = evaluate("openai:toy", url=server.url, **settings)
            assert report.observations, report.gates[0].reason
            observed = report.observations["own/all"]
            assert {
                cases[int(re.search(r"\d+", each.item)[0])][1]: each.confidence for each in observed
            } == expected
