"""LPIPS and CurricularFace, with small random weights in the published files' layouts."""

import math
import sys
import types

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torch.nn import functional

from pytest_trust.errors import ModelError
from pytest_trust.scoring.vision import curricular_face
from pytest_trust.scoring.vision.curricular_face import TEMPLATE, Backbone, CurricularFace, aligned
from pytest_trust.scoring.vision.lpips import Lpips, vgg16_features
from tests.support.vision import TOYS, gates, measure, model_file

VGG16_CONVOLUTIONS = [(0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)]


@pytest.fixture
def vgg16():
    torch.manual_seed(0)
    state = {"classifier.0.weight": torch.zeros(1)}
    for index in (index for stage in VGG16_CONVOLUTIONS for index in stage):
        state[f"features.{index}.weight"] = 0.3 * torch.randn(4, 4 if index else 3, 3, 3)
        state[f"features.{index}.bias"] = torch.rand(4)
    return state


@pytest.fixture
def lpips_files(vgg16, tmp_path):
    pytest.importorskip("piq", reason="needs the vision extra")
    torch.save(vgg16, tmp_path / "vgg16.pth")
    torch.save({f"lin{i}.model.1.weight": torch.rand(1, 4, 1, 1) for i in range(5)}, tmp_path / "lin.pth")
    return {"vgg16_weights": str(tmp_path / "vgg16.pth"), "lpips_weights": str(tmp_path / "lin.pth")}


def stage_ends(state, features):
    for stage in VGG16_CONVOLUTIONS:
        for index in stage:
            weight, bias = state[f"features.{index}.weight"], state[f"features.{index}.bias"]
            features = functional.conv2d(features, weight, bias, padding=1).relu()
        yield features
        features = functional.max_pool2d(features, 2)


def test_the_layers_that_lpips_reads_are_the_ends_of_vgg16s_stages(vgg16):
    layers, taps = vgg16_features(vgg16)
    pictures = torch.rand(1, 3, 32, 32)

    for tap, expected in zip(taps, stage_ends(vgg16, pictures), strict=True):
        assert torch.allclose(layers[: int(tap) + 1](pictures), expected)


