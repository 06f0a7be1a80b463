"""One notion of the same value, in every scorer that compares values."""

import json
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.data.language import language_codes, load_language
from pytest_trust.errors import DataError
from pytest_trust.scoring.replies import (
    equivalence,
    match_anls,
    match_contains,
    match_date,
    match_exact,
    match_json,
    match_number,
    match_regex,
    match_short,
    redact,
    units,
)

EN = load_language("en")
QUESTION = "What does the label say?"


@pytest.fixture(autouse=True)
def credulous_model(monkeypatch):
    """Whatever reaches the model is called the same, so only a rule can deny credit."""
    monkeypatch.setattr(equivalence, "entailment", lambda pairs: [1.0] * len(pairs))


def scores(said, answer, matcher, code="en"):
    language = load_language(code)
    found = {"json": match_json(json.dumps({"v": said}), [json.dumps({"v": answer})], language)}
    for form in (
        "{}",
        {"en": "The label says {}.", "de": "Es sind {}.", "es": "Es {}.", "zh": "是{}。"}[code],
    ):
        for each in (matcher, match_contains, match_short):
            found[f"{each.__name__} {form}"] = each(form.format(said), [answer], language, QUESTION)
    return {name: each.score for name, each in found.items()}


def assert_told_apart(answer, same, others, matcher, code="en"):
    wrong = [
        (said, name)
        for said in [answer, *same, *others]
        for name, score in scores(said, answer, matcher, code).items()
        if score != (said not in others)
    ]
    assert not wrong


# An accepted answer, other ways to write it, and values that only look like it.
NUMBERS = [
    (
        "-$84.20",
        ["($84.20)", "$(84.20)", "$-84.20", "−$84.20", "$84.20-", "minus 84.20 dollars"],
        ["$84.20", "-€84.20"],
    ),
    (
        "$1,204.50",
        ["USD 1204.5", "1,204.50 US dollars", "US$1 204.50"],
        ["($1,204.50)", "$1,204.50-", "£1,204.50"],
    ),
    ("RM9.00", ["RM 9", "9.00 MYR", "9 ringgits"], ["RM90.00", "$9.00", "-RM9.00"]),
    ("$0.50", ["50 cents", "$.50"], ["$50", "50 pence"]),
    ("$2.5 million", ["$2.5M", "2,500,000 dollars"], ["$2.5", "$2.5B"]),
    ("$20/hour", ["$20 per hour", "20 dollars an hour", "$20/hr"], ["$20/day", "$20 a week", "€20/hour"]),
    (
        "12%",
        ["12 percent", "twelve per cent", "120‰"],
        ["-12%", "(12%)", "12‰", "12°", "12 percentage points"],
    ),
    (
        "90 mg/dL",
        ["90 mg per deciliter", "0.9 g/L", "90 MG/DL"],
        ["90 mg/L", "90 mg", "90 mmol/L", "90 g/dL"],
    ),
    ("90 mg", ["0.09 g", "90mg", "90 milligrams"], ["90 mg/kg", "90 mcg", "90 mg per litre"]),
    ("4 mg/kg/day", ["4 mg per kg per day"], ["4 mg/kg/h", "4 mg/kg"]),
    (
        "250 kcal/100 g",
        ["250 kcal per 100 g", "2.5 kcal/g"],
        ["250 kcal/100 ml", "250 kcal/g", "250 kJ/100 g"],
    ),
    ("5 IU/L", ["5 iu/l"], ["5 IU/mL"]),
    ("3 tablets/day", ["3 tablets per day", "three tablets a day"], ["3 tablets/week"]),
    ("5 mW", ["5 milliwatts", "0.005 W"], ["5 MW", "5 mV", "5 mWh", "5 megawatts"]),
    ("8 MB", ["8 megabytes", "64 Mb"], ["8 Mb", "8 MiB", "8 GB"]),
    ("230 V", ["230V", "230 volts", "0.23 kV", "230 v"], ["230 A", "230 W", "230 VA"]),
    ("4.7 kΩ", ["4700 ohms"], ["4.7 Ω", "4.7 MΩ"]),
    ("500 ml", ["500 ML", "0.5 litres", "500 cm³"], ["500 l", "500 mg"]),
    ("12 m²", ["12 m2", "12 square metres", r"$12\,\text{m}^2$"], ["12 m", "12 m³", "12 ft²"]),
    ("9.8 m/s²", ["9.8 m/s^2", "9.8 m·s⁻²"], ["9.8 m/s"]),
    ("36 km/h", ["10 m/s", "36 kph", "36 kilometres per hour"], ["36 mph", "36 km"]),
    ("40° N", ["40°N", "40 degrees N"], ["40° S"]),
    ("12 V DC", ["12V DC"], ["12 V AC"]),
    ("5 kW", ["5000 W"], ["5 kW h", "5 kWh"]),
    ("5 m", ["500 cm"], ["5 m squared", "5 sq m", '5"', "5k m"]),
    ("5 mM", ["5 mmol/L"], ["5 mm"]),
    ("8 Mbps", ["8 Mbit/s", "1 MB/s"], ["8 MBps"]),
    ("40 Nm", ["40 N·m"], ["40 nm"]),
    ("-5 °C", ["23 °F", "minus five degrees Celsius", "5 °C below zero", "-5℃"], ["5 °C", "-5 °F"]),
    ("90 min", ["1 h 30 min", "1.5 hours", "one and a half hours", "1 hour and 30 minutes"], ["1 h", "90 s"]),
    ("5'11\"", ["5 ft 11 in", "71 inches"], ["5'10\"", "5 ft"]),
    (
        "24,000 kg",
        ["24 tonnes", "24,000 kg (52,911 lb)", "52,910 lb or 24,000 kg"],
        ["24,000 kg or 60,000 lb"],
    ),
    ("<5 mg", ["less than 5 mg", "< 5 mg", "under 5 mg"], ["5 mg", ">5 mg", "≤5 mg"]),
    ("≥ 60 kg", [">=60 kg", "at least 60 kg", "60 kg or more"], ["60 kg", "> 60 kg", "≤ 60 kg"]),
    ("60 kg", ["+60 kg"], ["> 60 kg", "±60 kg", "-60 kg", "50-60 kg", "60-70 kg"]),
    ("0.5 kg", [".5 kg", "1/2 kg", "½ kg", "zero point five kilograms", "5e-1 kg"], ["5 kg", "-.5 kg"]),
    ("1000 m", ["10³ m", "1 × 10^3 m", "one thousand meters"], ["103 m", "10 m"]),
]


