"""The arithmetic check as a signal: the number of certainly false equations in a step."""

from __future__ import annotations

from typing import Literal

from demur.checks.arithmetic_check import rejection
from demur.checks.equations import FalseEquation, false_equations
from demur.core.faults import Fault
from demur.core.memo import fold
from demur.core.scorer import PathScorer, Reading
from demur.core.trajectory import Step
from demur.scorers import equations_v1

LOOK_BACK = 12_000
"""How many characters are read for a code fence, a quotation or a rule that still holds."""


def _extended(text: str, step: Step) -> str:
    return (text + step.preface + step.text)[-LOOK_BACK:]


def arithmetic(
    path: list[Step], conversation: str = "", *, check: bool = True, version: Literal[1, 2] = 2
) -> Reading:
    """With `check` off, no step has a fault and nothing is rewritten."""
    step = path[-1]
    text = step.text if version == 1 else step.own_text
    if not check or "=" not in text:
        return Reading({"arithmetic": 0.0})
    earlier = fold(path[:-1], "recent text", "", _extended) + step.preface.removesuffix(step.rewritten)
    false = (
        equations_v1.false_equations(text) if version == 1 else false_equations(text, earlier, conversation)
    )
    if not false:
        return Reading({"arithmetic": 0.0})
    first = FalseEquation(false[0].written, false[0].value)
    rejected = rejection(first)
    before = step.own_text.removesuffix(text) + text.partition(first.written)[0]
    fault = Fault("arithmetic", rejected.message, before + rejected.fix if rejected.fix else None)
    return Reading({"arithmetic": float(len(false))}, fault, rejected.fix)


SCORER = PathScorer("arithmetic", arithmetic, reads_question=True)
