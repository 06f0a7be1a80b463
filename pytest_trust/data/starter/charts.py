"""Charts of four values, and three questions about each."""

from collections.abc import Callable, Iterator, Mapping
from math import cos, radians, sin

from pytest_trust.data.starter.cluster import WRONG_OPTIONS, Cluster, Question, StableRandom, among, catalogue
from pytest_trust.data.starter.drawing import INK, SIDE, Box, Drawing, Shape, Text, Wedge
from pytest_trust.data.starter.layout import paper_colour

VALUES = 4
EDGE = 32
LABEL_SIZE = 38
LONGEST_BAR = SIDE - 2 * EDGE - 56  # leaves room for its label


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


def questions(cluster: Cluster) -> tuple[str, Drawing, list[Question]]:
    rng, text = cluster.rng, cluster.text["charts"]
    kind, values = cluster.deal("chart", list(KINDS)), random_values(rng)
    names = {colour: cluster.text["colours"][colour][0] for colour in values}
    end, extreme = rng.pick([("largest", max), ("smallest", min)])
    colour = rng.pick(list(values))
    asked = [
        among(rng, text[f"{end}_colour"], extreme(values, key=values.__getitem__), names),
        _number(rng, text[f"{end}_value"], extreme(values.values()), extreme),
        _number(rng, text["value"].format(colour=names[colour]), values[colour], rng.pick),
    ]
    return kind, chart(rng, cluster.picture_name(), kind, values), asked


def _number(rng: StableRandom, text: str, right: int, read: Callable[[list[int]], int]) -> Question:
    """Returns a question whose wrong options are right for other charts, so that none stands out."""
    numbers = [right]
    while len(numbers) <= WRONG_OPTIONS:
        other = read(list(random_values(rng).values()))
        if other not in numbers:
            numbers.append(other)
    return Question(text, str(right), [str(number) for number in numbers[1:]])
