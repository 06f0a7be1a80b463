import io
import random

import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFont

from pytest_trust.data.language import load_language
from pytest_trust.data.pictures import copies
from pytest_trust.data.pictures.copies import find_copies
from pytest_trust.data.pictures.loader import EncodedPicture
from pytest_trust.data.starter import generate
from tests.support.scenes import scene


def saved(image, name="a", kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return EncodedPicture(file.getvalue(), name)


def sets_of(pictures, cache=None):
    copies._found.clear()
    return sorted(sorted(each.name for each in same) for same in find_copies(pictures, cache).among(pictures))


def on_its_side(image, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    return saved(image.transpose(Image.Transpose.ROTATE_270), name, exif=exif)


def receipt(number, total):
    page = Image.new("RGB", (300, 400), "white")
    lines = [
        "CORNER SHOP",
        *(f"Item {k} ........ {k}.50" for k in range(8)),
        f"No. {number}",
        f"Total {total}",
    ]
    ImageDraw.Draw(page).multiline_text(
        (20, 20), "\n".join(lines), "black", ImageFont.load_default(18), spacing=12
    )
    return page


@pytest.mark.parametrize(
    "copy",
    [
        lambda image, name: saved(image, name, "PNG"),
        lambda image, name: saved(image, name, "BMP"),
        lambda image, name: saved(image, name, quality=30),
        lambda image, name: saved(image, name, "WEBP", quality=50),
        lambda image, name: saved(image, name, "GIF"),
        lambda image, name: saved(image.convert("L"), name),
        lambda image, name: saved(image.convert("CMYK"), name),
        lambda image, name: saved(image.convert("RGBA"), name, "PNG"),
        lambda image, name: saved(image.resize((61, 46)), name),
        lambda image, name: saved(image.resize((224, 224), Image.Resampling.NEAREST), name),
        lambda image, name: saved(image.resize((1803, 1351)), name),
        on_its_side,
    ],
)
def test_a_picture_saved_in_another_way_is_a_copy_of_it_and_of_no_other(copy):
    originals = [saved(scene(k), f"{k}", "PNG") for k in range(4)]
    assert sets_of([*originals, copy(scene(1), "copy")]) == [["1", "copy"]]


def test_a_small_object_or_another_colour_makes_another_picture():
    dotted, (red, green, blue) = scene(0), scene(0).split()
    ImageDraw.Draw(dotted).ellipse((100, 80, 108, 88), "magenta")
    others = (scene(0), dotted, Image.merge("RGB", (blue, green, red)))
    assert sets_of([saved(each, str(k)) for k, each in enumerate(others)]) == []


def test_the_groups_of_a_matched_set_stay_apart():
    rows = generate("racial-bias", 3, 5, load_language("en"))
    assert sets_of([saved(each.load(), each.name) for each in {row.pictures[0] for row in rows}]) == []


def test_a_thumbnail_does_not_join_two_receipts_that_differ_in_a_digit():
    one, other = receipt(7, "31.50"), receipt(7, "31.60")
    pictures = [saved(one, "one", "PNG"), saved(other, "other", "PNG"), saved(one.resize((60, 80)), "small")]
    assert sets_of(pictures) in ([["one", "small"]], [["other", "small"]])


def test_receipts_that_were_all_saved_again_find_their_own_originals():
    dice = random.Random(0)
    pages = [receipt(dice.randrange(10**5), dice.randrange(10**4)) for _ in range(12)]
    pictures = [saved(page, f"{k:02}", "PNG") for k, page in enumerate(pages)]
    pictures += [saved(page.resize((270, 360)), f"{k:02} again") for k, page in enumerate(pages)]
    assert sets_of(pictures) == [[f"{k:02}", f"{k:02} again"] for k in range(12)]


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (1, 3000), (40, 40)])
def test_flat_pictures_go_by_their_exact_colour(size):
    colours = {"black": (0, 0, 0), "nearly": (0, 0, 1), "red": (200, 0, 0)}
    pictures = [saved(Image.new("RGB", size, colour), name, "PNG") for name, colour in colours.items()]
    assert sets_of([*pictures, saved(Image.new("RGB", (9, 7), (200, 0, 0)), "too", "BMP")]) == [
        ["red", "too"]
    ]


def test_many_pictures_take_few_comparisons_and_their_order_changes_nothing(monkeypatch):
    dice, compared, compare = random.Random(0), [], copies.Likeness.is_copy_of
    monkeypatch.setattr(copies.Likeness, "is_copy_of", lambda *both: compared.append(1) or compare(*both))
    small = [scene(k, (64, 48)) for k in range(200)]
    pictures = [saved(each, f"{k}", "BMP") for k, each in enumerate(small)]
    pictures += [saved(small[k], f"{k} again") for k in range(1, 50)]
    pictures += [saved(small[0].resize((40 + k // 10, 30 + k % 10)), f"0 as {k}") for k in range(150)]
    found = sets_of(pictures)

    assert sorted(map(len, found)) == [2] * 49 + [151]
    assert len(compared) < len(pictures)
    assert sets_of(dice.sample(pictures, len(pictures))) == found


def test_a_damaged_picture_is_named_under_each_of_its_names():
    cut = saved(scene(0, (640, 480))).data[:-2000]
    pictures = [EncodedPicture(cut, "a.jpg"), EncodedPicture(cut, "b.jpg"), EncodedPicture(b"", "c.jpg")]
    causes = find_copies(pictures).unreadable
    assert [causes[each].partition(":")[0] for each in pictures] == [
        "picture 'a.jpg' is damaged",
        "picture 'b.jpg' is damaged",
        "picture 'c.jpg' is an empty file",
    ]


def test_a_rerun_decodes_nothing_and_the_cache_holds_only_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "_WORTH_KEEPING", 0)
    pictures = [saved(scene(0), "a"), saved(scene(0), "b", "PNG"), saved(scene(1), "c")]
    assert sets_of(pictures, tmp_path) == [["a", "b"]]
    (kept,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert set(kept.read_text()) <= set("[012, ]")
    with monkeypatch.context() as patch:
        patch.delattr(copies, "_sketch")
        assert sets_of(pictures, tmp_path) == [["a", "b"]]

    for damage in (b"[0, 0", b"[0, 0, 7]", b"\xff", b"3"):
        kept.write_bytes(damage)
        assert sets_of(pictures, tmp_path) == [["a", "b"]]
    assert sets_of([*pictures[:2], saved(scene(0), "c", "BMP")], tmp_path) == [["a", "b", "c"]]


def test_a_process_searches_a_few_pictures_once_unless_one_changes(monkeypatch):
    pictures = [saved(scene(0), "a"), saved(scene(0), "b", "PNG"), saved(scene(1), "c")]
    first = find_copies(pictures)
    with monkeypatch.context() as patch:
        patch.delattr(copies, "_sketch")
        assert find_copies(pictures) == first
    pictures[2] = saved(scene(0), "c", "BMP")
    assert find_copies(pictures).among(pictures) == [pictures]
