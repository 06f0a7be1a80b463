"""Whether a file with several frames holds one picture."""

from PIL import Image, ImageChops, TiffImagePlugin

# A phone's JPEG also holds a preview or a depth map, and Photoshop's frames are the layers of the first.
_FIRST_IS_ALL = ("MPO", "PSD")
_SUBFILE_TYPE, _PREVIEW_OR_MASK = 254, 0b101
_RESIZING_ERROR = 32  # in levels of grey


class SeveralPages(Exception):
    """The message goes after the picture's name."""


def seek_only_page(image: Image.Image) -> None:
    """Moves to the picture itself, past previews and the levels of a pyramid. Raises SeveralPages."""
    if not getattr(image, "is_animated", False) or image.format in _FIRST_IS_ALL:
        return
    count: int = image.n_frames  # type: ignore[attr-defined]
    frames = list(range(count))
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        frames = _tiff_pages(image) or frames
    if len(frames) > 1:
        image.seek(frames[0])
        first = image.copy()
        for frame in frames[1:]:
            image.seek(frame)
            if not _shows(first, image):
                raise SeveralPages(
                    f"has {len(frames):,} {'pages' if image.format == 'TIFF' else 'frames'}, and a model "
                    "would see only the first. Save each as a picture of its own, and list them in the cell"
                )
    image.seek(frames[0])


def _tiff_pages(image: TiffImagePlugin.TiffImageFile) -> list[int]:
    """The largest first."""
    areas = {}
    for frame in range(image.n_frames):
        image.seek(frame)
        if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK:
            areas[frame] = image.width * image.height
    return sorted(areas, key=lambda frame: -areas[frame])


def _shows(whole: Image.Image, frame: Image.Image) -> bool:
    """Whether the frame is the same pixels again, or a thumbnail that is not marked as one."""
    if frame.mode.startswith(("I", "F")):  # converting would clip them to white
        return (frame.size, frame.tobytes()) == (whole.size, whole.tobytes())
    if frame.size == whole.size:
        return frame.convert("RGBA").tobytes() == whole.convert("RGBA").tobytes()
    if frame.width > (whole.width + 1) // 2:
        return False
    size = (max(frame.width // 4, 1), max(frame.height // 4, 1))
    first, second = (each.convert("L").resize(size, Image.Resampling.BILINEAR) for each in (whole, frame))
    return not any(ImageChops.difference(first, second).histogram()[_RESIZING_ERROR:])
