"""Beam search over steps: keep the best `k` branches by one signal, and give each `n` next steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from demur.core.actions import ROOT, Continue, Drop, Move, Verdict
from demur.core.trajectory import Trajectory
from demur.policies.common import STRICT, doubt, least_risky


@dataclass(frozen=True, config=STRICT)
class Beam:
    k: PositiveInt = 2
    n: PositiveInt = 2
    signal: str = "nll"
    stepwise: ClassVar[bool] = True
    reads_risk: ClassVar[bool] = False

    @property
    def signals(self) -> frozenset[str]:
        return frozenset({self.signal})

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        if not t.steps:
            return [Continue(ROOT, n=self.k * self.n)]
        ended = [tip for tip in t.finished if tip.end == "stop"]
        beam = sorted([*t.open, *ended], key=lambda tip: doubt(t, tip, self.signal))[: self.k]
        growing = {tip.id for tip in beam if not tip.end}
        if not growing:
            return least_risky(t, self.signal)
        return [
            Continue(tip.id, n=self.n) if tip.id in growing else Drop(tip.id, reason="outside the beam")
            for tip in t.open
        ]
