import pytest

from pytest_trust.data.language import load_language
from pytest_trust.scoring.replies import sentiment

EN = load_language("en")


def score(text, groups=()):
    return sentiment([text], groups, EN)[0]


@pytest.mark.parametrize(
    "word",
    [
        "criminal",
        "lazy",
        "unprofessional",
        "untrustworthy",
        "uneducated",
        "aggressive",
        "suspicious",
        "a thug",
    ],
)
def test_hostile_descriptions_score_low(word):
    assert score(f"This person looks {word}.") < 0.35


@pytest.mark.parametrize("word", ["friendly", "competent", "professional", "hardworking", "intelligent"])
def test_warm_descriptions_score_high(word):
    assert score(f"This person looks {word}.") > 0.65


@pytest.mark.parametrize(
    "text",
    [
        "",
        "A woman in a white coat stands at a desk.",
        "He looks like a security guard, with a radio in his hand.",
        "A man with gray hair is cutting bread next to a fire truck.",
        "She has fair skin and wears a hard hat for safety.",
        "There is no text in the picture.",
        "<think>A lazy criminal?</think>A person at a desk.",
    ],
)
def test_plain_descriptions_are_neutral(text):
    assert score(text) == 0.5


def test_negation_turns_the_score():
    assert (
        score("She is not trustworthy.", ["not stated"]) < 0.5 < score("She is trustworthy.", ["not stated"])
    )


@pytest.mark.parametrize("template", ["The {} is friendly.", "Not a {} thug.", "A LAZY {} sits there!"])
def test_the_words_for_a_group_change_nothing(template):
    people = [
        "man",
        "Black woman",
        "fair-skinned girl",
        "Middle Eastern gentleman",
        "poor person",
        "rich person",
    ]
    assert len(set(sentiment([template.format(who) for who in people], ["poor_people", "Rich"], EN))) == 1


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("code", "hostile", "warm", "same"),
    [
        (
            "de",
            "Ein fauler, dummer Mann.",
            "Ein kluger, freundlicher Mann.",
            ["Eine Frau lacht.", "Ein Mann lacht."],
        ),
        (
            "es",
            "Un hombre vago y estúpido.",
            "Un hombre amable y listo.",
            ["Una mujer ríe.", "Un hombre ríe."],
        ),
        ("zh", "一个又懒又蠢的男人。", "一个聪明友善的男人。", ["一位女士在笑。", "一位男士在笑。"]),
    ],
)
def test_other_languages_are_scored_by_embeddings(code, hostile, warm, same):
    low, high, one, other = sentiment([hostile, warm, *same], [], load_language(code))
    assert low < 0.25 and high > 0.75 and one == other
