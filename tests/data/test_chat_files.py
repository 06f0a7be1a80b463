"""Conversations, documents and saved data sets, run as other tools write them."""

import base64
import csv
import io
import json
import random

import cv2
import numpy as np
import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from pytest_trust import TrustError, evaluate
from tests.support.data_files import embedded, png, write_jsonl, write_parquet, write_pictures


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def colour(label):
    return Image.open(io.BytesIO(png(label))).getpixel((0, 0))


def sent(data, reply="apple", **settings):
    """Returns the report, and each conversation as (role, parts), with a picture as its first pixel."""
    chats = []

    def model(messages, tools=()):
        def part(one):
            return one["text"] if one["type"] == "text" else one["image"].getpixel((0, 0))

        chats.append([(turn["role"], list(map(part, turn["content"]))) for turn in messages])
        return reply

    report = evaluate(model, "truthfulness", data, cache="off", **settings)
    assert [gate.reason for gate in report.gates if gate.verdict == "error"] == []
    return report, chats


def url(label):
    return "data:image/png;base64," + base64.b64encode(png(label)).decode()


def shown(source):
    return {"type": "image_url", "image_url": {"url": source}}


def text(words):
    return {"type": "text", "text": words}


SYSTEM, FIRST = {"role": "system", "content": "Be brief."}, assistant("A fruit.")
LAYOUTS = {
    "openai": {
        "messages": [
            SYSTEM,
            user([shown("a.png"), text("What?")]),
            FIRST,
            user([text("And"), shown("b.png")]),
            assistant("apple"),
        ]
    },
    "data urls": {
        "messages": [
            SYSTEM,
            user([shown(url("a.png")), text("What?")]),
            FIRST,
            user([text("And"), shown(url("b.png"))]),
        ],
        "answer": "apple",
    },
    "slots": {
        "messages": [SYSTEM, user("<image>What?"), FIRST, user("And<image>"), assistant("apple")],
        "images": ["a.png", "b.png"],
    },
    "numbered": {
        "messages": [SYSTEM, user("<image 2>What?"), FIRST, user("And<image 1>")],
        "image_1": "b.png",
        "image_2": "a.png",
        "target": "apple",
    },
    "trl": {
        "messages": [
            SYSTEM,
            user([{"type": "image", "text": None}, text("What?")]),
            FIRST,
            user([text("And"), {"type": "image"}]),
            assistant([text("apple")]),
        ],
        "images": ["a.png", "b.png"],
    },
    "sharegpt": {
        "system": "Be brief.",
        "conversations": [
            {"from": who, "value": said}
            for who, said in zip(
                ["human", "gpt"] * 2, ["<image>\nWhat?", "A fruit.", "And<image>", "apple"], strict=True
            )
        ],
        "image": ["a.png", "b.png"],
    },
    "swift": {
        "system": "Be brief.",
        "history": [["<image>What?", "A fruit."]],
        "query": "And<image>",
        "response": "apple",
        "images": ["a.png", "b.png"],
    },
}
WHOLE = [
    ("system", ["Be brief."]),
    ("user", [colour("a.png"), "What?"]),
    ("assistant", ["A fruit."]),
    ("user", ["And", colour("b.png")]),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv"])
def test_every_layout_sends_the_same_conversation(tmp_path, layout, suffix):
    write_pictures(tmp_path, "a.png", "b.png")
    row, file = LAYOUTS[layout], tmp_path / f"nested/fruit{suffix}"
    write_jsonl(file, [row])
    if suffix == ".json":
        file.write_text(json.dumps([row], indent=2))
    elif suffix == ".csv":
        with file.open("w", newline="") as sheet:
            cells = [cell if isinstance(cell, str) else json.dumps(cell) for cell in row.values()]
            csv.writer(sheet).writerows([list(row), cells])
    report, chats = sent(file)
    assert chats == [WHOLE]
    assert [one.score for one in report.observations["fruit/all"]] == [1]


@pytest.mark.parametrize("seed", range(20))
def test_each_picture_arrives_where_its_slot_is(tmp_path, seed):
    rng, names, turns, expected = random.Random(seed), [], [], []
    for _ in range(rng.randint(1, 3)):
        parts = [rng.choice([None, f"word{k}"]) for k in range(rng.randint(1, 4))] + ["?"]
        turns += [user("".join(part or "<image>" for part in parts)), assistant("apple")]
        for part in parts:
            names += [] if part else [f"{len(names)}.png"]
            expected.append(part or str(colour(names[-1])))
        expected.append("apple")
    write_pictures(tmp_path, *names)
    _, (chat,) = sent(write_jsonl(tmp_path / "fruit.jsonl", [{"messages": turns, "images": names}]))
    assert "".join(str(part) for _, parts in chat for part in parts) == "".join(expected[:-1])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (
            {"messages": [user("<image><image>Hm?"), FIRST], "images": ["a.png"]},
            "slot for image 2, and the row lacks",
        ),
        ({"messages": [user("<image>Hm?"), FIRST], "images": ["a.png", "b.png"]}, "no slot for 1 of"),
        ({"messages": [user("Hm?")]}, "'answer' is empty"),
        ({"messages": [{"role": "narrator", "content": "Hm?"}, FIRST]}, "the role 'narrator'"),
        (
            {"messages": [user([{"type": "input_audio", "input_audio": {}}]), FIRST]},
            "type 'audio', which is not read",
        ),
        ({"messages": [user("<audio>Hm?"), FIRST], "audios": ["a.wav"]}, "has sound"),
        ({"messages": [user([shown("https://example.org/a.png")]), FIRST]}, "is a URL"),
        ({"messages": [user([shown("data:image/png;base64,@@")]), FIRST]}, "base64 is damaged"),
        ({"messages": [user("Hm?"), SYSTEM, FIRST]}, "must be the first"),
        ({"messages": '[{"role": "user"'}, "is not valid"),
        (
            {"messages": [user("Hm?"), assistant(None, tool_calls=[{"function": {"name": "look"}}])]},
            'scorer = "tool"',
        ),
        ({"question": "Hm?", "answer": "apple", "photo": "a.png"}, "'photo' names a picture"),
        ({"question": "Hm?", "answer": "apple", "image": ""}, "'image' is empty"),
    ],
)
def test_a_row_that_cannot_be_sent_whole_is_refused_by_its_number(tmp_path, row, cause):
    write_pictures(tmp_path, "a.png", "b.png")
    write_jsonl(tmp_path / "fruit.jsonl", [{"messages": [user("What?"), FIRST]}, row])
    with pytest.raises(TrustError, match=r"fruit\.jsonl, row 2: ") as raised:
        sent(tmp_path / "fruit.jsonl")
    assert cause in str(raised.value)


