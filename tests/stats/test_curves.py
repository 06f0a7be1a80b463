import numpy as np
import pytest
from PIL import Image, ImageDraw

from pytest_trust.data.language import load_language
from pytest_trust.errors import UsageError
from pytest_trust.extend import Dial
from pytest_trust.stats.curve import FEWEST_TO_HOLD, LOSS, SWAPPED, Curve, excess, next_asks
from pytest_trust.tasks.registry import built_in

PROOF = 2.512


@pytest.mark.parametrize("size", [8, 24, 44, 100])
@pytest.mark.parametrize("mended", [0, 0.05, 0.45])
def test_one_look_at_a_loss_of_exactly_ten_points_seldom_proves_either_side(size, mended):
    chances = [mended, 1 - LOSS - 2 * mended, mended + LOSS]
    samples = np.random.default_rng(size).choice([-1.0, 0, 1], (1000, size), p=np.abs(chances))
    scores = np.array([excess(losses) for losses in samples])
    assert max(np.mean(scores > PROOF), np.mean(scores < -PROOF)) <= 0.015


def test_agreeing_clusters_prove_that_a_setting_holds_only_when_there_are_enough():
    assert excess(np.zeros(FEWEST_TO_HOLD)) < -PROOF < excess(np.zeros(35))


@pytest.mark.parametrize("seed", range(30))
def test_the_search_ends_on_any_scores_and_its_guess_lies_in_its_interval(seed):
    rng = np.random.default_rng(seed)
    most, steps = rng.integers(1, 120), rng.integers(3, 12)
    whole = (rng.random((most, steps + 1)) < [1, *rng.random(steps - 1) ** rng.random(), 0]).astype(float)
    asked, sizes = np.full_like(whole, np.nan), {SWAPPED: min(8, most)}
    while sizes:
        known = np.count_nonzero(~np.isnan(asked))
        for step, size in sizes.items():
            asked[:size, [0, step]] = whole[:size, [0, step]]
        assert np.count_nonzero(~np.isnan(asked)) > known
        sizes = next_asks(curve := Curve(asked), most)
    assert curve.holds <= curve.limit <= curve.gives_out


@pytest.mark.parametrize("settings", [[1, 2], [1, 3, 2], [1, 1, 2], [1, 2, float("inf")], range(101)])
def test_a_dial_needs_settings_in_order(settings):
    with pytest.raises(UsageError, match="all rise or all fall"):
        Dial("fog", "fog", "%", settings, picture=lambda image, setting, rng: image)


@pytest.mark.parametrize(
    "dial", [dial for dial in built_in().dials.values() if dial.picture], ids=lambda dial: dial.name
)
def test_a_dial_keeps_the_size_and_changes_the_picture_more_towards_its_end(dial):
    rng = np.random.default_rng(0)
    image = Image.fromarray(rng.integers(0, 255, (12, 16, 3), dtype=np.uint8)).resize((640, 480))
    changed = [dial.picture(image, dial.settings[step], rng).convert("RGB") for step in (4, -1)]
    mild, harsh = (np.abs(np.asarray(each, dtype=int) - np.asarray(image)).mean() for each in changed)
    assert {each.size for each in changed} == {image.size}
    assert 0 < mild < harsh


@pytest.mark.parametrize("degrees", [10, 45, 90, 135, 180])
def test_a_turned_box_is_around_the_turned_thing(degrees):
    dial, image, box = built_in().dials["rotation"], Image.new("RGB", (600, 400)), (20, 30, 140, 330)
    ImageDraw.Draw(image).ellipse(box, "red")
    found = dial.picture(image, degrees, None).getchannel("R").point(lambda level: level > 200).getbbox()
    assert dial.box(box, image.size, degrees) == pytest.approx(found, abs=3)


@pytest.mark.parametrize("language", ["en", "es", "de", "zh"])
def test_a_puzzles_answer_follows_from_its_shapes(language):
    words, dials = load_language(language), built_in().dials
    colours = {}
    for number in range(12):
        for step in (0, 1, 4, -1):
            text, dots, lines = (dials[name].drawn(number, step, 0, words) for name in list(dials)[:3])
            assert text.answers == (text.pictures[0].shapes[0].text,)
            assert dots.answers == (str(len({shape.bounds for shape in dots.pictures[0].shapes})),)
            shapes = lines.pictures[0].shapes
            (start,) = (shape.y for shape in shapes if hasattr(shape, "text"))
            (end,) = (
                shape.points[-1][1] for shape in shapes if getattr(shape, "points", [(0, 0)])[0][1] == start
            )
            (box,) = (
                shape
                for shape in shapes
                if hasattr(shape, "bounds") and shape.bounds[1] < end < shape.bounds[3]
            )
            assert colours.setdefault(box.colour, lines.answers) == lines.answers
    assert len(set(colours.values())) == 4
