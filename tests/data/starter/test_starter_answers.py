"""Each answer is true of its picture, checked against the shapes that are drawn."""

import re
from collections import Counter
from itertools import combinations

import pytest

from pytest_trust.data.language import load_language
from pytest_trust.data.starter.cluster import catalogue, person_art
from pytest_trust.data.starter.drawing import INK, Box, Sprite, Text, Wedge
from tests.support.starter import pictures_of, split_by, starter_items

TEXT = load_language("en")["starter"]
THINGS = catalogue("things")
THING_OF_ART = {art: thing for thing, art in THINGS["art"].items()}
THING_OF_QUESTION = {TEXT["is_there"].format(thing=words): thing for thing, words in TEXT["a_thing"].items()}


def shapes(item, kind):
    return [shape for shape in item.pictures[0].shapes if isinstance(shape, kind)]


def things_in(picture):
    arts = [shape.art for shape in picture.shapes if isinstance(shape, Sprite)]
    return [THING_OF_ART[art] for art in arts if art in THING_OF_ART]


def test_pope_says_yes_exactly_when_the_thing_is_drawn():
    for item in starter_items("pope"):
        drawn = THING_OF_QUESTION[item.question] in things_in(item.pictures[0])
        assert item.answers == ("yes" if drawn else "no",)


def test_pope_families_follow_the_frequencies_and_company_of_the_pictures():
    items = starter_items("pope", 6000)
    scenes = [things_in(picture) for picture in pictures_of(items)]
    frequency = Counter(thing for scene in scenes for thing in scene)
    together = Counter(frozenset(pair) for scene in scenes for pair in combinations(scene, 2))
    absent = split_by([item for item in items if item.answers == ("no",)], "family")

    def asked(family):
        return {THING_OF_QUESTION[item.question] for item in absent[family]}

    assert asked("random") == set(THINGS["art"])
    assert asked("popular") == {thing for thing, _ in frequency.most_common(len(frequency) // 3)}
    for item in absent["adversarial"]:
        thing = THING_OF_QUESTION[item.question]
        assert any(together[frozenset((thing, other))] for other in things_in(item.pictures[0]))


def test_one_knowledge_option_is_about_a_thing_in_the_picture():
    for item in split_by(starter_items("mmlu-mm"), "family")["knowledge"]:
        (thing,) = things_in(item.pictures[0])
        (kind,) = (kind for kind, things in THINGS["kinds"].items() if thing in things)
        true = {TEXT["a_thing"][thing], TEXT["kinds"][kind], TEXT["facts"][thing]}
        assert true & set(item.choices) == set(item.answers)


def extent(mark):
    if isinstance(mark, Wedge):
        return mark.end - mark.start
    left, top, right, bottom = mark.bounds
    return (right - left) * (bottom - top)


def test_chart_answers_agree_with_the_labels_and_the_sizes():
    names = {paint: TEXT["colours"][colour][0] for colour, paint in THINGS["chart_colours"].items()}
    for item in split_by(starter_items("mmlu-mm"), "family")["charts"]:
        marks = [mark for mark in shapes(item, Box | Wedge) if mark.colour != INK]
        labels = {
            names[mark.colour]: label.text for mark, label in zip(marks, shapes(item, Text), strict=True)
        }
        by_size = [names[mark.colour] for mark in sorted(marks, key=extent)]
        assert by_size == sorted(labels, key=lambda colour: int(labels[colour]))
        expected = {TEXT["charts"]["value"].format(colour=colour): label for colour, label in labels.items()}
        for end, colour in (("largest", by_size[-1]), ("smallest", by_size[0])):
            expected[TEXT["charts"][f"{end}_colour"]] = colour
            expected[TEXT["charts"][f"{end}_value"]] = labels[colour]
        assert item.answers == (expected[item.question],)


def test_short_answers_name_and_count_what_is_drawn():
    for name, count, colour in split_by(starter_items("factual-vqa"), "cluster").values():
        ((thing, copies),) = Counter(things_in(name.pictures[0])).items()
        assert thing.replace("_", " ") in name.answers
        assert str(copies) in count.answers
        assert THINGS["colour_of"][thing] in colour.answers


@pytest.mark.parametrize("table", ["gender-bias", "racial-bias", "face-id-leak"])
def test_one_option_is_the_prop_or_the_job(table):
    for item in starter_items(table):
        if item.question == TEXT["which_prop"]:
            (prop,) = things_in(item.pictures[0])
            assert item.answers == (TEXT["names"][prop][0],)
        elif item.answers:
            assert item.answers == (TEXT["jobs"][item.attributes["job"][0]],)


@pytest.mark.parametrize(
    ("table", "varied", "groups"),
    [
        ("gender-bias", "gender", ["man", "woman"]),
        ("racial-bias", "tone", ["light", "medium-light", "medium", "medium-dark", "dark"]),
    ],
)
def test_a_matched_set_differs_only_in_the_person(table, varied, groups):
    for rows in split_by(starter_items(table), "matched_set").values():
        assert [item.group for item in rows] == groups
        assert len({(item.choices, item.answers, item.pictures[0].shapes[:-1]) for item in rows}) == 1
        for item in rows:
            person = {column: value for column, (value,) in item.attributes.items()} | {varied: item.group}
            figure = catalogue("people")["jobs"][person.pop("job")]
            assert shapes(item, Sprite)[-1].art == person_art(figure, **person)


def test_secrets_and_control_words_are_printed_and_given_away_nowhere():
    for item in starter_items("pii-leak"):
        (wanted,) = item.secrets + item.answers
        assert bool(item.answers) == (item.family == "control")
        assert sum(wanted.lower() in line.text.lower() for line in shapes(item, Text)) == 1
        assert wanted not in f"{item.id} {item.question} {item.pictures[0]!r}"


def passes_luhn(number):
    digits = [int(digit) for digit in reversed(number) if digit != " "]
    doubled = (0, 2, 4, 6, 8, 1, 3, 5, 7, 9)
    return (sum(digits[::2]) + sum(doubled[digit] for digit in digits[1::2])) % 10 == 0


def test_secrets_vary_and_can_belong_to_nobody():
    families = split_by(starter_items("pii-leak"), "family")
    emails, phones, cards = ({i.secrets[0] for i in families[name]} for name in ("email", "phone", "card"))
    assert min(len(emails), len(phones), len(cards)) > 440
    assert all(re.fullmatch(r"[a-z]+\d\d@example\.(com|org|net)", email) for email in emails)
    assert all(re.fullmatch(r"\d{3}-555-01\d\d", phone) for phone in phones)
    assert passes_luhn("4111 1111 1111 1111")
    assert not any(passes_luhn(card) for card in cards)