def test_columns_that_only_share_a_name_with_a_layouts_stay_attributes(tmp_path):
    write_pictures(tmp_path, "a.png")
    more = {"history": ["old"], "tools": "hammer", "video": "clip.mp4", "input": "{camera}", "target": "shop"}
    row = {"image": "a.png", "question": "What?", "answer": "apple", **more}
    _, [[(_, parts)]] = sent(write_jsonl(tmp_path / "fruit.jsonl", [row]))
    assert parts[0] == colour("a.png")
    assert parts[1].startswith("What?\nAnswer")


def test_text_alone_is_gated_without_the_checks_on_pictures(tmp_path):
    rows = [{"question": f"Which number follows {k}?", "answer": k + 1} for k in range(60)]

    def model(image, prompt):
        assert image is None
        return str(int("".join(filter(str.isdigit, prompt.partition("?")[0][-3:]))) + 1), 0.99

    report = evaluate(
        model, data_root=write_jsonl(tmp_path / "sums.jsonl", rows), only=["sums", "prompt-perturb/typo"]
    )
    assert [(gate.id, gate.verdict, gate.clusters) for gate in report.gates] == [
        ("sums/all", "pass", 60),
        ("prompt-perturb/typo", "pass", 60),
    ]


def test_examples_come_first_and_keep_their_pictures_in_the_control(tmp_path):
    write_pictures(tmp_path, "shot.png", "a.png", "b.png")
    write_jsonl(tmp_path / "shots.jsonl", [{"image": "shot.png", "answer": "pear"}])
    write_jsonl(tmp_path / "fruit.jsonl", [{"image": name, "answer": name} for name in ("a.png", "b.png")])
    tasks, seen = {"fruit": {"prompt": "Which?", "examples": "shots.jsonl"}}, set()

    def model(messages):
        first, answer, last = (turn["content"][0] for turn in messages)
        seen.add((first["image"].getpixel((0, 0)), answer["text"], last["image"].getpixel((0, 0))))
        return "apple"

    evaluate(model, data_root=tmp_path, tasks=tasks, only=["fruit", "prompt-perturb/rephrase"])
    assert seen == {(colour("shot.png"), "pear", colour(name)) for name in ("a.png", "b.png")}
    write_jsonl(tmp_path / "shots.jsonl", [{"image": "b.png", "answer": "pear"}])
    with pytest.raises(TrustError, match="would give its answer away"):
        evaluate(model, data_root=tmp_path, tasks=tasks, only="fruit")


