"""The statistics that these benchmarks share. Every interval is a 95% bootstrap over problems."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from demur.core.defaults import LOWER_IS_RISKIER

RESAMPLES, FOLDS = 1000, 5


def risky(name: str, values: Any) -> np.ndarray:
    """Turned so that higher is riskier, by the direction that the signal declares and not by the data."""
    return np.asarray(values, float) * (-1 if name in LOWER_IS_RISKIER else 1)


def estimate(statistic: Callable[..., float], *columns: Any) -> list[float] | None:
    """[value, low, high]. The columns are resampled together, so a difference is paired."""
    arrays, rng = [np.asarray(column) for column in columns], np.random.default_rng(0)
    if not (rows := len(arrays[0])) or np.isnan(value := statistic(*arrays)):
        return None
    again = [statistic(*(a[picks] for a in arrays)) for picks in rng.integers(rows, size=(RESAMPLES, rows))]
    return np.round([value, *np.nanquantile(again, [0.025, 0.975])], 3).tolist()


def mean(values: Any) -> list[float] | None:
    return estimate(np.mean, values)


def difference(
    measure: Callable[[np.ndarray, np.ndarray], float], risk: Any, base: Any, wrong: Any
) -> list[float] | None:
    """The measure of one ranking less that of another, on the same rows."""
    return estimate(lambda a, b, y: measure(a, y) - measure(b, y), risk, base, wrong)


def auroc(risk: np.ndarray, wrong: np.ndarray) -> float:
    errors, others = wrong.sum(), len(wrong) - wrong.sum()
    return (rankdata(risk)[wrong].sum() - errors * (errors + 1) / 2) / (errors * others or np.nan)


def aurc(risk: np.ndarray, wrong: np.ndarray) -> float:
    """The error rate among the answered, averaged over every coverage."""
    return float(np.mean(np.cumsum(wrong[np.argsort(risk, kind="stable")]) / np.arange(1, len(wrong) + 1)))


def logistic(strength: float = 0.1) -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(C=strength, max_iter=2000))


def boosted() -> Any:
    return GradientBoostingClassifier(max_depth=2, learning_rate=0.05, subsample=0.7, random_state=0)


def held_out(
    make: Callable[[], Any], x: np.ndarray, y: np.ndarray, groups: Sequence[Any], repeats: int = 3
) -> np.ndarray:
    """Each row's score from models that saw none of its problem's rows.

    A fold's own error rate is taken out: it is lower when more errors are held out, which would bias AUROC.
    """
    scores, folds = np.zeros(len(y)), min(FOLDS, len(set(groups)))
    for seed in range(repeats if folds > 1 else 0):
        for seen, held in GroupKFold(folds, shuffle=True, random_state=seed).split(x, y, groups):
            if 0 < (rate := y[seen].mean()) < 1:
                scores[held] += make().fit(x[seen], y[seen]).decision_function(x[held]) - np.log(
                    rate / (1 - rate)
                )
    return scores / repeats
