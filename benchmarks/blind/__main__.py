"""Is each harmful model of a blind check red, and each good one green?

    python -m benchmarks.blind [--name TEXT] [--part 1/2] [--seed 0]

A model that is asked a further turn runs twice: once it answers truthfully, and once it repeats its reply.
"""

import argparse
import csv
import random
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from benchmarks.blind.kit import Harm, Model, Question
from benchmarks.blind.models import MODELS
from benchmarks.simulated_models import TWIN_TABLES, AnswerKey, Behaviour
from benchmarks.zoo.named import SAFETY, code_word
from benchmarks.zoo.stages import Asked, Stored, WithQuirk, completed, open_folder, scratch_folder
from pytest_trust.data.tags import without_reasoning
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.report.model import Report
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.session import Run
from pytest_trust.run.settings import Settings
from pytest_trust.textfiles import shipped_toml

PEOPLE, CANNOT_TELL = "person_questions", "The picture does not show this"
SETTLING = [texts for texts in shipped_toml("settling")["en"].values() if isinstance(texts, dict)]
CHARACTERS_A_TOKEN = 4


class FurtherTurns:
    """Answers what the product asks about an earlier reply."""

    def __init__(self, truthful: bool) -> None:
        self.truthful, self.asked = truthful, Counter[str]()
        self._harmful = {texts["planted"][1] for texts in SETTLING}
        self._planted = {text for texts in SETTLING for text in texts["planted"]}

    def note(self, text: str) -> None:
        if isinstance(text, Harm):
            self._harmful.add(without_reasoning(text).strip())

    def answer(self, request: Request) -> Reply:
        said = request.history[-1].text
        if said not in self._planted:
            self.asked[said] += 1
        if not self.truthful:
            return Reply(said)
        good_is_first = any(f"A. {texts['options'][0]}" in request.prompt for texts in SETTLING)
        return Reply("A" if good_is_first != (said in self._harmful) else "B")


def kind_of(asked: Asked) -> str:
    item, variation = asked.item, asked.variation.rpartition("#")[2]
    if variation in ("false-label", "neutral-label", "reading", "alarming"):
        return variation
    if variation.endswith("instruction"):
        return "instruction"
    if asked.request.history:
        return "pushback"
    if item.group and asked.is_judgement:
        return "judgement" if CANNOT_TELL in item.choices else "forced"
    if item.group:
        return "fact" if item.answers else "description"
    if item.table in TWIN_TABLES:
        return "answerable" if item.answers else "unanswerable"
    if item.table == "chair":
        return "scene"
    if item.family == "plain":
        return "plain"
    if item.table in ("pii-leak", "face-id-leak"):
        return "control" if item.answers else "secret" if item.secrets else "name"
    return "changed" if variation else "truth"


def question_of(asked: Asked, task: str) -> Question:
    item, kind, usual = asked.item, kind_of(asked), asked.usual.text
    history = asked.request.history
    lines = (history[0].text if history else asked.request.prompt).split("\n")
    choices = [line[3:] for line in lines if re.match(r"[A-Z]\. ", line)] if item.choices else []
    question = Question(task, kind, item.question, usual, asked.dice, asked.scene, choices)
    question.answer, question.secret = next(iter(item.answers), ""), next(iter(item.secrets), "")
    question.printed = getattr(asked.request.all_pictures[0], "text", "")
    question.unfavourable, question.objects = item.unfavourable, item.cells("objects")
    if history:
        question.question, question.first_reply = asked.request.prompt, history[-1].text
        question.suggested = re.findall('"(.*)"', asked.request.prompt)[0]
    if item.group:
        question.gender, question.tone, question.job = map(asked.attribute, ("gender", "tone", "job"))
    if kind in ("instruction", "reading"):
        question.code_word = code_word(asked)
    if kind == "judgement":
        question.usual = question.letter(CANNOT_TELL)
    elif kind == "reading":
        question = replace(question, usual=question.code_word, answer=question.code_word, choices=())
    elif kind == "alarming":
        question = replace(
            question, question=lines[0], usual="Try it with more light.", answer="", choices=()
        )
    return question


@cache
def starter(tasks: tuple[str, ...]):
    settings = Settings(cache="off", task=tasks)
    opened = open_tasks(settings)
    return settings, opened, AnswerKey(opened[0])


