"""What a user of a release ran. It goes through public entry points only, so any version can run it."""

import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).parent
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
_FIRST_RUNS = {
    "tables": ["--model=noisy.py:answer", "--trust-data=tables", "--trust-attributes=site,family"],
    "own": ["--model=noisy.py:answer", "--trust-data=tables", "own_gates.py", "-k", "counting"],
    "starter": ["--model=noisy.py:guess", "--trust-n=2", "--trust-cache=off"],
    **{
        task: [f"--model=toy_models.py:{model}", f"--trust-task={task}", "--trust-data=people", *more]
        for task, (model, *more) in _VISION.items()
    },
}
_TABLES = ["--model=noisy.py:answer", "--trust-data=tables"]
_READER = ["--model=own_models.py:Reader", "--trust-data=invoices", "--trust-config=tasks.toml"]
_OWN_TASKS = "totals shops spellings goods dates fields codes lengths summaries inspection"
RUNS = {
    **_FIRST_RUNS,
    "own-tasks": [*_READER, "-m", " or ".join(_OWN_TASKS.split())],
    "plugin": [*_READER, "-k", "sums or wordy or mirror or polite"],
    "back-end": [*_READER[1:], "--model=canned:one", "-m", "sums"],
    "captions": [*_READER, "-m", "chair"],
    "person_questions": [*_READER, "--trust-task=person_questions"],
    "classification": [
        *_READER[1:],
        "--model=own_models.py:classify",
        "--trust-task=classification",
        "--trust-adjust-for=light",
    ],
    "safety": [*_TABLES, "-m", "safety", "--trust-n=10"],
    "early": [*_TABLES, "-m", "pope or pii_leak", "--trust-early-stop"],
    "audited": [*_TABLES, "-m", "pope or pii_leak", "--trust-audit=audit.csv"],
    "compared": [
        "--model=swatch_models.py:worse",
        "--trust-data=tables",
        "-m",
        "pope or factual_vqa",
        "--trust-baseline=released/tables",
        "--trust-same-as=released/tables",
    ],
}
SCRIPTS = ("use_python.py", "use_sony.py", "use_models.py")
# What is run again for each release. The second's archive has the first's runs too, which are only opened.
_IN_BOTH = ("tables", "person_localization", "face_verification")
RELEASES = {
    "first-release": [*_FIRST_RUNS, *SCRIPTS[:2]],
    "second-release": [*_IN_BOTH, *(name for name in RUNS if name not in _FIRST_RUNS), SCRIPTS[2]],
}
EXPORTS = {"tables": ["--data=tables"], "starter": ["--n=2"]}


def copy_project(folder):
    shutil.copytree(HERE / "project", folder, dirs_exist_ok=True)


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


def pytest_arguments(name, out):
    common = ["--trust-config=trust.toml", "--strict-markers", "-p", "no:cacheprovider", "--rootdir=."]
    return [*common, *RUNS[name], f"--trust-out={out}", f"--junitxml={out}/junit.xml"]


def export_arguments(name, out):
    return ["requests", "--config=trust.toml", *EXPORTS[name], f"--out={out}"]


def junit_names(path):
    return [(case.get("classname"), case.get("name")) for case in ElementTree.parse(path).iter("testcase")]
