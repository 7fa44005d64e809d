"""The two consoles, and text that cannot act on a terminal."""

from __future__ import annotations

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.text import Text

from demur.utils.escaping import spelt_out


def console(*, stderr: bool = False) -> Console:
    """Results go to standard output and progress to standard error. Neither reads markup."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    width = None if stream.isatty() else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


@contextmanager
def without_echo() -> Iterator[None]:
    """Keys that are typed ahead wait unseen for the next prompt. Shown, they would spoil a redrawn screen."""
    if sys.platform == "win32" or not sys.stdin.isatty() or not _in_foreground():
        yield
        return
    import termios

    before = termios.tcgetattr(sys.stdin)
    quiet = list(before)
    quiet[3] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


def _in_foreground() -> bool:
    """A job in the background is stopped if it changes its terminal's settings."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return False


def inert(text: str) -> str:
    """Escape codes and other control characters spelt out, so that they are shown and not obeyed."""
    return spelt_out(text.replace("\r\n", "\n")).replace("\r", "\\r")


def note(message: str) -> None:
    console(stderr=True).print(Text(inert(message), "dim"), soft_wrap=True)


note_once = cache(note)


def print_exactly(text: str) -> None:
    """Past the console, which would turn tabs into spaces."""
    print(text, file=console().file, flush=True)


def print_json(value: object) -> None:
    """One line of ASCII, so that no control character reaches a terminal. NaN is null."""
    from pydantic_core import to_json

    print(json.dumps(json.loads(to_json(value, inf_nan_mode="null"))), flush=True)


def complain(kind: str, message: str) -> None:
    label = (f"{kind}: ", "bold red" if kind == "Error" else "bold yellow")
    console(stderr=True).print(Text.assemble(label, inert(message)), soft_wrap=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            complain("Error", record.getMessage())
        else:
            note(record.getMessage())


@cache
def show_notices() -> None:
    """Print what the library reports through `logging`, such as a download or a server's address."""
    logger = logging.getLogger("demur")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Notices())
    logger.propagate = False


def risk_style(risk: float) -> str:
    """Low risk gets no colour of its own: a step that was not flagged has not been verified."""
    return "" if risk < 0.3 else "yellow" if risk < 0.5 else "dark_orange" if risk < 0.7 else "red"
