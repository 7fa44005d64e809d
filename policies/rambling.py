"""An attempt that goes round in circles without repeating itself, which the `loop` signal cannot see."""

from __future__ import annotations

from demur.core.actions import Drop
from demur.core.trajectory import Step, Trajectory
from demur.policies.consensus import consensus
from demur.policies.deliberation import WAYS


def cut_rambling(t: Trajectory, tip: Step) -> Drop | None:
    """Past half the cap on a branch, and twice as long as each of the attempts that agree without it."""
    if tip.end or tip.fault or tip.thinking or tip.way in WAYS:
        return None
    length = _length(t, tip)
    if 2 * length < t.settings["max_branch_tokens"]:
        return None
    votes = consensus(t)
    if votes.candidates and votes.agreed and all(length > 2 * _length(t, end) for end in votes.leader.tips):
        return Drop(tip.id, reason="it runs on, and the others agree")
    return None


def _length(t: Trajectory, tip: Step) -> int:
    return sum(len(step.token_ids) for step in t.path(tip.id) if not step.thinking)
