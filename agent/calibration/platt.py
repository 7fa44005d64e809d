"""Confidence from a label's probability alone (Platt scaling). It has no setting to tune, so few rows do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from demur.calibration.regression import Array, Labels, Table, fit
from demur.risk.features import LABEL, log_odds
from demur.risk.models import Linear

_PRIOR = (0.2, 0.5, 0.8)
"""A made-up row at each of these probabilities is right just that often. So rows that are all right, and all
sure, do not vouch for a doubtful label."""
_PENALTY = 0.01


def fit_platt(values: Sequence[float], errors: Sequence[bool]) -> tuple[Linear, Array]:
    """From the log-odds of each row's label: the model, and each row's log-odds of an error out of fold."""
    x = np.array(values)
    wrong = np.array(errors)
    held_out = np.zeros(len(x))
    for held in Labels.of(wrong, range(len(x))).folds():
        model = _fit(x[~held], wrong[~held])
        held_out[held] = [model.log_odds({LABEL: value}) for value in x[held]]
    return _fit(x, wrong), held_out


def _fit(x: Array, wrong: Array) -> Linear:
    """Platt's targets stop short of 0 and 1, by the rule of succession."""
    targets = np.where(wrong, (wrong.sum() + 1) / (wrong.sum() + 2), 1 / ((~wrong).sum() + 2))
    errors = [*targets, *(1 - p for p in _PRIOR)]
    table = Table.of([{LABEL: value} for value in (*x, *map(log_odds, _PRIOR))])
    return table.linear(fit(table.z, Labels.of(errors, range(len(errors))), _PENALTY, 0))