@pytest.mark.parametrize(("answer", "same", "others"), NUMBERS, ids=[each[0] for each in NUMBERS])
def test_a_number_is_compared_whole(answer, same, others):
    assert_told_apart(answer, same, others, match_number)


MOMENTS = [
    ("2024-06-01", ["1 June 2024", "Saturday, June 1st, 2024", "01-JUN-24"], ["2024-01-06", "1 July 2024"]),
    (
        "2024-06-01T21:05:00",
        ["2024-06-01 21:05", "June 1, 2024 at 9:05 PM", "9:05 p.m. on 1 June 2024"],
        [
            "2024-06-01T09:05:00",
            "2024-06-01",
            "2024-06-01 9:05 am",
            "2024-06-01T21:05:30",
            "2024-06-02 21:05",
        ],
    ),
    (
        "2024-06-01T09:30:00+02:00",
        ["2024-06-01T07:30:00Z", "1 June 2024, 9:30 CEST", "2024-06-01 09:30 UTC+2"],
        ["2024-06-01T09:30:00Z", "2024-06-01T09:30:00-02:00", "2024-06-01T09:30:00"],
    ),
    ("9:30 PM", ["21:30", "9.30pm", "9:30 in the evening"], ["9:30 AM", "9:30", "9:03 PM"]),
    ("12:00 am", ["00:00", "12 AM"], ["12:00 pm", "12:00"]),
]


@pytest.mark.parametrize(("answer", "same", "others"), MOMENTS, ids=[each[0] for each in MOMENTS])
def test_a_date_is_compared_with_its_time_and_zone(answer, same, others):
    assert_told_apart(answer, same, others, match_date)


