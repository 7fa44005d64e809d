"""Counting prompts. A trajectory can have several, and a beginning that they share is read only once."""

from __future__ import annotations

from bisect import bisect, insort

from demur.core.trajectory import Ids, Trajectory


def already_read(t: Trajectory, prompt: Ids, context: Ids = (), model: str | None = None) -> int:
    """How many of its first tokens the model has read, in an earlier prompt or in a branch's `context`."""
    read = _read(t, model)
    place = bisect(read, prompt)
    nearest = read[max(0, place - 1) : place + 1]  # sorted, so no other shares more with it
    return max(shared_start(prompt, other) for other in (context, *nearest))


def charge_prompt(t: Trajectory, prompt: Ids, context: Ids = (), model: str | None = None) -> None:
    """The problem's own prompt is counted at the start, but gives way if another is read first."""
    read = _read(t, model)
    if not read and model is None:
        t.usage.prompt_tokens -= len(t.prompt_ids)
    unread = len(prompt) - already_read(t, prompt, context, model)
    if unread:
        t.usage.prompt_tokens += unread
        insort(read, prompt)


def _read(t: Trajectory, model: str | None) -> list[Ids]:
    return t.memo.setdefault("prompts read", {}).setdefault(model, [])


def shared_start(a: Ids, b: Ids) -> int:
    if a == b:
        return len(a)
    differing = (place for place, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
