"""What settles a split between quick attempts: a stronger model, or else thought."""

from __future__ import annotations

from collections.abc import Sequence

from demur.core.actions import ROOT, Abstain, Answer, Continue, Drop, Move, Verdict, Way
from demur.core.steadiness import has_concluded, steady_answer
from demur.core.trajectory import Step, Trajectory
from demur.policies.common import can_answer, is_rejected

STRONGER = "stronger model"
THINKING = "thinking"
WAYS = (STRONGER, THINKING)

_WHY = "the attempts disagree"


def deliberate(t: Trajectory, effort: str) -> Sequence[Move] | Verdict | None:
    """None once neither is to be had, or neither has settled it."""
    if t.stronger_model:
        tip = _last_of(t, STRONGER)
        if tip is None and t.tokens_left:
            return [Continue(ROOT, temperature=0, reason=_WHY, way=Way(STRONGER, model=t.stronger_model))]
        if tip and _is_sound(t, tip):
            return Answer(tip.id, reason="escalated")
    tip = _last_of(t, THINKING)
    if tip is None and t.may_think and t.tokens_left:
        way = Way(THINKING, thinking=True, early_exit=effort != "high")
        return [Continue(ROOT, temperature=0, reason=_WHY, way=way)]
    return _after_thought(t, tip) if tip else None


def think_on(t: Trajectory, tip: Step, effort: str) -> Move:
    """A thought that bears out an attempt needs no reply of its own. Medium effort gets half the budget."""
    path = t.path(tip.id)
    if _attempt_with(t, steady_answer(path)):
        return Drop(tip.id, reason="the thought bears out an earlier attempt")
    spent = sum(len(step.token_ids) for step in path)
    enough = effort != "high" and 2 * spent >= t.settings["thinking_budget"]
    return Continue(tip.id, temperature=tip.temperature, conclude=enough)


def _after_thought(t: Trajectory, tip: Step) -> Verdict | None:
    """One that was cut short is only one more voice. One with a new answer is the best guess."""
    path = t.path(tip.id)
    cut_short = any(step.forced and not has_concluded(t.path(step.parent)) for step in path)
    answer = tip.answer if _is_sound(t, tip) else steady_answer(path)
    if cut_short or answer is None:
        return None
    borne_out = _attempt_with(t, answer)
    return Answer(borne_out.id, reason="thought") if borne_out else Abstain(answer, reason="disagreement")


def _attempt_with(t: Trajectory, answer: str | None) -> Step | None:
    quick = (tip for tip in t.finished if tip.way not in WAYS and _is_sound(t, tip))
    return next((tip for tip in quick if tip.answer == answer), None)


def _last_of(t: Trajectory, way: str) -> Step | None:
    return next((tip for tip in reversed(t.tips) if tip.way == way), None)


def _is_sound(t: Trajectory, tip: Step) -> bool:
    return tip.answer is not None and can_answer(t, tip) and not is_rejected(t, tip)
