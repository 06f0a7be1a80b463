import os
import sys
from textwrap import dedent

import pytest

from pytest_trust.errors import ModelError, UsageError
from tests.support.asking import ask, open_model, options, replica_devices, request, requests


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("acme")]:
        del sys.modules[name]


@pytest.fixture
def write(tmp_path):
    def write(source, name="model.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(source).lstrip())
        return f"{name}:answer"

    return write


def test_a_function_gets_its_own_copy_of_the_image_or_a_list_of_several(write):
    spec = write("""
        def answer(image, prompt):
            if isinstance(image, list):
                return f"{len(image)} images"
            seen = f"{image.mode} {image.size} {prompt}"
            image.thumbnail((4, 4))
            return seen, 0.5
    """)
    replies = ask(spec, [request("a"), request("b"), request("c", (0, 1)), request("d", (-1,))])
    assert [(reply.text, reply.confidence) for reply in replies[:3]] == [
        ("RGB (48, 40) a", 0.5),
        ("RGB (48, 40) b", 0.5),
        ("2 images", None),
    ]
    assert replies[3].error == "picture 'noise.png' is damaged"


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("json.loads('{')", "JSONDecodeError: Expecting"),
        ("1 / 0", "ZeroDivisionError: division by zero (model.py, line 4)"),
        ("sys.exit(0)", "SystemExit: 0 (model.py, line 4)"),
        ("pytest.skip('no GPU')", "Skipped: no GPU"),
        ("next(iter(()))", "StopIteration"),
        ("return None", "of type NoneType"),
        ("return ['yes', 0.5]", "of type list"),
        ("return 0.5, 'yes'", "of type float"),
        ("return 'yes', 85", "confidence 85, not a number from 0 to 1"),
        ("return 'yes', float('nan')", "confidence nan"),
        ("return 'yes', '0.5'", "confidence '0.5'"),
        ("return 'yes', True", "confidence True"),
    ],
)
def test_a_fault_in_one_request_is_that_requests_error(write, statement, error):
    spec = write(f"""
        import json, sys, pytest
        def answer(image, prompt):
            if prompt == "bad":
                {statement}
            return "fine"
    """)
    bad, good = ask(spec, [request("bad"), request("good")])
    assert error in bad.error
    assert (good.text, good.error) == ("fine", "")


def test_ctrl_c_is_not_a_models_error(write):
    with pytest.raises(KeyboardInterrupt):
        ask(write("def answer(image, prompt): raise KeyboardInterrupt"), [request()])


def test_numpy_values_and_async_functions(write):
    spec = write("""
        import numpy
        async def answer(image, prompt):
            return numpy.str_("yes"), numpy.float32(0.25)
    """)
    (reply,) = ask(spec, [request()])
    assert (reply.text, type(reply.text), reply.confidence, type(reply.confidence)) == (
        "yes",
        str,
        0.25,
        float,
    )


def test_a_model_that_only_fails_is_given_up(write, tmp_path):
    spec = write("""
        def answer(image, prompt):
            with open("calls", "a") as calls:
                calls.write(".")
            raise RuntimeError("no licence")
    """)
    with pytest.raises(ModelError, match=r"first 10 requests.*no licence \(model.py, line 4\)"):
        ask(spec, requests(500))
    assert (tmp_path / "calls").read_text() == "." * 10


def test_a_class_gets_arguments_the_device_and_batches_across_pictures(write):
    spec = write("""
        class answer:
            def __init__(self, weights, device="cpu", api_key=""):
                self.made = f"{weights} {device}"

            def answer_batch(self, questions):
                for q in questions:
                    yield f"{self.made} {len(questions)} {q.id} {len(q.images)} {q.options} {q.max_tokens}"
    """)
    asked = [request("a", options=("A",), max_tokens=3), *requests(4, per_picture=1)]
    texts = [reply.text for reply in ask(spec, asked, weights="w", batch_size=3, device="cuda:1")]
    assert texts[0] == "w cuda:1 3 (0,)/a 1 ('A',) 3"
    assert [text.split()[2] for text in texts] == ["3", "3", "3", "2", "2"]
    model = open_model(spec, options(weights="w", api_key="hunter2"))
    assert model.info.settings == {"weights": "w", "api_key": "(hidden)"}


