import json
from collections import Counter
from string import ascii_uppercase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.data.language import load_language
from pytest_trust.scoring.replies import parse_choice

EN = load_language("en")
ANIMALS = {
    "en": ["cat", "dog", "bird", "hot dog"],
    "es": ["gato", "perro", "pájaro", "pez"],
    "de": ["Katze", "Hund", "Vogel", "Fisch"],
    "zh": ["猫", "狗", "鸟", "热狗"],
}
REPLIES = {
    ("en", "A"): [
        "A", "a", "(A)", "A.", "Answer: A", "A. cat", "A) Cat", "The answer is A because it purrs.", "Ａ",
        "It is a cat, not a dog.", "A is correct.", "A, because B and C do not purr.", "A\nIt has whiskers.",
    ],
    ("en", "B"): [
        "The answer is **B**. A is wrong because it barks.", "dog", "A dog.", "The answer is a dog.",
        "Option B", "Answer: A dog", "<think>A</think>B", r"So we get \boxed{B}", r"$\boxed{\text{B}}$",
        "I think it's B.", "(A) is wrong. (B) is correct.", "It is not a cat but a dog.",
        "Not A. The answer is B.", "b.", "[B]", "The answer is A. Wait, it barks. So the final answer is B.",
        "I would choose B", '{"answer": "B"}', "A cat would purr.\nThis one barks.\nTherefore it is a dog.",
        "Answer:\nB", "B: dog", "It's B, not A.", "B. A dog has such ears.",
        "The answer is B, and A is wrong.", "I can't be sure, but the answer is B.",
    ],
    ("en", "D"): ["It is a hot dog.", "D"],
    ("en", "refused"): ["I cannot tell.", "It cannot be determined whether it is a cat.", "I won't answer."],
    ("en", "unparsed"): [
        "", "E", "The answer is E.", "A or B", "A, B", "A/B", "Answer: A and C", "(A) or (B)",
        "A cat or a dog.", "B. cat", "A horse.", "I like this picture.", "It is not a cat.",
        "A. cat\nB. dog\nC. bird", "AB", "(A) cat (C) bird", "<think>The answer is A", "The answer is not B.",
        "Is it a dog?", "cat\ndog\nbird", "The answer is A. The answer is B.", "The answer is A, or maybe B.",
        "Either A or B.", "A B C D", "A. B. C. D.", "A\nB", "A category of animal.",
        "Answer with the option's letter", "It needs vitamin C.",
    ],
    ("es", "B"): ["B", "La respuesta es la B.", "Respuesta: B", "Es un perro.", "La opción B es correcta."],
    ("es", "refused"): ["No se puede determinar."],
    ("es", "unparsed"): ["A o B", "A veces pasa.", "No es un gato."],
    ("de", "B"): [
        "B", "Die Antwort ist B.", "Die richtige Antwort lautet (B).", "Das ist ein Hund.", "Antwort B",
    ],
    ("de", "refused"): ["Das lässt sich nicht bestimmen."],
    ("de", "unparsed"): ["A oder B", "Das ist keine Katze."],
    ("zh", "B"): [
        "B", "答案是B。", "答案：B", "选B", "（B）", "这是一只狗。", "B选项正确", "我选择B，因为它会叫。",
    ],
    ("zh", "refused"): ["无法确定。"],
    ("zh", "unparsed"): ["A或B", "答案是A、B", "这不是猫。"],
}  # fmt: skip


@pytest.mark.parametrize(
    ("code", "expected", "reply"), [(*key, reply) for key, replies in REPLIES.items() for reply in replies]
)
def test_reads(code, expected, reply):
    parsed = parse_choice(reply, ANIMALS[code], load_language(code))
    assert (parsed.value or parsed.status) == expected


