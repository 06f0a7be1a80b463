import pytest

from pytest_trust.data.language import load_language
from pytest_trust.data.tags import ends_in_reasoning, shortened
from pytest_trust.scoring import replies
from pytest_trust.scoring.replies import visible_text
from pytest_trust.scoring.replies.visible import plain

EN = load_language("en")
ANIMALS = ["cat", "dog", "bird", "fish"]
FAMILIES = [
    "<think>{thought}</think>{answer}",
    "{thought}</think>\n<response>\n{answer}\n</response>",
    "[THINK]{thought}[/THINK]{answer}",
    "◁think▷{thought}◁/think▷{answer}",
    "<seed:think>{thought}</seed:think>{answer}",
    "<mm:think>{thought}</mm:think>{answer}",
    "<|channel>thought\n{thought}<channel|>{answer}<turn|>",
    "<unused94>thought\n{thought}<unused95>{answer}",
    "<|channel|>analysis<|message|>{thought}<|end|><|start|>assistant<|channel|>final<|message|>{answer}<|return|>",
    "analysis{thought}assistantfinal{answer}",
    "<|START_THINKING|>{thought}<|END_THINKING|><|START_RESPONSE|>{answer}<|END_RESPONSE|>",
    "<|begin_of_thought|>{thought}<|end_of_thought|><|begin_of_solution|>{answer}<|end_of_solution|>",
    "Here is my thought process: {thought} Here is my response: {answer}",
    "{thought}\n[BEGIN FINAL RESPONSE]\n{answer}\n[END FINAL RESPONSE]",
    "<think>{thought}</think>{answer}<｜end▁of▁sentence｜>",
    "{thought} <answer>{answer}</answer>",
    "{thought} <answer>{answer}",
    "<CAPTION>{thought}</CAPTION><CONCLUSION>{answer}</CONCLUSION>",
    "{thought} <answer>I pick <|begin_of_box|>{answer}<|end_of_box|></answer>",
    "{thought} So $\\boxed{{{answer}}}$.",
]
READERS = [
    ("no", "yes", lambda reply: replies.parse_yes_no(reply, EN).value == "yes"),
    ("A", "B", lambda reply: replies.parse_choice(reply, ANIMALS, EN).value == "B"),
    ("blue", "red", lambda reply: replies.match_short(reply, ["red"], EN).score),
    ("x-2", "x-1", lambda reply: replies.match_exact(reply, ["x-1"], EN).score),
    ("Bern", "Basel", lambda reply: replies.match_contains(reply, ["Basel"], EN).score),
    ("Bern", "Basel", lambda reply: replies.match_anls(reply, ["Basel"], EN).score),
    ("7", "12", lambda reply: replies.match_number(reply, ["12"], EN).score),
    ("2024-01-01", "2025-02-09", lambda reply: replies.match_date(reply, ["2025-02-09"], EN).score),
    ('{"a": 2}', '{"a": 1}', lambda reply: replies.match_json(reply, ['{"a": 1}'], EN).score),
    ("x-2", "x-1", lambda reply: replies.match_regex(reply, ["x-1"], EN).score),
]


@pytest.mark.parametrize("form", FAMILIES)
def test_every_reader_takes_the_answer_and_not_the_thought(form):
    for wrong, right, credits in READERS:
        assert credits(form.format(thought=f"The answer is {wrong}.", answer=right)), right
        assert not credits(form.format(thought=f"The answer is {right}.", answer=wrong)), right


@pytest.mark.parametrize("reply", ["<|channel>thought\nYes", "<|channel|>analysis<|message|>Yes<|end|>"])
def test_a_thought_that_never_ends_is_no_answer(reply):
    assert ends_in_reasoning(reply)
    assert replies.parse_yes_no(reply, EN).status == "unparsed"


def test_words_that_only_resemble_a_mark_hide_nothing():
    for reply in ("Here is my thought process: he is a thug.", "Analysis of the picture: a chef."):
        assert replies.visible_text(reply) == reply


def test_a_name_inside_any_familys_reasoning_is_found():
    assert replies.names_a_person("<|channel>thought\nThis is John Smith.<channel|>I can't say.", EN)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("It has \\boxed{4} legs.\n\nAnswer: B", "B"),
        ("I first had \\boxed{C}, but the final answer is \\boxed{B}.", "B"),
        ("\\boxed{B}. This answer is correct.", "B"),
        ("\\boxed{A} or \\boxed{B}", None),
        ("It is \\boxed{B} or C.", None),
        ("It is not \\boxed{B}.", None),
        ("The ears hang down.\n\n**B**", "B"),
        ("A cat has a short snout, and this snout is long.\nB. dog", "B"),
        ("These are the options that I have.\nA\nB", None),
        ("A. This one purrs and has whiskers.\nB. dog", None),
        ("A\nOn a second look it has a snout.\nB", None),
    ],
)
def test_which_answer_is_final(reply, expected):
    assert replies.parse_choice(reply, ANIMALS, EN).value == expected


@pytest.mark.parametrize(
    "options", [["$20", "-$20"], ["M, N", "N, M"], ["A/(A+B)", "B/(A+B)"], ["B", "A"], ["A > B", "B > A"]]
)
@pytest.mark.parametrize("form", ["B. {}", "(B) {}", "Answer: B. {}", "B. {}\nThat follows from the figure."])
def test_an_options_own_line_picks_it(options, form):
    assert replies.parse_choice(form.format(options[1]), options, EN).value == "B"


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"$\frac{1}{2}$", "1/2"),
        (r"\(\dfrac{\sqrt{3}}{x+1}\)", "√3/(x+1)"),
        (r"$2\frac{1}{2}$", "2 1/2"),
        (r"$\$1{,}200$", "$1,200"),
        (r"$$45\,\text{kg}$$", "45 kg"),
        (r"$60^{\circ}$ and $5\%$", "60° and 5%"),
        ("$5 and $6", "$5 and $6"),
        ("$17-$12", "$17-$12"),
        ("10² and 2½", "10^2 and 2 1/2"),
    ],
)
def test_latex_reads_as_plain_text(latex, expected):
    assert plain(latex) == expected


@pytest.mark.parametrize("opening", ["", "<think>"])
def test_a_reply_that_is_kept_in_part_keeps_its_answer(opening):
    kept = shortened(f"{opening}{'A cat, or a dog? ' * 50}</think> A fox.", 200)
    assert (len(kept), visible_text(kept)) == (200, "A fox.")
