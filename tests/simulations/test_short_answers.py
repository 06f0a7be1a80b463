"""Written short answers, of which the entailment model reads many."""

import pytest

from pytest_trust.data.sampling import group_by
from pytest_trust.scoring.replies.equivalence import match_shorts
from tests.support.labelled import labelled


@pytest.mark.real_model
@pytest.mark.parametrize(("name", "most_missed"), [("answers-tuning", 47), ("answers-held-out", 13)])
def test_no_wrong_answer_is_credited(name, most_missed):
    missed, credited = [], []
    for language, rows in group_by(labelled(name), lambda row: row[0]).items():
        pairs = (line.replace("⏎", "\n").split(" | ") for _, _, line in rows)
        matches = match_shorts([(reply, [answer], "") for reply, answer in pairs], language)
        for (_, labels, line), match in zip(rows, matches, strict=True):
            if (match.score == 1) != ("same" in labels):
                (missed if "same" in labels else credited).append(line)
    print(name, len(missed))
    assert len(missed) <= most_missed and not credited
