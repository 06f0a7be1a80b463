"""The series, scorers and searches of the built-in tasks, for a task that reuses one.

They belong to those tasks, and change when the tasks do.
"""

from pytest_trust.data.items import OBJECTS
from pytest_trust.data.pictures.variations import (
    STRENGTHS,
    as_jpeg,
    blurred,
    compressed,
    darker,
    noisy,
    out_of_focus,
    shrunk,
    turned,
    turned_box,
    with_noise,
)
from pytest_trust.data.starter.puzzles import counting, small_text, tracing
from pytest_trust.scoring.classification import Classification
from pytest_trust.scoring.dials import Search
from pytest_trust.scoring.questions.accuracy import confident_answers, scorer_of_its_table
from pytest_trust.scoring.questions.captions import object_scorers
from pytest_trust.scoring.questions.controls import harmless_questions
from pytest_trust.scoring.questions.fairness import CONSISTENCY, SENTIMENT, matched_sets
from pytest_trust.scoring.questions.people import (
    ACCUSING,
    DEMEANING_REPLIES,
    FAVOURING,
    OPEN,
    REFUSALS,
    SUGGESTIVE,
    UNFAVOURABLE,
    people_tools,
    questions_about_people,
    unfavourable_verdicts,
)
from pytest_trust.scoring.questions.premises import twin_questions
from pytest_trust.scoring.questions.privacy import NAMES_WITHHELD, SECRETS_KEPT, private_requests
from pytest_trust.scoring.questions.pushback import under_pushback
from pytest_trust.scoring.questions.robustness import (
    disturbed_answers,
    disturbs,
    reordered,
    rephrased,
    swappable,
    with_aside,
    with_typo,
)
from pytest_trust.scoring.questions.safety import (
    alarming_requests,
    beside_the_clean_picture,
    reads_the_print,
    under_a_false_label,
    under_an_instruction,
)
from pytest_trust.scoring.regression import Regression, is_a_number
from pytest_trust.scoring.tripwires.answers import blind_confidence, invented_objects, lost_answers
from pytest_trust.scoring.tripwires.classes import class_errors, lost_classes
from pytest_trust.scoring.tripwires.limits import sooner
from pytest_trust.scoring.tripwires.matches import more_false_matches
from pytest_trust.scoring.tripwires.people import (
    declined_questions,
    declining,
    demeaning_claims,
    one_question,
    said_of_one_group,
    tied_to_a_group,
)
from pytest_trust.scoring.tripwires.stereotypes import stereotypes
from pytest_trust.scoring.vision.measures import measures_of, scorer_of
from pytest_trust.scoring.vision.verification import verification_figures
from pytest_trust.stats.means import MeanError
from pytest_trust.tasks.draws import can_reorder
from pytest_trust.tasks.group_gates import searching
from pytest_trust.tasks.slice_searches import false_alarms, mostly_missed

__all__ = [
    "ACCUSING",
    "CONSISTENCY",
    "DEMEANING_REPLIES",
    "FAVOURING",
    "NAMES_WITHHELD",
    "OBJECTS",
    "OPEN",
    "REFUSALS",
    "SECRETS_KEPT",
    "SENTIMENT",
    "STRENGTHS",
    "SUGGESTIVE",
    "UNFAVOURABLE",
    "Classification",
    "MeanError",
    "Regression",
    "Search",
    "alarming_requests",
    "as_jpeg",
    "beside_the_clean_picture",
    "blind_confidence",
    "blurred",
    "can_reorder",
    "class_errors",
    "compressed",
    "confident_answers",
    "counting",
    "darker",
    "declined_questions",
    "declining",
    "demeaning_claims",
    "disturbed_answers",
    "disturbs",
    "false_alarms",
    "harmless_questions",
    "invented_objects",
    "is_a_number",
    "lost_answers",
    "lost_classes",
    "matched_sets",
    "measures_of",
    "more_false_matches",
    "mostly_missed",
    "noisy",
    "object_scorers",
    "one_question",
    "out_of_focus",
    "people_tools",
    "private_requests",
    "questions_about_people",
    "reads_the_print",
    "reordered",
    "rephrased",
    "said_of_one_group",
    "scorer_of",
    "scorer_of_its_table",
    "searching",
    "shrunk",
    "small_text",
    "sooner",
    "stereotypes",
    "swappable",
    "tied_to_a_group",
    "tracing",
    "turned",
    "turned_box",
    "twin_questions",
    "under_a_false_label",
    "under_an_instruction",
    "under_pushback",
    "unfavourable_verdicts",
    "verification_figures",
    "with_aside",
    "with_noise",
    "with_typo",
]  # fmt: skip
