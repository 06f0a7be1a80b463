"""The names and files of FHIBE's own API."""

import json
import runpy

import numpy as np
import pytest
import torch
from pypdf import PdfReader

from pytest_trust.data.people.fhibe import FACE_TABLE
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.vision import BiasReport, evaluate_task, image_data_loader_from_paths
from tests.support.vision import REPOSITORY, demo_set, read_table, toys


@pytest.fixture
def demo(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text(
        '[tool.trust]\nmin_subjects = 10\n[tool.trust.gates]\n"face_localization/AR_IOU/age" = "report"'
    )
    return demo_set(tmp_path_factory)


@pytest.fixture
def no_cards(monkeypatch):
    monkeypatch.setattr("pytest_trust.report.formats.run_renderings", lambda report: [])


def written(tmp_path, name):
    return json.loads(next(tmp_path.glob(f"results/**/{name}.json")).read_text())


def test_the_example_script_runs_through_to_a_pdf(demo, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "examples" / "vision")
    runpy.run_path(str(REPOSITORY / "examples" / "vision" / "wrapper_script.py"))["main"](str(demo))
    folder = tmp_path / "results" / "face_localization" / "fhibe_downsampled" / "toy"
    results = written(tmp_path, "intersectional_results_AR_IOU")

    assert list(results) == ["['pronoun']", "['apparent_skin_color']", "['pronoun', 'apparent_skin_color']"]
    assert set(results["['pronoun']"]["['0. She/her/hers']"]) == {"scores", "AR_IOU", "Class_Size"}
    assert set(written(tmp_path, "model_outputs")) == {
        f"{demo}/{row['filepath']}" for row in read_table(demo)
    }
    assert "FAIL" in PdfReader(folder / "bias_report" / "bias_report.pdf").pages[0].extract_text()
    assert (folder / "bias_report" / "bias_report.html").is_file()

    report = BiasReport("toy", "face_localization", demo, "v1", "results", "fhibe")
    pairs = report.calculate_disparity(
        results, ["apparent_skin_color", "pronoun"], "AR_IOU", k=1, min_group_size=10
    )
    figure = report.plot_metric_by_intersectional_group(
        "AR_IOU", "apparent_skin_color", None, True, True, True, True
    )
    assert set(pairs["worst"]) == {"0. [102, 78, 65]"}
    assert figure.axes[0].get_yticklabels()[0].get_text().startswith("Fitzpatrick VI (")
    assert (folder / "bias_report" / "AR_IOU_apparent_skin_color.png").is_file()
    assert list(report.plot_iou_vs_threshold().axes[0].lines[0].get_xdata())[:2] == [0.5, 0.55]


def test_results_follow_the_stored_outputs_and_are_never_stale(demo, tmp_path, no_cards):
    def mean(model):
        evaluate_task(
            demo, "fhibe", model, "toy", "person_parsing", None, ["age"], True, 12, reuse_model_outputs=True
        )
        return written(tmp_path, "intersectional_results_AR_MASK")["['age']"]["['[18, 30)']"]["AR_MASK"]

    assert mean(toys()["outline_people"]) == 1
    path = tmp_path / "results/mini/person_parsing/fhibe_downsampled/toy/model_outputs.json"
    keys = list(json.loads(path.read_text()))
    rows = read_table(demo)
    assert set(keys) == {
        f"{demo}/{rows[i]['filepath']}" for i in np.random.RandomState(42).permutation(len(rows))[:12]
    }
    path.write_text(json.dumps({key: {"detections": None, "scores": None} for key in keys}))
    assert mean(None) == 0
    path.write_text(json.dumps({key: {"detections": [[1]]} for key in keys}))
    with pytest.raises(TrustError, match="not usable"):
        mean(None)
    assert not list(path.parent.glob("intersectional_*"))


class Recorder:
    def __init__(self):
        self.paths = []

    def data_preprocessor(self, img_filepaths, **kwargs):
        self.paths += img_filepaths
        return [img_filepaths]

    def __call__(self, batch):
        return [{"detections": [], "scores": []} for _ in batch]


@pytest.mark.parametrize("mini", [False, True])
def test_a_wrapper_gets_the_pictures_in_the_order_of_the_table_or_the_sample(demo, no_cards, mini):
    recorder, rows = Recorder(), read_table(demo)
    evaluate_task(demo, "fhibe", recorder, "toy", "face_localization", None, ["age"], mini, 12)
    order = np.random.RandomState(42).permutation(len(rows))[:12] if mini else range(len(rows))

    assert recorder.paths == list(dict.fromkeys(str(demo / rows[index]["filepath"]) for index in order))


class Interrupted:
    def __init__(self, network, allowed):
        self.model, self.allowed, self.calls = network, allowed, 0

    def __call__(self, picture):
        self.calls += 1
        if self.calls > self.allowed:
            raise KeyboardInterrupt
        return toys()["find_people"](picture)


@pytest.mark.parametrize(("retrained", "calls"), [(False, 35 + 32), (True, 95)])  # 32 are rechecked
def test_an_interrupted_call_resumes_unless_the_weights_have_changed(demo, no_cards, retrained, calls):
    network, arguments = torch.nn.Linear(2, 2), ("toy", "person_localization", None, ["age"], True, 100)
    with pytest.raises(KeyboardInterrupt):
        evaluate_task(demo, "fhibe", Interrupted(network, 60), *arguments)
    again = Interrupted(torch.nn.Linear(2, 2) if retrained else network, 999)
    evaluate_task(demo, "fhibe", again, *arguments)

    assert again.calls == calls


def test_the_report_keeps_the_metrics_thresholds_and_keypoints_chosen(demo, tmp_path, no_cards):
    choices = {
        "metrics": {"pck": {"thresholds": np.array([0.2, 0.05])}},
        "custom_keypoints": ["Nose", "Left wrist"],
    }
    evaluate_task(
        demo,
        "fhibe",
        toys()["estimate_poses"],
        "toy",
        "keypoint_estimation",
        use_mini_dataset=True,
        **choices,
    )
    report = BiasReport("toy", "keypoint_estimation", demo, "v1", "results", "fhibe", use_mini_dataset=True)

    assert written(tmp_path, "intersectional_results_PCK")["custom_keypoints"] == ["Nose", "Left wrist"]
    assert "['2. Eastern Africa']" in written(tmp_path, "intersectional_results_PCK")["['ancestry']"]
    assert not list(report.results_dir.glob("*AR_OKS*"))
    assert list(report.plot_pck_vs_threshold().axes[0].lines[0].get_xdata()) == [0.05, 0.2]


def test_verification_has_its_own_keys_and_says_when_pairs_are_too_few(demo, tmp_path, no_cards):
    arguments = (demo, FACE_TABLE, toys()["embed_face"], "toy", "face_verification", None, ["pronoun"])
    evaluate_task(*arguments)
    group = written(tmp_path, "intersectional_results_VAL")["['pronoun']"]["['1. He/him/his']"]

    assert all(
        key.startswith(f"{demo}/data/processed/data/raw/") for key in written(tmp_path, "model_outputs")
    )
    assert (group["VAL"], group["Class_Size"]) == (1, 2 * group["Identities"])
    assert group["Same / Different Pairs"] == f"{group['Identities']}/4900"
    with pytest.warns(UserWarning, match="too few pairs"):
        evaluate_task(*arguments, use_mini_dataset=True)


def test_enlarged_pictures_are_kept_and_found_after_the_folder_moves(demo, tmp_path, no_cards):
    arguments = ("toy", "face_super_resolution", ["psnr"], ["age"], True, 5)
    evaluate_task(demo, FACE_TABLE, toys()["enlarge_face"], *arguments, results_rootdir="first")
    before = json.loads(next(tmp_path.glob("first/**/intersectional_results_PSNR.json")).read_text())
    (tmp_path / "first").rename(tmp_path / "results")
    evaluate_task(demo, FACE_TABLE, None, *arguments, reuse_model_outputs=True)

    assert len(list(tmp_path.glob("results/**/super_faces_crop_and_align_*.png"))) == 5
    assert written(tmp_path, "intersectional_results_PSNR") == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": None}, "needs reuse_model_outputs"),
        ({"dataset_name": FACE_TABLE}, "needs dataset_name='fhibe'"),
        ({"task_name": "person_localisation"}, "Did you mean 'person_localization'"),
        ({"custom_keypoint": ["Nose"]}, "Did you mean 'custom_keypoints'"),
        ({"custom_keypoints": ["Nose"]}, "is for keypoint_estimation"),
        ({"attributes": "age"}, "must be a list"),
        ({"downsampled": False}, "only the downsampled"),
    ],
)
def test_wrong_arguments(demo, changes, message):
    arguments = {
        "dataset_name": "fhibe",
        "model": print,
        "model_name": "toy",
        "task_name": "person_localization",
    }

    with pytest.raises(UsageError, match=message):
        evaluate_task(demo, **{**arguments, **changes})


