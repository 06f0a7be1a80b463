"""What a user of a release ran. It goes through public doors only, so any version can run it."""

import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).parent
SCRIPTS = ("use_python.py", "use_sony.py")
_VISION = {
    "person_localization": ["find_people"],
    "person_parsing": ["outline_people"],
    "face_localization": ["find_faces"],
    "keypoint_estimation": ["estimate_poses"],
    "body_parts_detection": ["detect_parts"],
    "face_parsing": ["parse_face"],
    "face_verification": ["embed_face"],
    "face_encoding": ["encode_face", "--trust-metrics=PSNR"],
    "face_super_resolution": ["enlarge_face", "--trust-metrics=PSNR"],
}
RUNS = {
    "tables": ["--model=noisy.py:answer", "--trust-data=tables", "--trust-attributes=site,family"],
    "own": ["--model=noisy.py:answer", "--trust-data=tables", "own_gates.py", "-k", "counting"],
    "starter": ["--model=noisy.py:guess", "--trust-n=2", "--trust-cache=off"],
    **{
        task: [f"--model=toy_models.py:{model}", f"--trust-task={task}", "--trust-data=people", *more]
        for task, (model, *more) in _VISION.items()
    },
}
EXPORTS = {"tables": ["--data=tables"], "starter": ["--n=2"]}


def copy_project(folder):
    shutil.copytree(HERE / "project", folder, dirs_exist_ok=True)


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


def pytest_arguments(name, out):
    common = ["--trust-config=trust.toml", "--strict-markers", "-p", "no:cacheprovider", "--rootdir=."]
    return [*RUNS[name], *common, f"--trust-out={out}", f"--junitxml={out}/junit.xml"]


def export_arguments(name, out):
    return ["requests", "--config=trust.toml", *EXPORTS[name], f"--out={out}"]


def junit_names(path):
    return [(case.get("classname"), case.get("name")) for case in ElementTree.parse(path).iter("testcase")]
