"""Which steps of a logged trajectory are thinking."""

from __future__ import annotations

from demur.core.thinking import FORMATS, still_thinking
from demur.core.trajectory import Step, Trajectory


def thoughts(t: Trajectory) -> list[bool]:
    """For each step, whether it is inside a thought."""
    opened = _opened_by_prompt(t)
    open_after: list[bool] = []
    inside = []
    for step in t.steps:
        before = opened[step.id] if step.parent is None else open_after[step.parent]
        after = still_thinking(step.preface + step.text, before) and not step.in_value
        open_after.append(after)
        inside.append(after or (before and not step.forced and not step.in_value))
    return inside


def _opened_by_prompt(t: Trajectory) -> dict[int, bool]:
    """By first step. The log does not say, but such an attempt closes a thought that it never opened."""
    roots: list[int] = []
    opened: dict[int, bool] = {}
    for step in t.steps:
        root = step.id if step.parent is None else roots[step.parent]
        roots.append(root)
        shown = _shows_opened(step)
        if shown is not None:
            opened.setdefault(root, shown)
    cut_off_thinking = any(opened.values()) or t.settings.get("thinking") is True
    return {root: opened.get(root, cut_off_thinking) for root in roots}


def _shows_opened(step: Step) -> bool | None:
    text = step.preface + step.text
    if any(each.open in text for each in FORMATS.values()):
        return False
    if step.forced or not still_thinking(text, at_start=True):
        return True
    return False if step.end == "stop" or step.in_value else None
