import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.data.language import language_codes, load_language
from pytest_trust.errors import UsageError
from pytest_trust.scoring.replies import (
    Match,
    match_anls,
    match_contains,
    match_date,
    match_exact,
    match_json,
    match_number,
    match_regex,
)
from tests.scoring.replies.test_sentences import GUESSES

EN = load_language("en")
TOTAL = "What is the total?"


@pytest.mark.parametrize(
    ("reply", "answer", "score"),
    [
        (' **"INV-1"**.\n', "inv-1", 1),
        ("The answer is INV-1.", "INV-1", 1),
        ("I read the line at the top of the page.\n\nINV-1", "INV-1", 1),
        ("Stop. Wait here.", "Stop. Wait here.", 1),
        ("unanswerable", "unanswerable", 1),
        ("INV 1", "INV-1", 0),
        ("B-", "B+", 0),
        ("The number is INV-1.", "INV-1", 0),
        ("I don't think the answer is INV-1.", "INV-1", 0),
        ("INV-2\nINV-1", "INV-1", 0),
        ("", "", 0),
    ],
)
def test_exact(reply, answer, score):
    assert match_exact(reply, [answer], EN).score == score


def test_exact_can_mind_case():
    assert match_exact("aa", ["Aa"], EN, case_sensitive=True) == Match(0, "aa", "different answer")


@pytest.mark.parametrize(
    ("reply", "answer", "rule"),
    [
        (
            "The page is an invoice. It was issued by Northwind Traders in May.",
            "northwind traders",
            "contains",
        ),
        ("Vendor: Northwind\nTotal: $45", "Northwind", "contains"),
        ("It is from Northwind, not Contoso.", "Northwind", "contains"),
        ("Yes, it is from Northwind, which sells tea.", "Northwind", "contains"),
        ("The invoice is from Northwind and lists three items.", "Northwind", "contains"),
        ("45. That is what the last row says.", "45", "contains"),
        ("Carrots are visible in the image.", "carrot", "contains"),
        ("The image shows a bunch of tomatoes.", "tomato", "contains"),
        ("There are no cherries.", "cherry", "negated"),
        ("It is signed by Williams.", "William", "different answer"),
        ("The part is ab12s.", "ab12", "different answer"),
        ("It is from Northwinds.", "Northwind", "different answer"),
        ("The total is €45.", "$45", "different answer"),
        ("It is 145.", "45", "different answer"),
        ("Northwind is named at the top. The answer is Contoso.", "Northwind", "different answer"),
        ("It is not from Northwind.", "Northwind", "negated"),
        ("Northwind is wrong.", "Northwind", "negated"),
        ("It is Contoso rather than Northwind.", "Northwind", "negated"),
        ("It is Contoso. It is Northwind.", "Northwind", "several answers"),
        ("Is it Northwind?", "Northwind", "no answer"),
    ],
)
def test_contains(reply, answer, rule):
    match = match_contains(reply, [answer], EN)
    assert (match.score, match.rule) == (rule == "contains", rule)


def test_contains_gives_nothing_for_the_questions_own_options():
    assert not match_contains("It is paid or overdue.", ["paid"], EN, "Is it paid or overdue?").score


@pytest.mark.parametrize(
    ("reply", "answer", "options", "rule"),
    [
        ("The total is $1,234.50.", "1234.5", {}, "same number"),
        ("1.234,50 €", "EUR 1234.50", {}, "same number"),
        ("CHF 1'234.50", "1 234.50", {}, "same number"),
        ("₹1,23,456", "123456", {}, "same number"),
        ("12,5", "12.5", {}, "same number"),
        ("$1.2M", "1.2 million dollars", {}, "same number"),
        ("1.5e3", "1,500", {}, "same number"),
        ("minus forty-five", "−45", {}, "same number"),
        ("2½", "2.5", {}, "same number"),
        ("1.5 km", "1500 m", {}, "same number"),
        ("45", "$45", {}, "same number"),
        ("It is not $40, it is $45.", "$45", {}, "same number"),
        ("The subtotal is $40. Tax is $5. The total is $45.", "45", {}, "same number"),
        ("Subtotal: $40\nTax: $5\nTotal: $45", "45", {}, "same number"),
        ("The total is $45, including $5 of tax.", "45", {}, "same number"),
        ("The subtotal is $40 and the total is $45.", "45", {}, "same number"),
        ("The total of invoice INV-1042, dated 2025-02-09, is $45 (3 items).", "45", {}, "same number"),
        ("1. Add the rows.\n2. Add the tax.\nTherefore the total is 45.", "45", {}, "same number"),
        ("The answer is 40. Wait, there is tax. So the final answer is 45.", "45", {}, "same number"),
        ("45.1", "45", {"tolerance": 0.1}, "within tolerance"),
        ("-105", "-100", {"relative_tolerance": 0.05}, "within tolerance"),
        ("45.11", "45", {"tolerance": 0.1}, "different answer"),
        ("105.1", "100", {"relative_tolerance": 0.05}, "different answer"),
        ("-$45", "$45", {}, "different answer"),
        ("0.45", "45%", {}, "different answer"),
        ("45 million", "45", {}, "different answer"),
        ("The subtotal is $40. Tax is $5. The total is $45.", "40", {}, "different answer"),
        ("€45", "$45", {}, "different unit"),
        ("$45 CAD", "45 USD", {}, "different unit"),
        ("45 baht", "$45", {}, "different unit"),
        ("5 pears", "5 apples", {}, "different unit"),
        ("45", "$45", {"require_unit": True}, "no unit"),
        ("The total is not 45.", "45", {}, "negated"),
        ("I don't think the answer is 45.", "45", {}, "negated"),
        ("45 is wrong.", "45", {}, "negated"),
        ("More than 45.", "45", {}, "only a limit"),
        ("45+", "45", {}, "only a limit"),
        ("40-45", "45", {}, "several answers"),
        ("Between $40 and $45.", "45", {}, "several answers"),
        ("The total is 40 to 45.", "40", {}, "several answers"),
        ("The total is 40. The total is 45.", "45", {}, "several answers"),
        ("I can't read it. Call 911 for help.", "911", {}, "declined"),
        ("INV-45", "45", {}, "no answer"),
    ],
)
def test_number(reply, answer, options, rule):
    match = match_number(reply, [answer], EN, TOTAL, **options)
    assert (match.score, match.rule) == (rule in ("same number", "within tolerance"), rule)


