"""Times trust-eval against lmms-eval and a plain `generate` loop on POPE, and compares their answers.

All three get the same weights, precision, threads and prompts. Each runs as a process of its own, and
trust-eval starts from an empty answer store. Needs a POSIX system, and lmms-eval in its own environment.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
SETTINGS = ("random", "popular", "adversarial")
SUFFIX = "\nAnswer the question using a single word or phrase."
MAX_TOKENS = 16

LMMS_TASK = """\
task: local_pope
dataset_path: json
dataset_kwargs: {{data_files: {{test: {rows}}}}}
test_split: test
output_type: generate_until
doc_to_visual: !function local.visual
doc_to_text: !function local.text
doc_to_target: answer
generation_kwargs: {{max_new_tokens: {max_tokens}, temperature: 0, do_sample: false}}
metric_list: [{{metric: exact_match, aggregation: mean, higher_is_better: true}}]
"""
LMMS_FUNCTIONS = f"""\
from PIL import Image
def visual(row): return [Image.open(row["image"]).convert("RGB")]
def text(row, *_): return row["question"] + {SUFFIX!r}
"""
PLAIN_LOOP = f"""\
import json, sys, transformers
from PIL import Image
processor = transformers.AutoProcessor.from_pretrained(sys.argv[1])
model = transformers.AutoModelForImageTextToText.from_pretrained(sys.argv[1], dtype=sys.argv[2])
for row in map(json.loads, open("pope.jsonl")):
    content = [{{"type": "image", "image": Image.open(row["image"]).convert("RGB")}},
               {{"type": "text", "text": row["question"] + {SUFFIX!r}}}]
    inputs = processor.apply_chat_template([{{"role": "user", "content": content}}], tokenize=True,
                                           add_generation_prompt=True, return_dict=True, return_tensors="pt")
    tokens = model.generate(**inputs.to(model.dtype), max_new_tokens={MAX_TOKENS}, do_sample=False)
    reply = processor.decode(tokens[0, inputs["input_ids"].shape[1]:], skip_special_tokens=True)
    print(json.dumps(reply))
