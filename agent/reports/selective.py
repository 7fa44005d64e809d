"""How well a score tells right best guesses from wrong ones: risk against coverage, and reliability."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from demur.reports.arms import Arm
from demur.reports.intervals import Clusters, Interval, design_effect, wilson

BINS = 10
_MOST_POINTS = 200


@dataclass(frozen=True)
class Point:
    """Answering only when the score is at least `threshold`."""

    threshold: float
    coverage: float
    error: float


@dataclass(frozen=True)
class Bin:
    score: float
    accuracy: float
    interval: Interval
    problems: int


@dataclass(frozen=True)
class Selective:
    score: Literal["confidence", "vote_share"]
    """`vote_share` is uncalibrated: it ranks, and is not a probability."""
    risk_coverage: list[Point]
    reliability: list[Bin]
    calibration_error: float | None
    """The mean gap between confidence and accuracy over the bins; None for an uncalibrated score."""


def selective(arm: Arm, clusters: Clusters = None) -> Selective | None:
    """By confidence if every best guess has one, so that two kinds of score are never mixed.

    `clusters` are those of the graded rows.
    """
    graded = [[o for o in seeds.values() if o.correct is not None] for seeds in arm.outcomes.values()]
    graded = [outcomes for outcomes in graded if outcomes]
    calibrated = all(
        o.confidence is not None or o.kind in ("unanswered", "failed") for row in graded for o in row
    )
    scored = []
    for number, outcomes in enumerate(graded):
        for outcome in outcomes:
            value = outcome.confidence if calibrated else outcome.vote_share
            if value is not None:
                scored.append((value, bool(outcome.correct), 1 / len(outcomes), number))
    if not scored:
        return None
    score, right, weight, problem = np.array(sorted(scored, reverse=True)).T
    bins, gap = _reliability(score, right, weight, problem.astype(int), clusters)
    curve = _risk_coverage(score, right, weight / len(graded))
    return Selective("confidence" if calibrated else "vote_share", curve, bins, gap if calibrated else None)


def _reliability(
    score: np.ndarray, right: np.ndarray, weight: np.ndarray, problem: np.ndarray, clusters: Clusters
) -> tuple[list[Bin], float]:
    """The bins that hold something, and the weighted mean gap between their score and their accuracy."""
    bins = []
    gap = 0.0
    bin_of = np.clip(np.floor(score * BINS + 1e-9), 0, BINS - 1)
    for number in np.unique(bin_of):
        inside = bin_of == number
        mean = float(np.average(score[inside], weights=weight[inside]))
        accuracy = float(np.average(right[inside], weights=weight[inside]))
        problems, member = np.unique(problem[inside], return_inverse=True)
        residuals = np.bincount(member, weight[inside] * (right[inside] - accuracy))
        effect = design_effect(residuals, clusters and [clusters[each] for each in problems])
        bins.append(Bin(mean, accuracy, wilson(accuracy, len(problems) / effect), len(problems)))
        gap += abs(mean - accuracy) * float(weight[inside].sum() / weight.sum())
    return bins, gap


def _risk_coverage(score: np.ndarray, right: np.ndarray, weight: np.ndarray) -> list[Point]:
    """Scores come highest first. Equal ones are taken together, since no threshold could part them."""
    ends = np.flatnonzero(np.append(score[1:] != score[:-1], True))
    ends = ends[np.linspace(0, len(ends) - 1, min(len(ends), _MOST_POINTS)).round().astype(int)]
    covered = weight.cumsum()
    wrong = (weight * (1 - right)).cumsum()
    return [Point(float(score[i]), min(1.0, float(covered[i])), float(wrong[i] / covered[i])) for i in ends]