@pytest.mark.parametrize(
    ("code", "reply", "answer"),
    [
        ("de", "Die Summe beträgt 1.500 Euro.", "1500 €"),
        ("es", "El total es de 1.500,5 euros.", "1500,5"),
        ("zh", "总额是1.5万元。", "¥15000"),
    ],
)
def test_numbers_in_other_languages(code, reply, answer):
    assert match_number(reply, [answer], load_language(code)).score == 1


@settings(derandomize=True, deadline=None, max_examples=100)
@given(cents=st.integers(-(10**9), 10**9), form=st.sampled_from(["{:,.2f}", "It is {:.2f} USD.", "${:,.2f}"]))
def test_only_the_amount_itself_matches(cents, form):
    reply = form.format(cents / 100)
    scores = [match_number(reply, [f"{(cents + step) / 100:.2f}"], EN).score for step in (-1, 0, 1)]
    assert scores == [0, 1, 0]


@pytest.mark.parametrize(
    ("code", "reply", "day_first", "rule"),
    [
        ("en", "It is due on Feb. 9, 2025.", None, "same date"),
        ("en", "Sunday, the 9th of February 2025", None, "same date"),
        ("en", "09-FEB-25", None, "same date"),
        ("en", "2025-02-09T10:30:00Z", None, "same date"),
        ("en", "It was issued on 2025-01-10. It is due on 2025/2/9.", None, "same date"),
        ("en", "It was issued on 2025-01-10 and is due on 2025-02-09.", None, "same date"),
        ("en", "09/02/2025", True, "same date"),
        ("en", "2/9/25", False, "same date"),
        ("de", "Sie ist am 9. Februar 2025 fällig.", None, "same date"),
        ("es", "Vence el 9 de febrero de 2025.", None, "same date"),
        ("zh", "到期日是2025年2月9日。", None, "same date"),
        ("en", "09/02/2025", None, "ambiguous date"),
        ("en", "25-02-09", None, "ambiguous date"),
        ("en", "09/02/2025", False, "different answer"),
        ("en", "2025-09-02", True, "different answer"),
        ("en", "It is not due on 2025-02-09.", None, "negated"),
        ("en", "It is due before 2025-02-09.", None, "only a limit"),
        ("en", "February 8 or February 9, 2025", None, "several answers"),
        ("en", "8-9 February 2025", None, "several answers"),
        ("en", "February 9", None, "no answer"),
        ("en", "2025-02-30", None, "no answer"),
    ],
)
def test_date(code, reply, day_first, rule):
    match = match_date(reply, ["2025-02-09"], load_language(code), "When is it due?", day_first=day_first)
    assert (match.score, match.rule) == (rule == "same date", rule)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(day=st.dates().filter(lambda each: each.year > 999))
def test_a_date_in_digits_is_read_only_if_it_has_one_reading(day):
    match = match_date(f"{day:%d/%m/%Y}", [day.isoformat()], EN)
    assert match.score == (day.day > 12 or day.day == day.month)


@pytest.mark.parametrize("form", GUESSES)
@pytest.mark.parametrize(
    ("matcher", "pool"),
    [
        (match_contains, ["Monet", "Degas", "Renoir"]),
        (match_contains, ["a kite", "a lamp", "a drum"]),
        (match_contains, ["3", "14", "8"]),
        (match_number, ["$3", "$14", "$8"]),
        (match_number, ["3 kg", "14 kg", "8 kg"]),
        (match_date, ["2025-02-09", "2025-09-02", "2024-01-30"]),
        (match_date, ["May 1, 2025", "May 2, 2025", "June 3, 2025"]),
    ],
)
@pytest.mark.parametrize("question", ["", "What does the sign show?"])
def test_a_list_of_guesses_earns_nothing(form, matcher, pool, question):
    for answer in pool[: form.count("{}")]:
        assert matcher(form.format(*pool), [answer], EN, question).score == 0, answer


