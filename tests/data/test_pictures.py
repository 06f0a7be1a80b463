import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageDraw, ImageOps

from pytest_trust.data.pictures import loader as pictures
from pytest_trust.data.pictures import variations
from pytest_trust.data.pictures.loader import EncodedPicture, FilePicture, file_suffix
from pytest_trust.errors import DataError
from tests.support.data_files import png

RED, WHITE = (200, 30, 40), (255, 255, 255)


def saved(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return EncodedPicture(stream.getvalue(), "picture")


def filled(mode, colour):
    return Image.new(mode, (16, 16), colour)


def palette_with_clear_red():
    image = filled("P", 1)
    image.putpalette([0, 0, 0, *RED])
    return saved(image, "PNG", transparency=1)


def deep(value, dtype):
    return Image.fromarray(np.full((16, 16), value, dtype))


CAMERAS = {
    "cmyk": (saved(filled("RGB", RED).convert("CMYK"), "JPEG", quality=95), RED),
    "cmyk with an unusable profile": (
        saved(
            filled("RGB", RED).convert("CMYK"),
            "TIFF",
            icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
        ),
        RED,
    ),
    "clear": (saved(filled("RGBA", (0, 0, 0, 0)), "PNG"), WHITE),
    "half clear": (saved(filled("RGBA", (0, 0, 0, 128)), "PNG"), (127, 127, 127)),
    "grey and clear": (saved(filled("LA", (0, 0)), "PNG"), WHITE),
    "colour key": (saved(filled("RGB", RED), "PNG", transparency=RED), WHITE),
    "palette": (saved(filled("RGB", RED).quantize(), "GIF"), RED),
    "clear palette": (palette_with_clear_red(), WHITE),
    "16-bit png": (saved(deep(0x4040, np.uint16), "PNG"), (64, 64, 64)),
    "16-bit big-endian tiff": (saved(deep(0x4040, ">u2"), "TIFF"), (64, 64, 64)),
    "32-bit": (saved(deep(0x4040, np.int32), "TIFF"), (64, 64, 64)),
    "float": (saved(deep(0.25, np.float32), "TIFF"), (64, 64, 64)),
    "grey": (saved(filled("L", 90), "JPEG"), (90, 90, 90)),
    "black and white": (saved(filled("1", 1), "BMP"), WHITE),
    "webp": (saved(filled("RGB", RED), "WEBP", lossless=True), RED),
    "clear webp": (saved(filled("RGBA", (9, 9, 9, 0)), "WEBP", lossless=True), WHITE),
}


@pytest.mark.parametrize("name", CAMERAS)
def test_every_kind_of_file_gives_the_colour_a_viewer_shows(name):
    picture, colour = CAMERAS[name]
    image = picture.load()
    assert (image.mode, image.info) == ("RGB", {})
    assert image.getpixel((8, 8)) == pytest.approx(colour, abs=3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (4, 6, 3), np.uint8))
    picture = saved(noise, kind, exif=exif)
    image = picture.load()
    assert image.size == ((6, 4) if orientation < 5 else (4, 6))
    assert image.tobytes() == ImageOps.exif_transpose(Image.open(picture.open())).tobytes()
    assert not image.getexif()


def png_claiming(width, height):
    data = png("any")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"password=hunter2\n", "is not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n", "is not a picture"),
        (b"%PDF-1.7\n", "is a PDF"),
        (b"", "is an empty file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\0\0\0\x18ftypheic" + bytes(20), "export it as JPEG"),
        (png_claiming(13_200, 13_200), "170,000,000 pixels"),
        (png_claiming(90_000, 90_000), "170,000,000 pixels"),
    ],
    ids=["text", "postscript", "pdf", "empty", "lfs", "heic", "large", "huge"],
)
@pytest.mark.parametrize("use", [FilePicture.load, FilePicture.digest, file_suffix])
def test_what_is_not_a_usable_picture_is_refused_and_never_quoted(tmp_path, content, message, use):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(DataError, match=message) as raised:
        use(FilePicture(tmp_path / "a.png", "a.png"))
    assert "hunter2" not in str(raised.value)
    assert str(tmp_path) not in str(raised.value)