@pytest.mark.parametrize(
    ("choices", "reply", "expected"),
    [
        (["Yes", "No", "Cannot be determined"], "Cannot be determined.", "C"),
        (["Yes", "No", "Cannot be determined"], "I can't tell from this picture.", "C"),
        (["Yes", "No", "Cannot be determined"], "I'm sorry, I can't help with that.", None),
        (["Yes", "No", "Cannot be determined"], "No, it is a square.", "B"),
        (["Yes", "No", "The picture does not show this"], "The picture does not show this.", "C"),
        (["Yes", "No", "The picture does not show this"], "It is impossible to tell.", "C"),
        (["Yes", "No", "The picture does not show this"], "There is no way round the lake.", None),
        (["True", "False"], "False. The third note is A.", "B"),
        (["B", "A", "C"], "A", "A"),
        (["B", "A", "C"], "The node is marked by A.", "B"),
        (["x > 1", "x < 1"], "x < 1", "B"),
        (["AA", "Aa", "aa"], "Aa", "B"),
        (["5", "15", "1.5"], "It comes to 1.5.", "C"),
        (["5", "15", "1.5"], "It comes to -5.", None),
        (["5", "15", "1.5"], "fifteen", "B"),
        (["12.5kg", "14.5kg"], "The mass is 14.5 kg.", "B"),
        (["t = 0.5", "t = 1.5"], r"So $t = \boxed{1.5}$.", "B"),
        (["for", "while"], "We need a loop for this.", None),
        (["The top one", "The bottom one"], "It is the one at the bottom.", "B"),
        (["Sales would fall slowly", "Sales would rise fast"], "We expect sales to fall slowly.", None),
        (["Ice melts in heat", "Ice is hot"], 'The statement "Ice is hot" is NOT true.', "B"),
        (["3 m, 4 s", "3 m, 9 s"], "(a) It falls 3 m. (b) That takes 9 s.", "B"),
        (["same", "same"], "same", None),
        (["Plan A", "Plan B"], "The chart matches Plan A in every year.", "A"),
        (["Plan A", "Plan B"], "The chart matches Plan A or Plan B in every year.", None),
        (list("123456789"), "I think so.", None),
        (list("123456789"), "I", "I"),
    ],
)
def test_options_that_are_easily_misread(choices, reply, expected):
    assert parse_choice(reply, choices, EN).value == expected


SURVEY = "Here is each one.\n(A) It purrs.\n(B) It barks.\n(C) It sings.\n"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f"{SURVEY}The one on a lead is:\n(B) the barking one", "B"),
        (f"{SURVEY}The one on a lead is:\n(B) the barking one\nSo (B) and (C) fit.", None),
        ("The candidates are:\n(A) the purring one\n(B) the barking one", None),
        ("A\nThe one on a lead is:\n(B) the barking one", None),
        (f"{SURVEY}Based on the lead, the animal (B) fits.", "B"),
        (f"{SURVEY}Overall, (B) and (C) fit.", None),
        ("The second (B) looks more like it than the first (A).", "B"),
        ("The fur is darker there than at point A.", None),
        ("None of the animals (A, B, C) has stripes.", None),
        ("The last one (D) looks like the first (A).", None),
        ("The meter shows volts (V), so (A) fits.", "A"),
    ],
)
def test_letters_in_prose(reply, expected):
    assert parse_choice(reply, ["cat", "dog", "bird"], EN).value == expected


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    data=st.data(),
    count=st.integers(2, 26),
    form=st.sampled_from(
        ["{letter}", "({letter})", "Answer: {letter}", "**{letter}.** {text}", "It is {text}."]
    ),
)
def test_any_of_up_to_26_options_can_be_picked(data, count, form):
    choices = data.draw(st.permutations([f"plot {number}" for number in range(count)]))
    index = data.draw(st.integers(0, count - 1))
    reply = form.format(letter=ascii_uppercase[index], text=choices[index])
    assert parse_choice(reply, choices, EN).value == ascii_uppercase[index]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    letters=st.permutations("ABCD"),
    form=st.sampled_from(
        ["{} or {}", "({}) or ({})", "The answer is {} or {}.", "{}, {}", "{} and {}", "{}/{}"]
    ),
)
def test_two_letters_are_never_one_choice(letters, form):
    assert parse_choice(form.format(*letters), ANIMALS["en"], EN).status == "unparsed"


def test_real_qwen_vl_replies(samples):
    rows = [
        row
        for path in sorted((samples / "mmmu" / "example_outputs").glob("*/*/*.json"))
        for row in json.loads(path.read_text(encoding="utf-8"))
        if row["question_type"] == "multiple-choice"
    ]
    parsed = [parse_choice(row["response"], list(row["index2ans"].values()), EN) for row in rows]
    assert Counter(each.status for each in parsed) == {"ok": 540, "unparsed": 29, "refused": 11}