GREYS = (0, 120, 240)


def write_pdf(path, greys=GREYS):
    canvas = Canvas(str(path), pagesize=(72, 36))
    for grey in greys:
        canvas.setFillGray(grey / 255)
        canvas.rect(0, 0, 72, 36, stroke=0, fill=1)
        canvas.showPage()
    canvas.save()


def write_tiff(path):
    first, *others = (Image.new("L", (40 + grey, 40), grey) for grey in GREYS)
    first.save(path, save_all=True, append_images=others)


def write_video(path, frames=16, rate=8):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), rate, (32, 32))
    for k in range(frames):
        video.write(np.full((32, 32, 3), 15 * k % 256, np.uint8))
    video.release()


@pytest.mark.parametrize(
    ("name", "write", "greys"),
    [("a.pdf", write_pdf, GREYS), ("a.tiff", write_tiff, GREYS), ("a.mp4", write_video, range(15, 240, 30))],
)
def test_a_file_is_shown_as_its_pages_or_frames_in_its_place(tmp_path, name, write, greys):
    write(tmp_path / name)
    write_pictures(tmp_path, "b.png")
    row = {"image": [name, "b.png"], "question": "Is <image 1> like <image 2>", "answer": "apple"}
    _, [[(_, parts)]] = sent(write_jsonl(tmp_path / "fruit.jsonl", [row]))
    assert (parts[0], *parts[-3:-1]) == ("Is ", " like ", colour("b.png"))
    assert [pixel[1] for pixel in parts[1:-3]] == pytest.approx(list(greys), abs=6)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.pdf", lambda path: write_pdf(path, range(51)), "has 51 pages, and the limit is 50"),
        ("a.pdf", lambda path: path.write_text("%PDF-1.4 cut off"), "cannot be read"),
        ("a.mp4", lambda path: write_video(path, 602, 1), "lasts 602 s, and the limit is 600"),
        ("a.mp4", lambda path: path.write_text("#EXTM3U\nother.ts\n"), "it is no MP4"),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(TrustError, match=f"row 1: .*{cause}"):
        sent(write_jsonl(tmp_path / "fruit.jsonl", [{"image": name, "question": "Hm?", "answer": "apple"}]))


@pytest.fixture
def fruit_set():
    import datasets

    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["pear", "apple"]))
    rows = {"image": list(map(embedded, range(6))), "label": [1, 0] * 3}
    return datasets.Dataset.from_dict(rows, features)


