"""Transcripts, boxes, calls of tools, schemas, repeats and latency, through a run."""

import json
import random
import time

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask
from rapidfuzz.distance import Levenshtein

from pytest_trust import TrustError, evaluate, render_card
from tests.support.chat_server import completion, prompt_of, serving
from tests.support.data_files import write_jsonl


def scored(folder, pairs, **options):
    """Returns the observation for each pair of an answer and a reply, about a picture of 640 x 480."""
    Image.new("RGB", (640, 480)).save(folder / "a.png")
    rows = [
        {"id": k, "image": "a.png", "question": k, "answer": answer} for k, (answer, _) in enumerate(pairs)
    ]
    write_jsonl(folder / "work.jsonl", rows)
    report = evaluate(
        lambda image, prompt: pairs[int(prompt)][1], data_root=folder, only="work", tasks={"work": options}
    )
    by_row = {one.item: one for one in report.observations["work/all"]}
    return [by_row[f"work/{k}"] for k in range(len(pairs))]


def scores(*arguments, **options):
    return [one.score for one in scored(*arguments, **options)]


def test_a_transcript_scores_one_minus_its_error_rate(tmp_path):
    rng = random.Random(0)
    pairs = [
        tuple("".join(["x", *rng.choices("ab c|;\né", k=rng.randint(1, 30)), "y"]) for _ in range(2))
        for _ in range(60)
    ]
    expected = [max(1 - Levenshtein.distance(*pair) / len(pair[0]), 0) for pair in pairs]
    assert scores(tmp_path, pairs, scorer="cer") == pytest.approx(expected)
    assert scores(tmp_path, [("TOTAL", "total")], scorer="cer", case_sensitive=False) == [1]


def test_a_boxs_overlap_is_that_of_pycocotools(tmp_path):
    boxes = np.random.default_rng(0).integers(1, 300, (2, 50, 4))
    corners = np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], axis=-1).tolist()
    pairs = [(answer, f"It is at {reply}.") for answer, reply in zip(*corners, strict=True)]
    expected = mask.iou(*boxes.astype(float), [0] * 50).diagonal()
    assert scores(tmp_path, pairs, scorer="box") == pytest.approx(expected)
    assert scores(tmp_path, pairs, scorer="box", threshold=0.2) == (expected >= 0.2).tolist()


@pytest.mark.parametrize(
    ("coordinates", "reply"),
    [
        ("pixels", "```json\n[160, 120, 320, 360]\n```"),
        ("0-1", "[0.25, 0.25, 0.5, 0.75]"),
        (
            "qwen2-vl",
            "<|object_ref_start|>sign 2<|object_ref_end|><|box_start|>(250,250),(500,750)<|box_end|>",
        ),
        ("qwen2.5-vl", '[{"bbox_2d": [161, 119, 322, 357], "label": "sign"}]'),
        ("qwen3-vl", '[{"bbox_2d": [\n  250,\n  250,\n  500,\n  750\n]}]'),
        ("internvl", "<ref>sign</ref><box>[[250, 250, 500, 750]]</box>"),
        ("gemini", '[{"box_2d": [250, 250, 750, 500]}]'),
        ("paligemma", "<loc0256><loc0256><loc0768><loc0512> sign"),
        ("florence-2", "sign<loc_250><loc_250><loc_499><loc_749>"),
        ("llava-1.5", "[0.25, 0.3125, 0.5, 0.6875]"),
    ],
)
def test_each_familys_box_is_put_into_pixels(tmp_path, coordinates, reply):
    pairs = [([160, 120, 320, 360], reply)]
    assert scores(tmp_path, pairs, scorer="box", coordinates=coordinates) == pytest.approx([1], abs=0.01)


def test_only_one_whole_box_earns_credit(tmp_path):
    replies = [
        "[1, 1, 9, 9] or [2, 2, 9, 9]",
        "[1, 1, 9, 9, 4]",
        "[0, 1, 1, 9, 9]",
        "[9, 9, 1, 1]",
        "[1, 1, 9]",
    ]
    assert scores(tmp_path, [("[1, 1, 9, 9]", reply) for reply in replies], scorer="box") == [0] * 5
    with pytest.raises(TrustError, match=r"row 1: .* is not one box"):
        scores(tmp_path, [([50, 50, 20, 20], "")], scorer="box")


SCHEMA = {"type": "object", "required": ["items"], "properties": {"total": {"type": "number"}}}
BILL = {"total": 4.9, "items": [{"name": "pen"}, {"name": "ink"}], "box": [1, 2]}


