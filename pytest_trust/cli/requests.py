"""trust-eval requests: every request of a run as files, for inference on other hardware."""

import argparse
import json
from pathlib import Path

from pytest_trust.cli import selection
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import UsageError
from pytest_trust.models.protocol import Request
from pytest_trust.report.messages import printable
from pytest_trust.run.planning.plan import by_picture, needed_requests

TABLE = "requests.jsonl"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=f"gets {TABLE} and images/")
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
                }
                table.write(json.dumps(row) + "\n")
    partial.replace(out / TABLE)


def run(arguments: argparse.Namespace) -> int:
    catalogue = selection.open_catalogue(arguments)
    if any(data.task.output for data in catalogue.tasks.values()):
        raise UsageError("a vision task is named, whose outputs go by picture and need no export")
    specs = selection.selected_gates(catalogue, arguments, pictures=True)
    if not specs:
        return selection.nothing_selected()
    groups = by_picture(needed_requests(specs))
    try:
        _export(groups, arguments.out)
    except OSError as error:
        raise UsageError(f"cannot write to {arguments.out}: {error.strerror}") from None
    print(printable(f"Wrote {sum(map(len, groups)):,} requests to {arguments.out / TABLE}."))
    print("Answer each with a line of id, text and confidence. Then run with the same data, n and seed,")
    print("and --model=outputs:ANSWERS.jsonl")
    return 0
