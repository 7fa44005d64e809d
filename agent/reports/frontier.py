"""The most accurate arm at each budget, on the graded rows that all arms have."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from demur.reports.arms import Arm, mean_on, shared_rows
from demur.reports.costs import Cost
from demur.reports.intervals import TIE, Interval, paired_interval, share_interval


@dataclass(frozen=True)
class Lead:
    over: str
    difference: float
    interval: Interval
    cost_ratio: float | None


@dataclass(frozen=True)
class Standing:
    arm: str
    problems: int
    cost: float
    accuracy: float
    accuracy_interval: Interval
    lead: Lead | None


class Standings:
    def __init__(self, arms: Sequence[Arm], cost: Cost) -> None:
        graded = [arm for arm in arms if arm.correct]
        self._rows = shared_rows(graded) if graded else []
        compared = graded if self._rows else []
        self._costs = {arm: mean_on(self._rows, arm.costs(cost)) for arm in compared}
        self._accuracies = {arm: mean_on(self._rows, arm.correct) for arm in compared}

    def frontier(self) -> list[Standing]:
        """The arms that are more accurate than all cheaper ones, each with its lead over the one before."""
        leaders = self._leaders(list(self._costs))
        return [self._standing(arm, before) for arm, before in zip(leaders, [None, *leaders], strict=False)]

    def best(self, budget: float | None) -> Standing | None:
        """With its lead over its baseline, or else over the next best within the budget."""
        within = [arm for arm, cost in self._costs.items() if cost <= (budget or math.inf)]
        if not within:
            return None
        best = self._leaders(within)[-1]
        if best.baseline in within:
            return self._standing(best, best.baseline)
        rivals = self._leaders([arm for arm in within if arm is not best])
        return self._standing(best, rivals[-1] if rivals else None)

    def _leaders(self, arms: list[Arm]) -> list[Arm]:
        leaders: list[Arm] = []
        for arm in sorted(arms, key=lambda arm: (self._costs[arm], -self._accuracies[arm])):
            if not leaders or self._accuracies[arm] > self._accuracies[leaders[-1]] + TIE:
                leaders.append(arm)
        return leaders

    def _standing(self, arm: Arm, rival: Arm | None) -> Standing:
        interval = share_interval([arm.correct[row] for row in self._rows], arm.clusters(self._rows))
        lead = self._lead(arm, rival) if rival else None
        return Standing(arm.key, len(self._rows), self._costs[arm], self._accuracies[arm], interval, lead)

    def _lead(self, arm: Arm, rival: Arm) -> Lead:
        differences = [arm.correct[row] - rival.correct[row] for row in self._rows]
        interval = paired_interval(differences, arm.clusters(self._rows))
        ratio = self._costs[arm] / self._costs[rival] if self._costs[rival] else None
        return Lead(rival.key, fmean(differences), interval, ratio)