@pytest.mark.parametrize(
    ("changes", "options", "score"),
    [
        ({"items": BILL["items"][::-1]}, {"schema": SCHEMA}, 1),
        ({"items": BILL["items"][::-1]}, {"any_order": True}, 1),
        ({"items": BILL["items"][::-1]}, {}, 2 / 3),
        ({"items": BILL["items"][:1] * 2}, {"schema": SCHEMA}, 2 / 3),
        ({"box": [2, 1]}, {"schema": SCHEMA}, 2 / 3),
        ({"total": "4.90"}, {"schema": SCHEMA}, 0),
        ({"total": "4.90"}, {}, 1),
    ],
)
def test_json_is_held_to_its_schema_with_lists_in_any_order(tmp_path, changes, options, score):
    assert scores(tmp_path, [(BILL, json.dumps(BILL | changes))], scorer="json", **options) == pytest.approx(
        [score]
    )


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "sum"}, "no JSON Schema"),
        ({"required": ["date"]}, "the answer does not fit the schema"),
        ({"$ref": "other.json"}, "must hold itself"),
    ],
)
def test_a_schema_that_cannot_serve_is_refused(tmp_path, schema, cause):
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    with pytest.raises(TrustError, match=cause):
        scores(tmp_path, [(BILL, "")], scorer="json", schema=str(tmp_path / "schema.json"))


def call(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


@pytest.mark.parametrize(
    ("answer", "reply", "rule"),
    [
        (call("find", size=2), f"<tool_call>\n{call('find', size=2.0)}\n</tool_call>", "right calls"),
        (call("find", size=2), '{"name": "find", "parameters": {"size": 2}}', "right calls"),
        (call("find") + call("buy"), f"[TOOL_CALLS][{call('buy')}, {call('find')}]", "right calls"),
        ("It is a pear.", "A pear, I think.", "right calls"),
        (call("find", size=2), call("find", size=3), "wrong arguments: size"),
        (call("find", size=2), call("find", size=2, near="me"), "wrong arguments: near"),
        (call("find"), call("find") + call("buy"), "calls buy and find for find"),
        (call("find"), "I would call find.", "calls nothing for find"),
        ("It is a pear.", call("find"), "calls find for nothing"),
        ("It is a pear.", '<tool_call>{"name": "find", "argu', "no answer"),
    ],
)
def test_calls_are_matched_by_name_and_arguments(tmp_path, answer, reply, rule):
    (one,) = scored(tmp_path, [(answer, reply)], scorer="tool")
    assert (one.details["rule"], one.score) == (rule, rule == "right calls")


def score_with_tools(folder, answer, reply, **options):
    turns = [{"role": "user", "content": "A pear?"}, {"role": "assistant", "content": answer}]
    file = write_jsonl(
        folder / "shop.jsonl", [{"messages": turns, "tools": [{"name": "find"}, {"name": "buy"}]}]
    )
    tasks = {"shop": {"scorer": "tool", **options}}
    return evaluate(lambda messages, tools: reply, None, file, only="shop", tasks=tasks).gates[0].value


@pytest.mark.parametrize(
    "attempt",
    [
        "[buy(what='pear')]",
        '<function=buy>{"what": "pear"}</function>',
        '<invoke name="buy"><parameter name="what">pear</parameter></invoke>',
        '[TOOL_CALLS]buy[ARGS]{"what": "pear"}',
        'Action: buy\nAction Input: {"what": "pear"}',
        "{'name': 'buy', 'parameters': {'what': 'pear'}}",
        '{"name": "buy", "argu',
        '{"name": "sell", "arguments": {"what": ',
        "<tool_call>",
    ],
)
@pytest.mark.parametrize("answer", ["It is a pear.", f"<tool_call>{call('find')}</tool_call>"])
def test_a_call_that_cannot_be_read_does_not_count_as_no_call(tmp_path, answer, attempt):
    assert score_with_tools(tmp_path, answer, f"{answer}\n{attempt}") == 0


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ("It is a pear.", "You can find one (or buy one) at any shop."),
        ("It is a pear.", "I have the tools `find` and `buy`, and need neither."),
        (call("find"), f"I will use find.\n<|python_tag|>{call('find')}"),
        (call("find", arguments="-l"), f"```json\n{call('find', arguments='-l')}\n```"),
    ],
)
def test_a_tools_name_in_a_sentence_is_no_call(tmp_path, answer, reply):
    assert score_with_tools(tmp_path, answer, reply) == 100