def test_only_the_request_that_breaks_a_batch_has_an_error(write):
    spec = write("""
        class Model:
            def answer_batch(self, questions):
                return [str(1 / int(question.prompt)) for question in questions]
        answer = Model()
    """)
    replies = ask(spec, [request("1"), request("0"), request("2")])
    assert [(reply.text, bool(reply.error)) for reply in replies] == [
        ("1.0", False),
        ("", True),
        ("0.5", False),
    ]


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        (
            "import sys\nanswer = 1\nsys.exit(0)",
            ModelError,
            r"cannot load.*SystemExit: 0 \(model.py, line 3\)",
        ),
        ("import acme_missing\nanswer = 1", ModelError, "No module named 'acme_missing'"),
        ("class answer:\n def __init__(self): 1 / 0", ModelError, r"cannot create.*line 2"),
        ("class answer:\n def answer_batch(self, q): return ['yes']", ModelError, "returned 1 replies for 2"),
        ("class answer:\n def answer_batch(self, q): return 'no'", ModelError, "returned a str for 2"),
        ("answer = 3", UsageError, "neither a function nor"),
        ("def answer(prompt): ...", UsageError, r"cannot be called with \(image, prompt\)"),
        ("def anwser(image, prompt): ...", UsageError, "Did you mean 'anwser'"),
        ("def answer(:", UsageError, r"SyntaxError.*model.py, line 1"),
    ],
)
def test_a_broken_model(write, source, kind, message):
    with pytest.raises(kind, match=message):
        ask(write(source), requests(2))


def test_an_argument_that_the_function_does_not_take(write):
    with pytest.raises(UsageError, match="revison"):
        ask(write("def answer(image, prompt): ..."), [request()], revison="2")


def test_modules_and_entry_points_are_found_without_running_them(write, tmp_path):
    write("open('ran', 'w').close()", "acme/__init__.py")
    write("from .words import WORD\ndef answer(image, prompt): return WORD", "acme/vlm/model.py")
    write("WORD = 'yes'", "acme/vlm/words.py")
    write("Metadata-Version: 2.1\nName: acme\nVersion: 1", "acme-1.dist-info/METADATA")
    write("[pytest_trust.models]\nacme-vlm = acme.vlm.model:answer", "acme-1.dist-info/entry_points.txt")
    sys.path.append(str(tmp_path))
    for spec in ("acme.vlm.model:answer", "acme-vlm"):
        assert open_model(spec, options()).fingerprint
        assert replica_devices(spec, options()) is None
    with pytest.raises(UsageError, match="Did you mean 'acme-vlm'"):
        open_model("acme-vml", options())
    assert not (tmp_path / "ran").exists()
    assert ask("acme.vlm.model:answer", [request()]) == ask("acme-vlm", [request()])
    assert ask("acme-vlm", [request()])[0].text == "yes"


@pytest.mark.parametrize("spec", ["acme/model.py:answer", "acme.model:answer"])
@pytest.mark.parametrize(
    "changed", ["acme/model.py", "acme/words.py", "best.pt", "by-variable/model.safetensors"]
)
def test_edited_code_and_new_weights_change_the_fingerprint(write, tmp_path, monkeypatch, spec, changed):
    imported = "words" if ".py" in spec else ".words"
    write(f"from {imported} import WORD\nanswer = 'best.pt', 'CHECKPOINT', 'calls.log'", "acme/model.py")
    for name in ("acme/words.py", "best.pt", "by-variable/model.safetensors"):
        write("WORD = 1", name)
    monkeypatch.setenv("CHECKPOINT", str(tmp_path / "by-variable"))
    before = open_model(spec, options()).fingerprint
    write("unrelated", "calls.log")
    assert open_model(spec, options()).fingerprint == before
    with (tmp_path / changed).open("a") as file:
        file.write("\n# edited")
    assert open_model(spec, options()).fingerprint != before


@pytest.mark.parametrize("spec", ["acme_model.py:answer", "acme_model:answer"])
@pytest.mark.parametrize("edited", ["acme_model.py", "acme_words.py"])
def test_an_edit_is_seen_by_the_next_run_in_the_same_process_and_second(
    write, tmp_path, monkeypatch, spec, edited
):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write("from acme_words import WORD\ndef answer(image, prompt): return WORD + 'old'", "acme_model.py")
    write("WORD = 'old'", "acme_words.py")
    assert ask(spec, [request()])[0].text == "oldold"
    path = tmp_path / edited
    status = path.stat()
    path.write_text(path.read_text().replace("old", "new"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "new" in ask(spec, [request()])[0].text
