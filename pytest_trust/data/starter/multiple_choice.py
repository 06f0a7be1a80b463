"""mmlu-mm: four options, on a pictured thing or on a chart."""

from collections.abc import Callable, Iterator, Mapping
from math import cos, radians, sin
from typing import NamedTuple

from pytest_trust.data.items import Item
from pytest_trust.data.starter.cluster import NO_PEOPLE, Cluster, StableRandom, catalogue
from pytest_trust.data.starter.drawing import INK, SIDE, Box, Drawing, Shape, Text, Wedge
from pytest_trust.data.starter.layout import paper_colour, scene

VALUES = 4
EDGE = 32
LABEL_SIZE = 38
LONGEST_BAR = SIDE - 2 * EDGE - 56  # leaves room for its label

QUESTIONS = 3  # about each picture
WRONG_OPTIONS = 3


def random_values(rng: StableRandom) -> dict[str, int]:
    """Returns a two-digit value for each of a few colours, far enough apart to be ranked by eye."""
    values = [rng.integer(12, 24)]
    while len(values) < VALUES:
        values.append(values[-1] + rng.integer(14, 25))
    colours = rng.sample(catalogue("things")["chart_colours"], VALUES)
    return dict(zip(colours, rng.shuffled(values), strict=True))


def _bars(rng: StableRandom, values: Mapping[str, int]) -> Iterator[tuple[str, int, int, int, int]]:
    """Yields each bar's colour, value, middle, half width and length."""
    pitch = (SIDE - 2 * EDGE) // len(values)
    half_width = rng.integer(pitch * 3 // 10, pitch * 9 // 20)
    scale = rng.uniform(0.85, 1) * LONGEST_BAR / max(values.values())
    for place, (colour, value) in enumerate(values.items()):
        yield colour, value, EDGE + place * pitch + pitch // 2, half_width, round(value * scale)


def _columns(rng: StableRandom, values: Mapping[str, int]) -> Iterator[Shape]:
    base = SIDE - EDGE
    for colour, value, middle, half, length in _bars(rng, values):
        yield Box((middle - half, base - length, middle + half, base), colour)
        yield Text(str(value), middle, base - length - 24, LABEL_SIZE)
    yield Box((EDGE, base, base, base + 2), INK)


def _rows(rng: StableRandom, values: Mapping[str, int]) -> Iterator[Shape]:
    for colour, value, middle, half, length in _bars(rng, values):
        yield Box((EDGE, middle - half, EDGE + length, middle + half), colour)
        yield Text(str(value), EDGE + length + 10, middle, LABEL_SIZE, anchor="lm")
    yield Box((EDGE - 2, EDGE, EDGE, SIDE - EDGE), INK)


def _pie(rng: StableRandom, values: Mapping[str, int]) -> Iterator[Shape]:
    centre, radius = SIDE // 2, rng.integer(140, 160)
    bounds = (centre - radius, centre - radius, centre + radius, centre + radius)
    start = float(rng.integer(0, 359))
    for colour, value in values.items():
        end = start + 360 * value / sum(values.values())
        yield Wedge(bounds, round(start), round(end), colour)
        x, y = (centre + round((radius + 32) * axis(radians((start + end) / 2))) for axis in (cos, sin))
        yield Text(str(value), x, y, LABEL_SIZE)
        start = end


KINDS = {"columns": _columns, "bars": _rows, "pie": _pie}


def chart(rng: StableRandom, name: str, kind: str, values: Mapping[str, int]) -> Drawing:
    paints = catalogue("things")["chart_colours"]
    painted = {paints[colour]: value for colour, value in values.items()}
    return Drawing(name, paper_colour(rng), tuple(KINDS[kind](rng, painted)))


class _Question(NamedTuple):
    text: str
    right: str
    wrong: list[str]


def build(cluster: Cluster) -> list[Item]:
    turn, is_chart = divmod(cluster.index, 2)
    family, make = ("charts", _chart) if is_chart else ("knowledge", _knowledge)
    topic, picture, questions = make(cluster, turn)
    return [
        cluster.item(
            key,
            picture,
            text,
            family=family,
            choices=tuple(cluster.options(right, wrong, family, QUESTIONS * turn + number)),
            answers=(right,),
            attributes={"topic": (topic,), **NO_PEOPLE},
        )
        for number, (key, (text, right, wrong)) in enumerate(questions.items())
    ]


def _knowledge(cluster: Cluster, turn: int) -> tuple[str, Drawing, dict[str, _Question]]:
    """Asks for a thing's name, its kind and a fact. Wrong names and facts come from things of its kind."""
    rng, text, kinds = cluster.rng, cluster.text, catalogue("things")["kinds"]
    kind = cluster.deal("kind", list(kinds), turn)
    thing = cluster.deal(kind, kinds[kind], turn // len(kinds))
    questions = {
        "name": _among(rng, text["which_thing"], thing, {key: text["a_thing"][key] for key in kinds[kind]}),
        "kind": _among(rng, text["which_kind"], kind, {key: text["kinds"][key] for key in kinds}),
        "fact": _among(rng, text["knowledge"][kind], thing, {key: text["facts"][key] for key in kinds[kind]}),
    }
    return kind, scene(rng, cluster.picture_name(), [thing]), questions


def _chart(cluster: Cluster, turn: int) -> tuple[str, Drawing, dict[str, _Question]]:
    rng, text = cluster.rng, cluster.text["charts"]
    kind = cluster.deal("chart", list(KINDS), turn)
    values = random_values(rng)
    names = {colour: cluster.text["colours"][colour][0] for colour in values}
    end, extreme = rng.pick([("largest", max), ("smallest", min)])
    colour = rng.pick(list(values))
    questions = {
        "colour": _among(rng, text[f"{end}_colour"], extreme(values, key=values.__getitem__), names),
        "extreme": _number(rng, text[f"{end}_value"], extreme(values.values()), extreme),
        "value": _number(rng, text["value"].format(colour=names[colour]), values[colour], rng.pick),
    }
    return kind, chart(rng, cluster.picture_name(), kind, values), questions


def _among(rng: StableRandom, text: str, right: str, labels: Mapping[str, str]) -> _Question:
    wrong = rng.sample((label for key, label in labels.items() if key != right), WRONG_OPTIONS)
    return _Question(text, labels[right], wrong)


def _number(rng: StableRandom, text: str, right: int, read: Callable[[list[int]], int]) -> _Question:
    """Returns a question whose wrong options are right for other charts, so that none stands out."""
    numbers = [right]
    while len(numbers) <= WRONG_OPTIONS:
        other = read(list(random_values(rng).values()))
        if other not in numbers:
            numbers.append(other)
    return _Question(text, str(right), [str(number) for number in numbers[1:]])
