"""What the default policy does once a typed reply has passed: it compares attempts where a field is in doubt.

A value with a probability of over a half would win any large vote, so only a less likely one is put to it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from demur.core.actions import ROOT, Abstain, Answer, Continue, Drop, Move, Verdict
from demur.core.field_votes import FieldVotes, fields_of, passed
from demur.core.risk_rule import trace_risk
from demur.core.trajectory import Field, Step, Trajectory
from demur.policies.failures import Failure, failures

_WHY = "a second opinion"
OTHERS = {"low": 0, "medium": 4, "high": 8}
"""The attempts that a doubtful reply is compared with. With it, they make an odd number."""


def settle(t: Trajectory, effort: str, low_risk: float, *, stepwise: bool = True) -> Sequence[Move] | Verdict:
    replies = passed(t)
    first = replies[0]
    if t.open and t.tokens_left:
        return [_go_on(tip) for tip in t.open]
    votes = FieldVotes(t, replies)
    others = sum(move.n for move in t.decisions if move.round > first.round and move.reason == _WHY)
    count = _still_needed(votes, first, OTHERS[effort], others) if t.tokens_left else 0
    starts = _doubted_from(t, first, votes, low_risk) if count else []
    if starts:
        return [Continue(starts[0] if stepwise else ROOT, n=count, reason=_WHY)]
    best = max(replies, key=votes.agreement)
    agreed, _ = votes.agreement(best)
    if not agreed:
        return Abstain(best.answer, reason="disagreement")
    return Answer(best.id, reason="agreement" if len(replies) > 1 else "checked")


def without_a_value(t: Trajectory) -> Step | None:
    """The reply in which the model found nothing for a required field: the first to pass, or the very first
    if it failed at that field.

    Trying again would only invent a value. A check's fix is tried first, since it may supply one.
    """
    replies = passed(t)
    if replies:
        return replies[0] if _lacks(fields_of(t, replies[0]).values()) else None
    if len(t.tips) > 1 or t.tips[0].retracted:
        return None
    unmended = (failure for failure in failures(t) if not failure.rewrite)
    return next((each.tip for each in unmended if each.step and _lacks(_fields_at(each))), None)


def _fields_at(failure: Failure) -> list[Field]:
    """JSON that was written freely has all its fields on its last step."""
    return failure.step.fields if failure.step and failure.step.in_value else failure.tip.fields


def _lacks(fields: Iterable[Field]) -> bool:
    return any(field.absent and field.required for field in fields)


def _go_on(tip: Step) -> Move:
    return Drop(tip.id, reason=tip.fault) if tip.fault else Continue(tip.id)


def _still_needed(votes: FieldVotes, first: Step, allowed: int, drawn: int) -> int:
    """With no probabilities every reply is compared, so half the attempts go first, and may be enough."""
    fields = votes.compared(first)
    if any(field.probability is not None for field in fields):
        return allowed - drawn
    if not drawn:
        return allowed // 2
    return allowed - drawn if any(votes.share(field) < 1 for field in fields) else 0


def _doubted_from(t: Trajectory, tip: Step, votes: FieldVotes, low_risk: float) -> list[int | None]:
    """The step from which other attempts should grow, if there is reason for any.

    A value only repeats the reasoning before it, so there they start afresh.
    """
    path = t.path(tip.id)
    compared = {field.path for field in votes.compared(tip)}
    unlikely = [step for step in path if _has_unlikely_field(step, compared)]
    has_prose = any(step.text.strip() for step in path if not step.in_value)
    if tip.in_value and not has_prose:
        return [step.parent for step in unlikely[:1]]
    reasoning = [step for step in path if not (step.in_value or step.fields)]
    risky = any(step.working for step in reasoning) and trace_risk(reasoning) >= low_risk
    return [ROOT] if unlikely or (risky and compared) else []


def _has_unlikely_field(step: Step, compared: set[str]) -> bool:
    return any(_is_unlikely(field, step) for field in step.fields if field.path in compared)


def _is_unlikely(field: Field, step: Step) -> bool:
    """One that was redrawn is unlikely only because the likelier failed a check."""
    if field.probability is None:
        return True
    return field.probability < 0.5 and step.origin != "backtrack"
