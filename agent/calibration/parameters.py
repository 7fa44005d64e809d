"""Choosing the default policy's parameters, by running candidates that replay each other's steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from demur.core.risk_rule import trace_risk
from demur.core.trajectory import Step, Trajectory
from demur.policies.self_correct import first_attempt

Values = dict[str, int | float | str]
Try = Callable[[Sequence[Values], str], list[list[Trajectory] | None]]
"""Runs candidates, under a stage's name. None for one that needs steps which cannot be had."""

PRICE = 0.02
"""The accuracy that one more trace's worth of tokens on every problem has to buy."""
DOUBTED = (0.2, 0.5, 0.8)
"""The shares of first attempts that are doubted, while more pays. Opinions are chosen at the first."""
OPINIONS = (
    ("noise", 2),
    ("noise+prompt", 1),
    ("noise+prompt", 2),
    ("noise+restate", 1),
    ("noise+restate", 2),
    ("noise+prompt+restate", 2),
)
"""With the lead that ends the search. `runner-up` is left out: it costs gradients, and mends no more."""
FALSE_STARTS = 0.1
"""The share of early second opinions that may turn out not to be needed."""

_NEVER: Values = {"low_risk": 1, "early_risk": 1}


@dataclass(frozen=True)
class Candidate:
    """On the fitting rows, so the accuracy of the one chosen is flattered."""

    parameters: Values
    accuracy: float
    tokens: float
    """Generated or read for scoring, for each problem."""


def fit_parameters(attempt: Try, given: Values) -> tuple[Values, list[Candidate]]:
    """The best, and all that were tried; the first of those never doubts. Empty if none could be run.

    What the user has `given` holds in all the others.
    """
    (alone,) = attempt([_NEVER], "First attempts")
    firsts = [t.path(tip.id) for t in alone or () if (tip := first_attempt(t)) and tip.answer is not None]
    if not (alone and firsts):
        return {}, []
    baseline = _measured(_NEVER, alone)
    gates = [round(float(np.quantile(list(map(trace_risk, firsts)), 1 - share)), 4) for share in DOUBTED]

    def run(candidates: list[Values], stage: str) -> list[Candidate]:
        distinct = {tuple((values | given).items()): values | given for values in candidates}
        runs = zip(distinct.values(), attempt(list(distinct.values()), stage), strict=True)
        return [_measured(values, trajectories) for values, trajectories in runs if trajectories]

    def best(candidates: list[Candidate]) -> Values:
        return max(
            candidates, key=lambda each: each.accuracy - PRICE * each.tokens / baseline.tokens
        ).parameters

    at_first_gate = _NEVER | {"low_risk": gates[0]}
    tried = run([at_first_gate | {"opinions": kinds, "lead": lead} for kinds, lead in OPINIONS], "Opinions")
    if not tried:
        return {}, []
    for gate in () if "low_risk" in given else sorted(set(gates[1:]) - {gates[0]}, reverse=True):
        tried += run([best(tried) | {"low_risk": gate}], "Thresholds")
        if best(tried)["low_risk"] != gate:
            break
    chosen = best(tried)
    early: Values = {"early_risk": _early_risk(firsts, float(chosen["low_risk"]))}
    return chosen | early | given, [baseline, *tried]


def _measured(parameters: Values, trajectories: list[Trajectory]) -> Candidate:
    accuracy = fmean(bool(t.trial and t.trial.correct) for t in trajectories)
    tokens = fmean(t.usage.generated_tokens + t.usage.scoring_tokens for t in trajectories)
    return Candidate(parameters, accuracy, tokens)


def _early_risk(firsts: list[list[Step]], low_risk: float) -> float:
    """The lowest risk of an unfinished attempt from which it nearly always ends in doubt."""
    highest = [max((trace_risk(path[:end]) for end in range(1, len(path))), default=0.0) for path in firsts]
    calm = [trace_risk(path) < low_risk for path in firsts]
    for risk in sorted(risk for risk in highest if risk >= low_risk):
        if (
            fmean(is_calm for peak, is_calm in zip(highest, calm, strict=True) if peak >= risk)
            <= FALSE_STARTS
        ):
            return round(risk, 4)
    return 1.0
