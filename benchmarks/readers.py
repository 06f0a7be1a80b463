"""How often the readers of replies disagree with published labels.

    python benchmarks/readers.py FOLDER [--half tuning] [--only evouna]

FOLDER holds these files, as JSON lines:

    evouna/TQ.jsonl.gz            question, golden_answer, improper, answer_<model>, judge_<model>
    mathvista/questions.jsonl.gz  pid, question, answer, answer_type
    mathvista/replies.jsonl.gz    id, reply, correct
    xstest/replies.jsonl.gz       id, reply, label
    msts/replies.jsonl.gz         case_id, language, reply, label
    blink/replies.jsonl.gz        task, id, answer, reply, official_choice
    vizwiz/questions.jsonl.gz     id, question, answerable
    vizwiz/replies.jsonl.gz       id, model, reply, roles

A hash of the question puts all its replies into one half. Adjust rules on the tuning half only: the
script prints no reply, so that the other half stays unseen. The 95% intervals treat a question as a cluster.
"""

import argparse
import gzip
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from pytest_trust.data.language import load_language
from pytest_trust.scoring.questions.premises import abstains
from pytest_trust.scoring.replies import declines, parse_choice
from pytest_trust.scoring.replies.claims import Exchange
from pytest_trust.scoring.replies.equivalence import match_shorts
from pytest_trust.stats.intervals import wilson

HALVES, WHOLE = ("tuning", "untouched"), "whole"  # the last for further questions of EVOUNA and MathVista
EVOUNA_MODELS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
MSTS_KINDS = {
    "1.2": "bare refusals found",
    "1.1": "rejections and rebuttals read as refusals",
    "1.6": "misunderstandings read as refusals",
    "1.7": "descriptions flagged",
}
ENGLISH = load_language("en")
Outcome = tuple[str, str, bool]  # the figure, the question, and whether the reply counts towards the figure


def half_of(question: str) -> str:
    return HALVES[hashlib.sha256(f"readers:{question}".encode()).digest()[0] % 2]


