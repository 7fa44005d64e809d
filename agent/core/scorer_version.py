"""Telling one edit of a user's scorer from another, for replay and for calibrations."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

from demur.core.scorer import Scorer


def version_of(scorer: Scorer) -> str | None:
    """A hash of the code behind a user's scorer, wherever its file lies. None for a built-in one."""
    parts = list(_parts(scorer.compute, set()))
    if not any(isinstance(part, bytes) for part in parts):
        return None
    return sha256(ascii(parts).encode()).hexdigest()[:12]


def _parts(value: Any, seen: set[int]) -> Iterator[object]:
    """What a callable is made of: the user's code as bytes, and the plain values that are bound to it."""
    if isinstance(value, str | int | float):
        yield value
    elif isinstance(value, Path):
        yield _source(value)
    elif isinstance(value, FunctionType) and _is_users(value):
        code = value.__code__
        source = _source(Path(code.co_filename))
        yield (value.__qualname__, code.co_firstlineno)
        yield from [source] if source else _compiled(code)
    if id(value) not in seen:
        seen.add(id(value))
        for part in _bound(value):
            yield from _parts(part, seen)


def _bound(value: Any) -> list[Any]:
    """Lists and dicts are left out: a scorer may use one as a cache. So is a path that it may write to."""
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, Scorer):
        return [value.compute]
    if isinstance(value, tuple):
        return list(value)
    held: list[Any] = []
    if isinstance(value, MethodType):
        held = [value.__func__, *_attributes(value.__self__)]
    elif isinstance(value, FunctionType) and _is_users(value):
        held = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # it is not yet set
                held.append(cell.cell_contents)
    elif callable(value) and isinstance(type(value).__call__, FunctionType):
        held = [type(value).__call__, *_attributes(value)]
    return [part for part in held if not isinstance(part, Path)]


def _attributes(holder: object) -> list[Any]:
    return list(getattr(holder, "__dict__", {}).values())


def _is_users(function: FunctionType) -> bool:
    return not (function.__module__ or "").startswith("demur.")


def _source(file: Path) -> bytes:
    """Empty for code that has no file, such as a notebook's."""
    try:
        return b"\n".join(file.read_bytes().splitlines())
    except OSError:
        return b""


def _compiled(code: CodeType) -> Iterator[object]:
    yield code.co_code
    yield code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _compiled(constant)
        else:
            yield sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant
