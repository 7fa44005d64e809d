"""What the built-in policies share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean

from pydantic import ConfigDict

from demur.core.actions import Abstain, Answer, Continue, Verdict
from demur.core.defaults import LOWER_IS_RISKIER
from demur.core.trajectory import Step, Trajectory, failed_checks, standing_fault
from demur.core.voting import lead, tally

STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)

TRACES = {"low": 1, "medium": 8, "high": 24}
"""How many traces' worth of tokens each effort allows."""


def carry_on(t: Trajectory, temperature: float | None = None) -> list[Continue]:
    return [Continue(tip.id, temperature=temperature) for tip in t.open]


def has_fault(t: Trajectory, tip: Step) -> bool:
    """Whether a hard fault stands on the branch. A reflection starts afresh."""
    return standing_fault(t.path(tip.id)) is not None


def is_rejected(t: Trajectory, tip: Step) -> bool:
    """Whether the branch failed one of the task's checks. It then has no say in any vote."""
    return t.checked and bool(failed_checks(t.path(tip.id)))


def vote(
    t: Trajectory, tips: Sequence[Step] | None = None, weight: Callable[[Step], float] = lambda tip: 1.0
) -> Verdict:
    """The leading answer. A tie is no confident pick."""
    voters = [tip for tip in (t.finished if tips is None else tips) if not is_rejected(t, tip)]
    candidates = tally(voters, weight)
    if not candidates:
        return without_answer(t)
    if len(candidates) > 1 and lead(candidates) < 1e-9:
        return Abstain(candidates[0].answer, reason="disagreement")
    return Answer(max(candidates[0].tips, key=weight).id, reason="vote")


def without_answer(t: Trajectory) -> Verdict:
    """No branch has an answer: give a whole reply as it is, unless the task needed one."""
    replies = [tip for tip in t.finished if tip.end == "stop" and not is_rejected(t, tip)]
    if replies and not t.expects_answer:
        return Answer(replies[0].id, reason="reply")
    cut_off = not t.tokens_left or any(tip.end == "budget" for tip in t.finished)
    return Abstain(reason="budget" if cut_off and not replies else "no-answer")


def give_up(t: Trajectory) -> Abstain:
    """No branch has a sound answer: say what stood in the way."""
    guesses = tally(t.finished)
    if guesses:
        return Abstain(guesses[0].answer, reason="fault")
    ends = [tip for tip in t.tips if tip.dropped or tip.end == "stop"]
    faults = [standing_fault(t.path(tip.id)) for tip in ends]
    if faults and all(faults) and t.tokens_left:
        return Abstain(reason="loop" if faults[-1] and faults[-1].fault_kind == "loop" else "fault")
    cut_off = not t.tokens_left or any(tip.end == "budget" for tip in t.finished)
    return Abstain(reason="budget" if cut_off and all(faults) else "no-answer")


def signal_key(signal: str) -> str:
    """The entry of a step's signals that stands for a scorer."""
    return "profile-entropy-slope" if signal == "profile" else signal


def series(t: Trajectory, tip: Step, signal: str) -> list[float]:
    """A signal along a branch: per token if it has such values, else per step."""
    path = t.path(tip.id)
    signal = signal_key(signal)
    values = [value for step in path for value in step.token_signals.get(signal, ())]
    return values or [step.signals[signal] for step in path if signal in step.signals]


def doubt(t: Trajectory, tip: Step, signal: str) -> float:
    """A branch's mean of a signal, turned so that higher is riskier. Missing or NaN is the riskiest."""
    values = series(t, tip, signal)
    if not values or tip.end == "nan" or any(value != value for value in values):
        return float("inf")
    return -fmean(values) if higher_is_better(t, signal) else fmean(values)


def higher_is_better(t: Trajectory, signal: str) -> bool:
    return signal in LOWER_IS_RISKIER or signal in t.lower_is_riskier


def can_answer(t: Trajectory, tip: Step) -> bool:
    """Whether the branch has ended, soundly, with the answer that the task needs."""
    return tip.end == "stop" and not has_fault(t, tip) and (tip.answer is not None or not t.expects_answer)


def is_dead_end(t: Trajectory, tip: Step) -> bool:
    """Whether nothing that grows from the branch could be answered."""
    return not can_answer(t, tip) if tip.end else has_fault(t, tip)


def least_risky(t: Trajectory, signal: str) -> Verdict:
    tips = [tip for tip in t.finished if tip.answer is not None and not is_rejected(t, tip)]
    if not tips:
        return without_answer(t)
    return Answer(min(tips, key=lambda tip: doubt(t, tip, signal)).id, reason="least-risky")
