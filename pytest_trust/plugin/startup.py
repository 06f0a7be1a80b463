"""Before pytest has read its command line: whether gates are meant, and which project they belong to."""

import argparse
import inspect
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from _pytest.config.findpaths import determine_setup

from pytest_trust.config.files import candidates
from pytest_trust.config.options import FLAGS
from pytest_trust.resources import share_the_cores
from pytest_trust.run.clearing import clear_for, value_of
from pytest_trust.run.ending import to_the_end

OFF = "off"  # --trust-model=off: a run without gates
SUITE = "trust"  # the folder in the gates' node ids. It does not exist.
_ONLY_LOOKING = (
    "collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test",
    "help", "version", "markers", "cacheshow",
)  # fmt: skip
_MODEL_IS_TAKEN = (
    "here --model belongs to a conftest or a plugin, so no gate would run. "
    f"A model run needs --trust-model. For a run without gates, add --trust-model={OFF}."
)


def only_looks(options: argparse.Namespace) -> bool:
    return any(getattr(options, name, False) for name in _ONLY_LOOKING)


def expanded(arguments: Sequence[object]) -> list[str]:
    """Returns the arguments, with each @file replaced by its lines."""
    words = []
    for argument in map(str, arguments):
        is_file = argument.startswith("@") and Path(argument[1:]).is_file()
        words += Path(argument[1:]).read_text(errors="replace").splitlines() if is_file else [argument]
    return words


def _from_the_environment() -> list[str]:
    return shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))


def _arguments(config: pytest.Config) -> list[str]:
    return expanded([*config.getini("addopts"), *_from_the_environment(), *config.invocation_params.args])


def _our_flags(arguments: Sequence[str]) -> list[str]:
    """Returns our flags among the arguments. The prefix is not enough: others have --trust-remote-code."""
    ours = {f"--trust-{flag.name}" for flag in FLAGS}
    return [name for argument in arguments if (name := argument.partition("=")[0]) in ours]


def why_a_model_is_needed(config: pytest.Config, *, has_gates: bool = False) -> str:
    """Returns the error, if any, for a run meant to gate without --trust-model. addopts does not count."""
    typed = expanded(config.invocation_params.args)
    model = value_of("--model", [*_from_the_environment(), *typed])
    if model is not None and (has_gates or ".py:" in model or _is_set_up_for_gates(config)):
        return _MODEL_IS_TAKEN
    stray = _our_flags(typed)
    return f"{stray[0]} needs --trust-model, or no gate would run." if stray else ""


def _is_set_up_for_gates(config: pytest.Config) -> bool:
    configs = candidates([config.invocation_params.dir, config.rootpath])
    has_config = any(b"[tool.trust" in path.read_bytes() for path in configs)
    return has_config or bool(_our_flags(_arguments(config)))


def _means_gates(config: pytest.Config) -> bool:
    model = value_of("--trust-model", _arguments(config))
    return bool(why_a_model_is_needed(config)) if model is None else model != OFF


def _clear(config: pytest.Config) -> None:
    """Takes an earlier run's report and JUnit file out of the way."""
    options, cwd = config.known_args_namespace, config.invocation_params.dir
    if only_looks(options):
        return
    clear_for(_arguments(config), "--trust-", cwd, config.rootpath)
    with suppress(OSError):
        if (junit := junit_path(options, cwd)) and b'"trust.verdict"' in junit.read_bytes():
            junit.unlink()


def junit_path(options: argparse.Namespace, cwd: Path) -> Path | None:
    """Returns the file of --junitxml if it exists. pytest replaces it only if the run reaches its end."""
    path = cwd / Path(os.path.expandvars(getattr(options, "xmlpath", None) or "")).expanduser()
    return path if path.is_file() else None


def clear_after_failed_start(config: pytest.Config) -> None:
    """Clears earlier output after pytest stopped at a flag or conftest, even if --model may not be ours."""
    arguments = _arguments(config)
    typed = any(str(arg).startswith("--trust-") for arg in config.invocation_params.args)
    unsure = typed or value_of("--model", arguments) is not None
    if _means_gates(config) or (unsure and value_of("--trust-model", arguments) != OFF):
        _clear(config)


@contextmanager
def loading_conftests(config: pytest.Config, parser: pytest.Parser, args: list[str]) -> Iterator[None]:
    arguments = _arguments(config)
    model, meant = value_of("--model", arguments), _means_gates(config)
    if (model is None and not meant) or (meant and _restarts(config, parser, args)):
        yield
        return
    if meant:
        _clear(config)
    share_the_cores()  # a conftest may import torch
    _look_for_conftests_in(config.known_args_namespace.file_or_dir, config)
    with to_the_end():
        yield
        if model is not None and not _has_model_option(parser):
            # Its value was taken for a test path, so the conftests of the true ones may not be loaded.
            _look_for_conftests_in(_parsed(parser, args).file_or_dir, config)
            if _restarts(config, parser, args):
                return
            config.pytest_load_initial_conftests(config)
            # Many conftests have a --model of their own, and a second one would stop pytest from starting.
            if not _has_model_option(parser):
                parser.getgroup("trust").addoption("--model", dest="trust_model", help=argparse.SUPPRESS)
                _clear(config)
        elif meant:
            _restarts(config, parser, args)  # now the conftests' options are known too


def _look_for_conftests_in(paths: Sequence[str], config: pytest.Config) -> None:
    """Sets where pytest looks for conftests, without gates' node ids, which would hide those of testpaths."""
    files = {path: Path(path.partition("::")[0]) for path in paths}
    config.known_args_namespace.file_or_dir = [
        path for path, file in files.items() if SUITE not in file.parts[-2:] or file.exists()
    ]


def _has_model_option(parser: pytest.Parser) -> bool:
    groups = [parser._anonymous, *parser._groups]
    return any("--model" in option.names() for group in groups for option in group.options)


def _parsed(parser: pytest.Parser, args: Sequence[str]) -> argparse.Namespace:
    """Parses the options without --model and its value: that flag is not registered yet."""
    rest = [arg for before, arg in zip(["", *args], args, strict=False) if "--model" not in (before, arg)]
    return parser.parse_known_args(rest)


def _restarts(config: pytest.Config, parser: pytest.Parser, args: list[str]) -> bool:
    """Arranges to run pytest again if it picked the wrong root, and returns whether it did.

    pytest picks its root before it knows any plugin's options, and takes their values for test paths.
    So `--trust-data ../data` could lose the project's addopts and conftests.
    """
    options = _parsed(parser, [*_from_the_environment(), *map(str, config.invocation_params.args)])
    setup = {
        "inifile": options.inifilename,
        "override_ini": None,
        "args": options.file_or_dir,
        "rootdir_cmd_arg": options.rootdir,
        "invocation_dir": config.invocation_params.dir,
    }
    # The parameters differ between versions of pytest.
    root, ini, *_ = determine_setup(
        **{key: setup[key] for key in inspect.signature(determine_setup).parameters}
    )
    if (root, ini) == (config.rootpath, config.inipath):
        return False
    pinned = [
        f"--config-file={ini or os.devnull}",
        f"--rootdir={root}",
        f"--confcutdir={ini.parent if ini else root}",
    ]
    config.pluginmanager.register(_Restart([*pinned, *config.invocation_params.args]))
    args.clear()
    config.known_args_namespace.noconftest = True
    return True


class _Restart:
    def __init__(self, arguments: list[str]) -> None:
        self._arguments = arguments

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        return pytest.main(self._arguments, config.invocation_params.plugins)
