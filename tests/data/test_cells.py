import contextlib
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.data.groups import as_groups
from pytest_trust.data.tables.cells import SEPARATORS, CellError, as_id, as_list, as_text
from pytest_trust.data.tables.choices import read_choices, right_choices

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
values = st.lists(
    st.text("ab '\",;|[]\\é\n1", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4
)


@quick
@given(values, st.sampled_from([json.dumps, repr, lambda each: str(np.array(each))]))
def test_a_list_survives_being_printed_by_json_python_or_numpy(elements, printed):
    assert as_list(printed(elements), SEPARATORS) == tuple(elements)


@quick
@given(st.text("[]'\"\\,1a.|() \0x"))
def test_any_text_is_read_or_refused(cell):
    assert all(as_groups(cell))
    with contextlib.suppress(CellError):
        assert len(read_choices(cell)) != 1


@pytest.mark.parametrize(
    "cell",
    [
        "red|dark green",
        "red; dark green;",
        "red\r\ndark green",
        "red, dark green",
        "A) red; B) dark green",
        "[“red”, “dark green”]",
    ],
)
def test_choices_as_people_type_them(cell):
    assert read_choices(cell) == ("red", "dark green")


def test_a_list_is_taken_as_it_stands():
    assert read_choices('["A. thaliana", "B. subtilis"]') == ("A. thaliana", "B. subtilis")
    assert read_choices("[1.50, 2]") == ("1.50", "2")
    assert read_choices(["1.5E+11", "a|b"]) == ("1.5E+11", "a|b")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1,000,2,000", "split safely"),
        ("a||c", "empty option"),
        ("a|a", "twice"),
        ("a", "2 to 26"),
        ('["a", "b"', "starts like"),
    ],
)
def test_unclear_choices_are_refused(cell, message):
    with pytest.raises(CellError, match=message):
        read_choices(cell)


@pytest.mark.parametrize("answer", ["blue", "Blue ", "B", "b", "(B)", "B.", "B) blue", ["blue"], '["B"]'])
def test_an_answer_names_its_option_by_text_or_letter(answer):
    assert right_choices(answer, ("red", "blue")) == ("blue",)


@pytest.mark.parametrize("answer", ["C", "1", "B. red", "green"])
def test_any_other_answer_is_refused(answer):
    with pytest.raises(CellError, match="not among"):
        right_choices(answer, ("red", "blue"))


def test_a_letter_that_is_also_an_option_must_be_made_clear():
    with pytest.raises(CellError, match="another's letter"):
        right_choices("A", ("B", "A"))
    assert right_choices('["A"]', ("B", "A")) == ("A",)
    assert right_choices("(A)", ("B", "A")) == ("B",)
    assert right_choices("A", ("A", "B")) == ("A",)


def test_numbers_read_the_same_from_every_format():
    assert {as_id(cell) for cell in (7, 7.0, "7", "7.0", " 7 ")} == {"7"}
    assert (as_text(float("nan")), as_text("NA"), as_text(0)) == ("", "NA", "0")
    with pytest.raises(CellError, match="rounded"):
        as_id("4.11111E+15")