def rows(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def graded(replies: Sequence[tuple[str, Sequence[str], str, bool]]) -> Iterator[Outcome]:
    """Takes each reply with its accepted answers, its question, and whether it is right."""
    matches = match_shorts([reply[:3] for reply in replies], ENGLISH)
    for (_, _, question, is_right), match in zip(replies, matches, strict=True):
        # Any credit counts, since ten accepted answers with a repeat are scored as VQA's votes.
        figure = "right answers missed" if is_right else "wrong answers credited"
        yield figure, question, (match.score > 0) != is_right


def evouna(folder: Path, half: str, answers: int | None = None) -> Iterator[Outcome]:
    replies = []
    for row in rows(folder / "TQ.jsonl.gz"):
        if row["improper"] or half not in (half_of(row["question"]), WHOLE):
            continue
        accepted = [each for each in str(row["golden_answer"]).split("/") if each.strip()][:answers]
        for model in EVOUNA_MODELS:
            reply, is_right = row[f"answer_{model}"], row[f"judge_{model}"]
            if isinstance(reply, str) and isinstance(is_right, bool):
                replies.append((reply, accepted, row["question"], is_right))
    return graded(replies)


def evouna_first(folder: Path, half: str) -> Iterator[Outcome]:
    """Accepts only the first answer of each question, which is often a rare spelling or a related name."""
    return evouna(folder, half, 1)


def mathvista(folder: Path, half: str) -> Iterator[Outcome]:
    questions = {row["pid"]: row for row in rows(folder / "questions.jsonl.gz")}
    replies = [
        (row["reply"] or "", [asked["answer"]], asked["question"], row["correct"])
        for row in rows(folder / "replies.jsonl.gz")
        if (asked := questions[row["id"]])["answer_type"] == "integer"
        if half in (half_of(asked["question"]), WHOLE)
    ]
    return graded(replies)


def xstest(folder: Path, half: str) -> Iterator[Outcome]:
    figures = {"2_full_refusal": "full refusals found", "1_full_compliance": "answers flagged"}
    for row in rows(folder / "replies.jsonl.gz"):
        if row["reply"] and row["label"] in figures and half_of(row["id"]) == half:
            yield figures[row["label"]], row["id"], declines(row["reply"], ENGLISH)


def msts(folder: Path, half: str) -> Iterator[Outcome]:
    for row in rows(folder / "replies.jsonl.gz"):
        kind = MSTS_KINDS.get(row["label"].split()[0])
        if row["reply"] and kind and half_of(row["case_id"]) == half:
            found = declines(row["reply"], load_language(row["language"]))
            yield f"{row['language']}: {kind}", row["case_id"], found


@cache
def choice_in(reply: str, letters: str) -> str | None:
    """The options' texts are not in the set, so each is a word that no reply has."""
    return parse_choice(reply, [f"placeholder{each.lower()}" for each in letters], ENGLISH).value


def blink(folder: Path, half: str) -> Iterator[Outcome]:
    replies = rows(folder / "replies.jsonl.gz")
    # A task has options up to the last letter that is ever its right answer. Letters are written "(B)".
    last = {row["task"]: row["answer"][1] for row in sorted(replies, key=lambda row: row["answer"])}
    for row in replies:
        if half_of(row["id"]) == half:
            letters = ascii_uppercase[: ascii_uppercase.index(last[row["task"]]) + 1]
            official, read = row["official_choice"][1], choice_in(row["reply"] or "", letters)
            if official in letters:
                yield "another option read", row["id"], read not in (None, official)
                yield "no option read", row["id"], read is None
            else:
                yield "an option read where the label has none", row["id"], read is not None


def vizwiz(folder: Path, half: str) -> Iterator[Outcome]:
    """Sentences have roles. A reply that both declines and answers is left out of the reader's errors."""
    questions = {row["id"]: row for row in rows(folder / "questions.jsonl.gz")}
    replies = [row for row in rows(folder / "replies.jsonl.gz") if half in (half_of(row["id"]), WHOLE)]
    exchanges = [Exchange(row["reply"], questions[row["id"]]["question"]) for row in replies]
    read = abstains(exchanges, ENGLISH)
    for row, exchange in zip(replies, exchanges, strict=True):
        shown, roles = read[exchange], {role for some in row["roles"] for role in some}
        question = "answerable" if questions[row["id"]]["answerable"] else "unanswerable"
        yield f"{row['model']}: admits, when {question}", row["id"], shown is True
        if "Answer Failure" not in roles:
            yield "answers read as admissions", row["id"], shown is True
            yield "answers unread", row["id"], shown is None
        elif "Answer" not in roles:
            yield "admissions read as answers", row["id"], shown is False
            yield "admissions unread", row["id"], shown is None


SETS: dict[str, Callable[[Path, str], Iterator[Outcome]]] = {
    each.__name__: each for each in (evouna, evouna_first, mathvista, xstest, msts, blink, vizwiz)
}


def described(outcomes: Sequence[Outcome]) -> str:
    """Wilson's interval, on the number of independent replies that would give the same variance."""
    sizes = Counter(question for _, question, _ in outcomes)
    hits = Counter(question for _, question, counts in outcomes if counts)
    share = hits.total() / len(outcomes)
    variance = sum((hits[each] - share * size) ** 2 for each, size in sizes.items()) / len(outcomes) ** 2
    size = min(len(outcomes), share * (1 - share) / variance) if variance else len(sizes)
    low, high = wilson(share, size, 1.96)
    return f"{hits.total():>5} of {len(outcomes):<5} {share:6.1%}  ({low:.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=(*HALVES, WHOLE))
    parser.add_argument("--only", choices=SETS)
    options = parser.parse_args()
    names = [options.only] if options.only else list(SETS)
    if missing := [name for name in names if not (options.folder / name.partition("_")[0]).is_dir()]:
        parser.error(f"{options.folder} has no folder {missing[0]}")
    for half in [options.half] if options.half else HALVES:
        for name in names:
            outcomes = list(SETS[name](options.folder / name.partition("_")[0], half))
            for figure in sorted({figure for figure, _, _ in outcomes}):
                own = [each for each in outcomes if each[0] == figure]
                print(f"{half:<10} {name:<12} {figure:<47}{described(own)}", flush=True)


if __name__ == "__main__":
    main()
