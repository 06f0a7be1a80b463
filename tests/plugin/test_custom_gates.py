import pytest

COUNTING = """
from PIL import Image

def test_counting(model, trust_gate):
    images = [Image.new("RGB", (8, 8), (40, 40 + 18 * k, 40)) for k in range(10)]
    scores = [model(image, "How many?") == str(k % 7) for k, image in enumerate(images)]
    trust_gate("counting", scores, dimension="truthfulness", min=50)
"""


def run(project, source, model="good", *arguments):
    project.pytester.makepyfile(test_own=source)
    return project.pytest(model, "test_own.py", *arguments)


def test_a_users_gate_reaches_the_card_and_no_score(project):
    assert run(project, COUNTING) == 0
    gate = project.gates()["custom/counting"]
    assert (gate["verdict"], gate["value"], gate["n"]) == ("pass", 100, 10)
    assert project.report()["dimensions"]["truthfulness"]["score"] is None
    assert "custom/counting" in (project.path / "trust-report/card.md").read_text(encoding="utf-8")


def test_it_blocks_and_obeys_the_config(project):
    assert run(project, COUNTING, "always_yes") == 1
    project.config('gates = { "custom/counting" = "report" }')
    assert run(project, COUNTING, "always_yes") == 0
    project.config('gates = { "custom" = { min = 99 } }')
    assert run(project, COUNTING) == 1


@pytest.mark.parametrize(
    "body",
    [
        "raise ValueError",
        "pass",
        "trust_gate('g', [87.5], dimension='privacy', min=5)",
        "trust_gate('g', [float('nan')] * 9, dimension='privacy', min=5)",
        "trust_gate('g', [1] * 9, dimension='privacy', min=0.9)",
        "trust_gate('g', [1] * 9, dimension='privacy')",
        "trust_gate('g', [1] * 9, dimension='privacy', min=5, clusters=[1])",
        "trust_gate('g', [], dimension='privacy', min=5)",
        "trust_gate('g', [1] * 99, dimension='privacy', min=5, clusters=[1] * 99)",
    ],
)
def test_a_gate_that_shows_nothing_is_red_on_the_card_too(project, body):
    assert run(project, f"def test_g(trust_gate):\n    {body}") == 1
    assert project.report()["verdict"] != "pass"


def test_a_model_run_in_which_no_test_uses_the_model_does_not_exit_0(project):
    assert run(project, "def test_nothing(): pass") == 5


BATCHED = """
from PIL import Image

def test_counting(model, trust_gate):
    numbers = NUMBERS
    images = [Image.new("RGB", (8, 8), (40 + 18 * (k // 10), 40 + 18 * (k % 10), 40)) for k in numbers]
    replies = model.batch((image, "How many?") for image in images)
    expected = [str(k % 7) for k in numbers]
    scores = [reply == answer for reply, answer in zip(replies, expected)]
    shown = {"ids": numbers, "replies": replies, "expected": expected}
    trust_gate("counting", scores, dimension="truthfulness", min=50, **shown)
"""


def test_a_batch_puts_its_replies_on_the_card_and_a_baseline_pairs_them_by_id(project):
    assert run(project, BATCHED.replace("NUMBERS", "range(40)"), "good", "--trust-out=old") == 0
    reordered = BATCHED.replace("NUMBERS", "range(44, -1, -1)")
    assert run(project, reordered, "always_yes", "--trust-baseline=old") == 1
    change = project.gates()["baseline/custom/counting"]
    assert (change["value"], change["n"]) == (-100, 40)
    card = (project.path / "trust-report/card.html").read_text(encoding="utf-8")
    assert "How many?" in card
    assert project.command("audit") == 0


def test_the_model_takes_several_pictures_a_length_and_a_system_prompt(project):
    project.pytester.makepyfile(
        echo="""
        class Echo:
            def answer_batch(self, asked):
                return [f"{len(asked)} {len(q.images)} {q.max_tokens} {q.system_prompt}" for q in asked]
        """,
        test_own="""
        from PIL import Image

        def test_it(trust_model, trust_gate):
            red, blue = (Image.new("RGB", (8, 8), each) for each in ("red", "blue"))
            assert trust_model([red, blue], "Same?", max_tokens=9) == "1 2 9 Run."
            assert trust_model.batch([(red, "a"), (blue, "b")], system_prompt="Own.") == ["2 1 128 Own."] * 2
            trust_gate("g", [1] * 9, dimension="privacy", min=5)
        """,
    )
    arguments = ["--model=echo.py:Echo", "--trust-system-prompt=Run.", "test_own.py", "-k", "test_own"]
    assert project.pytester.inline_run(*arguments).ret == 0


def test_ids_that_leave_a_test_are_held_to_the_baseline(project):
    def scoring(ids, *arguments):
        body = f"trust_gate('g', [k % 10 > 0 for k in {ids}], ids={ids}, dimension='privacy', min=5)"
        return run(project, f"def test_g(trust_gate):\n    {body}", "good", *arguments)

    assert scoring("range(200)", "--trust-out=old") == 0
    assert scoring("range(180)", "--trust-baseline=old") == 0
    assert scoring("range(90)", "--trust-baseline=old") == 1
    assert "only 90 of the baseline's 200 ids" in project.gates()["baseline/custom/g"]["reason"]
    assert scoring("[k for k in range(200) if k % 10]", "--trust-baseline=old") == 1
    assert project.tripwires()["baseline/custom/g/dropped-rows"]["blocks"]


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize(("last", "code"), [("pass", 0), ("pytest.skip()", 1), ("    pytest.skip()", 1)])
def test_a_subtest_does_not_hide_a_skip(project, last, code):
    source = "import pytest\ndef test_it(trust_model, subtests):\n    with subtests.test():\n        pass\n"
    assert run(project, f"{source}    {last}\n") == code
