"""The default policy's part where the labels have been weighed. Sampling them could add nothing."""

from __future__ import annotations

from collections.abc import Sequence

from demur.core.actions import ROOT, Answer, Continue, Move, Verdict
from demur.core.trajectory import Trajectory
from demur.policies.common import TRACES, give_up, has_fault


def likeliest_label(t: Trajectory, effort: str) -> Sequence[Move] | Verdict:
    """The likeliest that passes the checks. Each greedy attempt writes the next label in order."""
    if not t.steps:
        return [Continue(ROOT, temperature=0)]
    last = t.steps[-1]
    if last.end != "stop":
        return give_up(t)
    if not has_fault(t, last):
        return Answer(last.id, reason="likeliest")
    if t.tokens_left and len(t.steps) < min(TRACES[effort], len(t.probabilities or ())):
        return [Continue(ROOT, temperature=0, reason="the next likeliest label")]
    return give_up(t)
