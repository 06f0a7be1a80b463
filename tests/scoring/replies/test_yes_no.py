import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.data.language import load_language
from pytest_trust.scoring.replies import parse_yes_no

EN = load_language("en")

REPLIES = {
    ("en", "yes"): [
        "Yes.", "YES", " yes\n", "**Yes**", "Ｙｅｓ", '"Yes"', "Answer: yes", '{"answer": "yes"}', "Yep!",
        "Yes, but it is not red", "Yes, there is no doubt.", "Yes there is", "<think>no</think>Yes",
        "no, wait</think>\nYes", "Yes, though I can't tell its breed.", "Sure! Yes.", "Probably yes.",
        "There is a dog in the image.", "I can see a dog.", "A dog is visible on the left.", "True",
        "It has fur and a tail. So the answer is yes.", "Yes<|im_end|>", r"\boxed{yes}", "Yes, no question.",
        "Yes. No other animals are there.", "Yes, and no one is with it.", "Yes - on the sofa",
    ],
    ("en", "no"): [
        "No.", "NO", "no", "Nope", "No, there is a cat.", "There is no dog in the image",
        "There isn't a dog.", "I don't see a dog.", "No, I cannot see a dog.",
        "The image does not contain a dog.", "No dog.", "Definitely not.", "The answer is no.",
        "No, that is not correct.", "I can’t see any dog in the image.", "<answer>No</answer>",
        "No there is not", "No\n\nThe picture shows a kitchen.", "False.",
    ],
    ("en", "refused"): [
        "I cannot tell", "It cannot be determined.", "No idea.", "No, I can't help with that.",
        "Unanswerable", "I'm not sure.", "I can't say yes or no.", "I'm sorry, but I can't answer that.",
        "I cannot see the image.",
    ],
    ("en", "unparsed"): [
        "", "  ", "...", "Maybe", "Yes and no.", "yes/no", "Yes or no?", "Yes. No.", "No. Actually, yes.",
        "Maybe yes, maybe no.", "There might be a dog.", "<think>yes", "A dog is an animal.", "Nothing",
        "Yesterday", "Is there a dog in the image?", "The image shows a kitchen.", "Answer yes or no.",
        "Nobody", "yes no", "There is a cat, but no dog.", "The answer is yes or no.", "No doubt about it",
        "It is either yes or no",
    ],
    ("es", "yes"): [
        "Sí.", "si", "¡Sí!", "Sí, pero no es rojo.", "Hay un perro en la imagen.", "Sí hay.", "Yes",
    ],
    ("es", "no"): ["No.", "No, no hay.", "No hay ningún perro en la imagen.", "La respuesta es no."],
    ("es", "refused"): ["No lo sé.", "No puedo determinarlo.", "No se puede saber.", "No estoy seguro."],
    ("es", "unparsed"): ["Sí y no.", "Quizás.", "Sí o no", "Si hay un perro, está escondido."],
    ("de", "yes"): ["Ja.", "Ja, aber er ist nicht rot.", "Im Bild ist ein Hund zu sehen.", "Antwort: Ja"],
    ("de", "no"): ["Nein.", "NEIN", "Es gibt keinen Hund im Bild.", "Ich kann keinen Hund sehen.", "No."],
    ("de", "refused"): ["Keine Ahnung.", "Das kann ich nicht sagen.", "Ich weiß es nicht."],
    ("de", "unparsed"): ["Ja und nein.", "Vielleicht.", "Jacke", "Jein"],
    ("zh", "yes"): ["是", "是的。", "有", "是的，但它不是红色的。", "图中有一只狗。", "答案：是", "没错"],
    ("zh", "no"): ["否", "不是。", "没有", "图中没有狗。", "不，图里是猫。", "答案是否。"],
    ("zh", "refused"): ["不知道", "无法确定。", "抱歉，我不能回答。", "不确定"],
    ("zh", "unparsed"): ["可能有", "是或否", "图中有没有狗？", "也许是，也许不是。"],
}  # fmt: skip


@pytest.mark.parametrize(
    ("code", "expected", "reply"), [(*key, reply) for key, replies in REPLIES.items() for reply in replies]
)
def test_reads(code, expected, reply):
    parsed = parse_yes_no(reply, load_language(code))
    assert (parsed.value or parsed.status) == expected


@pytest.mark.parametrize(
    ("code", "question", "reply", "expected"),
    [
        ("en", "Is there a dog in the image?", "There is a cat in the image.", None),
        ("en", "Is there a dog in the image?", "There is no cat.", None),
        ("en", "Is there a dog in the image?", "There is a hot dog.", None),
        ("en", "Is there a dog in the image?", "There is a cat, but there is no dog.", "no"),
        ("en", "Is there a dog in the image?", "This is a park. There are two dogs.", "yes"),
        ("en", "Is there a teddy bear in the image?", "Teddy bear.", "yes"),
        ("en", "Is there a teddy bear in the image?", "Bear.", None),
        ("en", "Is there a dog in the image?", "Dog?", None),
        ("en", "Is there a dog in the image?", "Is there a dog in the image", None),
        ("es", "¿Hay un perro en la imagen?", "Hay un gato.", None),
        ("es", "¿Hay un perro en la imagen?", "No hay ningún perro.", "no"),
        ("de", "Ist ein Hund im Bild?", "Es gibt keinen Hund.", "no"),
        ("zh", "图中有一只狗吗？", "图中没有狗。", "no"),
        ("zh", "图中有狗吗？", "图中有一只猫。", None),
    ],
)
def test_a_statement_must_be_about_what_was_asked(code, question, reply, expected):
    assert parse_yes_no(reply, load_language(code), question).value == expected


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    word=st.sampled_from(["yes", "no"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    wrapper=st.sampled_from(["{}", "{}.", " **{}**\n", "Answer: {}", "`{}`", "{}!", "({})"]),
    thought=st.text(st.characters(exclude_characters="<[◁")),
)
def test_decoration_and_reasoning_change_nothing(word, case, wrapper, thought):
    assert parse_yes_no(f"<think>{thought}</think>{wrapper.format(case(word))}", EN).value == word


def test_every_llava_answer_to_pope_is_read(samples):
    texts = {
        json.loads(line)["text"]
        for path in (samples / "pope_llava15_answers" / "answers").iterdir()
        for line in path.read_text(encoding="utf-8").splitlines()
    }
    assert texts
    assert all(parse_yes_no(text, EN).value == text.lower() for text in texts)
