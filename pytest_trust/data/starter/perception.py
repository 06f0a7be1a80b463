"""Pictures that tax perception, so that strong models err too: small print, tangled lines, and many dots."""

from pytest_trust.data.starter.cluster import WRONG_OPTIONS, Cluster, Question, StableRandom, among, catalogue
from pytest_trust.data.starter.drawing import SIDE, Box, Drawing, Line, Shape, Text
from pytest_trust.data.starter.layout import paper_colour

QUESTIONS = 3
_CHARACTERS = "ACEFHKLMNPRTUVWXY3479"  # none passes for another
_CODE_LENGTH, _BENDS = 6, 5
_DOT, _DOTS_ACROSS = 13, 18
Puzzle = tuple[list[Shape], list[Question]]


def small_print(cluster: Cluster, size: int) -> Puzzle:
    """The options are one code with each of four characters in one place, so none stands out."""
    rng, shapes, asked = cluster.rng, list[Shape](), []
    for row in range(QUESTIONS):
        code, place = "".join(rng.sample(_CHARACTERS, _CODE_LENGTH)), rng.integer(0, _CODE_LENGTH - 1)
        codes = {sign: f"{code[:place]}{sign}{code[place + 1 :]}" for sign in _CHARACTERS}
        left, y = rng.integer(40, 260), 90 + 130 * row
        shapes += [Text(str(row + 1), left, y, 40), Text(code, left + 40, y, size, "lm")]
        asked.append(
            among(rng, cluster.text["perception"]["print"].format(number=row + 1), code[place], codes)
        )
    return shapes, asked


def tangled_lines(cluster: Cluster, count: int) -> Puzzle:
    """Lines are straight where they cross, and each bends at points of its own, so each can be followed."""
    rng, lines = cluster.rng, range(count)
    rows = [list(lines), *(rng.shuffled(lines) for _ in range(_BENDS + 1))]
    xs = [40 + (SIDE - 80) * step // (_BENDS + 1) for step in range(len(rows))]
    ys = [24 + (SIDE - 48) * row // (count - 1) for row in lines]
    shapes: list[Shape] = [
        Line(tuple((x, ys[places[line]]) for x, places in zip(xs, rows, strict=True))) for line in lines
    ]
    shapes += [Text(str(row + 1), x, ys[row], 22) for row in lines for x in (20, SIDE - 20)]
    ends, text = {str(row): str(row + 1) for row in lines}, cluster.text["perception"]["lines"]
    starts = rng.sample(lines, QUESTIONS)
    return shapes, [among(rng, text.format(number=line + 1), str(rows[-1][line]), ends) for line in starts]


def dots(cluster: Cluster, most: int) -> Puzzle:
    rng, paints = cluster.rng, catalogue("things")["chart_colours"]
    counts = {colour: rng.integer(most // 2, most) for colour in rng.sample(paints, QUESTIONS)}
    cells = iter(rng.shuffled(range(_DOTS_ACROSS**2)))
    shapes = [
        _dot(rng, next(cells), paints[colour]) for colour, count in counts.items() for _ in range(count)
    ]
    asked = []
    for colour, count in counts.items():
        least = count - rng.integer(0, WRONG_OPTIONS)
        text = cluster.text["perception"]["dots"].format(colour=cluster.text["colours"][colour][0])
        near = {str(number): str(number) for number in range(least, least + WRONG_OPTIONS + 1)}
        asked.append(among(rng, text, str(count), near))
    return shapes, asked


def _dot(rng: StableRandom, cell: int, paint: str) -> Shape:
    pitch = SIDE // _DOTS_ACROSS
    top, left = (8 + at * pitch + rng.integer(1, pitch - _DOT - 2) for at in divmod(cell, _DOTS_ACROSS))
    return Box((left, top, left + _DOT, top + _DOT), paint, radius=_DOT)


KINDS = {
    "print": (small_print, (9, 7, 6, 5)),  # pixels
    "lines": (tangled_lines, (5, 9, 13, 17)),
    "dots": (dots, (12, 50, 80, 105)),  # of one colour
}


def questions(cluster: Cluster) -> tuple[str, Drawing, list[Question]]:
    kind = cluster.deal("kind", list(KINDS))
    make, levels = KINDS[kind]
    shapes, asked = make(cluster, cluster.deal(kind, levels, cluster.index // len(KINDS)))
    return kind, Drawing(cluster.picture_name(), paper_colour(cluster.rng), tuple(shapes)), asked
