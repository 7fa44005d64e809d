"""The parts of a task that a flag or a task file gives by name: its output, checks and functions."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from demur.core.checks import Check
from demur.errors import InputError
from demur.tasks.output import load_output
from demur.tasks.schemas import Schema
from demur.tasks.user_code import Locate, UserCode
from demur.utils.files import decode

BUILT_IN_CHECKS = ("quotes", "arithmetic")
"""Those that need no arguments."""

_LARGEST_FILE = 2_000_000  # bytes; a schema at its own limit fits, even indented and as UTF-16
_SHAPES = {"type", "properties", "items", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"}


def find_output(given: Any, locate: Locate = str) -> Any:
    """A name becomes a JSON Schema or `UserCode`. Anything else is an output already."""
    if not isinstance(given, str | Path):
        return given
    code = UserCode.read(str(given), "schema", locate)
    source = code or Path(locate(str(given))).expanduser()
    output = source.load() if isinstance(source, UserCode) else _read_schema(source)
    try:
        load_output(output)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return code or output


def _read_schema(path: Path) -> Schema:
    remedy = "Give a JSON Schema file, or a pydantic model as file.py:Model."
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read the schema {path}: {error.strerror}. {remedy}") from None
    if len(data) > _LARGEST_FILE:
        raise InputError(f"{path} is over the limit of 2 MB for a schema's file. Shorten it.")
    text = decode(data, path)
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. {remedy}") from None
    if not isinstance(schema, dict) or not _SHAPES & schema.keys():
        raise InputError(f'{path} is not a JSON Schema: it has no "type" or "properties". {remedy}')
    return schema


def find_checks(given: Any, locate: Locate = str) -> tuple[Any, ...]:
    """Each `file.py:name` becomes `UserCode`. A check that is named twice runs once."""
    found: list[Any] = []
    for each in _listed(given):
        check = _find_check(each, locate) if isinstance(each, str) else each
        if check not in found:
            found.append(check)
    return tuple(found)


def _find_check(name: str, locate: Locate) -> UserCode | str:
    code = UserCode.read(name, "check", locate)
    if code is None and name not in BUILT_IN_CHECKS:
        raise InputError(
            f"Unknown check {name!r}. Choose {' or '.join(BUILT_IN_CHECKS)}, or give file.py:name. A "
            "built-in check that takes arguments is made in such a file."
        )
    return code or name


def load_checks(found: Any) -> list[Check]:
    """What one of `find_checks`'s results stands for. A lambda goes by the name that its file gives it."""
    if isinstance(found, str):
        from demur import checks

        return [getattr(checks, found)()]
    given = _listed(loaded(found))
    if not given or not all(map(callable, given)):
        raise InputError(f"{found} is no check. Give a function of the attempt, a Check, or a list of them.")
    made = [each if isinstance(each, Check) else Check(each) for each in given]
    if isinstance(found, UserCode):
        return [replace(each, name=found.name) if each.name == "<lambda>" else each for each in made]
    return made


def find_function(given: Any, kind: str, locate: Locate = str) -> Any:
    """`file.py:name` becomes `UserCode`, and anything else stays as it is."""
    code = UserCode.read(given, kind, locate) if isinstance(given, str) else None
    if code and not callable(code.load()):
        raise InputError(f"The {kind} {code} is no function. Name one.")
    return code or given


def loaded(found: Any) -> Any:
    return found.load() if isinstance(found, UserCode) else found


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | dict) else [given]
