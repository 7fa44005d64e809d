"""DeepConf: stop traces whose confidence dips below that of the warm-up traces, and weigh the vote.

Confidence is the mean of `top-confidence` over a sliding window. The published window is 2,048 tokens; the
default here suits traces of about a hundred.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from demur.core.actions import ROOT, Continue, Drop, Move, Verdict
from demur.core.trajectory import Step, Trajectory
from demur.policies.common import STRICT, carry_on, series, vote


@dataclass(frozen=True, config=STRICT)
class DeepConf:
    n: PositiveInt = 8
    warmup: PositiveInt = 4
    window: PositiveInt = 24
    keep: float = Field(default=0.75, gt=0, le=1)
    """The share of warm-up traces that clear the bar."""
    stepwise: ClassVar[bool] = True
    reads_risk: ClassVar[bool] = False
    signals: ClassVar[frozenset[str]] = frozenset({"top-confidence"})

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        warmup = min(self.warmup, self.n)
        if not t.steps:
            return [Continue(ROOT, n=warmup)]
        started = sum(step.parent is ROOT for step in t.steps)
        if started == warmup and t.open:
            return carry_on(t)
        if started == warmup < self.n and t.tokens_left:
            return [Continue(ROOT, n=self.n - warmup)]
        bar = float(np.quantile([self._lowest(t, tip) for tip in t.finished[:warmup]], 1 - self.keep))
        moves: list[Move] = [
            Drop(tip.id, reason="its confidence dipped") if self._below(t, tip, bar) else Continue(tip.id)
            for tip in t.open
        ]
        sound = [tip for tip in t.finished if tip.answer is not None and self._lowest(t, tip) >= bar]
        return moves or vote(t, sound or t.finished, lambda tip: self._lowest(t, tip))

    def _below(self, t: Trajectory, tip: Step, bar: float) -> bool:
        return len(series(t, tip, "top-confidence")) >= self.window and self._lowest(t, tip) < bar

    def _lowest(self, t: Trajectory, tip: Step) -> float:
        values = np.nan_to_num(series(t, tip, "top-confidence") or [0.0], posinf=0.0)
        width = min(self.window, len(values))
        return float(np.convolve(values, np.ones(width) / width, mode="valid").min())
