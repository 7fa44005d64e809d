"""An arm against what a scaling curve gives for the same mean cost."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from demur.reports.arms import Arm, Row, mean_on, shared_rows
from demur.reports.costs import Cost
from demur.reports.curves import Curve
from demur.reports.intervals import Interval, paired_interval


@dataclass(frozen=True)
class EqualCost:
    arm: str
    curve: str
    mix: dict[str, float]
    """The two arms of the curve on either side of the cost, and the share of problems that each would get."""
    problems: int
    cost: float
    accuracy: float
    curve_accuracy: float
    difference: float
    interval: Interval


def at_equal_cost(curves: dict[Arm, Curve], cost: Cost) -> list[EqualCost]:
    """Each arm against the curve on its task that does best at its cost. No curve is extrapolated."""
    costs = {arm: arm.costs(cost) for arm in curves}
    joined = {curve.name: curve for curve in curves.values() if curve.parameter}
    return list(_strongest(list(joined.values()), costs))


def _strongest(curves: list[Curve], costs: dict[Arm, dict[Row, float]]) -> Iterator[EqualCost]:
    for arm in costs:
        rivals = [c for c in curves if arm not in c.points and next(iter(c.points)).task == arm.task]
        found = list(filter(None, (_against(arm, curve, costs) for curve in rivals)))
        if found:
            yield min(found, key=lambda each: each.difference)


def _against(arm: Arm, curve: Curve, costs: dict[Arm, dict[Row, float]]) -> EqualCost | None:
    """Between two points the curve is a straight line: what a random choice between them would give."""
    rows = shared_rows([arm, *curve.points])
    if not rows:
        return None
    cost = mean_on(rows, costs[arm])
    means = {point: mean_on(rows, costs[point]) for point in curve.points}
    neighbours = pairwise(sorted(means, key=means.__getitem__))
    around = next(((low, high) for low, high in neighbours if means[low] <= cost <= means[high]), None)
    if around is None:
        return None
    low, high = around
    share = (cost - means[low]) / (means[high] - means[low]) if means[high] > means[low] else 0.5
    mixed = [(1 - share) * low.correct[row] + share * high.correct[row] for row in rows]
    differences = [arm.correct[row] - theirs for row, theirs in zip(rows, mixed, strict=True)]
    return EqualCost(
        arm=arm.key,
        curve=curve.name,
        mix={low.key: 1 - share, high.key: share},
        problems=len(rows),
        cost=cost,
        accuracy=mean_on(rows, arm.correct),
        curve_accuracy=fmean(mixed),
        difference=fmean(differences),
        interval=paired_interval(differences, arm.clusters(rows)),
    )
