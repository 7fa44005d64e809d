"""Printing a solve's result on standard output, and what goes with it on standard error."""

from __future__ import annotations

import json
import sys

from rich.text import Text

from demur.cli.terminal import console, inert, note, note_once, print_exactly
from demur.cli.transcript import confidence, footnote, unsure_of, verdict
from demur.core.events import Result


def conclude(result: Result) -> None:
    watched = console().is_terminal and console(stderr=True).is_terminal
    if result.trajectory.typed:
        _print_value(result)
    else:
        _print_reply(result, watched)
    if watched:
        note(footnote(result.trajectory))
    for text in result.notes:
        note_once(text)


def _print_reply(result: Result, watched: bool) -> None:
    """A reply that was just seen is not repeated, unless it was checked: code is wanted whole."""
    t = result.trajectory
    repeated = not watched or (t.checked and not t.expects_answer)
    if repeated and result.status == "answered" and result.text != result.answer:
        print_exactly(inert(result.text))
    line = verdict(t)
    if line:
        console().print(line, soft_wrap=True)
    elif t.confidence is not None:
        note(confidence(t))


def _print_value(result: Result) -> None:
    """Standard output gets JSON or nothing."""
    t = result.trajectory
    remarks = [verdict(t)] if result.answer is None else [Text(confidence(t), "dim")]
    if result.answer is not None:
        print_exactly(_escaped(result.answer))
    for remark in filter(None, [*remarks, unsure_of(t)]):
        console(stderr=True).print(remark, soft_wrap=True)


def _escaped(value: str) -> str:
    """The same JSON, with an escape for each character that a terminal would obey or could not be sent."""
    is_utf8 = (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"

    def is_safe(character: str) -> bool:
        return inert(character) == character and (is_utf8 or character.isascii())

    return "".join(each if is_safe(each) else json.dumps(each)[1:-1] for each in value)
