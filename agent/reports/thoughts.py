"""Which steps of a logged trajectory are thinking."""

from __future__ import annotations

from demur.core.thinking import FORMATS, still_thinking
from demur.core.trajectory import Step, Trajectory


def thoughts(t: Trajectory) -> list[bool]:
    """For each step, whether it is in a thought, or ends one."""
    logged = any(step.thinking for step in t.steps)
    open_after = [step.thinking for step in t.steps] if logged else _open_by_text(t)
    inside = []
    for step in t.steps:
        before = _closes_thought(step) if step.parent is None else open_after[step.parent]
        spoken = step.forced or step.in_value or step.aside
        inside.append(open_after[step.id] or (before and not spoken))
    return inside


def _open_by_text(t: Trajectory) -> list[bool]:
    """For older logs. Their prompt opened a thought if a reply closes one that no reply opened."""
    opens = any(each.open in step.preface + step.text for step in t.steps for each in FORMATS.values())
    by_prompt = not opens and any(map(_closes_thought, t.steps))
    open_after: list[bool] = []
    for step in t.steps:
        before = by_prompt if step.parent is None else open_after[step.parent]
        open_after.append(not step.aside and still_thinking(step.preface + step.text, before))
    return open_after


def _closes_thought(step: Step) -> bool:
    return not still_thinking(step.preface + step.text, at_start=True)
