"""The branches that failed, each with the place that is to blame."""

from __future__ import annotations

from dataclasses import dataclass

from demur.core.trajectory import CHECK_FAULTS, Step, Trajectory


@dataclass(frozen=True)
class Failure:
    tip: Step
    message: str
    step: Step | None = None
    """The failing step, if one is known."""
    tokens: range = range(0)
    """The failing place in it."""
    rewrite: str | None = None


def failures(t: Trajectory) -> list[Failure]:
    """In order. A reply that was cut off or empty has failed too."""
    return [_failure(t, tip) for tip in t.tips if tip.fault or tip.end not in (None, "stop")]


def _failure(t: Trajectory, tip: Step) -> Failure:
    if not tip.fault:
        return Failure(tip, "the reply did not reach its end")
    if tip.fault_kind not in CHECK_FAULTS:
        return Failure(tip, tip.fault, tip, range(len(tip.token_ids)), tip.rewrite)
    placed = [result for result in tip.checks if result.step is not None]
    if not placed:
        return Failure(tip, tip.fault)
    first = min(placed, key=lambda result: (result.step, result.rewrite is None))
    step = t.steps[first.step or 0]
    tokens = range(*first.tokens) if first.tokens else range(len(step.token_ids))
    return Failure(tip, first.message, step, tokens, first.rewrite)
