"""The policy under which step risk is fitted: nothing in it looks at risk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from demur.core.actions import Move, Verdict
from demur.core.scorer import Signal
from demur.core.trajectory import Step, Trajectory
from demur.policies.record import Record


@dataclass(frozen=True)
class Rollouts:
    """The greedy trace, a restated one and `n` samples, with the signals of the policy to be steered.

    Only the greedy trace gets those that cost passes. Other policies draw the same steps, and so replay them.
    """

    n: int
    signals: frozenset[Signal]

    def wants(self, t: Trajectory, step: Step) -> bool:
        return step.branch == 0

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        return Record(self.n, forks=0, restated=True).decide(t)
