"""Taking an earlier run's verdict out of the way, before anything can stop this one.

It comes before the flags and the config are checked, and before a conftest, so it imports nothing heavy.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pytest_trust.config.files import as_path, candidates, find_config, read_config
from pytest_trust.errors import UsageError
from pytest_trust.report import folder

_PLACES = ("out", "baseline", "same_as")
_SETTING = re.compile(r"""^\s*(out|baseline|same[-_]as)\s*=\s*["']([^"'\n]+)["']""", re.MULTILINE)


def value_of(flag: str, arguments: Sequence[str]) -> str | None:
    """The last one that is given, in arguments that need not parse. Empty if the flag has no value."""
    found = None
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument == flag:
            found = "" if following.startswith("-") else following
        elif argument.startswith(f"{flag}="):
            found = argument.partition("=")[2]
    return found


def clear_for(arguments: Sequence[str], prefix: str, cwd: Path, root: Path) -> None:
    """For a command line, whose flags begin with `prefix`. The run itself reports what is wrong."""
    flags = {key: value_of(prefix + key.replace("_", "-"), arguments) or None for key in (*_PLACES, "config")}
    with suppress(UsageError):
        path, *references = _places(flags, cwd, root)
        if any(map(os.path.exists, folder.files_of(path))):
            with _alone(path):
                _clear(path, references)


@contextmanager
def cleared(overrides: Mapping[str, Any], cwd: Path, root: Path) -> Iterator[None]:
    """In here no earlier verdict stands in this run's place, and no other run writes there."""
    path, *references = _places(overrides, cwd, root)
    with _alone(path):
        _clear(path, references)
        yield


def _places(flags: Mapping[str, Any], cwd: Path, root: Path) -> list[Path]:
    """The report, and those that it is compared with, as far as settings with a mistake still tell."""
    found = {"out": cwd / "trust-report"}
    for given, base in (_configured(flags.get("config"), cwd, root), (flags, cwd)):
        for key, value in given.items():
            if (key := key.replace("-", "_")) in _PLACES:
                with suppress(UsageError):
                    found[key] = base / as_path(value)
    return [folder.report_in(found.pop("out")), *found.values()]


def _configured(named: object, cwd: Path, root: Path) -> tuple[Mapping[str, Any], Path]:
    files = []
    with suppress(UsageError):
        files = [cwd / as_path(named)] if named else list(candidates([cwd, root]))
        config = read_config(files[0]) if named else find_config([cwd, root])
        return config.values, config.path.parent if config.path else cwd
    for path in filter(Path.is_file, files):  # a file that does not parse has most of its lines right
        with suppress(OSError):
            text = path.read_text(encoding="utf-8", errors="replace")
            if named or "[tool.trust" in text:
                own = text if named else text.partition("[tool.trust")[2]
                return dict(_SETTING.findall(own)), path.parent
    return {}, cwd


@contextmanager
def _alone(path: Path) -> Iterator[None]:
    """The lock lies elsewhere, so that the folder holds only the report, and need not exist yet."""
    from filelock import FileLock, Timeout

    name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
    file = Path(tempfile.gettempdir()) / f"pytest-trust-{name}.lock"
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(file, timeout=0, mode=0o666))
            held.callback(_remove, file)  # while it is still held, or it could be the next run's
        except Timeout:
            raise UsageError(
                f"another run is writing {path}. "
                "Wait for it, or give this one a folder of its own with --out (pytest: --trust-out)."
            ) from None
        except (OSError, NotImplementedError):  # a place that takes no locks must not stop the run
            pass
        yield


def _remove(file: Path) -> None:
    with suppress(OSError):  # it may be another user's
        file.unlink()


def _clear(path: Path, references: Sequence[Path]) -> None:
    """Fails before the inference, not after it."""
    replaced = {path.resolve(), (folder.previous(path) / path.name).resolve()}
    for reference in references:
        if {reference.resolve(), (reference / folder.REPORT_NAME).resolve()} & replaced:
            # Run twice, a worse model would be compared with itself and pass.
            raise UsageError(
                f"this run's report would overwrite the one that it is compared with, {reference}. "
                "Copy that elsewhere, or give this run another --out."
            )
    nearest = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write {path}: {nearest} is not a folder that it can be written to")
    folder.set_aside(path)
