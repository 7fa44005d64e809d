"""The check that a step's equations are true."""

from __future__ import annotations

from demur.checks.equations import FalseEquation, false_equations
from demur.core.checks import Attempt, Check, Reject


def arithmetic() -> Check:
    """Reject a step that asserts a false equation, and mend it with the true value.

    The default policy does this unasked. Give it to hold any other policy to it.

    Returns:
        A check on each step.

    Example:
        >>> agent.solve("What is 17 * 3?", checks=[checks.arithmetic()]).answer
        '51'
    """
    return Check(_check, on="step", name="arithmetic")


def _check(attempt: Attempt) -> Reject | None:
    text = attempt.step.own_text.strip() if attempt.step else attempt.text
    false = false_equations(text, attempt.text.removesuffix(text), attempt.question) if "=" in text else []
    return rejection(false[0]) if false else None


def rejection(equation: FalseEquation) -> Reject:
    left = equation.written.rpartition("=")[0].strip()
    fix = f"{left} = {equation.value}" if left else None
    return Reject(f"{equation.written} is false: it makes {equation.value}", at=equation.written, fix=fix)
