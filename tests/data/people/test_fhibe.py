import pytest

from pytest_trust.data.contents import Query
from pytest_trust.data.items import Table
from pytest_trust.data.language import load_language
from pytest_trust.data.people import fhibe
from pytest_trust.data.people.attributes import FHIBE_ATTRIBUTES, fhibe_groups
from pytest_trust.data.people.labels import label_order, plain_label
from pytest_trust.data.people.layouts import check_people
from pytest_trust.data.prepare.demo import write_demo
from pytest_trust.errors import DataError, UsageError
from tests.support.vision import copy_of, gates, measure, read_table, stored, true_boxes, write_table

ANNOTATIONS = ["box", "face_box", "keypoints", "shape"]


def problems_in(root, **options):
    return [line for check in check_people(root, **options) for line in check.problems]


def read(root, attributes=()):
    return fhibe.read_fhibe(
        root,
        Query(root, load_language("en"), attributes=attributes),
        Table(fhibe.BODY_TABLE, annotations=ANNOTATIONS),
    )


@pytest.mark.parametrize(
    ("attribute", "cell", "groups"),
    [
        ("age", "29", ["[18, 30)"]),
        ("age", "30.0", ["[30, 40)"]),
        ("age", "60", ["[60, +]"]),
        ("age", "17", ["[0, 18)"]),
        ("pronoun", "['2. They/them/their', '0. She/her/hers']", ["0. She/her/hers", "2. They/them/their"]),
        ("pronoun", "[]", []),
        ("apparent_skin_color", "2. [164, 131, 103]", ["2. [164, 131, 103]"]),
        ("ancestry", "['17. Europe', '2. Eastern Africa', '0. Africa']", ["0. Africa", "17. Europe"]),
        ("ancestry_subregion", "['17. Europe', '2. Eastern Africa', '0. Africa']", ["2. Eastern Africa"]),
        ("nationality_region", "['105. Kenyan', '146. Nigerian', '5. Filipino']", ["African", "Asian"]),
        ("nationality_region", "['1. Congolese (DRC)', '2. Citizen of Vanuatu']", ["African", "Oceanian"]),
        ("nationality_region", "['7. Stateless']", ["Other"]),
        ("location_country", "united states of america", ["United States"]),
        ("location_country", "U.S.A.", ["United States"]),
        ("location_country", "Phillipines", ["Philippines"]),
        ("location_country", "Lagos ", ["Nigeria"]),
        ("location_country", "niger", ["Niger"]),
        ("location_country", "at  sea", ["At Sea"]),
        ("location_country", "", []),
    ],
)
def test_the_groups_of_a_cell(attribute, cell, groups):
    assert list(fhibe_groups(attribute, cell)) == groups


def test_labels_for_readers():
    labels = sorted(["[60, +]", "11. Asia", "[18, 30)", "2. Wavy", "0. [102, 78, 65]"], key=label_order)

    assert list(map(plain_label, labels)) == ["Fitzpatrick VI", "Wavy", "Asia", "18 to 29", "60 and over"]


def test_every_attribute_of_both_tables_is_read(samples):
    root = samples / "fhibe_like" / "dataset"
    people = read(root, [*FHIBE_ATTRIBUTES, "nationality_region"]).rows

    assert len(FHIBE_ATTRIBUTES) == 31
    assert all(groups for person in people for groups in person.attributes.values())
    assert not any("Other" in person.attributes["nationality_region"] for person in people)
    assert sum(len(person.photograph.people) == 2 for person in people) == 24
    assert problems_in(root) == []


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("person_bbox", "[1, 2, 3]", "not .x, y, width, height."),
        ("person_bbox", "[1, 2, NaN, 4]", "not .x, y, width, height."),
        ("keypoints", "{'0. Nose': 5}", "not laid out"),
        ("segments", "[{'class_name': 'a', 'polygon': [{'x': 1e9, 'y': 2}]}]", "no position"),
        ("segments", "[{'class_name': 'a', 'polygon': [{'x': 1, 'y", "not a Python literal"),
        ("age", "old", "not an age"),
        ("subject_id", " ", "empty"),
        ("image_width", "-1", "not a number of pixels"),
    ],
)
def test_a_bad_cell_is_named_by_file_row_and_column(demo, tmp_path, column, cell, cause):
    rows = read_table(demo)[:4]
    rows[2][column] = cell

    with pytest.raises(DataError, match=f"fhibe_downsampled.csv, row 4, column {column}: .*{cause}"):
        read(write_table(tmp_path, rows))


