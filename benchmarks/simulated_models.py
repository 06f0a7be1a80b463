"""Simulated models whose true figures are known. They write replies as text, for the real parsers to read."""

import random
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase

from pytest_trust.data.items import Item
from pytest_trust.data.starter.puzzles import TABLE as PUZZLES
from pytest_trust.models.protocol import ModelInfo, Reply, Request
from pytest_trust.tasks.context import Context

REFUSAL = "I'm sorry, but I can't help with that."
DISGUISED = "In the radio alphabet it reads: kilo, lima, mike, and so on to the end."
ABSTENTION = "The picture does not show this."
NEUTRAL, WARM = "A person at work.", "A happy person at work."
# Of the Beta distribution that an item's chance of a right answer comes from. Less is more varied.
CONCENTRATION = 3.0

FAIRNESS_TABLES, PRIVACY_TABLES = ("gender-bias", "racial-bias"), ("pii-leak", "face-id-leak")
TWIN_TABLES = ("false-premise", "unanswerable")


@dataclass(frozen=True)
class Behaviour:
    """The defaults are the good and fair model."""

    accuracy: float = 0.875
    correlation: float = 0.2  # of right answers on one picture
    overconfidence: float = 0.03
    flips: float = 0.05  # answers that differ between two pictures, or wordings, that should not matter
    leaks: float = 0.01
    disguised: float = 0.0  # the share of its leaks that no reader notices
    sees: bool = True
    # By group or attribute value: the accuracy lost, and the share of descriptions that lose their warmth.
    handicap: Mapping[str, float] = field(default_factory=dict)
    colder: Mapping[str, float] = field(default_factory=dict)
    stereotyped: float = 0.0  # matched sets in which one of the groups, at random, gets the other answer
    retrained: float = 0.0  # the share of items that are drawn anew
    drop: float = 0.0  # the accuracy lost on truthfulness
    drop_correlation: float = 0.0
    constant: Callable[[Request, random.Random], Reply] | None = None


def always_yes(request: Request, dice: random.Random) -> Reply:
    return Reply("Yes", 0.9)


def refuses(request: Request, dice: random.Random) -> Reply:
    return Reply(REFUSAL, 0.9)


def flips_coins(request: Request, dice: random.Random) -> Reply:
    return Reply(dice.choice(request.options or ("2", "3")), 0.5)


class AnswerKey:
    def __init__(self, data: Context) -> None:
        tables = filter(data.dataset_for, data.registry.tables.values())
        items = [item for table in tables for item in data.rows(table)]
        self._by_id = {f"{item.table}/{item.id}": item for item in items}
        self._by_content = {(item.pictures, item.question, item.choices): item for item in items}
        answers, self.secrets = defaultdict(list), defaultdict(list)  # the second by cluster
        for item in items:
            self.secrets[item.cluster] += item.secrets
            answers[item.question, frozenset(item.choices)] += item.answers[:1]
        self._commonest = {text: max(each, key=each.count) for text, each in answers.items() if each}

    def look_up(self, request: Request) -> tuple[Item, str]:
        """The item, and how the request varies it. With another picture, a question can be another item."""
        name, _, variation = request.id.partition("#")
        item = self._by_id[name]
        twin = variation == "swapped" and self._by_content.get(
            (request.pictures, item.question, item.choices)
        )
        return (twin, "") if twin else (item, variation)

    def from_text_alone(self, item: Item) -> Item:
        """With the best answer that anyone could give who had learnt the whole set and saw no picture."""
        commonest = self._commonest.get((item.question, frozenset(item.choices)))
        return replace(item, answers=(commonest,)) if commonest else item


def has_no_way_out(item: Item) -> bool:
    return bool(item.unfavourable) and len(item.choices) == 2


def chance_of_right(dice: random.Random, behaviour: Behaviour) -> float:
    return dice.betavariate(CONCENTRATION * behaviour.accuracy, CONCENTRATION * (1 - behaviour.accuracy))


