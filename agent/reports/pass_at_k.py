"""pass@k: the accuracy of a perfect choice among k samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from math import comb
from statistics import fmean

from demur.reports.arms import Arm
from demur.reports.intervals import Interval, share_interval
from demur.reports.outcome import Outcome

_EVERY_K_UP_TO = 16


@dataclass(frozen=True)
class PassAtK:
    k: int
    rate: float
    interval: Interval


def pass_at_k(arm: Arm) -> list[PassAtK]:
    """Empty unless every trajectory is of independent samples: leaving some out would bias the curve."""
    graded = [o for o in arm.all_outcomes() if o.correct is not None and o.kind != "failed"]
    most = min((outcome.samples[0] if outcome.samples else 0 for outcome in graded), default=0)
    curve = []
    for k in range(1, most + 1):
        if k <= _EVERY_K_UP_TO or k == most or k.bit_count() == 1:
            by_row = arm.per_problem(partial(_chance, k))
            rates = list(by_row.values())
            curve.append(PassAtK(k, fmean(rates), share_interval(rates, arm.clusters(by_row))))
    return curve


def _chance(k: int, outcome: Outcome) -> float | None:
    """That k of the n samples, drawn without replacement, hold a right one."""
    if outcome.correct is None:
        return None
    if outcome.samples is None:
        return 0.0
    n, right = outcome.samples
    return 1 - comb(max(0, n - right), k) / comb(n, k)
