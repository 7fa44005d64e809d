"""The fitted models: small logistic regressions, stored as their numbers."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from demur.core.risk_rule import is_faulty, logistic
from demur.core.trajectory import Step, Trajectory
from demur.risk.features import MSP, PROBE, layer_features, step_features, verdict_features

CLIP = 4.0
"""Standard deviations. One wild value must not decide alone."""


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Term(Stored):
    """A feature enters as asinh(value / scale), standardised: linear when small, a log when large."""

    scale: PositiveFloat
    centre: float
    spread: PositiveFloat
    weight: float

    def standard(self, value: float | None) -> float:
        if value is None:
            return 0.0
        return min(max((math.asinh(value / self.scale) - self.centre) / self.spread, -CLIP), CLIP)


class Linear(Stored):
    """The log-odds of an error."""

    bias: float
    terms: dict[str, Term]

    def log_odds(self, features: Mapping[str, float]) -> float:
        return self.bias + sum(t.weight * t.standard(features.get(name)) for name, t in self.terms.items())


class LayerProbe(Linear):
    """Layer features, the top probability (MSP), and their products (arXiv 2605.22864)."""

    products: dict[str, float]

    @model_validator(mode="after")
    def _has_its_factors(self) -> Self:
        if self.products and not {MSP, *self.products} <= self.terms.keys():
            raise ValueError("a product names a feature that has no term")
        return self

    def log_odds(self, features: Mapping[str, float]) -> float:
        z = {name: term.standard(features.get(name)) for name, term in self.terms.items()}
        return super().log_odds(features) + sum(w * z[name] * z[MSP] for name, w in self.products.items())


class StepRisk(Stored):
    model: Linear
    knots: list[tuple[float, float]]
    """The model's log-odds and the unfitted rule's at equal quantiles: a policy's thresholds keep meaning."""
    problems: list[str]
    """Hashes of the questions that it was fitted on, which can never be used to certify it."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if not self.knots or any(a[0] >= b[0] or a[1] > b[1] for a, b in pairwise(self.knots)):
            raise ValueError("the knots must rise")
        return self

    def of(self, path: Sequence[Step]) -> float:
        if is_faulty(path[-1]):
            return 1.0
        return logistic(self._rescaled(self.model.log_odds(step_features(path))))

    def _rescaled(self, x: float) -> float:
        place = bisect(self.knots, x, key=lambda knot: knot[0])
        x0, y0 = self.knots[max(place - 1, 0)]
        if place in (0, len(self.knots)):
            return y0 + x - x0
        x1, y1 = self.knots[place]
        return y0 + (x - x0) * (y1 - y0) / (x1 - x0)


class Confidence(Stored):
    model: Linear
    probe: LayerProbe | None = None
    whole_replies: bool = Field(default=False, exclude_if=lambda whole: not whole)
    """A grader judged replies that have no short answer. Unset, it is left out, so digests stay the same."""

    def covers(self, tip: Step) -> bool:
        return self.whole_replies or tip.answer is not None

    def of(self, t: Trajectory, tip: Step) -> float:
        """The probability that the answer at `tip` is right."""
        features = verdict_features(t, tip)
        if self.probe and (layers := layer_features(t)):
            features[PROBE] = self.probe.log_odds(layers)
        return logistic(-self.model.log_odds(features))
