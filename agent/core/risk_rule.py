"""Step risk: one number in [0, 1] that a policy steers by. It ranks steps; it is not a probability.

The rule here is unfitted, and sets the scale onto which fitted models are mapped. Each term is centred on a
typical value, so a signal that was not computed counts as typical and steps scored with different signals
stay comparable. The centres are absolute: a threshold relative to the trace's own steps fires on a third of
traces of pure noise.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from demur.core.trajectory import Step, last_attempt


@dataclass(frozen=True)
class _Term:
    signal: str
    weight: float
    typical: float
    floor: float | None = None
    """If set, the signal spans orders of magnitude and enters as asinh(value / floor), a log with no pole."""

    def of(self, value: float) -> float:
        if self.floor is None:
            return self.weight * (value - self.typical)
        return self.weight * (math.asinh(value / self.floor) - math.asinh(self.typical / self.floor))


# The centres are SmolLM2-1.7B-Instruct's medians on word problems.
TYPICAL_PERTURBATION = 0.0024
_TYPICAL_LOG_ODDS = -1.0
_TERMS = (
    _Term("adversarial", 0.7, TYPICAL_PERTURBATION, floor=0.002),
    _Term("random-perturbation", 0.1, 1e-6, floor=1e-6),
    _Term("entropy", 0.8, 0.25),
    _Term("profile-entropy-middle", 1.0, 0.3),
    _Term("profile-entropy-slope", 0.3, -0.3),
    _Term("profile-committal-late", 1.0, 0.04),
    _Term("grounding", 0.7, 0.0, floor=1.0),
    _Term("grounding-misfit", 1.5, 0.0),
)
_PERTURBATION_SCALES = {"HuggingFaceTB/SmolLM3-3B": 3.3}
"""How many times larger a model's median is. `benchmarks/perturbation_scale.py` measures it."""


def perturbation_scale(model: str, rule_version: int) -> float:
    """What the rule divides `adversarial` by. Version 1 of the rule took every model alike."""
    return _PERTURBATION_SCALES.get(model, 1.0) if rule_version > 1 else 1.0


def step_risk(signals: Mapping[str, float], scale: float = 1.0) -> float:
    """A logistic mix of the signals, or 1 if one could not be computed."""
    return logistic(rule_log_odds(signals, scale)) if all(map(math.isfinite, signals.values())) else 1.0


def is_faulty(step: Step) -> bool:
    """A step with a hard fault, or a signal that could not be computed, has a risk of 1 under any model."""
    return bool(step.fault) or not all(map(math.isfinite, step.signals.values()))


def rule_reads(signals: Mapping[str, float]) -> bool:
    return any(term.signal in signals for term in _TERMS)


def rule_log_odds(signals: Mapping[str, float], scale: float = 1.0) -> float:
    if "adversarial" in signals:
        signals = {**signals, "adversarial": signals["adversarial"] / scale}
    return _TYPICAL_LOG_ODDS + sum(t.of(signals[t.signal]) for t in _TERMS if t.signal in signals)


def logistic(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


TYPICAL_RISK = logistic(_TYPICAL_LOG_ODDS)


def trace_risk(path: Sequence[Step]) -> float:
    """Halfway between a branch's mean step risk and its worst, counting from its last reflection."""
    risks = [step.risk for step in last_attempt(list(path))]
    return (sum(risks) / len(risks) + max(risks)) / 2
