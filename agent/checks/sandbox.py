"""Running model-written Python in Monty: an interpreter in a process of its own, with no files or network."""

from __future__ import annotations

import ast
import atexit
import builtins
import collections
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from demur.core.checks import CannotCheck

_CODE = "<python-input-0>"
_LAST_RETURN = "_demur_returns"
_UNSUPPORTED = re.compile(r"not (yet )?support|not (yet )?implemented", re.IGNORECASE)
_NAMES_THE_SANDBOX = re.compile(r"monty|not yet|this environment", re.IGNORECASE)
_MISSING = (
    re.compile(
        r"(?:module |type object )?'(?:\w+\.)?(?P<owner>\w+)'(?: object)? has no attribute '(?P<name>\w+)'"
    ),
    re.compile(r"cannot import name '(?P<name>\w+)' from '(?P<owner>\w+)'.*"),
    re.compile(r"(?P<owner>)name '(?P<name>\w+)' is not defined"),
)


@dataclass(frozen=True)
class Limits:
    seconds: float
    """For the code, and again for each test."""
    megabytes: int


@dataclass(frozen=True)
class Failed:
    error: str
    test: str | None
    """The line of the tests that was running, if the code itself had loaded."""
    line: int | None
    """Of the code: where the error was raised, or else the last `return` to run."""


def run(code: str, tests: Sequence[str], limits: Limits) -> Failed | None:
    """Raises `CannotCheck` if real Python might have run what the sandbox could not."""
    from pydantic_monty import MontyCrashedError, MontyError

    running = None
    try:
        with _session(limits) as session:
            session.feed_run(code, print_callback=_ignore)
            for running in tests:
                session.feed_run(running, print_callback=_ignore)
    except MontyCrashedError as crash:
        raise CannotCheck(f"the sandbox stopped ({crash}).") from None
    except MontyError as failure:
        error = failure.exception()
        if _is_the_sandboxes(error):
            raise CannotCheck(f"the sandbox cannot run this code ({error}).") from None
        frames = failure.traceback() if hasattr(failure, "traceback") else []
        lines = [frame.line for frame in frames if frame.filename == _CODE]
        test = next((frame.source_line for frame in frames if frame.filename != _CODE), running)
        if not lines and isinstance(error, AssertionError):
            lines = _returns(code, tests, limits)
        return Failed(_in_words(error, limits), test and test.strip(), lines[-1] if lines else None)
    return None


def _in_words(error: BaseException, limits: Limits) -> str:
    """The sandbox's own words for a limit hold figures that differ from run to run."""
    if isinstance(error, TimeoutError):
        return f"it ran for more than {limits.seconds:g} s"
    if isinstance(error, MemoryError):
        return f"it took more than {limits.megabytes} MB"
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _returns(code: str, tests: Sequence[str], limits: Limits) -> list[int]:
    """Run it all again, noting the line of the last `return` before the failure."""
    from pydantic_monty import MontyError

    tree = ast.parse(code, "<reply>")
    for node in ast.walk(tree):
        if isinstance(node, ast.Return):
            noted = [node.value or ast.Constant(None), ast.Constant(node.lineno)]
            node.value = ast.Call(ast.Name("_demur_note"), noted, [])
    noting = f"{_LAST_RETURN} = [0]\ndef _demur_note(value, line):\n {_LAST_RETURN}[0] = line\n return value"
    with suppress(MontyError), _session(limits) as session:
        try:
            for source in (noting, ast.unparse(tree), f"{_LAST_RETURN}[0] = 0", *tests):
                session.feed_run(source, print_callback=_ignore)
        except MontyError as failure:
            if isinstance(failure.exception(), AssertionError):
                return [line for line in session.feed_run(_LAST_RETURN) if line]
    return []


def _is_the_sandboxes(error: BaseException) -> bool:
    """Whether the error is for something that Python has, or a machine may have, and the sandbox lacks."""
    message = str(error)
    if isinstance(error, ModuleNotFoundError | PermissionError):
        return True
    if _UNSUPPORTED.search(message) and _NAMES_THE_SANDBOX.search(message):
        return True
    missing = next(filter(None, (pattern.fullmatch(message) for pattern in _MISSING)), None)
    return missing is not None and hasattr(_real(missing["owner"], error), missing["name"])


def _real(owner: str, error: BaseException) -> Any:
    """Python's own module or type of that name. The code can raise any message, so few are imported."""
    if not owner:
        return builtins
    is_module = isinstance(error, ImportError) or str(error).startswith("module ")
    if is_module and (owner in sys.modules or owner in _PLAIN_MODULES):
        return import_module(owner)
    return next((getattr(home, owner) for home in (builtins, collections, re) if hasattr(home, owner)), None)


_PLAIN_MODULES = {"bisect", "cmath", "copy", "datetime", "decimal", "random", "statistics", "unicodedata"}


def _session(limits: Limits) -> Any:
    caps = {"max_feed_duration_secs": limits.seconds, "max_total_sleep_secs": limits.seconds}
    return _pool(os.getpid()).checkout(limits=caps | {"max_memory": limits.megabytes << 20})


@cache
def _pool(process: int) -> Any:
    from pydantic_monty import Monty

    pool = Monty().__enter__()
    atexit.register(pool.__exit__, None, None, None)
    return pool


def _ignore(stream: str, text: str) -> None:
    """What the code prints is not kept."""