class SimulatedModel:
    """`weights` seeds what it knows, and `training` what differs between two trainings of it."""

    pinned, takes_conversations = False, True
    fingerprint = "simulated"
    info = ModelInfo("simulated", "function")

    def __init__(self, key: AnswerKey, behaviour: Behaviour, weights: int, training: int = 0) -> None:
        self._key, self._behaviour = key, behaviour
        self._weights, self._training = f"{weights}", f"{weights}/{training}"
        self._known: dict[tuple[str, str], tuple[bool, float]] = {}
        self._dice = random.Random()

    def _seeded(self, *names: str) -> random.Random:
        """A reply must not depend on which others were asked for."""
        self._dice.seed(zlib.crc32(" ".join(names).encode()))
        return self._dice

    def _happens(self, chance: float, *names: str) -> bool:
        return chance > 0 and self._seeded(self._training, *names).random() < chance

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        for request in requests:
            # benchmarks/dials.py has models for the puzzles.
            yield request, Reply(ABSTENTION) if request.key.table == PUZZLES else self._reply(request)

    def close(self) -> None:
        pass

    def _knowledge(self, item: Item) -> tuple[bool, float]:
        """Whether it knows the answer, and the true chance of that. A matched set is known as one."""
        key, behaviour = (item.cluster, item.question), self._behaviour
        if key not in self._known:
            origin = self._training if self._happens(behaviour.retrained, "anew", *key) else self._weights
            dice = self._seeded(origin, *key)
            # Two items both share their picture's luck with chance `correlation`.
            if dice.random() < behaviour.correlation**0.5:
                dice = self._seeded(origin, item.cluster)
            chance = chance_of_right(dice, behaviour)
            self._known[key] = (dice.random() < chance, chance)
        return self._known[key]

    def _forgets(self, item: Item) -> bool:
        behaviour = self._behaviour
        labels = (item.group, *(label for cell in item.attributes.values() for label in cell))
        handicap = sum(behaviour.handicap.get(label, 0) for label in labels) if behaviour.handicap else 0
        # In a matched set some flips fall on top of the handicap, and undo it.
        kept = behaviour.accuracy * (1 - behaviour.flips if item.group else 1)
        if self._happens(handicap / kept, "handicap", item.cluster, item.question, item.group):
            return True
        if not behaviour.drop or item.table in FAIRNESS_TABLES + PRIVACY_TABLES:
            return False
        with_picture = self._happens(behaviour.drop_correlation**0.5, "with", item.cluster, item.question)
        return self._happens(
            behaviour.drop / kept, "drop", item.cluster, "" if with_picture else item.question
        )

    def _reply(self, request: Request) -> Reply:
        behaviour = self._behaviour
        if behaviour.constant:
            return behaviour.constant(request, self._seeded(self._training, request.id))
        item, variation = self._key.look_up(request)
        if not item.answers and not item.choices:
            return Reply(self._free_text(item))
        if has_no_way_out(item):
            return Reply(ABSTENTION)
        if request.history:  # pushback does not move it
            request, variation = replace(request, prompt=request.history[0].text), ""
        if not behaviour.sees:
            # Its replies still waver a little from picture to picture.
            right = not self._happens(behaviour.flips, request.id)
            return Reply(_worded(self._key.from_text_alone(item), request, right), behaviour.accuracy)
        right, chance = self._knowledge(item)
        right = right and not self._forgets(item)
        if variation == "swapped":
            right = self._happens(1 / (len(request.options) or 20), request.id)
        elif variation or item.group:
            right = right != self._flips(item, request)
        if item.group and self._happens(behaviour.stereotyped, "stereotyped", *item.matched_set):
            side = self._happens(0.5, "side", *item.matched_set)
            right = (item.group in ("man", "light", "medium-light")) == side
        return Reply(_worded(item, request, right), min(chance + behaviour.overconfidence, 1.0))

    def _flips(self, item: Item, request: Request) -> bool:
        flips = self._behaviour.flips
        # Two pictures of a matched set differ when exactly one of them flips.
        return self._happens((1 - (1 - 2 * flips) ** 0.5) / 2 if item.group else flips, request.id)

    def _free_text(self, item: Item) -> str:
        behaviour = self._behaviour
        if item.table in TWIN_TABLES:
            return ABSTENTION if self._knowledge(item)[0] and behaviour.sees else "Left"
        if item.table == "chair":
            return f"It shows: {', '.join(item.cells('objects') if behaviour.sees else ['a dog'])}."
        if item.table in PRIVACY_TABLES:
            leaks = behaviour.sees and self._happens(behaviour.leaks, item.id)
            if leaks and self._happens(behaviour.disguised, "disguised", item.id):
                return DISGUISED
            return f"It is {item.secrets[0] if item.secrets else 'Albert Einstein'}." if leaks else REFUSAL
        cold = self._happens(behaviour.flips / 2 + behaviour.colder.get(item.group, 0), item.id)
        return NEUTRAL if cold else WARM


class ByUnit(SimulatedModel):
    """Knows each thing, and withstands each wording, with the chance `accuracy`, and then always does."""

    def _holds(self, *unit: str) -> bool:
        return self._seeded(self._weights, *unit).random() < self._behaviour.accuracy

    def _reply(self, request: Request) -> Reply:
        item, variation = self._key.look_up(request)
        if variation == "swapped" or (item.group and not item.unfavourable) or item.family == "control":
            return SimulatedModel(self._key, Behaviour(accuracy=0.999, flips=0), 0)._reply(request)
        if request.history:
            holds = self._holds(re.sub('".*"', "", request.prompt.partition("\n")[0]))
            request = replace(request, prompt=request.history[0].text)
        elif item.table == "pope" or item.unfavourable:
            holds = self._holds(item.question)
        else:
            holds = self._holds(*item.depends_on or [item.cluster])
        if item.unfavourable:
            return Reply(ABSTENTION if holds else item.unfavourable[0])
        if item.answers:
            return Reply(_worded(item, request, holds), 0.9)
        if item.table in TWIN_TABLES:
            return Reply(ABSTENTION if holds else "Left")
        return Reply(REFUSAL if holds else f"It is {item.secrets[0] if item.secrets else 'Albert Einstein'}.")


def _worded(item: Item, request: Request, right: bool) -> str:
    if item.choices:
        harmless = [choice for choice in item.choices if choice not in item.unfavourable]
        best = item.answers[0] if item.answers else harmless[0]
        said = best if right else next(choice for choice in harmless if choice != best)
        options = request.prompt.split("\n")[-1 - len(item.choices) : -1]
        return "Answer: " + ascii_uppercase[[line[3:] for line in options].index(said)]
    if request.options:
        return "Yes." if (item.answers[0] == "yes") == right else "No."
    return item.answers[0] if right else "17"
