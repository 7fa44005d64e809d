"""A step in words, wherever the terminal shows one: its text, how it was redone, and what checks said."""

from __future__ import annotations

from dataclasses import replace

from rich.text import Text

from demur.cli.terminal import inert
from demur.core.events import excerpt, in_words
from demur.core.trajectory import Decision, Step, Trajectory

_KEPT_SHOWN = 30  # characters


def wording(t: Trajectory, step: Step) -> tuple[str, str, str]:
    """A preface's whole lines, its open one, and the model's text, which goes on in the open line."""
    if step.aside:
        return inert(f"side question: {_in_short(step.preface)}"), "reply: ", inert(step.text.strip())
    before = text_of(None if step.parent is None else t.steps[step.parent])
    above, _, lead_in = indented(before, step.preface).rpartition("\n")
    if lead_in.strip():
        return inert(above.rstrip()), inert(lead_in), inert(step.text.rstrip())
    return inert(above.rstrip()), "", inert(indented(before + step.preface, step.text).rstrip())


def _in_short(question: str) -> str:
    """What a long question asks is usually in its last line."""
    *earlier, last = question.strip().splitlines() or [""]
    return f"{excerpt(' '.join(earlier), 80)} {last}".strip()


def text_of(step: Step | None) -> str:
    return step.preface + step.text if step else ""


def indented(earlier: str, text: str) -> str:
    """Text that starts a line keeps its indentation, part of which may end the step before it."""
    gap = earlier[len(earlier.rstrip()) :] + text[: len(text) - len(text.lstrip())]
    _, line_break, indent = gap.rpartition("\n")
    return (indent if line_break else "") + text.lstrip()


def redoing(t: Trajectory, step: Step) -> str:
    """How a step came to be written. Empty for one that was simply drawn."""
    if step.way and (step.aside or step.parent is None):
        return inert(f"{'asked' if step.aside else 'attempted'} in the way “{step.way}”")
    if step.reused:
        kept = " ".join("".join(step.tokens[: step.reused]).split())
        if kept:
            shown = kept if len(kept) <= _KEPT_SHOWN else f"…{kept[-_KEPT_SHOWN:]}"
            return inert(f"redrawn after “{shown}”")
    if step.rewritten and step.replaces is not None and t.steps[step.replaces].rewritten != step.rewritten:
        return "mended"
    is_retry = step.retries is not None and step.replaces is None
    return "told why the last attempt failed" if is_retry else ""


def objections(step: Step) -> list[Text]:
    """A line for each check that rejected the branch here, or could not run on it."""
    lines = []
    for result in step.checks:
        said = f": {result.message}" if result.message else ""
        if result.outcome == "rejected":
            lines.append(Text(inert(f"failed the check {result.name}{said}"), "red"))
        elif result.outcome == "unchecked":
            lines.append(Text(inert(f"no verdict from the check {result.name}{said}"), "yellow"))
    return lines


def without_repeat(move: Decision, t: Trajectory) -> Decision:
    """A reason that is a check's message has just been shown."""
    checks = t.steps[move.tip].checks if move.tip is not None else []
    return replace(move, reason="") if any(move.reason == each.message for each in checks) else move


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def told(move: Decision, t: Trajectory) -> str:
    return inert(in_words(without_repeat(move, t), t))
