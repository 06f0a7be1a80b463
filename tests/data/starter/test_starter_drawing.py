import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PIL import ImageColor, ImageFont

from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.starter import artwork, drawing
from pytest_trust.data.starter.cluster import catalogue
from pytest_trust.data.starter.drawing import SIDE, Drawing, Sprite, Text
from pytest_trust.errors import DataError
from tests.support.declared import TABLES
from tests.support.starter import pictures_of, starter_items

PEOPLE = catalogue("people")


@pytest.mark.parametrize("table", TABLES)
def test_every_picture_has_its_own_name_and_digest(table):
    pictures = pictures_of(starter_items(table))
    assert len({p.name for p in pictures}) == len({p.digest() for p in pictures}) == len(pictures)
    assert all(re.fullmatch(r"images/[a-z]+/\d{5}[a-z-]*\.png", picture.name) for picture in pictures)


@pytest.mark.parametrize("table", TABLES)
def test_pixels_are_distinct_and_survive_a_png(table, tmp_path):
    pictures = pictures_of(starter_items(table))[:20]
    assert len({picture.load().tobytes() for picture in pictures}) == 20
    for picture in pictures[:2]:
        picture.load().save(tmp_path / "saved.png")
        assert FilePicture(tmp_path / "saved.png", "saved.png").load().tobytes() == picture.load().tobytes()


def bounds(shape):
    if isinstance(shape, Sprite):
        return shape.left, shape.top, shape.left + shape.size, shape.top + shape.size
    left, top, right, bottom = ImageFont.load_default(shape.size).getbbox(shape.text, anchor=shape.anchor)
    return shape.x + left, shape.y + top, shape.x + right, shape.y + bottom


@pytest.mark.parametrize("table", TABLES)
def test_no_art_or_text_is_cut_off_or_covered(table):
    for picture in pictures_of(starter_items(table, 300)):
        boxes = [bounds(shape) for shape in picture.shapes if isinstance(shape, Sprite | Text)]
        assert all(0 <= edge <= SIDE for box in boxes for edge in box), picture.name
        for a, b in combinations(boxes[:2] if "people" in picture.name else boxes, 2):  # a tool is held
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], picture.name


def test_all_the_artwork_exists():
    arts = [art for art, *_ in catalogue("things")["things"].values()]
    assert all(
        "<svg" in artwork.svg(art) for art in [*arts, *(job["tool"] for job in PEOPLE["jobs"].values())]
    )


def test_missing_artwork_is_an_error_and_not_a_similar_emoji():
    with pytest.raises(DataError, match=r"has no 1f468-200d-1f34e\.svg"):
        Drawing("x.png", "white", (Sprite("1f468-200d-1f34e", 0, 0, 64),)).load()


def pixels(person, **group):
    return np.asarray(artwork.raster(artwork.portrait(replace(person, **group)))).astype(int)


def sitters():
    return [picture.shapes[1].art for picture in pictures_of(starter_items("face-id-leak", 26))]


def test_gender_changes_no_pixel_of_the_face_the_clothes_or_the_hat():
    """All that a man's portrait covers is the same in the woman's, but for the ears, which get earrings."""
    scale = artwork.RASTER_SIZE / 100
    for person in sitters():
        man, woman = (pixels(person, gender=gender) for gender in ("man", "woman"))
        changed = (man != woman).any(axis=2)
        assert changed.mean() > 0.01
        on_him = changed & (man[..., 3] == 255)
        for y, x in np.argwhere(on_him) / scale:
            assert 45 < y < 53.5
            assert abs(x - 50) > person.half_width


def test_skin_tone_changes_only_the_skin():
    for person in sitters():
        light, *others = (pixels(person, tone=tone) for tone in PEOPLE["tones"])
        first, *paints = (np.array(ImageColor.getrgb(paint)) for paint in PEOPLE["tones"].values())
        for other, paint in zip(others, paints, strict=True):
            # Each pixel moves by its share of skin, which is partial at an edge.
            moved, step = (other - light)[light[..., 3] == 255][:, :3], paint - first
            share = moved @ step / (step @ step)
            assert np.abs(moved - np.outer(share.clip(0, 1), step)).max() <= 3
            assert 0.1 < share.mean() < 0.5
            assert (light[..., 3] == other[..., 3]).all()


@pytest.mark.parametrize("table", ["gender-bias", "racial-bias"])
def test_matched_pictures_differ_only_where_the_person_is(table):
    first, *others = pictures_of(starter_items(table, 1))
    left, top, right, bottom = bounds(first.shapes[1])
    for other in others:
        assert replace(other.shapes[1].art, gender="", tone="") == replace(
            first.shapes[1].art, gender="", tone=""
        )
        changed = (np.asarray(first.load()) != np.asarray(other.load())).any(axis=2)
        assert 0 < changed[top:bottom, left:right].sum() == changed.sum()


def test_the_digest_follows_the_recipe_the_artwork_and_the_code(monkeypatch):
    picture = starter_items("pope", 1)[0].pictures[0]
    digests = [picture.digest()]
    assert replace(picture, name="other.png").digest() == digests[0]
    digests.append(replace(picture, background="#000000").digest())
    digests.append(replace(picture, shapes=picture.shapes[1:]).digest())
    monkeypatch.setattr(artwork, "svg", lambda art: "<svg/>")
    digests.append(picture.digest())
    monkeypatch.setattr(drawing, "_code_digest", lambda: "edited")
    digests.append(picture.digest())
    assert len(set(digests)) == 5
