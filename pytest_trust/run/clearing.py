"""Moves an earlier run's report aside, before anything can stop this run.

This runs before the flags and the config are checked, and before a conftest, so it imports nothing heavy.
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
    """Returns a flag's last value ("" if it has none), from arguments that need not be valid."""
    value = None
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument == flag:
            value = "" if following.startswith("-") else following
        elif argument.startswith(f"{flag}="):
            value = argument.partition("=")[2]
    return value


def clear_for(arguments: Sequence[str], prefix: str, cwd: Path, root: Path) -> None:
    """Clears the report of a command line whose flags start with `prefix`. Errors are left to the run."""
    flags = {key: value_of(prefix + key.replace("_", "-"), arguments) or None for key in (*_PLACES, "config")}
    with suppress(UsageError):
        path, *references = _places(flags, cwd, root)
        if any(map(os.path.exists, folder.files_of(path))):
            with _alone(path):
                _clear(path, references)


@contextmanager
def cleared(overrides: Mapping[str, Any], cwd: Path, root: Path) -> Iterator[None]:
    """Moves any earlier report aside, and locks its path against other runs until the block ends."""
    path, *references = _places(overrides, cwd, root)
    with _alone(path):
        _clear(path, references)
        yield


def _places(flags: Mapping[str, Any], cwd: Path, root: Path) -> list[Path]:
    """Returns the paths of the report and of those it is compared with, even if the settings are faulty."""
    places = {"out": cwd / "trust-report"}
    for source, base in (_configured(flags.get("config"), cwd, root), (flags, cwd)):
        for key, value in source.items():
            if (key := key.replace("-", "_")) in _PLACES:
                with suppress(UsageError):
                    places[key] = base / as_path(value)
    return [folder.report_in(places.pop("out")), *places.values()]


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
                section = text if named else text.partition("[tool.trust")[2]
                return dict(_SETTING.findall(section)), path.parent
    return {}, cwd


@contextmanager
def _alone(path: Path) -> Iterator[None]:
    """Locks a report's path. The lock is elsewhere, so the folder holds only the report, or may not exist."""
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
    """Moves the earlier report aside. Raises now, before inference, if the new one cannot be written."""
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