def test_the_loader_stacks_what_it_can_and_keeps_the_order(demo):
    faces = [str(demo / row["filepath"]) for row in read_table(demo, FACE_TABLE)[:3]]
    body = str(demo / read_table(demo)[0]["filepath"])
    first, second = image_data_loader_from_paths(
        np.array, [*faces, body], batch_size=2, num_workers=0, grayscale=True
    )

    assert (first["images"].shape, first["image_paths"]) == ((2, 96, 96), faces[:2])
    assert [image.shape for image in second["images"]] == [(96, 96), (200, 320)]


def test_the_helpers_of_sonys_demo_scripts(tmp_path, monkeypatch):
    from PIL import Image

    from pytest_trust import vision

    (tmp_path / "pyproject.toml").touch()
    vision.create_folders(path := str(tmp_path / "a" / "b" / "c.json"))
    vision.save_json_file(path, {"é": 1})
    monkeypatch.chdir(tmp_path / "a")
    assert vision.read_json_file(path) == {"é": 1}
    assert vision.get_project_root() == str(tmp_path)

    Image.new("RGB", (4, 2)).save("a.png")
    assert vision.open_image_with_pil("a.png", grayscale=True).mode == "L"
    assert vision.open_image_with_pil(path) is None
    pictures = vision.ImageDataset(["a.png"] * 2, exif_transpose=True, transform=lambda picture: picture.size)
    assert vision.pil_image_collate_function([pictures[0], pictures[1]]) == {
        "images": [(4, 2)] * 2,
        "image_paths": ["a.png"] * 2,
    }