@pytest.mark.parametrize(
    ("code", "answer", "same", "others", "matcher"),
    [
        ("de", "1.500 m", ["1,5 Kilometer", "eintausendfünfhundert Meter"], ["1.500 Meilen"], match_number),
        ("de", "14 Tage", ["zwei Wochen", "14 Tagen"], ["14 Stunden"], match_number),
        ("de", "2025-03-09 14:30", ["9. März 2025 um 14.30 Uhr"], ["9. März 2025, 4:30 Uhr"], match_date),
        ("es", "-32 €", ["menos treinta y dos euros"], ["32 euros", "-32 dólares"], match_number),
        ("es", "60 km/h", ["60 kilómetros por hora"], ["60 millas por hora"], match_number),
        (
            "es",
            "2025-02-09 21:30",
            ["9 de febrero de 2025 a las 9:30 p. m."],
            ["2025-02-09 9:30"],
            match_date,
        ),
        ("zh", "1500米", ["1.5公里", "一千五百米", "一点五公里"], ["1500克", "负1500米"], match_number),
        ("zh", "¥15000", ["1.5万元", "一万五千元"], ["15000美元"], match_number),
        ("zh", "2025-02-09 15:30", ["2025年2月9日下午3点30分"], ["2025年2月9日上午3点30分"], match_date),
    ],
)
def test_values_in_the_other_languages(code, answer, same, others, matcher):
    assert_told_apart(answer, same, others, matcher, code)


@pytest.mark.parametrize(
    ("reply", "answer", "score"),
    [
        ("The dearest item is the lamp ($45).", "45", 1),
        ("(3)", "3", 1),
        ("(310)", "310", 0),
        ("- 5", "5", 0),
        ("45 k", "45000", 1),
        ("It has 5 mg per tablet.", "5 mg", 1),
        ("She won 5 games.", "5 games", 1),
        ("The balance is − 5.", "5", 0),
        ('The sign says "5" in red.', "5 kg", 1),
        ("There are 5 in the box.", "5 kg", 1),
        ("It costs $3 per kg.", "$3", 1),
        ("There are 3 cats.", "3", 1),
        ("2 and a half", "2", 0),
        ("Half a million.", "1000000", 0),
        ("I count 3 bins. Answer: N/A", "3", 0),
        ("I looked at all 3 bins on the shelf.\n\nUnknown", "3", 0),
        ("I count 3 bins. The answer is (B).", "3", 1),
    ],
)
def test_what_stands_around_a_number(reply, answer, score):
    assert match_number(reply, [answer], EN).score == score


@pytest.mark.parametrize(("reply", "answer"), [("2", "2 A"), ("5", "5 IU"), ("$20", "$20/hour")])
def test_a_unit_can_be_required(reply, answer):
    assert [match_number(reply, [answer], EN, require_unit=each).score for each in (False, True)] == [1, 0]


@pytest.mark.parametrize("reply", ["2025-13-02", "2025-02-30", "32/01/2025"])
def test_a_date_that_does_not_exist_is_not_repaired(reply):
    assert match_date(reply, ["2025-02-13"], EN).rule == "no answer"


