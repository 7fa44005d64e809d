"""What calibrating gives back: the calibration, and the evidence for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from demur.calibration.certify import COVERAGES, Shortfall
from demur.calibration.parameters import Candidate
from demur.calibration.regression import Array, Labels
from demur.calibration.steps import StepFigures
from demur.calibration.verdicts import as_split
from demur.calibration.worth import Worth, auroc
from demur.core.trajectory import Trajectory
from demur.reports.arms import Arm
from demur.reports.intervals import Interval, wilson
from demur.reports.outcome import Outcome
from demur.reports.selective import selective
from demur.risk.calibration import Calibration, Certificate


@dataclass(frozen=True)
class Point:
    threshold: float
    coverage: float
    error: float
    interval: Interval


@dataclass(frozen=True)
class Figures:
    """Of confidence on one split. The curve leaves out what the policy itself did not answer."""

    problems: int
    accuracy: float
    auroc: float | None
    calibration_error: float | None
    risk_coverage: list[Point]


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration = field(repr=False)
    step_risk: StepFigures | None = None
    out_of_fold: Figures | None = None
    held_out: Figures | None = None
    signals: list[Worth] = field(default_factory=list)
    probe: dict[str, dict[str, float]] | None = None
    shortfall: Shortfall | None = None
    too_few_rows: str | None = None
    """Why no rows were set aside for the certificate that was asked for."""
    candidates: list[Candidate] = field(default_factory=list)
    """The policy's parameters that were tried."""

    @property
    def certificate(self) -> dict[str, Any] | None:
        """As each result will state it."""
        certificate = self.calibration.certificate
        return certificate.stated() if certificate else None

    @property
    def summary(self) -> str:
        """What was and was not certified, in words."""
        if not self.calibration.confidence:
            fitted = "The policy" if self.candidates else "Step risk"
            return f"{fitted} alone was fitted. It steers; it gives no confidence and no certificate."
        said = []
        if self.shortfall:
            said.append(_not_certified(self.shortfall))
        if self.calibration.certificate:
            said.append(_certified(self.calibration.certificate))
        if self.shortfall:
            said.append(self._next_try(self.shortfall))
        if self.too_few_rows:
            said = [_cross_validated(self.out_of_fold), self.too_few_rows]
        uncertified = (
            f"{_cross_validated(self.out_of_fold)} To certify a threshold, give --max-error and new labelled "
            "rows."
        )
        return " ".join(said or self.calibration.notes) or uncertified

    def as_dict(self) -> dict[str, Any]:
        figures = asdict(replace(self, calibration=cast(Any, None)))
        del figures["calibration"]
        return {"summary": self.summary, "certificate": self.certificate, **figures}

    def _next_try(self, shortfall: Shortfall) -> str:
        said = "These rows have had their one try: a second test that includes them would void the guarantee."
        if shortfall.more_rows is None or self.held_out is None:
            return f"{said} No threshold came close enough to say how many new rows it would take."
        rows = self.held_out.problems + shortfall.more_rows
        return f"{said} Another would take about {rows:,} new labelled rows, named with --certify-rows."


def _cross_validated(figures: Figures | None) -> str:
    if figures is None:
        return "Confidence is fitted."
    low, high = wilson(figures.accuracy, figures.problems)
    return (
        f"Confidence is fitted, and cross-validated on {figures.problems:,} rows, of which "
        f"{figures.accuracy:.0%} were right (95% interval: {low:.0%} to {high:.0%}). To abstain below some "
        "confidence, use it with --min-confidence."
    )


def _not_certified(shortfall: Shortfall) -> str:
    return (
        f"Cannot certify an error of at most {shortfall.max_error:.1%}: {shortfall.wrong} of the first "
        f"threshold's {shortfall.answered} answers were wrong."
    )


def _certified(c: Certificate) -> str:
    return (
        f"Certified at the {100 * c.level:g}% level: at most {c.max_error:.1%} of answers are wrong. "
        f"Answering from a confidence of {c.threshold:.3f} took {c.answered} of {c.rows} unseen rows "
        f"({c.answered / c.rows:.0%}), with {c.wrong} wrong."
    )


def measure(trajectories: Sequence[Trajectory], confidences: Array) -> Figures | None:
    known = ~np.isnan(confidences)
    if not known.any():
        return None
    split = as_split(trajectories, confidences)
    rows = len(trajectories)
    curve = []
    for threshold in dict.fromkeys(map(split.threshold, COVERAGES[1::2])):
        answered, wrong = split.at(threshold)
        if answered:
            error = wrong / answered
            curve.append(Point(threshold, answered / rows, error, wilson(error, answered)))
    outcomes = {
        t.id: {0: Outcome.of(replace(t, confidence=None if math.isnan(value) else float(value)))}
        for t, value in zip(trajectories, confidences, strict=True)
    }
    reliability = selective(cast(Arm, SimpleNamespace(outcomes=outcomes)))
    return Figures(
        rows,
        float(1 - split.wrong.mean()),
        auroc(Labels.of(split.wrong[known], range(known.sum())), -confidences[known]),
        reliability.calibration_error if reliability else None,
        curve,
    )
