"""The pictures of the generated dials. A cluster is one puzzle, which can be drawn at any setting."""

from math import ceil, sqrt

from pytest_trust.data.items import Item
from pytest_trust.data.starter.cluster import NO_PEOPLE, Cluster, catalogue
from pytest_trust.data.starter.drawing import SIDE, Box, Drawing, Line, Shape, Text
from pytest_trust.data.starter.layout import dark_colour, paper_colour

TABLE = "limits"
_COLOURS = ("red", "green", "blue", "yellow")
_START, _END, _MOST_BENDS = 28, 72, 5


def _item(cluster: Cluster, setting: float, paper: str, shapes: list[Shape], answers: list[str]) -> Item:
    picture = Drawing(cluster.picture_name(f"{setting:g}"), paper, tuple(shapes))
    question = cluster.text["limits"][cluster.kind]
    return Item(
        TABLE, cluster.id, (picture,), question, cluster.id, answers=tuple(answers), attributes=NO_PEOPLE
    )


def number_of(row: str) -> int:
    """Returns the number of the puzzle that has this id."""
    return int(row.rpartition("-")[2])


def small_text(cluster: Cluster, size: float) -> Item:
    rng = cluster.rng
    paper, number = paper_colour(rng), str(rng.integer(10_000, 99_999))
    text = Text(number, rng.integer(160, SIDE - 160), rng.integer(80, SIDE - 80), int(size))
    return _item(cluster, size, paper, [text], [number])


def counting(cluster: Cluster, about: float) -> Item:
    """The count is within a tenth of the setting, or within one, so that the setting is not the answer."""
    rng, spread = cluster.rng, max(int(about) // 10, 1)
    paper, paint = paper_colour(rng), dark_colour(rng)
    count = int(about) - spread + int(rng.uniform(0, 2 * spread + 1))
    across = max(ceil(sqrt(2 * about)), 4)
    cell = SIDE // across
    size, edge, shapes = cell * 11 // 20, (SIDE - cell * across) // 2, list[Shape]()
    for place in rng.sample(range(across**2), count):
        top, left = (edge + at * cell + rng.integer(1, cell - size - 2) for at in divmod(place, across))
        shapes.append(Box((left, top, left + size, top + size), paint, radius=size))
    return _item(cluster, about, paper, shapes, [str(count)])


def tracing(cluster: Cluster, count: float) -> Item:
    """Lines are straight where they cross, and each bends at points of its own, so each can be followed."""
    rng, paints = cluster.rng, catalogue("things")["chart_colours"]
    paper, right = paper_colour(rng), cluster.deal("answer", _COLOURS)
    palette = [right, *rng.shuffled(colour for colour in _COLOURS if colour != right)]
    # The first line is the one to follow. Its colour is no commoner than any other line's.
    turns = rng.shuffled(range(int(count)))
    colours = [palette[(turn - turns[0]) % len(palette)] for turn in turns]
    rows, bends = range(max(int(count), 4)), min(int(count) - 1, _MOST_BENDS)
    places = [rng.shuffled(rows) for _ in range(bends + 2)]
    xs = [_START + (SIDE - _END - _START) * step // (bends + 1) for step in range(bends + 2)]
    lines = [
        tuple((x, (2 * at[line] + 1) * SIDE // (2 * len(rows))) for x, at in zip(xs, places, strict=True))
        for line in range(int(count))
    ]
    half, (left, top) = min(SIDE // len(rows) // 2 - 1, _END // 2), lines[0][0]
    shapes: list[Shape] = [*map(Line, lines), Text("X", left - 12, top, min(max(2 * half, 16), 24))]
    for (*_, (x, y)), colour in zip(lines, colours, strict=True):
        shapes.append(Box((x, y - half, SIDE - 2, y + half), paints[colour]))
    return _item(cluster, count, paper, shapes, cluster.text["colours"][right])
