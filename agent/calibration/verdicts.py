"""Fitting confidence under the frozen policy: from the whole search, is the best guess right?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from scipy.special import expit

from demur.calibration.certify import Split
from demur.calibration.platt import fit_platt
from demur.calibration.probe import Probed, probe_layers
from demur.calibration.regression import FOLDS, Array, Labels, Table, best_penalty, fit, nested_out_of_fold
from demur.calibration.splits import check_classes
from demur.calibration.worth import Worth, auroc, costs_of, worths
from demur.core.trajectory import Step, Trajectory
from demur.risk.features import LABEL, MSP, PROBE, Features, layer_features, verdict_features
from demur.risk.models import Confidence

_PENALTIES = (0.3, 0.1, 0.03, 0.01, 0.003)
_L1 = 0.5
_FEW_ROWS = 100
"""Among fewer, the best of several fits is too likely to be the luckiest."""
_FEW_OF_A_CLASS = 10


@dataclass(frozen=True)
class Fitted:
    model: Confidence
    confidences: Array
    """Out of fold, for each trajectory; NaN where it has no best guess."""
    signals: list[Worth]
    probe: Probed | None


def fit_confidence(trajectories: Sequence[Trajectory], *, labels_only: bool) -> Fitted:
    """One trajectory for each problem. Where the reply is only a label, the layer probe is a feature."""
    tips = [_guess(t) for t in trajectories]
    guessed = [(t, tip) for t, tip in zip(trajectories, tips, strict=True) if tip]
    errors = [_wrong(t) for t, _ in guessed]
    rows = [verdict_features(t, tip) for t, tip in guessed]
    few = len(rows) < _FEW_ROWS or min(sum(errors), len(errors) - sum(errors)) < _FEW_OF_A_CLASS
    if few and len(rows) >= FOLDS and all(LABEL in row for row in rows):
        fitted = _from_probability(trajectories, rows, errors)
    else:
        fitted = _from_everything(trajectories, guessed, rows, errors, labels_only)
    confidences = np.full(len(trajectories), np.nan)
    confidences[[tip is not None for tip in tips]] = fitted.confidences
    return replace(fitted, confidences=confidences)


def _from_probability(trajectories: Sequence[Trajectory], rows: list[Features], errors: list[bool]) -> Fitted:
    model, held_out = fit_platt([row[LABEL] for row in rows], errors)
    alone = auroc(Labels.of(errors, range(len(errors))), held_out)
    cost = costs_of(trajectories, [t.steps for t in trajectories])["labels"]
    worth = Worth("labels", alone, None if alone is None else alone - 0.5, cost)
    return Fitted(Confidence(model=model), expit(-held_out), [worth], None)


def _from_everything(
    trajectories: Sequence[Trajectory],
    guessed: list[tuple[Trajectory, Step]],
    rows: list[Features],
    errors: list[bool],
    labels_only: bool,
) -> Fitted:
    check_classes(len(errors) - sum(errors), sum(errors), "answers")
    probe = _probe([t for t, _ in guessed], errors) if labels_only else None
    if probe:
        rows = [row | {PROBE: value} for row, value in zip(rows, probe.log_odds, strict=True)]
    table = Table.of(rows)
    labels = Labels.of(errors, range(len(errors)))
    penalty, held_out = best_penalty(table.z, labels, _PENALTIES, _L1)
    model = table.linear(fit(table.z, labels, penalty, _L1))
    costs = costs_of(trajectories, [t.steps for t in trajectories])
    costs["votes"] = fmean(t.usage.generated_tokens - _first_length(t) for t, _ in guessed)
    signals = worths(table, labels, penalty, _L1, held_out, costs)
    if len(rows) < _FEW_ROWS:
        held_out = nested_out_of_fold(table.z, labels, _PENALTIES, _L1)
    whole_replies = any(tip.answer is None for _, tip in guessed)
    confidence = Confidence(model=model, probe=probe.model if probe else None, whole_replies=whole_replies)
    return Fitted(confidence, expit(-held_out), signals, probe)


def confidences_of(trajectories: Sequence[Trajectory], model: Confidence) -> Array:
    """Exactly as a solve would give them."""
    guesses = [(t, _guess(t)) for t in trajectories]
    return np.array([model.of(t, tip) if tip and model.covers(tip) else np.nan for t, tip in guesses])


def as_split(trajectories: Sequence[Trajectory], confidences: Array) -> Split:
    """A threshold only takes answers away: where the policy abstained, it stays so."""
    answered = np.array([t.status == "answered" for t in trajectories]) & ~np.isnan(confidences)
    return Split(np.where(answered, confidences, -1.0), np.array([_wrong(t) for t in trajectories]))


def _guess(t: Trajectory) -> Step | None:
    """One that failed the checks gets no confidence."""
    return None if t.tip is None or t.best_guess is None or t.failed_checks else t.steps[t.tip]


def _wrong(t: Trajectory) -> bool:
    """Of the best guess, were it given."""
    return not (t.trial and t.trial.correct and t.trial.answerable)


def _first_length(t: Trajectory) -> int:
    return sum(len(step.token_ids) for tip in t.finished[:1] for step in t.path(tip.id))


def _probe(trajectories: list[Trajectory], errors: list[bool]) -> Probed | None:
    rows = [layer_features(t) for t in trajectories]
    names = list(dict.fromkeys(name for row in rows for name in row if name != MSP))
    if not names:
        return None
    table = np.array([[row.get(name, np.nan) for name in (MSP, *names)] for row in rows])
    return probe_layers(table[:, 1:], expit(table[:, 0]), errors, names)
