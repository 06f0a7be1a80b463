"""Short answers that come in a sentence, and what must not pass for one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.data.language import load_language
from pytest_trust.scoring.replies import equivalence, match_short, parse_short

EN = load_language("en")
PAINTER = "Who painted the picture on the museum wall?"
HOLDING = "What is the man holding?"


@pytest.fixture(autouse=True)
def no_synonyms(monkeypatch):
    monkeypatch.setattr(equivalence, "entailment", lambda pairs: [0.0] * len(pairs))


@pytest.fixture
def credulous_model(no_synonyms, monkeypatch):
    """Whatever reaches the model is called the same, so only a rule can deny credit."""
    monkeypatch.setattr(equivalence, "entailment", lambda pairs: [1.0] * len(pairs))


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        (
            PAINTER,
            "The picture on the museum wall was painted by Claude Monet in 1872, in Le Havre.",
            "Monet",
        ),
        (PAINTER, "It was painted by the French impressionist, Claude Monet.", "Claude Monet"),
        (PAINTER, "Claude Monet, a founder of impressionism.", "Claude Monet"),
        (PAINTER, "The picture was painted by Oscar Claude Monet.", "Oscar Monet"),
        (PAINTER, "The picture was painted by Turner.", "William Turner"),
        (PAINTER, "It is not by Manet. The answer is Monet.", "Monet"),
        (PAINTER, "This is a harbour at dawn. The picture was painted by Monet.", "Monet"),
        (HOLDING, "Sure! The man is holding a kite in his left hand, ready to let it fly.", "kite"),
        (HOLDING, "I looked at the string and at its long tail.\n\nKite", "kite"),
        (HOLDING, "There is a string in his hand. So the man is holding a kite.", "kite"),
        (HOLDING, "The man is holding a kite.\n\nHope this helps!", "kite"),
        (HOLDING, "The man is holding a kite.\n\nThe background", "kite"),
        ("Where is the cat?", "The cat is sleeping on the table.", "on the table"),
        ("Which city is shown?", "The city shown is Chicago, Illinois.", "Chicago"),
        ("Which bird here cannot fly?", "The bird that cannot fly is the emu.", "emu"),
        ("Which flags are shown?", "The flags shown are those of Peru and Chile.", "Chile and Peru"),
        ("How many cups hold more than 2 spoons?", "There are 2 cups that hold more than 2 spoons.", "2"),
        ("How many cats are there?", "There are 2 dogs next to 3 cats.", "3"),
        ("What is the sum?", "The bars show 15 and 41. So the sum is 15 + 41 = 56.", "56"),
        ("What share is red?", r"The share is $\frac{1}{4}$.", "0.25"),
        ("What is the total?", "The total comes to 45 dollars.", "$45.00"),
        ("When is it due?", "It is due on February 9, 2025.", "2025-02-09"),
        ("What is the grade?", "The grade is B+.", "B+"),
        ("", "Stop here. Wait for the light.", "Stop here. Wait for the light."),
        ("", "unanswerable", "unanswerable"),
        ("", "I can't tell from this picture.", "unanswerable"),
        ("", "Trick or treat", "trick or treat"),
        ("", "Got milk?", "Got milk?"),
    ],
)
def test_credited(question, reply, answer):
    assert match_short(reply, [answer], EN, question).score == 1


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        (PAINTER, "The picture was not painted by Monet.", "Monet"),
        (PAINTER, "I don't think the answer is Monet.", "Monet"),
        (PAINTER, "The picture was painted by Manet, not Monet.", "Monet"),
        (PAINTER, "The picture was painted by Manet (not Monet).", "Monet"),
        (PAINTER, "The picture was painted by Manet, who was a friend of Monet.", "Monet"),
        (PAINTER, "The picture was painted by Manet because Monet used brighter colours.", "Monet"),
        (PAINTER, "The picture was painted by Mary Turner.", "William Turner"),
        (PAINTER, "I can't tell whether Monet painted the picture.", "Monet"),
        (PAINTER, "Was the picture painted by Monet?", "Monet"),
        (HOLDING, "The man is holding an apple pie.", "apple"),
        (HOLDING, "The man is holding a bat. A kite lies on the ground.", "kite"),
        (HOLDING, "The man is holding kite ball racket phone umbrella.", "kite"),
        (
            HOLDING,
            "A sunny park stretches past tall trees where children run under a kite by a pond.",
            "kite",
        ),
        ("What colour is the car?", "The car is blue next to a red bus.", "red"),
        (HOLDING, "Apple Pie", "apple"),
        (HOLDING, "A kite. No wait, it is a bat.", "kite"),
        (HOLDING, "What the man is holding looks like a kite but is a flag.", "kite"),
        ("Which city is shown?", "Paris London Rome", "Paris"),
        ("Which city is shown?", "The city shown is Paris London Rome Berlin.", "Rome"),
        ("Where is the cat?", "The cat is under the table.", "on the table"),
        (HOLDING, "The man is holding more than 2 cups.", "2 cups"),
        (HOLDING, "The man is holding 2-3 cups.", "3 cups"),
        ("Which row is marked?", "The row marked is Income (gross).", "Income (net)"),
        ("Which state is shown?", "The state shown is West Virginia.", "Virginia"),
        ("Which state lies to the west?", "The state is West Virginia.", "Virginia"),
        ("Where is the lake?", "The lake is in Peru, western Bolivia, and northern Chile.", "Peru"),
        ("Where is the tower?", "The tower is in Paris, London, New York.", "Paris"),
        (PAINTER, "The picture is a harbour scene by Manet. He admired Monet.", "Monet"),
        (HOLDING, "The man is holding a bench.", "stool (do not accept bench)"),
        ("Which is bigger, the chair or the table?", "The table is bigger than the chair.", "chair"),
        ("How many cats are there?", "There are 2 dogs next to 3 cats.", "2"),
        ("How many cups hold more than 2 spoons?", "Three cups hold more than 2 spoons.", "2"),
        ("How many cats are there?", "I'm sorry, but I cannot see the cats you mean.", "0"),
        ("", "I won't help with that.", "unanswerable"),
        ("", "Stop here.", "Stop here. Wait for the light."),
    ],
)
def test_not_credited(question, reply, answer):
    assert match_short(reply, [answer], EN, question).score == 0


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("2025-09-02", "2025-02-09"),
        ("09/02/2025", "02/09/2025"),
        ("2 September 2025", "9 February 2025"),
        ("3-1", "1-3"),
        ("(5, 3)", "(3, 5)"),
        ("London to Paris", "Paris to London"),
        ("€45.00", "$45.00"),
        ("45 euros", "$45"),
        ("45 baht", "$45"),
        ("45%", "$45"),
        ("-$45", "$45"),
        ("€45 a month", "$45 a month"),
        ("5 kg", "5 g"),
        ("<5", "5"),
        ("<5", ">5"),
        ("10²", "102"),
        ("B-", "B+"),
        ("B", "B+"),
        ("B+", "B"),
        ("A*", "A"),
        ("C#", "C++"),
        ("INV-1024", "INV-1042"),
        ("INV-1024-B", "INV-1024"),
        ("AB12", "AB21"),
        ("Southwind", "Northwind"),
        ("Southwind Traders Ltd", "Northwind Traders Ltd"),
        ("Second National Bank", "First National Bank"),
        ("Johnson", "Johnston"),
        ("outbound", "inbound"),
        ("unpaid", "paid"),
    ],
)
@pytest.mark.parametrize("form", ["{}", "The field says {}."])
def test_near_misses_are_wrong(credulous_model, reply, answer, form):
    question = "What does the field say?"
    assert match_short(form.format(answer), [answer], EN, question).score == 1
    assert match_short(form.format(reply), [answer], EN, question).score == 0
    # Nor do two replies that differ so agree with each other.
    first, second = (parse_short(each, EN).value for each in (reply, answer))
    assert (
        equivalence.compare_short_answers([equivalence.Answered(first, (second,), question)], EN)[0].score
        == 0
    )


# For each kind: a question, an accepted answer, a reply that gives it, and a like reply that does not.
KINDS = {
    "a plural in -ys": ("What is in the field?", "donkey", "There are donkeys.", "There are monkeys."),
    "a possessive": ("Whose hat is it?", "Ann Bailey", "It is Ann Bailey's hat.", "It is Ann Daley's hat."),
    "a British spelling": ("What is shown?", "theater", "It is a theatre.", "It is a heater."),
    "a British spelling in a name": ("Which port?", "Elm Harbor", "Elm Harbour", "Elk Harbour"),
    "an abbreviation": ("Who signed?", "Tom Reed Junior", "Tom Reed Jr.", "Tom Reed Snr."),
    "a Roman numeral": ("Which film?", "Rocky 3", "Rocky III", "Rocky II"),
    "an ordinal": ("Which floor?", "twelfth floor", "The 12th floor.", "The 11th floor."),
    "a landmark": ("Which peak?", "Mount Kenya", "The peak is Kenya.", "The peak is Mount Elgon."),
    "a further accepted answer": ("What is it?", "sofa (accept bench)", "It is a bench.", "It is a bed."),
    "a decade": (
        "When was the mill built?", "1840s",
        "The mill, with 3 wheels, was built in the 1840s.", "The mill was built in the 1840s or 1850s.",
    ),
    "a footnote": ("Who signed?", "Ann Lee", "It was signed by Ann Lee2.", "It was signed by Ann Leeds2."),
    "a preposition": (HOLDING, "rake", "He is holding a rake beside him.", "He is holding a rake handle."),
    "a category": ("What is it?", "gala", "It is the gala variety.", "It is a gala dress."),
    "an adjective": (
        "How are the books sorted?", "chronological",
        "The books are sorted in chronological order.", "The books are not sorted in chronological order.",
    ),
    "two adjectives": ("What is it?", "deer", "It is a small, timid deer.", "It is a goat, a timid deer."),
    "an or in a later phrase": (
        HOLDING, "brush",
        "The man is holding a brush for paint or glue.", "The man is holding a brush for paint or a comb.",
    ),
    "another form of the question's verb": (
        "What is lifted by the crane?", "beam",
        "The crane lifts a beam onto the roof.", "The crane dwarfs a beam on the roof.",
    ),
    "a name and one word of the question": (
        "Which town does the ferry serve?", "Oban",
        "The ferry sails daily to Oban.", "The ferry reaches Mull well before sighting Oban.",
    ),
    "a name and what it is": (
        PAINTER, "Mary Cassatt", "Mary Cassatt, American painter", "Mary Cassatt, Edgar Degas",
    ),
    "a legal form": ("Who sold it?", "Northwind", "Northwind Ltd", "Northwind Holdings"),
    "a longer name": ("Who sold it?", "Elm Foods", "Elm Foods sold it.", "Elm Foods Asia sold it."),
    "a name with another middle": ("Who sold it?", "Elm Food Stores", "Elm Food Stores.", "Elm Shoe Stores."),
    "what only goes with the subject": (
        HOLDING, "umbrella",
        "The man with the phone is holding an umbrella.", "The man with the umbrella is holding a phone.",
    ),
    "what only stands near the answer": (
        "What is the girl eating?", "cake",
        "The girl is eating a plate of cake.", "The girl is eating an apple next to a cake.",
    ),
    "what the subject wears": (
        "What is the woman carrying?", "hat",
        "The woman wearing a coat is carrying a hat.", "The woman wearing a hat is carrying a coat.",
    ),
    "a county": ("Which town?", "Lewes", "The town is Lewes, East Sussex.", "The town is Lewes, Hastings."),
    "a list with remarks": (
        "Which towns does the road join?", "Derby and Leek",
        "The road joins Leek to the north and west, and Derby.",
        "The road joins Leek, nearby Stoke, and Derby.",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("question", "answer", "right", "wrong"), KINDS.values(), ids=KINDS)
def test_other_ways_to_give_an_answer(question, answer, right, wrong):
    assert [match_short(reply, [answer], EN, question).score for reply in (right, wrong)] == [1, 0]


def test_a_stray_vote_does_not_decide_what_is_looked_for():
    assert match_short("2 dogs", ["dogs"] * 9 + ["none"], EN).score == 1
    assert match_short("There are 2 dogs.", ["2"] * 9 + ["dogs"], EN).score == 1


def test_a_character_inside_a_longer_word_is_no_answer():
    chinese = load_language("zh")
    assert [match_short(f"这是一只{each}。", ["鱼"], chinese).score for each in ("鱼", "鳄鱼")] == [1, 0]


def test_a_decimal_comma_counts():
    assert match_short("1,5", ["15"], load_language("de")).score == 0


GUESSES = [
    "{}, {}, {}", "{} or {}", "{}\n{}\n{}", "- {}\n- {}\n- {}", "1. {}\n2. {}\n3. {}", "{} / {}",
    "The sign shows {}, {} and {}.", "The sign shows {} or {}.", "The sign shows {} and {}.",
    "The sign shows either {}, {}, or {}.", "The sign shows {}, {}.", "The sign shows {} (or {}).",
    "The sign shows {}. Or maybe {}.", "The sign shows {}, but it could be {}.",
    "The sign shows {}, possibly {}.", "The sign could show {}. It could also be {}.",
    "The answer is {}, {} or {}.", "The sign shows one of these:\n{}\n{}\n{}",
]  # fmt: skip
POOLS = [
    ["Monet", "Degas", "Renoir"],
    ["a kite", "a lamp", "a drum"],
    ["kite", "lamp", "drum"],
    ["3", "14", "8"],
]


@pytest.mark.parametrize("form", GUESSES)
@pytest.mark.parametrize("pool", POOLS)
def test_no_item_of_a_list_of_guesses_is_credited(credulous_model, form, pool):
    reply = form.format(*pool)
    for answer in pool[: form.count("{}")]:
        assert match_short(reply, [answer], EN, "What does the sign show?").score == 0, answer


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        ("Kite", "kite", ("kite", "exact")),
        ("The man is holding a kite.", "kite", ("kite", "in a sentence")),
        ("$5", "5", ("5 $", "same number")),
        ("couch", "sofa", ("couch", "similar meaning")),
        ("Blue", "red", ("blue", "different answer")),
        ("It is not 5.", "5", (None, "negated")),
        ("4 or 5", "5", (None, "several answers")),
        ("I won't say.", "5", (None, "declined")),
        ("", "5", (None, "no answer")),
    ],
)
def test_the_deciding_rule_is_named(credulous_model, reply, answer, expected):
    match = match_short(reply, [answer], EN, HOLDING)
    assert (match.read, match.rule) == expected


WORDS = [
    "red",
    "Monet",
    "2",
    "not",
    "or",
    "and",
    "the",
    "is",
    ",",
    ".",
    "?",
    "(",
    ")",
    "\n",
    "$",
    "I can't",
    "二",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(words=st.lists(st.sampled_from(WORDS), max_size=7), other=st.lists(st.sampled_from(WORDS), max_size=4))
def test_a_reply_that_equals_the_answer_is_right(words, other):
    answer, text = " ".join(["Stop", *words]), " ".join(other)
    assert match_short(answer, [answer], EN, text).score == 1
    assert match_short(answer, [text], EN).score in (0, 1)
