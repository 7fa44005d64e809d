"""Printing a solve's result on standard output, and what goes with it on standard error."""

from __future__ import annotations

import json
import sys

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from demur.cli.reply_text import rendered
from demur.cli.terminal import console, inert, note, note_once, print_exactly
from demur.cli.transcript import confidence, footnote, unsure_of, verdict
from demur.core.events import Result


def conclude(result: Result) -> None:
    fold_working(result, "`demur show`")
    print_result(result)


def fold_working(result: Result, command: str) -> None:
    """`command` is the one that shows the working again."""
    if console(stderr=True).is_terminal:
        note(f"▸ {footnote(result.trajectory)} · {command}")
    for text in result.notes:
        note_once(text)


def print_result(result: Result) -> None:
    if result.trajectory.typed:
        _print_value(result)
    else:
        _print_answer(result)


def print_reply(text: str, out: Console) -> None:
    """Rendered on a terminal. Lines are left for the terminal to wrap, so that each is copied as one."""
    out.print(Segments(rendered(text) if out.is_terminal else [Segment(inert(text) + "\n")]), crop=False)


def _print_answer(result: Result) -> None:
    t = result.trajectory
    if result.status == "answered" and result.text != result.answer:
        if t.checked:  # what passed the checks is given as it is
            print_exactly(inert(result.text))
        else:
            print_reply(result.text, console())
    line = verdict(t)
    if line:
        console().print(line, soft_wrap=True)
    elif t.confidence is not None:
        note(confidence(t))
    if t.doubtful:
        console(stderr=True).print(unsure_of(t), soft_wrap=True)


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