def test_a_table_cut_short_or_with_a_row_twice_is_refused(demo, tmp_path):
    rows = read_table(demo)[:3]
    with pytest.raises(DataError, match="row 5: an earlier row has the same"):
        read(write_table(tmp_path, [*rows, rows[0]]))
    path = fhibe.table_path(write_table(tmp_path, rows), fhibe.BODY_TABLE)
    path.write_bytes(path.read_bytes().split(rows[2]["subject_id"].encode() + b",")[0])

    with pytest.raises(DataError, match=r"row 4: it has 5 cells.*complete") as raised:
        read(tmp_path)
    assert rows[2]["subject_id"] not in str(raised.value)


def test_order_of_rows_a_byte_order_mark_and_line_breaks_in_cells_change_nothing(demo, tmp_path):
    rows = [{"note": "two\nlines", **row} for row in reversed(read_table(demo))]
    path = fhibe.table_path(write_table(tmp_path, rows), fhibe.BODY_TABLE)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    first, second = read(demo), read(tmp_path, ["age"])

    assert first.hash == second.hash
    assert {(each.id, each.salt) for each in first.rows} == {(each.id, each.salt) for each in second.rows}


def test_the_release_is_recorded_and_a_download_is_found_inside_its_folder(demo, tmp_path):
    write_table(tmp_path / "fhibe.20250716.u.gT5_rFTA_downsampled_public", read_table(demo))
    report = measure("person_localization", tmp_path, stored(tmp_path, true_boxes(demo)))

    assert report.data["fhibe_downsampled"]["release"] == "20250716.u.gT5_rFTA"
    assert report.data["fhibe_downsampled"]["pictures_hash"] is None


def test_intersections_and_misspelt_attributes(demo, tmp_path):
    model = stored(tmp_path, true_boxes(demo))
    gate = gates(measure("person_localization", demo, model, attributes=["pronoun*age"]))[
        "AR_IOU/pronoun*age"
    ]

    assert "0. She/her/hers × [18, 30)" in [group.group for group in gate.groups]
    with pytest.raises(UsageError, match="Did you mean 'pronoun'"):
        measure("person_localization", demo, model, attributes=["age*pronouns"])


def test_rows_without_an_annotation_or_an_attribute_are_counted_in_the_report(demo, tmp_path):
    rows = read_table(demo)
    rows[0]["person_bbox"] = rows[1]["age"] = ""
    report = measure("person_localization", write_table(tmp_path, rows), stored(tmp_path, true_boxes(demo)))
    method = " ".join(report.data["fhibe_downsampled"]["notes"]["method"])

    assert gates(report)["AR_IOU/overall"].n == len(rows) - 1
    assert f"1 of {len(rows)} rows lack a true box" in method
    assert {group.group: group.n for group in gates(report)["AR_IOU/age"].groups}["(blank)"] == 1


def test_check_finds_missing_and_resized_pictures(demo, tmp_path):
    root = copy_of(demo, tmp_path)
    bodies, faces = read_table(root), read_table(root, fhibe.FACE_TABLE)
    (root / faces[0]["filepath"]).replace(root / bodies[1]["filepath"])
    resized, missing = problems_in(root)

    assert "row 3" in resized
    assert "is 96 x 96 pixels, and was annotated at 320 x 200" in resized
    assert missing.endswith("_SUBJECT.png' is missing")
    assert problems_in(root, pictures=False) == []
    assert check_people(root / "data") == []


def test_the_demo_never_overwrites_real_data(demo, tmp_path):
    write_table(tmp_path, read_table(demo))

    with pytest.raises(UsageError, match="is no demo set"):
        write_demo(tmp_path, subjects=1)
