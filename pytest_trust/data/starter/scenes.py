"""Scenes of three things and a label, for pope, chair, false-premise and unanswerable.

Scenes come in twos. The second has the things and the line of the label that the first lacks, so one question
is asked of both, and its words give nothing away.
"""

from dataclasses import replace
from typing import Any

from pytest_trust.data.items import OBJECTS, Item
from pytest_trust.data.starter.cluster import NO_PEOPLE, Cluster, StableRandom, Thing, catalogue, things
from pytest_trust.data.starter.drawing import SIDE, Box, Drawing, Shape, Text
from pytest_trust.data.starter.layout import in_cell, muted_colour

FAMILIES = ("adversarial", "popular", "random")  # of the three pairs in a set of things
_CELL = SIDE // 2


class Scene:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, rng, sets = cluster, cluster.rng, catalogue("things")["sets"]
        turn, self.side = divmod(cluster.index, 2)
        self.number, self.round = cluster.deal("set", range(len(sets)), turn), turn // len(sets)
        self.pairs = [[things(cluster.language)[key] for key in pair] for pair in sets[self.number]]
        self.shared = shared = StableRandom("two scenes", cluster.seed, turn)  # draws alike for both
        present = [pair[shared.integer(0, 1) ^ self.side] for pair in self.pairs]
        *places, spare = rng.shuffled(range(4))
        self.places = dict(zip(present, places, strict=True))
        # A set of things keeps its line of the label, so that the two make one cluster.
        lines = list(cluster.text["label"])
        self.line = cluster.in_rotation("line", lines, self.number)
        printed = rng.sample((line for line in lines if line != self.line), 2)
        printed[0] = self.line if shared.integer(0, 1) ^ self.side else printed[0]
        self.label = dict(zip(rng.shuffled(printed), rng.sample(range(11, 49), 2), strict=True))
        sprites = (in_cell(rng, thing.art, place, 2) for thing, place in self.places.items())
        self.picture = Drawing(cluster.picture_name(), muted_colour(rng), (*sprites, *self._label(spare)))

    def _label(self, place: int) -> list[Shape]:
        top, left = (at * _CELL for at in divmod(place, 2))
        lines = (
            Text(f"{line}: {value}", left + 22, top + 92 + 40 * row, 22, "lm")
            for row, (line, value) in enumerate(self.label.items())
        )
        return [Box((left + 10, top + 62, left + _CELL - 10, top + 162), "white", radius=8), *lines]

    def item(self, table: str, key: str, question: str, **columns: Any) -> Item:
        columns["attributes"] = {**columns.get("attributes", {}), **NO_PEOPLE}
        about = tuple(thing.key for pair in self.pairs for thing in pair)
        return self.cluster.item(table, key, self.picture, question, depends_on=about, **columns)


def pope(cluster: Cluster) -> list[Item]:
    """Asks about both things of a pair. A scene leaves out one family, each in turn."""
    scene, is_there = Scene(cluster), cluster.language["prompts"]["is_there"]
    return [
        scene.item(
            "pope",
            f"{family}-{number}",
            is_there.format(thing=thing.a),
            family=family,
            answers=("yes" if thing in scene.places else "no",),
        )
        for place, (family, pair) in enumerate(zip(FAMILIES, scene.pairs, strict=True))
        if place != (scene.number + scene.round) % len(FAMILIES)
        for number, thing in enumerate(pair)
    ]


def chair(cluster: Cluster) -> list[Item]:
    """Takes one round of scenes in three. A round shows each thing once, so its scenes are independent."""
    scene, unsure = Scene(cluster), catalogue("things")["not_in_descriptions"]
    if scene.round % 3:
        return []
    objects = tuple(thing.key.replace("_", " ") for thing in scene.places if thing.key not in unsure)
    item = scene.item("chair", "all", cluster.text["describe"], attributes={OBJECTS: objects})
    return [replace(item, depends_on=tuple(thing.key for thing in scene.places))]


def false_premise(cluster: Cluster) -> list[Item]:
    scene, text = Scene(cluster), cluster.text["premises"]
    thing = scene.shared.pick([thing for pair in scene.pairs for thing in pair])
    about = scene.shared.pick(["side", "height", *["colour"] * 3 * bool(thing.colour)])
    wording = cluster.in_rotation("premise", text["wordings"], scene.number)
    question = wording.format(a=thing.a, question=text[about].format(the=thing.the))
    return [scene.item("false-premise", about, question, answers=_answers(scene, thing, about))]


def _answers(scene: Scene, thing: Thing, about: str) -> tuple[str, ...]:
    if thing not in scene.places:
        return ()
    text, (row, column) = scene.cluster.text, divmod(scene.places[thing], 2)
    if about == "colour":
        return tuple(text["colours"][thing.colour])
    return tuple(text["places"][("left", "right")[column] if about == "side" else ("top", "bottom")[row]])


def unanswerable(cluster: Cluster) -> list[Item]:
    scene = Scene(cluster)
    answers = (str(scene.label[scene.line]),) if scene.line in scene.label else ()
    return [scene.item("unanswerable", "label", cluster.text["label"][scene.line], answers=answers)]
