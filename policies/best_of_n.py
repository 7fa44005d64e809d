"""`n` samples, and the answer of the least risky by one signal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from demur.core.actions import ROOT, Continue, Move, Verdict
from demur.core.trajectory import Trajectory
from demur.policies.common import STRICT, carry_on, least_risky


@dataclass(frozen=True, config=STRICT)
class BestOfN:
    n: PositiveInt = 8
    signal: str = "self-certainty"
    reads_risk: ClassVar[bool] = False

    @property
    def signals(self) -> frozenset[str]:
        return frozenset({self.signal})

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        if not t.steps:
            return [Continue(ROOT, n=self.n)]
        return carry_on(t) or least_risky(t, self.signal)