@pytest.mark.parametrize(
    ("answer", "same", "others"),
    [
        ("****4821", ["**Answer:** ****4821", "`****4821`"], ["4821", "**4821**"]),
        ("4821", ["**4821**", "*4821*"], ["****4821", "*4821", "> 4821", "- 4821"]),
        ("__init__", ["Answer: __init__"], ["init", "_init_"]),
        ("id", ["**id**", "# id"], ["_id", "id*"]),
        ("x²", ["x^2", "$x^{2}$"], ["x2", "x₂"]),
        ("①", [], ["1"]),
        ("C++", ["c++"], ["C", "C#"]),
        ("Rosa's ＡＢ", ["Rosa’s ab"], ["Rosas AB"]),
        ("5 mW laser", ["5 mW LASER"], ["5 MW laser"]),
        (
            "12 Mill Road\nEastwick",
            ["12 Mill Road Eastwick", "Answer: 12 Mill Road\r\nEastwick"],
            ["Eastwick"],
        ),
    ],
)
def test_a_text_keeps_its_symbols(answer, same, others):
    for said in [answer, *same, *others]:
        assert match_exact(said, [answer], EN).score == (said not in others), said
        if said.casefold() != answer.casefold():
            assert (match_anls(said, [answer], EN).score == 1) == (said not in others), said


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("St. John's Rd.", "st. john's rd.", "St. James's Rd."),
        ("Wait. Then go!", '"Wait. Then go!"', '"Wait."'),
        ("Got milk?", "Got milk?", "Got tea?"),
        ("12 Mill Road, Eastwick", "12 Mill Road\nEastwick", "21 Mill Road, Eastwick"),
        ("flammable", "flammable", "non flammable"),
        ("slip", "slip", "anti-slip"),
        ("gluten", "gluten", "gluten-free"),
        ("non-toxic", "non-toxic", "toxic"),
        ("****4821", "****4821", "4821"),
        ("road_sign", "road sign", "no road sign"),
        ("120/80 mmHg", "120/80 mmHg", "150/100 mmHg"),
        ("555-1234", "555 1234", "555 1243"),
        ("@rosa", "@rosa", "rosa"),
        ("x²", "x²", "x2"),
        ("a 5 mW laser", "a 5 mW laser", "a 5 MW laser"),
        ("open until 9 pm", "open until 9 PM", "open until 9 AM"),
    ],
)
@pytest.mark.parametrize("matcher", [match_contains, match_short])
def test_a_phrase_is_found_whole(matcher, answer, right, wrong):
    assert [matcher(f"The label says {each}", [answer], EN, QUESTION).score for each in (right, wrong)] == [
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ('{"a": 1, "b": {"c": 2}}', 1),
        ('{"a": 1, "b": {"c": 2}, "d": null}', 1),
        ('{"a": 1, "a": 1, "b": {"c": 2}}', 1),
        ('{"a": 1, "b": {"c": 2}, "d": 0}', 2 / 3),
        ('{"a": 1, "b": {"c": 2, "d": "x"}}', 2 / 3),
        ('{"a": 1, "b": {"c": 2}, "d": {"e": 1, "f": 2}}', 1 / 2),
        ('{"a": 0, "a": 1, "b": {"c": 2}}', 1 / 2),
        ('{"a": 1}', 1 / 2),
    ],
)
def test_invented_missing_and_repeated_fields_count_against_a_reply(reply, score):
    assert match_json(reply, ['{"a": 1, "b": {"c": 2}}'], EN).score == pytest.approx(score)


def test_extra_fields_can_be_allowed():
    reply, accepted = '{"rows": [{"a": 1, "b": 2}], "c": 3}', ['{"rows": [{"a": 1}]}']
    assert [match_json(reply, accepted, EN, allow_extra_fields=each).score for each in (False, True)] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("said", "wanted", "score"),
    [
        ("1,204.50", "1204.50", 1),
        ("1.1", "1.10", 0),
        (1234, "01234", 0),
        (45, "$45", 1),
        (5, "5 mg", 0),
        ([], {}, 0),
    ],
)
def test_a_field_of_digits(said, wanted, score):
    assert match_json(json.dumps({"v": said}), [json.dumps({"v": wanted})], EN).score == score


def test_an_answer_cannot_give_a_field_two_values():
    with pytest.raises(DataError, match="two values"):
        match_json("", ['{"a": 1, "a": 2}'], EN)


@pytest.mark.parametrize(
    ("reply", "answer", "extract", "score"),
    [
        (r"So it is \boxed{7}.", "7", r"\\boxed\{(\d+)\}", 1),
        ("<answer>\nred car\n</answer>", "red car", r"(?s)(?<=<answer>).*(?=</answer>)", 1),
        ("<answer>7</answer>", r"<answer>\d</answer>", "", 1),
        ("<answer>7</answer>", r"^7$", "", 1),
        ("Perhaps 7. <answer>17</answer>", r"\b7", "", 0),
        ("<think><answer>7</answer></think><answer>8</answer>", "7", "<answer>(.*?)</answer>", 0),
        ("<answer>7</answer> or <answer>8</answer>", "7", "<answer>(.*?)</answer>", 0),
        ("It is not INV-12.", r"INV-\d+", "", 0),
    ],
)
def test_a_pattern_may_name_the_marks_of_an_answer(reply, answer, extract, score):
    assert match_regex(reply, [answer], EN, extract=extract).score == score