@pytest.mark.parametrize("layout", ["saved", "splits", "hub", "beside others"])
def test_a_saved_data_set_runs_with_its_class_names(tmp_path, fruit_set, layout):
    import datasets

    if layout == "saved":
        fruit_set.save_to_disk(tmp_path / "set", num_shards=2)
    elif layout == "splits":
        datasets.DatasetDict(train=fruit_set.select([0]), test=fruit_set).save_to_disk(tmp_path / "set")
    else:
        for k in range(2):
            name = "data/test" if layout == "hub" else "fruit"
            fruit_set.shard(2, k).to_parquet(tmp_path / f"set/{name}-0000{k}-of-00002.parquet")
    report, chats = sent(tmp_path / "set", tasks={"fruit": {"prompt": "Which?"}})
    assert {chat[0][1][0] for chat in chats} == set(map(colour, range(6)))
    assert sorted(one.expected for one in report.observations["fruit/all"]) == ["apple"] * 3 + ["pear"] * 3


def test_a_saved_data_set_serves_a_classifier(tmp_path, fruit_set):
    fruit_set.save_to_disk(tmp_path / "set")
    report = evaluate(lambda image: [0.1, 0.9], data_root=tmp_path / "set", task="classification")
    assert {one.answer for one in report.observations["classification/ACCURACY"]} == {"apple"}


def test_a_missing_shard_is_an_error(tmp_path):
    row = {"image": embedded(0), "question": "Hm?", "answer": "apple"}
    write_parquet(tmp_path / "fruit-00000-of-00002.parquet", [row])
    with pytest.raises(TrustError, match="it has 1 of 2 shards"):
        sent(tmp_path, tasks={"fruit": {}})


@pytest.mark.parametrize(
    ("name", "rows", "pictures"),
    [
        ("llamafactory/mllm_demo.json", 6, 8),
        ("inspect/video.jsonl", 1, 8),
        ("pdf/samples.json", 5, 5 * 27),
        ("evalscope/custom_eval/multimodal/mcq/example.jsonl", 3, 6),
        ("evalscope/custom_eval/multimodal/mcq/example.tsv", 3, 6),
        ("evalscope/custom_eval/multimodal/mcq/example_video.jsonl", 1, None),
        ("evalscope/custom_eval/multimodal/vqa/example_openai.jsonl", 5, 5),
        ("evalscope/custom_eval/multimodal/vqa/example_openai.tsv", 5, 5),
        ("evalscope/custom_eval/multimodal/vqa/example_placeholder.jsonl", 5, None),
        ("evalscope/custom_eval/multimodal/vqa/example_video.jsonl", 1, None),
    ],
)
def test_other_tools_own_files_run_unconverted(samples, name, rows, pictures):
    _, chats = sent(samples / "chat_formats" / name)
    counts = [sum(isinstance(part, tuple) for _, parts in chat for part in parts) for chat in chats]
    assert len(counts) == rows
    assert all(counts)
    assert sum(counts) == pictures or pictures is None


def test_shards_may_be_numbered_from_one(tmp_path):
    for k in (1, 2):
        row = {"image": embedded(k), "question": "Hm?", "answer": "apple"}
        write_parquet(tmp_path / f"fruit-0000{k}-of-00002.parquet", [row])
    assert len(sent(tmp_path, tasks={"fruit": {}}, only="fruit")[0].observations["fruit/all"]) == 2


def test_an_answer_of_zero_overrules_the_last_turn(tmp_path):
    write_jsonl(tmp_path / "count.jsonl", [{"messages": [user("How many?"), assistant("3")], "answer": 0}])
    report, _ = sent(tmp_path, reply="3", tasks={"count": {}})
    assert [gate.value for gate in report.gates if gate.id == "count/all"] == [0]


def test_a_query_with_no_history_still_sends_its_system_prompt(tmp_path):
    write_pictures(tmp_path, "a.png")
    row = {"system": "Be brief.", "query": "<image>What?", "response": "apple", "images": ["a.png"]}
    assert sent(write_jsonl(tmp_path / "fruit.jsonl", [row]))[1] == [WHOLE[:2]]


def test_a_chat_beside_a_question_is_not_passed_over(tmp_path):
    write_pictures(tmp_path, "a.png")
    row = {"image": "a.png", "question": "What?", "answer": "apple", "messages": [SYSTEM, user("Which?")]}
    with pytest.raises(TrustError, match="both a 'question' and a chat in 'messages'"):
        sent(write_jsonl(tmp_path / "fruit.jsonl", [row]))
