"""The layer probe (arXiv 2605.22864): a class-balanced elastic net on layer features, MSP and their products.

The MSP's own term is barely penalised, so where geometry says nothing the probe falls back on it.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from demur.calibration.regression import Array, Labels, Table, fit, out_of_fold, predict, rounded
from demur.errors import InputError
from demur.risk.features import LAYER_FEATURE, MSP, log_odds
from demur.risk.models import LayerProbe

DEPTHS = ("early", "middle", "late")

_PENALTIES = (0.3, 0.1, 0.03)
_L1 = 0.5
_INNER_FOLDS = 3


@dataclass(frozen=True)
class Probed:
    scores: Array
    """Each row's probability of an error. Its fold had no part in the fit, penalty or recalibration."""
    log_odds: Array
    coefficients: dict[str, dict[str, float]]
    """By group and third of the depth, Σ|w| over features and their products. Singly they mean little."""
    model: LayerProbe
    """Fitted on all rows."""


def probe_layers(
    features: Array,
    msp: Sequence[float] | Array,
    errors: Sequence[float] | Array,
    names: Sequence[str],
    problems: Sequence[Hashable] | None = None,
) -> Probed:
    """`names` are the columns', `layer-<group>-<feature>-<layer>`. Rows of one problem share a fold."""
    features = np.asarray(features, float)
    if features.shape != (len(msp), len(names)) or len(errors) != len(msp):
        raise InputError("The probe needs a row of features, an MSP and an error for each question.")
    unknown = [name for name in names if not LAYER_FEATURE.fullmatch(name)]
    if unknown:
        raise InputError(f"{unknown[0]!r} is not a layer feature. Name each layer-<group>-<feature>-<layer>.")
    if min(np.count_nonzero(errors), len(errors) - np.count_nonzero(errors)) < 2:
        raise InputError("The probe needs at least two right answers and two wrong ones. Add rows.")
    labels = Labels.of(errors, range(len(errors)) if problems is None else problems)
    table, z, penalty_scale = design(features, msp, names)
    held_out = np.zeros(len(z))
    for held in labels.folds():
        held_out[held] = predict(recalibrated(z[~held], labels[~held], penalty_scale), z[held])
    model = _stored(table, recalibrated(z, labels, penalty_scale))
    return Probed(expit(held_out), held_out, _by_group_and_depth(model, names), model)


def design(features: Array, msp: Sequence[float] | Array, names: Sequence[str]) -> tuple[Table, Array, Array]:
    """The standardised features; those beside their products with the MSP; and each column's penalty."""
    table = Table.of_array([MSP, *names], np.column_stack([[log_odds(p) for p in msp], features]))
    has_msp = table.names[:1] == [MSP]
    z = np.hstack([table.z, table.z[:, 1:] * table.z[:, :1]]) if has_msp else table.z
    penalty_scale = np.ones(z.shape[1])
    if has_msp:
        penalty_scale[0] = 0.01
    return table, z, penalty_scale


def recalibrated(
    z: Array, labels: Labels, penalty_scale: Array, penalties: Sequence[float] = _PENALTIES
) -> Array:
    """Balancing distorts probabilities, so a line through out-of-fold scores puts them right."""
    rate = np.clip(labels.errors.mean(), 1e-3, 1 - 1e-3)
    balanced = Labels(labels.errors, np.where(labels.errors, 1 / rate, 1 / (1 - rate)), labels.problems)
    tried = [(p, out_of_fold(z, balanced, p * penalty_scale, _L1, _INNER_FOLDS)) for p in penalties]
    penalty, scores = min(tried, key=lambda pair: balanced.loss(pair[1]))
    slope = max(fit(scores[:, None], labels, 1e-3, 0)[1], 0.05)  # chance must not turn the ranking round
    shift = brentq(lambda shift: expit(shift + slope * scores).mean() - rate, -1e4, 1e4)
    fitted = slope * fit(z, balanced, penalty * penalty_scale, _L1)
    fitted[0] += shift
    return fitted


def _stored(table: Table, fitted: Array) -> LayerProbe:
    own, products = np.split(fitted[1:], [len(table.names)])
    used = {name: rounded(w) for name, w in zip(table.names[1:], products, strict=False) if w}
    terms = {
        name: table.term(i, own[i]) for i, name in enumerate(table.names) if own[i] or name in (MSP, *used)
    }
    return LayerProbe(bias=rounded(fitted[0]), terms=terms, products=used)


def _by_group_and_depth(model: LayerProbe, names: Sequence[str]) -> dict[str, dict[str, float]]:
    matches = filter(None, map(LAYER_FEATURE.fullmatch, names))
    parsed = [(match[0], match["group"], int(match["layer"])) for match in matches]
    layers = 1 + max((layer for *_, layer in parsed), default=0)
    found = {group: dict.fromkeys(DEPTHS, 0.0) for _, group, _ in parsed}
    for name, group, layer in parsed:
        term = model.terms.get(name)
        if term:
            size = abs(term.weight) + abs(model.products.get(name, 0.0))
            found[group][DEPTHS[len(DEPTHS) * layer // layers]] += size
    return found
