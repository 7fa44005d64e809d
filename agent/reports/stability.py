"""Best guesses sorted into right or wrong × stable or brittle, by the Token Constraint Bound."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from demur.reports.arms import Arm
from demur.reports.outcome import Outcome

CELLS = ("right_stable", "right_brittle", "wrong_stable", "wrong_brittle")


@dataclass(frozen=True)
class Stability:
    threshold: float
    """The least log δ that counts as stable."""
    counts: dict[str, int]


def median_tcb(arms: Iterable[Arm]) -> float | None:
    """δ has no scale that holds across models, so a run's replies are measured against each other."""
    values = [outcome.tcb for arm in arms for outcome in arm.all_outcomes() if outcome.tcb is not None]
    return median(values) if values else None


def cell_of(outcome: Outcome, threshold: float) -> str | None:
    if outcome.tcb is None or outcome.correct is None:
        return None
    return f"{'right' if outcome.correct else 'wrong'}_{'stable' if outcome.tcb >= threshold else 'brittle'}"


def stability(arm: Arm, threshold: float | None) -> Stability | None:
    if threshold is None:
        return None
    counts = Counter(filter(None, (cell_of(outcome, threshold) for outcome in arm.all_outcomes())))
    return Stability(threshold, {cell: counts[cell] for cell in CELLS}) if counts else None
