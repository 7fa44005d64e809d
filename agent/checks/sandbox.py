"""Running model-written Python in Monty: an interpreter in a process of its own, with no files or network."""

from __future__ import annotations

import ast
import atexit
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from demur.checks.sandbox_gaps import is_gap
from demur.core.checks import CannotCheck

_CODE = "<python-input-1>"
_LAST_RETURN = "_demur_returns"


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


def run(code: str, tests: Sequence[str], limits: Limits, *, before: str = "") -> Failed | None:
    """`before` defines what the code needs.

    Raises `CannotCheck` if real Python might have run what the sandbox could not.
    """
    from pydantic_monty import MontyCrashedError, MontyError

    running = None
    try:
        with _session(limits) as session:
            session.feed_run(before or "pass", print_callback=_ignore)  # an empty input gets no number
            session.feed_run(code, print_callback=_ignore)
            for running in tests:
                session.feed_run(running, print_callback=_ignore)
    except MontyCrashedError as crash:
        raise CannotCheck(f"the sandbox stopped ({crash}).") from None
    except MontyError as failure:
        error = failure.exception()
        if is_gap(error, f"{before}\n{code}"):
            raise CannotCheck(f"the sandbox cannot run this code ({error}).") from None
        frames = failure.traceback() if hasattr(failure, "traceback") else []
        lines = [frame.line for frame in frames if frame.filename == _CODE]
        test = next((frame.source_line for frame in frames if frame.filename != _CODE), running)
        if not lines and isinstance(error, AssertionError):
            lines = _returns(before, code, tests, limits)
        return Failed(_in_words(error, limits), test and test.strip(), lines[-1] if lines else None)
    return None


def _in_words(error: BaseException, limits: Limits) -> str:
    """The sandbox's own words for a limit hold figures that differ from run to run."""
    if isinstance(error, TimeoutError):
        return f"it ran for more than {limits.seconds:g} s"
    if isinstance(error, MemoryError):
        return f"it took more than {limits.megabytes} MB"
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _returns(before: str, code: str, tests: Sequence[str], limits: Limits) -> list[int]:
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
            for source in (noting, before, ast.unparse(tree), f"{_LAST_RETURN}[0] = 0", *tests):
                session.feed_run(source, print_callback=_ignore)
        except MontyError as failure:
            if isinstance(failure.exception(), AssertionError):
                return [line for line in session.feed_run(_LAST_RETURN) if line]
    return []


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
