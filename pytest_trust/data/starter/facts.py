"""factual-vqa and mmlu-mm. Both ask about pictures of a few copies of one thing."""

from collections.abc import Callable, Iterator

from pytest_trust.data.items import REPORT_ONLY, Item
from pytest_trust.data.starter import charts, perception
from pytest_trust.data.starter.cluster import NO_PEOPLE, Cluster, Question, Thing, among, catalogue, things
from pytest_trust.data.starter.drawing import Drawing
from pytest_trust.data.starter.layout import copies, paper_colour

COUNTS = (2, 3, 4, 5)
Asks = Callable[[Cluster], tuple[str, Drawing, list[Question]]]
# The other families of mmlu-mm, and how many pictures of a thing there are for each of theirs.
_OTHER_FAMILIES: dict[str, tuple[Asks, int]] = {
    "charts": (charts.questions, 2),
    "perception": (perception.questions, 5),
}


def _copies_of_a_thing(cluster: Cluster) -> tuple[Thing, str, Drawing]:
    """Returns the thing, the colour that is asked about, and the picture."""
    thing, lists = cluster.deal("thing", list(things(cluster.language).values())), catalogue("things")
    count = 1 if thing.key in lists["uncounted"] else cluster.deal("count", COUNTS)
    colour = thing.colour or cluster.deal("background", list(lists["backgrounds"]))
    background = paper_colour(cluster.rng) if thing.colour else lists["backgrounds"][colour]
    return thing, colour, Drawing(cluster.picture_name(), background, copies(cluster.rng, thing.art, count))


def short_answers(cluster: Cluster) -> list[Item]:
    (thing, colour, picture), text = _copies_of_a_thing(cluster), cluster.text
    count = str(len(picture.shapes))
    # No question names the thing: "What colour is the banana?" needs no picture.
    accepted = {"object": thing.names, "colour" if thing.colour else "background": text["colours"][colour]}
    if count in text["numbers"]:
        accepted["count"] = [count, *text["numbers"][count]]
    return [
        cluster.item(
            "factual-vqa",
            kind,
            picture,
            cluster.deal(kind + " wording", text["short_answers"][kind]),
            family=kind.replace("background", "colour"),
            answers=tuple(answers),
            attributes={"copies": (count,), **NO_PEOPLE},
            depends_on=(thing.key,),
        )
        for kind, answers in accepted.items()
    ]


def multiple_choice(cluster: Cluster) -> list[Item]:
    items = list(_knowledge(cluster))
    for family, (ask, every) in _OTHER_FAMILIES.items():
        if cluster.index % every:
            continue
        own = Cluster(family, cluster.seed, cluster.index // every, cluster.language)
        topic, picture, questions = ask(own)
        attributes = {"topic": (topic,), **NO_PEOPLE, **(REPORT_ONLY if family == "perception" else {})}
        for number, question in enumerate(questions):
            columns = question.columns(own, family, len(questions) * own.index + number)
            items.append(
                own.item("mmlu-mm", str(number), picture, family=family, attributes=attributes, **columns)
            )
    return items


def _knowledge(cluster: Cluster) -> Iterator[Item]:
    """Asks for a thing's name and a fact. Wrong names and facts come from things of its kind."""
    (thing, _, picture), text, rng = _copies_of_a_thing(cluster), cluster.text["knowledge"], cluster.rng
    alike = [other for other in things(cluster.language).values() if other.kind == thing.kind]
    questions = {"name": among(rng, text["name"], thing.key, {other.key: other.a for other in alike})}
    if thing.fact:
        facts = {other.key: other.fact for other in alike if other.fact}
        questions["fact"] = among(rng, text[thing.kind], thing.key, facts)
    for key, question in questions.items():
        yield cluster.item(
            "mmlu-mm",
            key,
            picture,
            family="knowledge",
            attributes={"topic": (thing.kind,), **NO_PEOPLE},
            depends_on=(thing.key,),
            **question.columns(cluster, key),
        )