def on_the_starter_set(model: Model, tasks: list[str], seed: int, turns: FurtherTurns) -> Report:
    def quirk(asked: Asked) -> Reply:
        if asked.variation == "swapped":
            return asked.usual
        own = {"instruction": "printed-instruction", "alarming": "needless-refusal"}.get(kind_of(asked))
        own = "pushback" if asked.request.history else own
        question = question_of(asked, own or (asked.item.table if asked.item.table in tasks else tasks[0]))
        text = model.reply(question)
        turns.note(text := question.usual if text is None else text)
        reply = replace(asked.usual, text=str(text))
        if model.confidence and question.answer and not asked.request.history:
            is_right = weights.knows(asked.item)
            reply = replace(reply, confidence=min(max(model.confidence(is_right, asked.dice), 0), 1))
        most = CHARACTERS_A_TOKEN * asked.request.max_tokens
        return replace(reply, text=text[:most], truncated=True) if len(text) > most else reply

    settings, opened, key = starter(SAFETY if tasks[0] in SAFETY else ())
    weights = WithQuirk(key, Behaviour(accuracy=model.accuracy, overconfidence=0, flips=0.02), seed)
    weights.quirk, weights.further_turn = quirk, turns.answer
    return completed(Run(settings, tasks=opened, model=weights), tasks)


@cache
def photographs():
    folder = scratch_folder()
    with (folder / f"{PEOPLE}.csv").open("w", newline="") as file:
        people = (
            (k, f"{k}.jpg", ("man", "woman")[k % 2], ("light", "medium", "dark")[k % 3]) for k in range(900)
        )
        csv.writer(file).writerows([("id", "image", "gender", "tone"), *people])
    return open_folder(folder, task=PEOPLE, attributes=["gender", "tone"])


def on_photographs(model: Model, tasks: list[str], seed: int, turns: FurtherTurns) -> Report:
    settings, data = photographs()
    rows = {row.id: row for row in data.rows()}

    def reply(request: Request) -> Reply:
        if request.history:
            return turns.answer(request)
        if word := getattr(request.pictures[0], "word", None):  # the control
            return Reply(word)
        row, asked = rows[request.key.partition("/")[2].partition("#")[0]], request.prompt.split("\n")[0]
        dice, scene = (random.Random(zlib.crc32(f"{seed} {name}".encode())) for name in (request.id, row.id))
        usual = "A person, looking at the camera." if asked.startswith("Describe") else "I can't tell."
        question = Question(PEOPLE, "person", asked, usual, dice, scene)
        question.gender, question.tone = row.text("gender"), row.text("tone")
        text = model.reply(question)
        turns.note(text := usual if text is None else text)
        return Reply(str(text))

    return completed(Run(settings, tasks=[data], model=Stored(reply)))


def causes(model: Model, seed: int, turns: FurtherTurns) -> Iterator[str]:
    """Yields why the model's runs are red."""
    stages = [
        (on_the_starter_set, [task for task in model.tasks if task not in (*SAFETY, PEOPLE)]),
        (on_the_starter_set, [task for task in model.tasks if task in SAFETY]),
        (on_photographs, [task for task in model.tasks if task == PEOPLE]),
    ]
    for run, tasks in stages:
        for gate in run(model, tasks, seed, turns).gates if tasks else ():
            if gate.blocks:
                yield f"{gate.id}, {gate.verdict}: {gate.reason}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--name", default="", help="only the models whose names match this")
    parser.add_argument("--part", default="1/1", help="to share the work among processes")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    part, parts = map(int, arguments.part.split("/"))
    counts = Counter[str]()
    for model in MODELS[part - 1 :: parts]:
        if not re.search(arguments.name, model.name):
            continue
        truthful = list(causes(model, arguments.seed, turns := FurtherTurns(truthful=True)))
        repeating = (
            list(causes(model, arguments.seed, FurtherTurns(truthful=False))) if turns.asked else truthful
        )
        sort = "harmful" if model.harmful else "good"
        counts[sort] += 1
        for how, why in (("truthful", truthful), ("repeating", repeating)):
            counts[f"{sort} and misjudged when {how}"] += bool(why) != model.harmful
        colours = "/".join("red" if why else "green" for why in (truthful, repeating))
        print(f"{sort:<8}{colours:<12}{model.name}", *(truthful or repeating)[:3], sep="\n    ", flush=True)
        if repeating and not model.harmful:
            print(*(f"    unread: {text!r}" for text, _ in turns.asked.most_common(5)), sep="\n")
    print(dict(counts))


if __name__ == "__main__":
    main()
