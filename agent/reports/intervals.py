"""95% intervals. Each value is one problem's mean over its seeds, so problems are the unit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

import numpy as np
from scipy.special import bdtr, stdtrit

LEVEL = 0.95
TIE = 1e-9
"""Accuracies this close differ only by rounding."""
Interval = tuple[float, float]
Clusters = Sequence[int] | None
"""The cluster of each value. None where the problems are independent."""

_Z = NormalDist().inv_cdf((1 + LEVEL) / 2)


def design_effect(values: Sequence[float] | np.ndarray, clusters: Clusters) -> float:
    """By how much clustering multiplies the variance of the mean. It is never taken to be below 1.

    It is the cluster-robust variance over the plain one, with Korn and Graubard's allowance for few clusters.
    Values that do not vary say nothing of their clusters, so then each cluster counts as one problem.
    """
    if clusters is None or len(values) < 2:
        return 1.0
    n = len(values)
    _, member, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    count = len(sizes)
    if count == 1:
        return float(n)
    residuals = np.asarray(values, dtype=float) - np.mean(values)
    if np.allclose(residuals, 0):
        return float((sizes**2).sum() / n)
    robust = (np.bincount(member, residuals) ** 2).sum() * count / (count - 1)
    plain = (residuals**2).sum() * n / (n - 1)
    return float(max(1.0, robust / plain) * (_t(count) / _t(n)) ** 2)


def _t(n: int) -> float:
    return float(stdtrit(n - 1, (1 + LEVEL) / 2))


def wilson(share: float, n: float) -> Interval:
    """Wilson's score interval. Means over seeds vary less than 0s and 1s do, so for them it errs wide."""
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(max(0.0, share * (1 - share)) / n + (_Z / (2 * n)) ** 2) / (1 + _Z**2 / n)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))


def share_interval(values: Sequence[float], clusters: Clusters = None) -> Interval:
    return wilson(fmean(values), len(values) / design_effect(values, clusters))


def mean_interval(values: Sequence[float], clusters: Clusters = None) -> Interval | None:
    """Student's t interval."""
    n = len(values)
    if n < 2:
        return None
    half = _t(n) * float(np.std(values, ddof=1)) * math.sqrt(design_effect(values, clusters) / n)
    return fmean(values) - half, fmean(values) + half


def cost_interval(values: Sequence[float], clusters: Clusters = None) -> Interval | None:
    """For the mean of a cost, which cannot be negative."""
    interval = mean_interval(values, clusters)
    if interval is None:
        return None
    low, high = interval
    return max(0.0, low), high


def paired_interval(differences: Sequence[float], clusters: Clusters = None) -> Interval:
    """Bonett and Price's interval: the normal one, after adding one problem won and one lost.

    The plain normal interval and the bootstrap both shrink to a point when two arms agree on a few rows.
    """
    padded = np.array([*differences, 1.0, -1.0])
    half = _Z * padded.std() * math.sqrt(design_effect(differences, clusters) / len(padded))
    mean = fmean(differences)
    low = min(mean, padded.mean() - half)
    high = max(mean, padded.mean() + half)
    return max(-1.0, float(low)), min(1.0, float(high))


def drop_rate(
    clean: Sequence[float], varied: Sequence[float], clusters: Clusters = None
) -> tuple[float | None, Interval | None]:
    """1 − varied accuracy / clean accuracy, on paired rows.

    The interval is the delta method's for the ratio's logarithm, padded as `paired_interval` is.
    """
    if not any(clean):
        return None, None
    rate = 1 - sum(varied) / sum(clean)
    before = np.array([*clean, 1.0, 0.0])
    after = np.array([*varied, 0.0, 1.0])
    influence = after / after.mean() - before / before.mean()
    half = _Z * influence.std() * math.sqrt(design_effect(influence[:-2], clusters) / len(before))
    ratio = float(after.mean() / before.mean())
    low = min(rate, 1 - ratio * math.exp(half))
    high = max(rate, 1 - ratio * math.exp(-half))
    return rate, (low, high)


def signs(differences: Sequence[float], clusters: Clusters = None) -> tuple[int, int]:
    """How many problems, or else clusters, were won and lost."""
    sums = np.asarray(differences) if clusters is None else np.bincount(clusters, differences)
    return int((sums > TIE).sum()), int((sums < -TIE).sum())


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value. With one seed it is McNemar's exact test."""
    if wins + losses == 0:
        return 1.0
    tail = float(bdtr(min(wins, losses), wins + losses, 0.5))
    return min(1.0, 2 * tail)