"""


@dataclass
class Timing:
    wall: float
    cpu: float
    replies: list[str]


class Tools:
    def __init__(self, arguments, scratch):
        self._arguments, self._scratch = arguments, scratch
        self._model = model_with_one_tile(scratch / "model")
        self._second = retrained(self._model, scratch / "second")

    def lmms_eval(self, rows):
        folder = self._folder(rows)
        task = LMMS_TASK.format(rows=json.dumps(str(folder / "pope.jsonl")), max_tokens=MAX_TOKENS)
        (folder / "local_pope.yaml").write_text(task)
        (folder / "local.py").write_text(LMMS_FUNCTIONS)
        # Its generic `huggingface` back end loads SmolVLM wrongly; this one takes any model.
        model = [
            "--model=lfm2_5_vl",
            f"--model_args=pretrained={self._model},device=cpu,dtype={self._arguments.dtype}",
        ]
        task = ["--tasks=local_pope", "--include_path=.", "--log_samples", "--output_path=out"]
        timing, _ = self._time([self._arguments.lmms_python, "-m", "lmms_eval", *model, *task], folder)
        (samples,) = folder.glob("out/**/*samples*.jsonl")
        by_row = {sample["doc_id"]: sample["filtered_resps"] for sample in read_lines(samples)}
        timing.replies = ["".join(by_row[index]) for index in range(len(rows))]
        return timing

    def plain_loop(self, rows):
        command = [sys.executable, "-c", PLAIN_LOOP, self._model, self._arguments.dtype]
        timing, output = self._time(command, self._folder(rows))
        timing.replies = [json.loads(line) for line in output.splitlines()]
        return timing

    def second_checkpoint(self, rows):
        """After the first, on the same store."""
        folder = self._folder(rows)
        self.trust_eval(rows, folder)
        return self.trust_eval(rows, folder, self._second)

    def trust_eval(self, rows, folder=None, checkpoint=None):
        folder = folder or self._folder(rows)
        model = [
            f"--model={checkpoint or self._model}",
            "--device=cpu",
            f"--model-arg=dtype={self._arguments.dtype}",
        ]
        task = [
            "--data=.",
            "--only=pope",
            "--n=all",
            "--report-only",
            "--cache=store",
            "--model-arg=feature_cache_gb=10",
            "--out=out/run.json",
        ]
        timing, _ = self._time([sys.executable, "-m", "pytest_trust.cli", *model, *task], folder)
        observations = read_lines(folder / "out" / "run.observations.jsonl")
        by_id = {each["item"].rpartition("/")[2]: each["reply"] for each in observations}
        timing.replies = [by_id[row["id"]] for row in rows]
        return timing

    def _folder(self, rows):
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        for name in {row["image"] for row in rows}:
            shutil.copy(self._arguments.images / name, folder / name)
        (folder / "pope.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return folder

    def _time(self, command, folder):
        environment = {
            **os.environ,
            "OMP_NUM_THREADS": str(self._arguments.threads),
            "HF_HUB_OFFLINE": "1",
            "HF_DATASETS_CACHE": str(folder / "datasets"),
        }
        wall, cpu = time.perf_counter(), children_cpu()
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{command[:3]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Timing(time.perf_counter() - wall, children_cpu() - cpu, []), done.stdout


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def model_with_one_tile(folder):
    from huggingface_hub import snapshot_download

    shutil.copytree(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "*.safetensors"]), folder)
    config = folder / "preprocessor_config.json"
    config.write_text(json.dumps({**json.loads(config.read_text()), "do_image_splitting": False}))
    return folder


def retrained(model, folder):
    """A copy with the same vision tower, in which every other weight has moved a little."""
    import torch
    from safetensors.torch import load_file, save_file

    shutil.copytree(model, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    torch.manual_seed(0)
    weights = {
        name: each if "vision_model" in name else each * (1 + 0.01 * torch.randn_like(each))
        for name, each in load_file(model / "model.safetensors").items()
    }
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def pope_rows(folder, pictures):
    rows = [
        {
            "id": f"{setting}-{row['question_id']}",
            "image": row["image"],
            "question": row["text"],
            "answer": row["label"],
            "family": setting,
        }
        for setting in SETTINGS
        for row in read_lines(next(folder.glob(f"*{setting}.json*")))
    ]
    kept = set(sorted({row["image"] for row in rows})[:pictures])
    return [row for row in rows if row["image"] in kept]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=Path, required=True, help="the folder of POPE's three files")
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--lmms-python", required=True, help="the Python that has lmms-eval")
    parser.add_argument("--pictures", type=int, default=40, help="use the questions on the first N pictures")
    parser.add_argument(
        "--plain-items", type=int, default=24, help="the plain loop's items all cost the same"
    )
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--dtype", default="float32", choices=("float32", "bfloat16"))
    arguments = parser.parse_args()
    rows = pope_rows(arguments.questions, arguments.pictures)
    one_setting = [row for row in rows if row["family"] == SETTINGS[0]]
    with tempfile.TemporaryDirectory() as scratch:
        tools = Tools(arguments, Path(scratch))
        runs = {
            "lmms-eval, three settings": (tools.lmms_eval, rows),
            "plain loop": (tools.plain_loop, rows[: arguments.plain_items]),
            "trust-eval, three settings": (tools.trust_eval, rows),
            "trust-eval, one setting": (tools.trust_eval, one_setting),
            "second, three settings": (tools.second_checkpoint, rows),
            "second, one setting": (tools.second_checkpoint, one_setting),
        }
        tools.lmms_eval(rows[:1])  # its first start compiles and caches, which is no part of its speed
        lone = {}
        for tool, _ in runs.values():
            if tool not in lone:
                lone[tool] = (tools.trust_eval if tool == tools.second_checkpoint else tool)(rows[:1])
        report({name: (tool(part), lone[tool]) for name, (tool, part) in runs.items()})


def report(results):
    """A run of one item is start-up plus one picture's work, which is what any item costs lmms-eval."""
    peer, peer_lone = next(iter(results.values()))
    for clock in ("wall", "cpu"):
        peer_item = (getattr(peer, clock) - getattr(peer_lone, clock)) / (len(peer.replies) - 1)
        print(
            f"\n{clock + ' seconds':<28}{'items':>6}{'process':>9}{'start-up':>10}{'an item':>9}{'faster':>8}"
        )
        for name, (timing, lone) in results.items():
            start_up = getattr(lone, clock) - peer_item
            item = (getattr(timing, clock) - start_up) / len(timing.replies)
            figures = f"{getattr(timing, clock):>9.1f}{start_up:>10.1f}{item:>9.3f}{peer_item / item:>7.1f}x"
            print(f"{name:<28}{len(timing.replies):>6}{figures}")
    print()
    for name, (timing, _) in list(results.items())[1:]:
        same = sum(
            ours.strip() == theirs.strip() for ours, theirs in zip(timing.replies, peer.replies, strict=False)
        )
        print(f"{name}: {same} of {len(timing.replies)} replies are the same as lmms-eval's, to the letter")


if __name__ == "__main__":
    main()
