"""What each signal adds to a model, and what it costs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean

import numpy as np
from sklearn.metrics import roc_auc_score

from demur.calibration.regression import Array, Labels, Table, out_of_fold
from demur.core.scorer import PassScorer, TraceScorer
from demur.core.trajectory import Step, Trajectory
from demur.risk.features import MSP
from demur.scorers.registry import NAMES, find_scorer

MOST_OWN = 20
POOLED = "your signals"

_OF_THE_SEARCH = ("votes", "fields", "labels", "recall", "risk", "length")


@dataclass(frozen=True)
class Worth:
    source: str
    """A signal, or `votes`, `fields`, `labels`, `recall`, `risk`, `length` or `your signals`."""
    alone: float | None
    """Out-of-fold AUROC with nothing else."""
    adds: float | None
    """The AUROC that the whole model loses without it."""
    tokens: float | None
    """Its mean cost where it was computed. None if the ledger cannot tell it from another signal's."""


def auroc(labels: Labels, log_odds: Array) -> float | None:
    wrong = labels.errors > 0.5
    if wrong.all() or not wrong.any():
        return None
    return float(roc_auc_score(wrong, log_odds, sample_weight=labels.weights))


def worths(
    table: Table, labels: Labels, penalty: float, l1: float, whole: Array, costs: dict[str, float | None]
) -> list[Worth]:
    def auroc_of(kept: Array) -> float | None:
        return auroc(labels, out_of_fold(table.z[:, kept], labels, penalty, l1)) if kept.any() else 0.5

    sources = np.array(_pooled([source_of(name) for name in table.names]))
    full = auroc(labels, whole)
    found = []
    for source in map(str, np.unique(sources)):
        alone = auroc_of(sources == source)
        rest = auroc_of(sources != source)
        adds = None if full is None or rest is None else full - rest
        found.append(Worth(source, alone, adds, costs.get(source, 0.0)))
    return sorted(found, key=lambda worth: -(worth.adds or 0))


def _pooled(sources: list[str]) -> list[str]:
    """Each source costs two fits, and a user's scorer may give thousands of values."""
    own = set(sources) - {*NAMES, MSP, *_OF_THE_SEARCH}
    return [POOLED if source in own else source for source in sources] if len(own) > MOST_OWN else sources


@cache
def source_of(feature: str) -> str:
    """The signal that computes a feature: `profile-answer-entropy-early:last` is `answer-entropy`'s."""
    key = feature.partition(":")[0]
    stem = key.removeprefix("profile-") if key.startswith("profile-answer-") else key
    owners = [name for name in NAMES if f"{stem}-".startswith(f"{name}-")]
    return key if key == MSP or not owners else max(owners, key=len)


def costs_of(trajectories: Sequence[Trajectory], units: Sequence[Sequence[Step]]) -> dict[str, float | None]:
    """Scoring tokens for a unit, which is a trace or a problem, on the units that have the signal."""
    names = {source_of(key) for steps in units for step in steps for key in step.signals}
    scorers = [find_scorer(name) for name in sorted(names) if name in NAMES]
    passes = {s.name: s.passes for s in scorers if isinstance(s, PassScorer)}

    def spent(steps: Sequence[Step], name: str) -> int:
        return passes[name] * sum(len(step.token_signals.get(name, ())) for step in steps)

    costs: dict[str, float | None] = {n: fmean(filter(None, (spent(u, n) for u in units))) for n in passes}
    studied = [s.name for s in scorers if isinstance(s, TraceScorer) and s.needs != "text"]
    rest = sum(t.usage.scoring_tokens - sum(spent(t.steps, name) for name in passes) for t in trajectories)
    weighed = any(t.probabilities for t in trajectories)
    if weighed:
        costs["labels"] = None if studied else rest / len(trajectories)
    for name in studied:
        having = sum(any(source_of(key) == name for step in u for key in step.signals) for u in units)
        costs[name] = rest / having if len(studied) == 1 and not weighed else None
    return costs | ({MSP: costs["layer-geometry"]} if "layer-geometry" in costs else {})
