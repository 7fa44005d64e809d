"""A baseline for checks: one greedy reply, then a fresh sample after each that fails."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from demur.core.actions import ROOT, Answer, Continue, Move, Verdict
from demur.core.field_votes import passed
from demur.core.trajectory import Step, Trajectory
from demur.policies.common import STRICT, give_up


@dataclass(frozen=True, config=STRICT)
class Resample:
    n: PositiveInt = 8
    signals: ClassVar[frozenset[str]] = frozenset()

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        if not t.steps:
            return [Continue(ROOT, temperature=0)]
        if t.open:
            return [Continue(tip.id, temperature=tip.temperature) for tip in t.open]
        if passed(t):
            return Answer(passed(t)[0].id, reason="checked")
        if len(t.finished) >= self.n or not t.tokens_left:
            return give_up(t)
        return [self.start_again(t.finished[-1])]

    def start_again(self, failed: Step) -> Continue:
        return Continue(ROOT, reason="the reply failed")
