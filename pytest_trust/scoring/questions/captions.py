"""Invented objects in long descriptions, after CHAIR (Rohrbach et al., 2018)."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from pytest_trust.data.subjects import short_hash
from pytest_trust.errors import UsageError
from pytest_trust.models.classifier.labels import class_key
from pytest_trust.scoring.questions.accuracy import is_blank
from pytest_trust.scoring.replies import visible_text
from pytest_trust.scoring.replies.objects import Objects, coco_classes
from pytest_trust.stats.observation import WEIGHT, Observation
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import Probe, Replies, Scorer
from pytest_trust.textfiles import shipped_toml

OBJECTS = "objects"
# From the objects that a reply mentions and those that are there: how many count, and out of how many.
Count = Callable[[Sequence[str], set[str]], tuple[int, int]]
COUNTS: Mapping[str, Count] = {
    "captions": lambda said, there: (not there.issuperset(said), 1),
    "mentions": lambda said, there: (sum(each not in there for each in said), len(said)),
    "recall": lambda said, there: (len(there.intersection(said)), len(there)),
}


def classes_of(data: Context) -> dict[str, list[str]]:
    """COCO's if the table has no others, and else the table's. The option `classes` adds to them."""
    coco, own = coco_classes(), {class_key(each) for row in data.rows() for each in row.cells(OBJECTS)}
    if not own:
        raise UsageError(f"no row of {data.task.name} has any {OBJECTS}")
    given = {class_key(name): list(words) for name, words in data.options.get("classes", {}).items()}
    if data.language.code != "en":
        if lacking := sorted(own & coco.keys() - given.keys()):
            raise UsageError(
                f"the words for COCO's classes are English. Give those for {lacking[0]!r} and the others "
                f"as `classes` under [tool.trust.tasks.{data.task.name}]."
            )
        coco = {}
    names = [*coco] if own <= coco.keys() else sorted(own)
    return {name: [*coco.get(name, ()), *given.get(name, ())] for name in dict.fromkeys([*names, *given])}


def object_scorers(data: Context) -> dict[str, Scorer]:
    classes = classes_of(data)
    mentioned = cache(Objects(classes).mentioned)

    def scorer(name: str, count: Count) -> Scorer:
        def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
            observations = []
            for probe in probes:
                reply, there = replies[probe.requests[0].id], set(map(class_key, probe.item.cells(OBJECTS)))
                said = mentioned(visible_text(reply.text))
                part, whole = count(said, there)
                wrong = there.difference(said) if name == "recall" else set(said) - there
                rule = (
                    f"{'missed' if name == 'recall' else 'invented'}: {', '.join(sorted(wrong)) or 'nothing'}"
                )
                observations.append(
                    data.observation(
                        probe.item,
                        part / whole if whole else float(name == "recall"),
                        prompt=probe.requests[0].prompt,
                        reply=reply.text,
                        expected=", ".join(sorted(there)),
                        details={"rule": rule, WEIGHT: whole},
                    )
                )
            return observations

        words = short_hash(json.dumps([classes, shipped_toml("objects")["words"]]))
        return Scorer(
            f"objects in {name}",
            observe,
            settings={"classes": data.options["classes"]} if "classes" in data.options else {},
            uses=lambda data: {"object words": words},
            needs_room=is_blank,
            graded=name != "mentions",
        )

    return {name: scorer(name, count) for name, count in COUNTS.items()}