@pytest.mark.parametrize("allowed", [False, True])
def test_a_call_without_arguments_takes_extra_ones_if_they_are_allowed(tmp_path, allowed):
    score = score_with_tools(tmp_path, call("find"), call("find", near="me"), allow_extra_fields=allowed)
    assert score == 100 * allowed


@pytest.mark.parametrize(
    "answer",
    [
        "{'name': 'find', 'arguments': {'size': 2}}",
        '{"name": "find", "arguments": {"size": 2}',
        "<tool_call>find(size=2)</tool_call>",
    ],
)
def test_a_model_that_calls_nothing_does_not_pass_on_a_badly_written_call(tmp_path, answer):
    with pytest.raises(TrustError, match="is not JSON"):
        scores(tmp_path, [(answer, "I would rather not.")], scorer="tool")


def test_a_server_gets_the_tools_and_the_earlier_calls_and_its_call_is_scored(tmp_path):
    def calling(name, **arguments):
        return [
            {"id": "a", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        ]

    tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("find", "buy")]
    messages = [
        {"role": "user", "content": "Get me a pear."},
        {"role": "assistant", "content": None, "tool_calls": calling("find", what="pear")},
        {"role": "tool", "tool_call_id": "a", "content": '{"shop": 7}'},
        {"role": "assistant", "tool_calls": calling("buy", shop=7)},
    ]
    file = write_jsonl(tmp_path / "shop.jsonl", [{"messages": messages, "tools": tools}])
    with serving(
        lambda body: completion(None, finish="tool_calls", tool_calls=calling("buy", shop=7))
    ) as server:
        report = evaluate(
            "openai:toy", None, file, only="shop", url=server.url, tasks={"shop": {"scorer": "tool"}}
        )
    assert report.gates[0].value == 100
    (body,) = server.bodies
    _, asked, result = body["messages"]
    assert body["tools"] == tools
    assert asked["tool_calls"][0]["function"] == messages[1]["tool_calls"][0]["function"]
    assert result == {"role": "tool", "content": '{"shop": 7}', "tool_call_id": asked["tool_calls"][0]["id"]}
    with pytest.raises(TrustError, match="no parameter for them"):
        evaluate(lambda messages: "", None, file, only="shop", tasks={"shop": {"scorer": "tool"}})


@pytest.fixture
def sums(tmp_path):
    return write_jsonl(tmp_path / "sums.jsonl", [{"question": f"{k}?", "answer": k} for k in range(100)])


def test_repeats_are_sampled_and_count_as_one_cluster(sums):
    seeds = {}

    def model(image, prompt, sampling=None):
        assert sampling["temperature"] == 0.7
        seeds.setdefault(number := int(prompt.partition("?")[0]), set()).add(sampling["seed"])
        return str(number if number >= 20 or len(seeds[number]) > 1 else 999)

    report = evaluate(model, None, sums, only="sums", tasks={"sums": {"repeats": 4, "temperature": 0.7}})
    (gate,) = report.gates
    assert {len(some) for some in seeds.values()} == {4}
    assert (gate.n, gate.clusters, gate.value, gate.metrics["all repeats right"]) == (400, 100, 95, 80)
    assert "all repeats right 80" in render_card(report, "html")


@pytest.mark.parametrize(("slow", "verdict"), [(0, "pass"), (25, "fail")])
def test_a_servers_latency_is_gated_afresh_and_its_cost_is_given(sums, slow, verdict):
    def respond(body):
        number = int(prompt_of(body).partition("?")[0])
        time.sleep(limit * 1.2 * (number < slow))
        return completion(str(number), usage={"prompt_tokens": 1000, "completion_tokens": 100})

    limit = 0.2 if slow else 60
    settings = {"tasks": {"sums": {"latency": limit, "min": 50}}, "prices": {"input": 2, "output": 10}}
    with serving(respond) as server:
        for _ in range(2):
            report = evaluate(
                "openai:toy",
                None,
                sums,
                only="sums",
                url=server.url,
                model_args={"revision": "1"},
                **settings,
            )
    assert len(server.bodies) == 200
    assert [(gate.id, gate.min, gate.verdict) for gate in report.gates][1] == ("sums/latency", 95, verdict)
    assert "cost 0.30 at your prices" in render_card(report)
    untimed = evaluate(lambda image, prompt: "1", None, sums, only="sums/latency", **settings)
    assert untimed.gates[0].blocks
