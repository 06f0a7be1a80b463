"""trust-eval requests: every request of a run as files, for inference on other hardware."""

import argparse
import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_trust.cli import selection
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import UsageError
from pytest_trust.models import chat
from pytest_trust.models.protocol import ModelOptions, Request
from pytest_trust.report.messages import printable
from pytest_trust.run.planning.plan import by_picture, needed_requests, needed_series
from pytest_trust.run.planning.validation import meant_for_the_model
from pytest_trust.run.session import Run
from pytest_trust.run.settings import Settings, load_settings

TABLE = "requests.jsonl"


def requests_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=f"gets {TABLE} and images/")
    parser.add_argument(
        "--answers",
        type=Path,
        metavar="FILE",
        help="the answers so far: export only what they lack, such as the next turn of each conversation",
    )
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
    """Saves a picture as the pixels that a live model would get: upright, RGB and not compressed again."""
    name = f"images/{picture.digest()[:20]}.png"
    if not (out / name).exists():
        partial = out / "images" / "partial"
        picture.load().save(partial, "PNG", compress_level=3)
        partial.replace(out / name)
    return name


def _row(request: Request, paths: Mapping[Picture, str]) -> dict[str, Any]:
    transcript = chat.as_transcript(request)
    images = [paths[picture] for picture in transcript.pictures]
    row = {
        "id": request.id,
        "image": images[0] if len(images) == 1 else images,
        "prompt": transcript.prompt,
        "options": request.options,
        "max_tokens": request.max_tokens,
    }
    if request.system_prompt:
        row["system_prompt"] = request.system_prompt
    if request.history:
        row["messages"] = chat.conversation(
            request, lambda picture: {"type": "image", "image": paths[picture]}
        )
    return row | request.sampling_settings | request.offered


def _export(groups: list[list[Request]], out: Path) -> None:
    (out / "images").mkdir(parents=True, exist_ok=True)
    partial = out / f"{TABLE}.partial"
    with partial.open("w", encoding="utf-8", newline="\n") as table:
        for group in groups:
            paths = {picture: _save(picture, out) for picture in group[0].all_pictures}
            table.writelines(json.dumps(_row(request, paths)) + "\n" for request in group)
    partial.replace(out / TABLE)


def _write_batches(lines: Iterator[bytes], out: Path, most_lines: int, most_bytes: int) -> list[Path]:
    """Writes the batch files. They get their names only when all are whole, and replace an earlier export."""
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
    return [partial.replace(partial.with_suffix("")) for partial in partials]


def _export_batch(groups: list[list[Request]], out: Path, name: str, settings: Settings) -> list[Path]:
    from pytest_trust.models.replay import openai_batch

    options = ModelOptions(args=settings.model_args, meant=meant_for_the_model(settings, ()))
    writer = openai_batch.BatchWriter(name.removeprefix("openai:"), options)
    lines = (line for group in groups for line in writer.lines(group))
    return _write_batches(lines, out, openai_batch.MOST_LINES, openai_batch.MOST_BYTES)


def _lacking(arguments: argparse.Namespace) -> list[Request]:
    flags = {**selection.flags_in(arguments), "model": f"outputs:{arguments.answers}", "model_args": None}
    settings = replace(load_settings(flags), model_args={})
    session = Run(settings, selection.named(arguments, settings))
    with closing(session.answers.model()):
        return session.unanswered(selection.selected_checks(session.catalogue, arguments))


def requests_command(arguments: argparse.Namespace) -> int:
    if arguments.trust_model_args and arguments.openai_batch is None:
        raise UsageError("--model-arg would change nothing: it is for --openai-batch.")
    if arguments.openai_batch is not None and not arguments.openai_batch.removeprefix("openai:").strip():
        raise UsageError("--openai-batch needs a model's name.")
    catalogue = selection.open_catalogue(arguments, is_exported=True)
    if any(data.task.output for data in catalogue.tasks.values()):
        raise UsageError("a vision task is named, whose outputs go by picture and need no export")
    specs = selection.selected_gates(catalogue, arguments, pictures=True)
    if not specs:
        return selection.nothing_selected()
    if arguments.answers:  # equal ones are all listed, since a later turn is looked up by its id alone
        groups = list(group_by(_lacking(arguments), lambda request: request.all_pictures).values())
    else:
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
    if not groups:
        print("These answers are complete.")
        return 0
    print(f"{task} Add those to the earlier answers." if arguments.answers else task)
    if any(series.scorer.follow_up and not series.scorer.model for series in needed_series(specs)):
        print("Some tasks go on from a reply. To get what follows, repeat this with --answers ANSWERS.jsonl.")
    print("Then run with the same data, n and seed, and --model=outputs:ANSWERS.jsonl")
    return 0
