"""A project's own gates are pytest tests, so a whole run of trust-eval would be green without them."""

import ast
from contextlib import suppress
from pathlib import Path

from pytest_trust.config.files import candidates
from pytest_trust.errors import UsageError
from pytest_trust.textfiles import parse_toml, read_text

_FIXTURES = {"trust_gate", "trust_model"}


def refuse_own_gates(cwd: Path) -> None:
    config = next(candidates([cwd]), None)
    root = config.parent if config else cwd
    folders = [each for name in ("test", "tests", *_test_paths(config)) for each in root.glob(name)]
    files = [*root.glob("*.py"), *(file for folder in folders for file in (folder, *folder.rglob("*.py")))]
    for file in sorted(set(files)):
        if (file.match("test_*.py") or file.match("*_test.py")) and _uses_the_model(file):
            raise UsageError(
                f"{file} tests the model, and only pytest runs tests. Run: pytest --trust-model=MODEL. "
                "To run without it, select what you want with --only, --dims or --task."
            )


def _test_paths(config: Path | None) -> list[str]:
    options = parse_toml(read_text(config)).get("tool", {}).get("pytest", {}) if config else {}
    paths = options.get("ini_options", options).get("testpaths", [])
    return [
        each
        for each in (paths.split() if isinstance(paths, str) else paths)
        if Path(each).name and not Path(each).is_absolute()
    ]


def _uses_the_model(file: Path) -> bool:
    with suppress(OSError, SyntaxError, ValueError):
        content = file.read_bytes()
        nodes = ast.walk(ast.parse(content)) if b"trust_" in content else ()
        return any(isinstance(each, ast.arg) and each.arg in _FIXTURES for each in nodes)
    return False
