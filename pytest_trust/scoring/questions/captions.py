"""Invented objects in long descriptions, after CHAIR (Rohrbach et al., 2018)."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.items import OBJECTS
from pytest_trust.data.starter import object_words
from pytest_trust.data.tables.grid import quoted
from pytest_trust.errors import UsageError
from pytest_trust.models.classifier.backend import class_key
from pytest_trust.scoring.questions.accuracy import is_blank
from pytest_trust.scoring.replies import visible_text
from pytest_trust.scoring.replies.objects import Objects, Sense, coco_classes, is_recognised, senses
from pytest_trust.stats.observation import WEIGHT, Observation
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import Probe, Replies, Scorer
from pytest_trust.textfiles import shipped_toml

# From the objects mentioned and those present, gives the numerator and denominator of a rate.
Count = Callable[[Sequence[str], set[str]], tuple[int, int]]
COUNTS: Mapping[str, Count] = {
    "captions": lambda said, there: (not there.issuperset(said), 1),
    "mentions": lambda said, there: (sum(name not in there for name in said), len(said)),
    "recall": lambda said, there: (len(there.intersection(said)), len(there)),
}


def senses_of(data: Context) -> dict[str, Sense]:
    """Returns word senses for the table's classes and `classes`, or all COCO's if it has no others."""
    labelled = {class_key(cell) for row in data.rows() for cell in row.cells(OBJECTS)}
    if not labelled:
        raise UsageError(f"no row of {data.task.name} has any {OBJECTS}")
    given = {
        **(object_words(data.language) if data.is_the_starter_set else {}),
        **data.options.get("classes", {}),
    }
    custom = {class_key(name): list(words) for name, words in given.items()}
    english, coco = data.language.code == "en", coco_classes().keys()
    where = f"as `classes` under [tool.trust.tasks.{data.task.name}]"
    if not english and (lacking := sorted(labelled & coco - custom.keys())):
        raise UsageError(
            f"the words for COCO's classes are English. Give those for {lacking[0]!r} and the others {where}."
        )
    if unknown := [
        name for name in sorted(labelled - custom.keys()) if not is_recognised(name, english=english)
    ]:
        raise UsageError(
            f"it is not known which words would mention these objects: {', '.join(map(quoted, unknown[:20]))}"
            f"{' and others' if len(unknown) > 20 else ''}. Give the words for each {where}."
        )
    names = coco if english and labelled <= coco else sorted(labelled)
    known = senses(dict.fromkeys([*names, *custom]), custom, english=english)
    if data.is_the_starter_set:  # its own words are unambiguous, and COCO's are not: a truck has a cab
        own = {word for name, words in custom.items() for word in (name, *words)}
        return {word: sense if word in own else Sense("", sense.others) for word, sense in known.items()}
    return known


def object_scorers(data: Context) -> dict[str, Scorer]:
    known = senses_of(data)
    mentioned = cache(Objects(known).mentioned)
    words = short_hash(json.dumps([sorted(known), shipped_toml("objects")]))

    def scorer(name: str, count: Count) -> Scorer:
        def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
            observations = []
            for probe in probes:
                reply, there = replies[probe.requests[0].id], set(map(class_key, probe.item.cells(OBJECTS)))
                said = mentioned(visible_text(reply.text), frozenset(there))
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

        return Scorer(
            f"objects in {name}",
            observe,
            version=2,
            settings={"classes": data.options["classes"]} if "classes" in data.options else {},
            uses=lambda data: {"object words": words},
            retry_truncated=is_blank,
            graded=name != "mentions",
        )

    return {name: scorer(name, count) for name, count in COUNTS.items()}
