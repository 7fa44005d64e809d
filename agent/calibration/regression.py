"""Penalised logistic regression on named features, cross-validated by problem."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from demur.risk.models import CLIP, Linear, Term

Array = np.ndarray

FOLDS = 5


def rounded(value: float) -> float:
    """Six figures: files stay short, and a refit on another processor rarely differs."""
    return float(f"{value:.6g}")


@dataclass(frozen=True)
class Table:
    """Features standardised as `Term` does it. A missing value is 0, and constant features are left out."""

    names: list[str]
    z: Array  # [rows, features]
    scaling: Array  # [features, 3]: scale, centre, spread

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, float]]) -> Table:
        names = sorted(set().union(*rows))
        return cls.of_array(names, np.array([[row.get(name, np.nan) for name in names] for row in rows]))

    @classmethod
    def of_array(cls, names: Sequence[str], values: Array) -> Table:
        kept = []
        columns = []
        scaling = []
        for name, column in zip(names, values.T, strict=True):
            known = np.isfinite(column)
            seen = column[known]
            if len(seen) < 2 or np.ptp(seen) <= 1e-6 * np.abs(seen).max():
                continue
            scale = rounded(np.median(np.abs(seen[seen != 0])))
            scaled = np.arcsinh(column / scale)
            centre = rounded(scaled[known].mean())
            spread = rounded(scaled[known].std())
            kept.append(name)
            columns.append(np.where(known, np.clip((scaled - centre) / spread, -CLIP, CLIP), 0.0))
            scaling.append((scale, centre, spread))
        return cls(kept, np.array(columns).reshape(len(kept), len(values)).T, np.array(scaling))

    def term(self, place: int, weight: float) -> Term:
        scale, centre, spread = self.scaling[place]
        return Term(scale=scale, centre=centre, spread=spread, weight=rounded(weight))

    def linear(self, fitted: Array) -> Linear:
        terms = {self.names[i]: self.term(i, weight) for i, weight in enumerate(fitted[1:]) if weight}
        return Linear(bias=rounded(fitted[0]), terms=terms)


@dataclass(frozen=True)
class Labels:
    errors: Array
    """1 for a wrong row and 0 for a right one, or a share between."""
    weights: Array
    problems: Array

    @classmethod
    def of(
        cls, errors: Sequence[float] | Array, problems: Sequence[Hashable], weights: Array | None = None
    ) -> Labels:
        numbers: dict[Hashable, int] = {}
        places = np.array([numbers.setdefault(problem, len(numbers)) for problem in problems])
        return cls(np.asarray(errors, float), np.ones(len(places)) if weights is None else weights, places)

    def __getitem__(self, rows: Array) -> Labels:
        return Labels(self.errors[rows], self.weights[rows], self.problems[rows])

    def folds(self, count: int = FOLDS) -> Iterator[Array]:
        """The rows held out each time. A problem's rows stay together, and errors are dealt out evenly."""
        _, problem = np.unique(self.problems, return_inverse=True)
        rate = np.bincount(problem, self.errors) / np.bincount(problem)
        fold = np.empty(len(rate), int)
        fold[np.lexsort((np.random.default_rng(0).random(len(rate)), rate))] = np.arange(len(rate)) % count
        return (fold[problem] == number for number in range(min(count, len(rate))))

    def loss(self, log_odds: Array) -> float:
        return float(np.average(np.logaddexp(0, log_odds) - self.errors * log_odds, weights=self.weights))


def fit(z: Array, labels: Labels, penalty: float | Array, l1: float) -> Array:
    """The bias, then the weights w, that minimise mean log loss + penalty · (l1 ‖w‖₁ + (1 − l1) ‖w‖² / 2).

    Writing w as the difference of two non-negative parts makes that smooth, so L-BFGS-B finds it, zeros
    included. Unlike scikit-learn's solver it takes shares as labels, and a penalty for each column.
    """
    width = z.shape[1]
    weights = labels.weights / labels.weights.sum()
    lasso = np.broadcast_to(penalty * l1, width)
    ridge = np.broadcast_to(penalty * (1 - l1), width)

    def objective(x: Array) -> tuple[float, Array]:
        up, down = np.split(x[1:], 2)
        w = up - down
        log_odds = x[0] + z @ w
        residual = weights * (expit(log_odds) - labels.errors)
        slope = residual @ z + ridge * w
        value = labels.loss(log_odds) + lasso @ (up + down) + ridge @ w**2 / 2
        return value, np.concatenate([[residual.sum()], lasso + slope, lasso - slope])

    bounds = [(-20, 20), *[(0, None)] * (2 * width)]
    x = minimize(objective, np.zeros(2 * width + 1), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    return np.concatenate([x[:1], x[1 : width + 1] - x[width + 1 :]])


def predict(fitted: Array, z: Array) -> Array:
    return fitted[0] + z @ fitted[1:]


def out_of_fold(z: Array, labels: Labels, penalty: float | Array, l1: float, folds: int = FOLDS) -> Array:
    """Each row's log-odds of an error, from a model that never saw its problem."""
    log_odds = np.zeros(len(z))
    for held in labels.folds(folds):
        log_odds[held] = predict(fit(z[~held], labels[~held], penalty, l1), z[held])
    return log_odds


def best_penalty(z: Array, labels: Labels, penalties: Sequence[float], l1: float) -> tuple[float, Array]:
    """The one with the least out-of-fold loss, and its log-odds."""
    tried = [(penalty, out_of_fold(z, labels, penalty, l1)) for penalty in penalties]
    return min(tried, key=lambda pair: labels.loss(pair[1]))


def nested_out_of_fold(z: Array, labels: Labels, penalties: Sequence[float], l1: float) -> Array:
    """As `out_of_fold`, with a penalty that was chosen without the row too."""
    log_odds = np.zeros(len(z))
    for held in labels.folds():
        penalty, _ = best_penalty(z[~held], labels[~held], penalties, l1)
        log_odds[held] = predict(fit(z[~held], labels[~held], penalty, l1), z[held])
    return log_odds
