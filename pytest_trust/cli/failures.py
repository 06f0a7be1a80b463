"""`trust-eval failures`: a gallery of the failing rows, and the same rows as chats to train on."""

import argparse
import json
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from PIL import ImageDraw

from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.people.photographs import Box
from pytest_trust.data.pictures.loader import FilePicture, Picture
from pytest_trust.data.pictures.pages import file_of
from pytest_trust.errors import DataError, UsageError
from pytest_trust.models import chat
from pytest_trust.report.content import wording
from pytest_trust.report.content.wording import counted
from pytest_trust.report.files import load_report
from pytest_trust.report.messages import printable
from pytest_trust.report.writers.html import gallery_html
from pytest_trust.run.failures import Failure, failures
from pytest_trust.run.planning.catalogue import Catalogue
from pytest_trust.run.reopening import data_problems, settings_of, tasks_of
from pytest_trust.tasks.asking import answer_to

MOST_ROWS, _MOST_PICTURES, _SIDE = 5000, 4, 448
PAGE, CHATS, PICTURES = "failures.html", "failures.jsonl", "pictures"


def failures_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--in",
        dest="reports",
        nargs="+",
        default=["trust-report"],
        metavar="REPORT",
        help="the report, and then those of other models, to find labels that they all dispute",
    )
    add("--out", type=Path, required=True, metavar="DIR", help=f"gets {PAGE}, {CHATS} and {PICTURES}/")
    add("--data", metavar="PATH", help="the data of the run")
    add("--config", metavar="FILE", help="the config of the run")
    add("--most", type=int, default=MOST_ROWS, metavar="N", help=f"rows to show (default: {MOST_ROWS:,})")


def failures_command(arguments: argparse.Namespace) -> int:
    reports = [load_report(source, need_observations=True) for source in arguments.reports]
    out = arguments.out
    if out.exists() and not (out.is_dir() and ((out / PAGE).exists() or not any(out.iterdir()))):
        raise UsageError(f"{out} holds other files. Name a new folder, or an earlier gallery.")
    if (out / CHATS).is_file() and (out / CHATS).stat().st_size:
        raise UsageError(f"{out / CHATS} may have been trained on. Name a new folder, or delete this one.")
    settings = settings_of(reports[0], {"data": arguments.data, "config": arguments.config})
    tasks = tasks_of(reports[0], settings)
    if problem := next(data_problems(reports[0], tasks), None):
        raise DataError(f"{problem}. Give the run's --data and --config.")
    found, total = failures(reports, Catalogue(settings, tasks), max(arguments.most, 0))
    try:
        chats = _write(found, total, str(reports[0].model["name"]), out)
    except OSError as error:
        raise UsageError(f"cannot write to {out}: {error.strerror}") from None
    rows = f"{len(found):,} of {counted(total, 'failing row')}"
    print(printable(f"Wrote {rows} to {out / PAGE}. Keep it private."))
    if suspects := sum(bool(failure.agreed_by) for failure in found):
        print(f"The models agree against the label in {counted(suspects, 'row')}. Search for: suspect")
    if chats:
        advice = printable(f"Then gate with: --train-data {out / CHATS}")
        print(f"{counted(chats, 'row')} of your own data can be trained on. {advice}")
    return 0


def _write(found: Sequence[Failure], total: int, model: str, out: Path) -> int:
    """Writes the gallery, and returns the number of chats."""
    out.mkdir(parents=True, exist_ok=True)
    out.chmod(0o700)
    (out / ".gitignore").write_text("*\n")
    (out / PAGE).touch()
    shutil.rmtree(out / PICTURES, ignore_errors=True)  # an earlier gallery's subjects may have withdrawn
    (out / PICTURES).mkdir()
    wanted = list(dict.fromkeys(shown for failure in found for shown in _shown(failure)))
    with ThreadPoolExecutor(4) as pool:
        files = pool.map(lambda at: _thumbnail(*wanted[at], at, out), range(len(wanted)))
        names = dict(zip(wanted, files, strict=True))
    rows = [_row(failure, [names[shown] for shown in _shown(failure)]) for failure in found]
    patterns = {failure.gate.id: failure.gate.patterns for failure in found}
    (out / PAGE).write_text(gallery_html(model, rows, total, patterns), encoding="utf-8")
    teachable = (failure for failure in found if failure.is_teachable)
    chats = dict.fromkeys(json.dumps(_chat(failure, out)) for failure in teachable)
    (out / CHATS).write_text("".join(f"{line}\n" for line in chats), encoding="utf-8")
    return len(chats)


def _shown(failure: Failure) -> list[tuple[Picture, Box | None]]:
    row = failure.probe.item
    pictures = failure.probe.requests[-1].all_pictures[-len(row.pictures) :] if row.pictures else ()
    box = getattr(row, "face_box", None) or getattr(row, "box", None)
    return [(picture, box) for picture in pictures[:_MOST_PICTURES]]


def _thumbnail(picture: Picture, box: Box | None, number: int, out: Path) -> str:
    try:
        image = picture.load().copy()
    except DataError:  # stored outputs need no pictures
        return ""
    if box:
        ImageDraw.Draw(image).rectangle(box, outline="#00c853", width=max(image.size) // 200 + 1)
    image.thumbnail((_SIDE, _SIDE))
    image.save(out / (name := f"{PICTURES}/{number}.jpg"), quality=85)
    return name


def _row(failure: Failure, pictures: Sequence[str]) -> dict[str, Any]:
    one, row = failure.observation, failure.probe.item
    files = dict.fromkeys(file_of(picture).name for picture in row.pictures)
    texts = {
        "Prompt": one.prompt,
        "Reply": one.reply,
        "Expected": one.expected,
        "Marked": wording.marking(one),
        "Suspect label": failure.agreed_by and f"{wording.listed(failure.agreed_by)} all give this answer",
        "Columns": "; ".join(f"{name}: {', '.join(cell)}" for name, cell in one.groups.items() if cell),
        "Row": " ".join([one.item, *files]),
    }
    facts = [[name, printable(text, keep_lines=True)] for name, text in texts.items() if text]
    return {"gate": printable(failure.gate.id), "pictures": list(filter(None, pictures)), "facts": facts}


def _chat(failure: Failure, out: Path) -> dict[str, Any]:
    """Returns the row as it was asked and rightly answered, in the layout of ms-swift and LLaMA-Factory."""
    probe, images = failure.probe, []
    request, row = probe.requests[-1 if len(probe.items) > 1 else 0], probe.items[-1]
    messages = []
    for message in request.messages:
        parts = chat.parts(message)
        images += [_path(part, out) for part in parts if not isinstance(part, str)]
        content = "".join(part if isinstance(part, str) else "<image>" for part in parts)
        messages.append({"role": message.role, "content": content})
    answer = {"role": "assistant", "content": answer_to(row)}
    return {"messages": [*messages, answer], "images": images, **request.offered}


def _path(picture: Picture, out: Path) -> str:
    if isinstance(picture, FilePicture):
        return str(picture.path.absolute())
    if not (path := out / PICTURES / f"{short_hash(picture.digest())}.png").exists():
        picture.load().save(path, compress_level=3)
    return str(path.absolute())