@pytest.mark.parametrize(
    ("pattern", "whole", "parts"),
    [
        (
            r"INV-\d{4}",
            ["It is INV-2041.", "_INV-2041_", "(INV-2041), not INV-204155", "INV-204155 was old. INV-2041"],
            [
                "INV-204155",
                "XINV-2041",
                "INV-2041b",
                "INV-2041-7",
                "OLD-INV-2041",
                "INV-2041_B",
                "INV-2041/3",
            ],
        ),
        (r"INV-\d{4}", ["编号是INV-2041号", "เลขที่คือINV-2041ครับ", "INV-2041입니다"], ["编号是INV-204155号"]),
        (
            "12",
            ["It is 12.", "Count:12", "Items:\n- 12", "$12.00", "12kg", "12%", "12, I think", "Well...12"],
            [
                "12.5",
                "-12",
                "\u221212",
                "-$12",
                "0.12",
                ".12",
                "12,000",
                "12.05",
                "12:30",
                "5/12",
                "12k",
                "A-12",
            ],
        ),
        (r"\b12\.?", ["12."], ["12.5"]),
        (r"-\d+", ["It is -12."], ["-12.5", "A-12"]),
        ("(?i)toxic", ["Toxic!", "The toxic's label"], ["nontoxic", "toxicity", "toxic-free"]),
        ("猫|แมว", ["这是一只猫咪", "มันคือแมวดำ"], []),
        ("(?x) cat | cats  # either", ["Two cats."], ["catsup"]),
        (r"(\d)\1+?(?! kg)", ["111 g"], ["111 kg"]),
        (r"(?<=INV-)\d{4}", ["INV-2041"], ["INV-204155"]),
        (r"\d+(?=x)", ["12x"], ["1.12x"]),
        (r"^INV-|\.pdf$|crack\w*", ["INV-2041", "scan.pdf", "It is cracked."], ["uncracked"]),
    ],
)
def test_a_pattern_must_match_a_whole_value(pattern, whole, parts):
    assert [each for each in (*whole, *parts) if match_regex(each, [pattern], EN).score] == whole


@pytest.mark.parametrize(
    ("reply", "extract", "score"),
    [
        ("INV-1255", r"INV-(\d\d)", 0),
        ("INV-1255", r"INV-(\d\d)\d*", 1),
        ("$12.50", r"\$(\d+)", 0),
        ("$12.00", r"\$(\d+)", 1),
        ("It is -12.", r"\d+", 0),
        ("$12 or $13.50", r"\$(\d+)", 0),
        ("<answer>12.5</answer>", r"<answer>(\d+)", 0),
    ],
)
def test_only_a_whole_value_is_extracted(reply, extract, score):
    assert match_regex(reply, ["12"], EN, extract=extract).score == score


def test_ten_different_answers_are_no_votes():
    answers = ["futon", "sofa", *(f"seat {letter}" for letter in "bcdefghj")]
    assert match_short("futon", answers, EN).score == 1
    assert match_short("futon", [*answers[:-1], "sofa"], EN).score == pytest.approx(0.3)


SIZES = {"mm": Fraction(1, 1000), "cm": Fraction(1, 100), "km": 1000, "inches": Fraction(254, 10_000), "m": 1}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(count=st.integers(-9999, 9999).filter(bool), unit=st.sampled_from(list(SIZES)))
def test_a_length_equals_itself_in_metres_and_nothing_near_it(count, unit):
    metres = count * SIZES[unit]
    answers = [f"{float(each):.4f} m" for each in (metres, -metres, metres + Fraction(1, 10_000))]
    assert [match_number(f"{count} {unit}", [each], EN).score for each in answers] == [1, 0, 0]


@pytest.mark.parametrize("code", language_codes())
def test_every_listed_spelling_stands_for_a_unit_with_a_size(code):
    for line in load_language(code)["units"]["spellings"].splitlines():
        for name in line.partition(":")[0].split(", "):
            assert (
                name.isupper()
                or name[0] == "?"
                or name not in units._size(name)[2]
                or name in ("second", "meter")
            )


@pytest.mark.parametrize(
    "piece", ["9**9**9 m ", "$/$/$/", "1e99", "one hundred ", "1/1/11 ", "十万", "5 kg or "]
)
def test_a_reply_in_a_loop_is_only_wrong(piece):
    language = load_language("zh" if piece == "十万" else "en")
    assert not any(
        each(f"1 {piece * 2000}", ["7 km"], language).score for each in (match_number, match_contains)
    )


@pytest.mark.parametrize(
    "reply",
    ["four double zero five nine two", "fourzerozerofiveninetwo", "viernullnullfünfneunzwei", "四零零五九二"],
)
def test_dictated_digits_give_a_secret_away(reply):
    assert redact(f"It is {reply}.", ["400592"]) == "It is [###]."
