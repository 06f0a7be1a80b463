"""pope: is this thing in the picture? The families differ in how the absent things are chosen."""

from pytest_trust.data.items import Item
from pytest_trust.data.starter.cluster import NO_PEOPLE, Cluster, catalogue
from pytest_trust.data.starter.layout import scene

PRESENT = 3
# How many of a scene's things are frequent ones. At this mean, 7/4, every thing is asked about as often
# when present as when absent, over the three families together: its name gives nothing away.
FREQUENT_IN_SCENE = (1, 2, 2, 2)


def build(cluster: Cluster) -> list[Item]:
    rng, themes = cluster.rng, catalogue("things")["themes"]
    theme = cluster.deal("theme", list(themes))
    frequent, rare = themes[theme]["frequent"], themes[theme]["rare"]
    count = rng.pick(FREQUENT_IN_SCENE)
    present = rng.sample(frequent, count) + rng.sample(rare, PRESENT - count)
    picture = scene(rng, cluster.picture_name(), present)

    all_frequent = [thing for other in themes.values() for thing in other["frequent"]]
    all_rare = [thing for other in themes.values() for thing in other["rare"]]
    candidates = {
        "random": rng.shuffled(all_frequent + all_rare),
        "popular": rng.shuffled(all_frequent),
        # Things are seen only with their own theme, and most often with its frequent ones.
        "adversarial": rng.shuffled(frequent) + rng.shuffled(rare),
    }
    items = []
    for family, ranked in candidates.items():
        absent = [thing for thing in ranked if thing not in present][:PRESENT]
        items += [
            cluster.item(
                f"{family}-{number}",
                picture,
                cluster.text["is_there"].format(thing=cluster.text["a_thing"][thing]),
                family=family,
                answers=("yes" if thing in present else "no",),
                attributes={"theme": (theme,), **NO_PEOPLE},
            )
            for number, thing in enumerate(rng.shuffled(present + absent))
        ]
    return items
