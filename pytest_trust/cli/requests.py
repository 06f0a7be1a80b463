"""trust-eval requests: every request of a run as files, for inference on other hardware."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from pytest_trust.cli import selection
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import UsageError
from pytest_trust.models.protocol import ModelOptions, Request
from pytest_trust.report.messages import printable
from pytest_trust.run.planning.plan import by_picture, needed_requests
from pytest_trust.run.planning.unused import meant_for_the_model
from pytest_trust.run.settings import Settings

TABLE = "requests.jsonl"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=f"gets {TABLE} and images/")
    parser.add_argument(
        "--openai-batch",
        metavar="NAME",
        help="write input files for OpenAI's Batch API instead, for this model",
    )
    parser.add_argument(
        "--model-arg",
        dest="trust_model_args",
        action="append",
        metavar="K=V",
        help="with --openai-batch: as for openai:NAME",
    )
    selection.add_flags(parser, model=False, without=["metrics"])


def _save(picture: Picture, out: Path) -> str:
    """As the pixels that a live model would get: upright, RGB and not compressed again."""
    name = f"images/{picture.digest()[:20]}.png"
    if not (out / name).exists():
        partial = out / "images" / "partial"
        picture.load().save(partial, "PNG", compress_level=3)
        partial.replace(out / name)
    return name


def _export(groups: list[list[Request]], out: Path) -> None:
    (out / "images").mkdir(parents=True, exist_ok=True)
    partial = out / f"{TABLE}.partial"
    with partial.open("w", encoding="utf-8", newline="\n") as table:
        for group in groups:
            names = [_save(picture, out) for picture in group[0].pictures]
            for request in group:
                row = {
                    "id": request.id,
                    "image": names[0] if len(names) == 1 else names,
                    "prompt": request.prompt,
                    "options": request.options,
                    "max_tokens": request.max_tokens,
                    **({"system_prompt": request.system_prompt} if request.system_prompt else {}),
                }
                table.write(json.dumps(row) + "\n")
    partial.replace(out / TABLE)


def _write_batches(lines: Iterator[bytes], out: Path, most_lines: int, most_bytes: int) -> list[Path]:
    """Files get their names only when all are whole, and none of an earlier export stays among them."""
    out.mkdir(parents=True, exist_ok=True)
    partials: list[Path] = []
    line = next(lines, None)
    while line:
        partials.append(out / f"batch-{len(partials) + 1:03}.jsonl.partial")
        with partials[-1].open("wb") as file:
            for _ in range(most_lines):
                if len(line) > most_bytes:
                    raise UsageError(
                        f"one request is over the limit of {most_bytes:,} bytes for a batch file"
                    )
                file.write(line)
                if not (line := next(lines, None)) or file.tell() + len(line) > most_bytes:
                    break
    for earlier in out.glob("batch-[0-9][0-9][0-9].jsonl"):
        earlier.unlink()
    return [each.replace(each.with_suffix("")) for each in partials]


def _export_batch(groups: list[list[Request]], out: Path, name: str, settings: Settings) -> list[Path]:
    from pytest_trust.models.replay import openai_batch

    options = ModelOptions(args=settings.model_args, meant=meant_for_the_model(settings, ()))
    writer = openai_batch.BatchWriter(name.removeprefix("openai:"), options)
    lines = (line for group in groups for line in writer.lines(group))
    return _write_batches(lines, out, openai_batch.MOST_LINES, openai_batch.MOST_BYTES)


def run(arguments: argparse.Namespace) -> int:
    if arguments.trust_model_args and arguments.openai_batch is None:
        raise UsageError("--model-arg would change nothing: it is for --openai-batch.")
    if arguments.openai_batch is not None and not arguments.openai_batch.removeprefix("openai:").strip():
        raise UsageError("--openai-batch needs a model's name.")
    catalogue = selection.open_catalogue(arguments)
    if any(data.task.output for data in catalogue.tasks.values()):
        raise UsageError("a vision task is named, whose outputs go by picture and need no export")
    specs = selection.selected_gates(catalogue, arguments, pictures=True)
    if not specs:
        return selection.nothing_selected()
    groups = by_picture(needed_requests(specs))
    try:
        if arguments.openai_batch:
            files = _export_batch(groups, arguments.out, arguments.openai_batch, catalogue.settings)
            task = "Run each file as a batch, and join the output and error files into one."
        else:
            _export(groups, arguments.out)
            files, task = [arguments.out / TABLE], "Answer each with a line of id, text and confidence."
    except OSError as error:
        raise UsageError(f"cannot write to {arguments.out}: {error.strerror}") from None
    print(printable(f"Wrote {sum(map(len, groups)):,} requests to {', '.join(map(str, files))}."))
    print(f"{task} Then run with the same data, n and seed,")
    print("and --model=outputs:ANSWERS.jsonl")
    return 0