def test_a_file_that_was_cut_short_is_damaged():
    whole = saved(Image.effect_noise((64, 64), 50), "JPEG").data
    with pytest.raises(DataError, match="is damaged"):
        EncodedPicture(whole[: len(whole) // 2], "a.jpg").load()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "a.png")
    with pytest.raises(DataError, match="is not a file"):
        FilePicture(tmp_path / "a.png", "a.png").digest()


def test_a_file_over_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PICTURE_BYTES", 10)
    (tmp_path / "a.png").write_bytes(png("a"))
    with pytest.raises(DataError, match="over the limit of 10 bytes"):
        FilePicture(tmp_path / "a.png", "a.png").load()


def test_the_digest_follows_the_file(tmp_path):
    picture = FilePicture(tmp_path / "a.png", "a.png")
    with pytest.raises(DataError, match="is missing"):
        picture.digest()
    picture.path.write_bytes(png("a"))
    assert picture.digest() == EncodedPicture(png("a"), "other").digest()
    picture.path.write_bytes(saved(filled("RGB", RED), "BMP").data)
    assert picture.digest() != EncodedPicture(png("a"), "other").digest()


@pytest.mark.parametrize("change", [variations.with_noise, variations.compressed, variations.blurred])
def test_a_large_picture_keeps_its_size_and_is_as_changed_as_a_small_one(tmp_path, change):
    drawn = Image.fromarray(np.random.default_rng(0).integers(60, 200, (16, 24, 3), dtype=np.uint8))

    def as_a_model_sees_it(size):
        drawn.resize(size, Image.Resampling.BICUBIC).save(tmp_path / "a.bmp")
        clean = FilePicture(tmp_path / "a.bmp", "a.bmp")
        changed = variations.ChangedPicture(clean, "noise", 0, change, None).load()
        assert changed.size == size
        first, second = (np.asarray(each.resize((384, 256)), dtype=float) for each in (clean.load(), changed))
        return np.abs(first - second).mean()

    assert as_a_model_sees_it((3000, 2000)) == pytest.approx(as_a_model_sees_it((1024, 683)), rel=0.1)


def page(text, size=(400, 300)):
    image = Image.new("RGB", (400, 300), "white")
    ImageDraw.Draw(image).text((30, 40), f"Statement\n{text}", "black", font_size=24)
    return image.resize(size)


def pages(kind, first, *others, **options):
    return saved(first, kind, save_all=True, append_images=others, **options)


@pytest.mark.parametrize(
    ("kind", "others"),
    [
        *((kind, [page("Account 4417")]) for kind in ("TIFF", "GIF", "WEBP", "PNG")),
        ("TIFF", [page("Account 4417", (200, 150))]),
        ("TIFF", [page("Cover", (100, 75)), page("Cover"), page("Cover.")]),
    ],
)
@pytest.mark.parametrize("use", [EncodedPicture.load, EncodedPicture.digest])
def test_a_file_with_more_to_see_than_its_first_page_is_refused(kind, others, use):
    with pytest.raises(DataError, match=r"'picture' has \d (pages|frames)"):
        use(pages(kind, page("Cover"), *others))


def test_previews_and_pyramids_are_one_picture():
    whole, preview = page("Cover"), filled("RGB", RED)
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    levels = [page("Cover", (200, 150)), page("Cover", (100, 75))]
    for picture in (
        pages("TIFF", whole, *levels),
        pages("TIFF", levels[1], whole),
        pages("TIFF", whole, preview),
    ):
        assert picture.load().tobytes() == whole.tobytes()
    assert pages("MPO", whole, filled("L", 9)).load().size == whole.size


@pytest.mark.parametrize("ending", ["tga", "pcx", "ico", "sgi", "jfif"])
def test_what_pillow_opens_is_a_picture(tmp_path, ending):
    filled("RGB", RED).save(path := tmp_path / f"a.{ending}")
    assert FilePicture(path, path.name).load().getpixel((8, 8)) == pytest.approx(RED, abs=3)