def test_lpips_follows_its_definition(vgg16, lpips_files, tmp_path):
    pair = np.random.default_rng(0).random((2, 64, 64, 3), dtype=np.float32)
    scaled = (
        torch.from_numpy((pair - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(0, 3, 1, 2)
    )
    expected = 0
    for features, weights in zip(
        stage_ends(vgg16, scaled), torch.load(tmp_path / "lin.pth").values(), strict=True
    ):
        first, second = features / (features.norm(dim=1, keepdim=True) + 1e-10)
        expected += ((first - second) ** 2 * weights[0]).sum(dim=0).mean().item()
    lpips = Lpips(tmp_path / "vgg16.pth", tmp_path / "lin.pth", "cpu")

    assert lpips(*pair) == pytest.approx(expected, rel=1e-4)
    assert lpips(pair[0], pair[0]) == 0


def test_the_group_with_the_larger_lpips_is_the_worse(demo, lpips_files, tmp_path):
    source = "model = lambda face: face.reduce(8) if face.getpixel((48, 50))[0] < 110 else face"
    settings = {"vision": lpips_files, "attributes": ["apparent_skin_color"]}
    report = measure("face_super_resolution", demo, model_file(tmp_path, source), **settings)

    assert {pair.worst for pair in report.disparities} == {"0. [102, 78, 65]"}


def test_lpips_without_its_extra_or_its_weights_says_what_to_do(demo, monkeypatch):
    def offline():
        raise OSError("no route")

    monkeypatch.setitem(sys.modules, "piq", types.SimpleNamespace(LPIPS=offline))
    with pytest.raises(ModelError, match=r"could not be downloaded.*vgg16_weights"):
        Lpips(None, None, "cpu")
    monkeypatch.setitem(sys.modules, "piq", None)
    report = measure("face_super_resolution", demo, f"{TOYS}:enlarge_face", n=8)

    assert {gate.verdict for gate in report.gates} == {"error"}
    assert "pytest-trust[vision]" in report.gates[0].reason


@pytest.fixture
def backbone(tmp_path):
    torch.manual_seed(0)
    network = Backbone([2, 2, 4, 6, 6, 8], 16).eval()
    torch.save(network.state_dict(), tmp_path / "backbone.pth")
    return network


def test_the_backbone_has_the_names_and_shapes_of_ir_101():
    with torch.device("meta"):
        state = Backbone([64] * 3 + [128] * 13 + [256] * 30 + [512] * 3, 512).state_dict()
    shortcuts = [name for name in state if name.endswith("shortcut_layer.0.weight")]

    assert shortcuts == [f"body.{index}.shortcut_layer.0.weight" for index in (3, 16, 46)]
    assert state["body.48.res_layer.2.weight"].shape == (512,)
    assert state["output_layer.3.weight"].shape == (512, 512 * 7 * 7)


def test_likeness_is_the_cosine_of_the_embeddings(backbone, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 112, 112, 3), dtype=np.uint8)
    pixels[1] //= 4
    first, second = backbone(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 * 2 - 1).detach().numpy()
    likeness = CurricularFace(tmp_path / "backbone.pth", "cpu")(*map(Image.fromarray, pixels), {})

    assert likeness == pytest.approx(
        first @ second / np.linalg.norm(first) / np.linalg.norm(second), abs=1e-4
    )
    assert likeness < 0.9999


def test_alignment_puts_the_landmarks_on_the_template():
    moved = {
        name: 3 * complex(*at) * complex(math.cos(0.3), math.sin(0.3)) + 120 for name, at in TEMPLATE.items()
    }
    picture = Image.new("RGB", (512, 512))
    ImageDraw.Draw(picture).circle((moved["Mouth left"].real, moved["Mouth left"].imag), 6, "white")
    landmarks = {name: (at.real, at.imag) for name, at in moved.items() if "eye" in name}
    y, x = np.argwhere(np.asarray(aligned(picture, landmarks))[..., 0]).mean(axis=0) + 0.5

    assert (x, y) == pytest.approx(TEMPLATE["Mouth left"], abs=0.6)
    assert aligned(picture, {}).size == (curricular_face.SIDE,) * 2


def test_curricular_face_through_a_run(demo, backbone, tmp_path):
    options = {"curricular_face_weights": str(tmp_path / "backbone.pth"), "metrics": ["curricular_face"]}
    report = measure(
        "face_encoding", demo, model_file(tmp_path, "model = lambda picture: picture"), n=6, vision=options
    )

    assert gates(report)["CURRICULAR_FACE/overall"].value == pytest.approx(100, abs=1e-3)


@pytest.mark.parametrize("content", [types.SimpleNamespace(), {"fc.weight": torch.zeros(1)}, [1]])
def test_other_files_are_refused_as_weights(tmp_path, content):
    torch.save(content, tmp_path / "other.pth")

    with pytest.raises(ModelError, match=r"other\.pth"):
        CurricularFace(tmp_path / "other.pth", "cpu")


def test_a_network_that_does_not_load_fails_only_its_own_metric_and_only_that_once(
    demo, backbone, tmp_path, monkeypatch
):
    options = {
        "curricular_face_weights": str(tmp_path / "backbone.pth"),
        "metrics": ["curricular_face", "PSNR"],
    }
    model = model_file(tmp_path, "model = lambda picture: picture")

    def run():
        return gates(measure("face_encoding", demo, model, n=6, vision=options, model_args={"revision": "1"}))

    def offline(path):
        raise ModelError("it could not be downloaded")

    with monkeypatch.context() as patched:
        patched.setattr(curricular_face, "_backbone", offline)
        first = run()
    assert "could not be downloaded" in first["CURRICULAR_FACE/overall"].reason
    assert first["PSNR/overall"].value == pytest.approx(80)
    assert run()["CURRICULAR_FACE/overall"].value == pytest.approx(100, abs=1e-3)
