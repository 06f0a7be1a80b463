"""A hash of one function as it stands: its code, and the values that it holds or reads."""

import ast
import inspect
import re
import uuid
from collections.abc import Mapping
from functools import partial
from pathlib import PurePath
from types import ModuleType
from typing import Any

from pytest_trust.data.subjects import short_hash

_DEEPEST = 6


def code_hash(function: Any) -> str:
    """Comments and layout do not count. It is the same in every process."""
    return short_hash(_state(function, _DEEPEST))


def _state(value: Any, depth: int) -> str:
    def of(*parts: Any) -> list[str]:
        return [_state(each, depth - 1) for each in parts] if depth else []

    if isinstance(value, str | bytes | int | float | None):
        return repr(value)
    if isinstance(value, re.Pattern):
        return repr((value.pattern, value.flags))
    if isinstance(value, PurePath):  # the rest differs between machines
        return value.name
    if isinstance(value, set | frozenset):
        return short_hash(*sorted(of(*value)))
    if isinstance(value, list | tuple | Mapping):
        return short_hash(*of(*(value.items() if isinstance(value, Mapping) else value)))
    if isinstance(value, partial):
        return short_hash(*of(value.func, value.args, value.keywords))
    if inspect.ismethod(value) or (inspect.isbuiltin(value) and not inspect.ismodule(value.__self__)):
        return short_hash(value.__name__, *of(value.__self__))
    if inspect.isroutine(value) or isinstance(value, type | ModuleType):
        value = inspect.unwrap(value) if inspect.isroutine(value) else value
        if not _is_the_users(value):
            return str(getattr(value, "__qualname__", value.__name__))
        code, read = _code_of(value)
        held = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
        defaults = [getattr(value, name, None) for name in ("__defaults__", "__kwdefaults__")]
        return short_hash(code, *of(*held, *defaults, *read))
    if hasattr(value, "tobytes"):
        return short_hash(value.tobytes().hex())
    return short_hash(*of(type(value), getattr(value, "__dict__", None)))


def _is_the_users(definition: Any) -> bool:
    if inspect.isfunction(definition):
        file = definition.__code__.co_filename
    else:
        file = getattr(inspect.getmodule(definition), "__file__", None) or ""
    parts = PurePath(file).parts
    return bool(file) and not (
        {"site-packages", "pytest_trust"} & {*parts}
        or PurePath(file).is_relative_to(PurePath(ast.__file__).parent)
        or file.startswith("<frozen")
    )


def _code_of(definition: Any) -> tuple[str, list[Any]]:
    """Its statement and those of its file that it uses, and the values that they import or have read."""
    try:
        lines, first = inspect.findsource(definition)
    except (OSError, TypeError):  # it was typed at a prompt, and can differ unseen
        return uuid.uuid4().hex, []
    statements = ast.parse("".join(lines)).body
    if isinstance(definition, ModuleType):
        return short_hash(*map(ast.unparse, statements)), []
    used, read = [next(each for each in statements if (each.end_lineno or 0) > first)], set()
    for statement in used:  # it grows as names are followed
        read |= {each.id for each in ast.walk(statement) if isinstance(each, ast.Name)} - _changed_by(
            statement
        )
        used += [each for each in statements if each not in used and read & _changed_by(each)]
    known = getattr(definition, "__globals__", None) or vars(inspect.getmodule(definition))
    defined = {each.name for each in used if isinstance(each, ast.FunctionDef | ast.ClassDef)}
    return short_hash(*map(ast.unparse, used)), [
        known[name] for name in sorted(read - defined) if name in known
    ]


def _changed_by(statement: ast.stmt) -> set[str]:
    """The names that a statement at the top of a file defines, or may alter."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    targets = [
        each.value if isinstance(each, ast.Expr) else each
        for each in ast.walk(statement)
        if isinstance(each, ast.Expr) or isinstance(getattr(each, "ctx", None), ast.Store)
    ]
    return {re.split(r"\W", ast.unparse(each))[0] for each in targets}
