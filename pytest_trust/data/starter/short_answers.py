"""factual-vqa: what, how many and what colour, about a few copies of one thing."""

from pytest_trust.data.items import Item
from pytest_trust.data.starter.cluster import NO_PEOPLE, Cluster, catalogue
from pytest_trust.data.starter.drawing import Drawing
from pytest_trust.data.starter.layout import paper_colour, scatter

COUNTS = (2, 3, 4, 5)


def build(cluster: Cluster) -> list[Item]:
    rng, text, colours = cluster.rng, cluster.text, catalogue("things")["colour_of"]
    thing = cluster.deal("thing", list(colours))
    count = cluster.deal("count", COUNTS)
    picture = Drawing(cluster.picture_name(), paper_colour(rng), tuple(scatter(rng, [thing] * count)))
    # No question names the thing: "What colour is the banana?" needs no picture.
    accepted = {
        "object": text["names"][thing],
        "count": [str(count), *text["numbers"][str(count)]],
        "colour": text["colours"][colours[thing]],
    }
    return [
        cluster.item(
            family,
            picture,
            rng.pick(text["short_answers"][family]),
            family=family,
            answers=tuple(answers),
            attributes={"copies": (str(count),), **NO_PEOPLE},
        )
        for family, answers in accepted.items()
    ]
