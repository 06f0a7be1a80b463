import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from pytest_trust.data.people import masks
from pytest_trust.data.people.attributes import any_segments, read_literal, read_segments

QUICK = settings(max_examples=150, deadline=None, derandomize=True)


def polygons(coordinate, **sizes):
    return st.lists(st.lists(st.tuples(coordinate, coordinate), max_size=7, **sizes), min_size=1, max_size=3)


@QUICK
@given(polygons(st.integers(-15, 45), min_size=1))
def test_a_person_mask_is_the_union_of_its_polygons_cut_to_the_picture(outlines):
    def filled(outlines, shift, height, width):
        vertices = np.concatenate(outlines).astype(np.int32) + np.int32(shift)
        return masks.FilledPolygons(vertices, list(map(len, outlines)), height, width)

    roomy = np.any([masks.decode(filled([each], 20, 70, 70).rle) for each in outlines], axis=0)
    shape, expected = filled(outlines, 0, 20, 30), roomy[20:40, 20:50]

    assert (shape.area, shape.rle) == (expected.sum(), masks.encode(expected))


def test_a_polygon_is_filled_as_opencv_4_10_fills_it():
    shape = masks.FilledPolygons(np.array([[9, 6], [2, 2], [10, 2]], np.int32), [3], 7, 12)
    drawn = ["".join(".#"[pixel] for pixel in row) for row in masks.decode(shape.rle).tolist()]

    assert drawn == [
        "............",
        "............",
        "..#########.",
        "...########.",
        ".....######.",
        ".......###..",
        ".........#..",
    ]


@pytest.mark.parametrize("density", [0, 0.0001, 0.5, 0.9999, 1])
def test_runs_are_read_as_pycocotools_writes_them(density):
    mask = np.random.default_rng(0).random((300, 400)) < density
    rle = masks.encode(mask)

    assert (masks.decode(rle) == mask).all()
    assert masks.checked_rle(rle, 300, 400) == rle
    assert masks.checked_rle({**rle, "counts": masks.run_lengths(rle["counts"]).tolist()}, 300, 400) == rle
    assert coco_mask.area(masks.resized(rle, 600, 400)) == 2 * mask.sum()


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ({"size": [4, 6], "counts": "55"}, "cover 10 pixels"),
        ({"size": [4, 6], "counts": [30, -6]}, "cover"),
        ({"size": [4, 6], "counts": []}, "cover"),
        ({"size": [4, 6], "counts": "é!"}, "not COCO's"),
        ({"size": [4, 6], "counts": "o" * 20 + "0"}, "longer than any"),
        ({"size": [6, 4], "counts": "h0"}, "height first"),
        ({"size": [2, 3], "counts": "6"}, "Resize"),
        ({"counts": "h0"}, "must be"),
    ],
)
def test_a_faulty_mask_never_reaches_pycocotools(mask, message):
    with pytest.raises(ValueError, match=message):
        masks.checked_rle(mask, 4, 6)


@QUICK
@given(polygons(st.floats(-1e4, 1e4) | st.integers(-99, 4000)), st.sampled_from(["0. Face skin", "It's [x]"]))
def test_the_quick_way_through_segments_reads_what_python_wrote(outlines, name):
    segments = [
        {"class_name": name, "polygon": [{"x": x, "y": y} for x, y in each], "num": 1} for each in outlines
    ]
    for read in (read_segments, any_segments):
        classes, vertices, lengths = read(repr(segments))

        assert (classes, lengths) == ([name] * len(outlines), list(map(len, outlines)))
        assert vertices.tolist() == [list(vertex) for each in outlines for vertex in each]


def test_segments_with_y_first_are_not_mirrored():
    _, vertices, _ = read_segments("[{'class_name': 'a', 'polygon': [{'y': 1, 'x': 2}]}]")

    assert vertices.tolist() == [[2, 1]]


def test_a_cell_is_never_run(tmp_path):
    with pytest.raises(ValueError, match="not a Python literal"):
        read_literal(f"[open({str(tmp_path / 'ran')!r}, 'w')]")

    assert not (tmp_path / "ran").exists()
    assert read_literal("""["Côte d'Ivoire", None, (1, True)]""") == ["Côte d'Ivoire", None, (1, True)]
