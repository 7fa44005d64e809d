"""The number of false equations in a step, each re-computed exactly."""

from __future__ import annotations

from demur.protocols import PathScorer, Reading
from demur.scorers.equations import false_equations
from demur.trajectory import Step


def arithmetic(path: list[Step]) -> Reading:
    false = false_equations(path[-1].text)
    fault = f"{false[0].written} is false: it makes {false[0].value}" if false else None
    return Reading({"arithmetic": float(len(false))}, fault)


SCORER = PathScorer("arithmetic", arithmetic)