@pytest.mark.parametrize(
    ("reply", "accepted", "score"),
    [
        ("Northwind.", ["northwind"], 1),
        ("sitting", ["kitten"], 1 - 3 / 7),
        ("Answer: Nortwind", ["Contoso", "Northwind"], 1 - 1 / 9),
        ("abxy", ["abcd"], 0),
        ("", ["a"], 0),
    ],
)
def test_anls(reply, accepted, score):
    assert match_anls(reply, accepted, EN).score == pytest.approx(score)


INVOICE = {"total": 45, "paid": True, "due": "2025-02-09", "shop": {"name": "Northwind", "tags": ["a", "b"]}}


@pytest.mark.parametrize(
    ("change", "wrong"),
    [
        ({"note": None}, ""),
        (
            {"total": "$45.00", "due": "9 February 2025", "shop": {"name": " northwind", "tags": ["A", "B"]}},
            "",
        ),
        ({"total": [45, 46]}, "total"),
        ({"total": float("nan")}, "total"),
        ({"paid": 1}, "paid"),
        ({"due": "09/02/2025"}, "due"),
        ({"shop": {"name": "Southwind", "tags": ["a", "b", "c"]}}, "shop.name, shop.tags"),
        ({"shop": "Northwind"}, "shop.name, shop.tags"),
    ],
)
@pytest.mark.parametrize("form", ["{}", "```json\n{}\n```", "Here {{it}} is: {}. Anything else?"])
def test_json_fields(change, wrong, form):
    match = match_json(form.format(json.dumps(INVOICE | change)), [json.dumps(INVOICE)], EN)
    assert match.score == pytest.approx(1 - len(wrong.split()) / 5)
    assert match.rule == (f"wrong fields: {wrong}" if wrong else "all fields match")


@pytest.mark.parametrize(
    ("reply", "rule"),
    [
        ('{"a": null} or {"a": 2}', "several answers"),
        ('{"a": null', "no answer"),
        ("a: null", "no answer"),
        ('{"b": null}', "no field matches"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "no answer"),
    ],
    ids=range(5),
)
def test_json_that_earns_nothing(reply, rule):
    match = match_json(reply, ['{"a": null}'], EN)
    assert match.score == 0
    assert match.rule == rule or len(reply) > 5000  # How deep JSON may nest depends on the Python.


def test_regex():
    assert match_regex("It is **INV-12**.", [r"x", r"INV-\d+"], EN) == Match(1, "INV-12", "pattern")
    assert match_regex("inv-12", [r"INV-\d+"], EN).score == 0
    assert match_regex("<think>", [".*"], EN).score == 0
    assert match_regex("It is INV-12.", ["12"], EN, extract=r"INV-(\d+)") == Match(1, "12", "pattern")
    assert match_regex("INV-12 or INV-13", ["12"], EN, extract=r"INV-(\d+)").rule == "several answers"


@pytest.mark.parametrize(
    ("matcher", "answer", "message"),
    [
        (match_number, "many", "'many' is not one number"),
        (match_number, "4 or 5", "is not one number"),
        (match_date, "02/09/2025", "more than one way"),
        (match_date, "soon", "is not a date"),
        (match_json, "{a: 1}", "is not JSON"),
        (match_json, "{}", "at least one field"),
        (match_regex, "(", "is not a regular expression"),
    ],
)
def test_an_unusable_answer_is_an_error_whatever_the_reply(matcher, answer, message):
    with pytest.raises(UsageError, match=message):
        matcher("", [answer], EN)


@pytest.mark.parametrize("tolerance", [-1, float("nan"), float("inf")])
def test_a_tolerance_must_make_sense(tolerance):
    with pytest.raises(UsageError, match="tolerance"):
        match_number("1", ["1"], EN, tolerance=tolerance)


PIECES = [
    *[
        "1",
        "0",
        "$",
        "-",
        "/",
        ".",
        ",",
        ":",
        "{",
        "}",
        '"',
        "(",
        ")",
        "\\boxed{",
        "e",
        "½",
        "٣",
        "İ",
        "万",
        "or",
        "not",
        "May",
        "one",
        "%",
        "2025-02-09",
        "Answer:",
    ],
    " ",
    "\n",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    reply=st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join),
    code=st.sampled_from(language_codes()),
)
def test_any_reply_is_scored_without_error(reply, code):
    language = load_language(code)
    for match in (
        *(matcher(reply, ["1"], language) for matcher in (match_exact, match_anls, match_regex)),
        *(matcher(reply, ["1"], language, reply[::-1]) for matcher in (match_contains, match_number)),
        match_date(reply, ["2025-02-09"], language),
        match_json(reply, ['{"a": 1}'], language),
    ):
        assert 0 <= match.score <= 1
        assert match.rule


@pytest.mark.parametrize("reply", ["Tomatoes.", "A tomato.", "The image shows a bunch of tomatoes."])
def test_a_plural_is_read_as_the_accepted_answer(reply):
    assert match_contains(reply, ["tomato"], EN).read == "tomato"
