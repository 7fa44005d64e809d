"""What the model has read and written along a branch."""

from __future__ import annotations

from typing import NamedTuple

from demur.core.actions import ROOT
from demur.core.memo import fold
from demur.core.thinking import still_thinking
from demur.core.trajectory import Ids, Step, Trajectory, prompt_of, written

_RECENT = 64


class Spent(NamedTuple):
    thinking: bool
    """Whether a thought is open."""
    thought: int = 0
    """Tokens inside thinking."""
    said: int = 0
    """Tokens outside it, since the last reflection."""


def spent(t: Trajectory, tip: int | None, opens_thinking: bool) -> Spent:
    return fold(t.path(tip), "spent", Spent(opens_thinking), _spend)


def _spend(before: Spent, step: Step) -> Spent:
    said = 0 if step.origin == "reflect" else before.said
    if step.in_value:
        return Spent(False, before.thought, said + len(step.token_ids))
    thinking = still_thinking(written([step]), before.thinking)
    if thinking or (before.thinking and not step.forced):
        return Spent(thinking, before.thought + len(step.token_ids), said)
    return Spent(thinking, before.thought, said + len(step.token_ids))


def context_ids(t: Trajectory, tip: int | None) -> Ids:
    """The tokens that the model reads to go on after `tip`: an end-of-reply token is left out."""
    recent: dict[int | None, Ids] = t.memo.setdefault("contexts", {})
    later = []
    at = tip
    while at is not ROOT and at not in recent:
        later.append(t.steps[at])
        at = later[-1].parent
    if tip is ROOT:
        return tuple(t.prompt_ids)
    known = prompt_of(t, later[-1]) if at is ROOT else recent[at]
    ids = known + tuple(token for step in reversed(later) for token in step.preface_ids + step.said_ids)
    if later and at is not ROOT:
        recent.pop(t.steps[at].parent, None)  # the branch has moved on, and long contexts are large
    recent[tip] = ids
    if len(recent) > _RECENT:
        del recent[next(iter(recent))]
    return ids
