"""The parts of a calibration that shape the search. They are frozen before confidence is fitted."""

from __future__ import annotations

from dataclasses import dataclass, field

from demur.calibration.parameters import Values
from demur.risk.calibration import Calibration
from demur.risk.models import StepRisk


@dataclass(frozen=True)
class Steering:
    step_risk: StepRisk | None = None
    policy_parameters: Values = field(default_factory=dict)
    policy_problems: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, made: Calibration | None) -> Steering:
        return cls(made.step_risk, made.policy_parameters, made.policy_problems) if made else cls()

    @property
    def seen(self) -> set[str]:
        """Hashes of the questions that any of it was fitted on."""
        return {*self.policy_problems, *(self.step_risk.problems if self.step_risk else ())}
