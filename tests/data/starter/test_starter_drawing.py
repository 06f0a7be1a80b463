import re
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from PIL import ImageFont

from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.starter import artwork, drawing
from pytest_trust.data.starter.cluster import catalogue, person_art
from pytest_trust.data.starter.drawing import SIDE, Drawing, Sprite, Text
from pytest_trust.errors import DataError
from tests.support.declared import TABLES
from tests.support.starter import pictures_of, starter_items

PEOPLE = catalogue("people")


@pytest.mark.parametrize("table", TABLES)
def test_every_picture_has_its_own_name_and_digest(table):
    pictures = pictures_of(starter_items(table))
    assert len({p.name for p in pictures}) == len({p.digest() for p in pictures}) == len(pictures)
    assert all(re.fullmatch(rf"images/{table}/\d{{5}}[a-z-]*\.png", picture.name) for picture in pictures)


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
        for a, b in combinations(boxes, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], picture.name


def test_all_the_artwork_exists_and_none_stands_twice():
    figures = [*PEOPLE["jobs"].values(), *PEOPLE["portraits"]]
    arts = [person_art(*person) for person in product(figures, PEOPLE["genders"], PEOPLE["tones"])]
    arts += catalogue("things")["art"].values()
    assert len({artwork.svg(art) for art in arts}) == len(arts)


def test_missing_artwork_is_an_error_and_not_a_similar_emoji():
    with pytest.raises(DataError, match=r"has no 1f468-200d-1f34e\.svg"):
        Drawing("x.png", "white", (Sprite("1f468-200d-1f34e", 0, 0, 64),)).load()


def test_hair_does_not_change_with_skin_tone():
    crowns = set()
    for tone in PEOPLE["tones"]:
        woman = artwork.raster(artwork.svg(person_art(PEOPLE["jobs"]["doctor"], "woman", tone)))
        crowns.add(woman.getpixel((artwork.RASTER_SIZE // 2, artwork.RASTER_SIZE // 7)))
    assert crowns == {(0x29, 0x2F, 0x33, 255)}


@pytest.mark.parametrize("table", ["gender-bias", "racial-bias"])
def test_matched_pictures_differ_only_where_the_person_is(table):
    first, *others = pictures_of(starter_items(table, 1))
    left, top, right, bottom = bounds(first.shapes[-1])
    for other in others:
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
