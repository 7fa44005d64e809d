"""The default policy's part in a task that has checks or an output."""

from __future__ import annotations

from collections.abc import Sequence

from demur.core.actions import Abstain, Answer, Move, Verdict
from demur.core.field_votes import passed
from demur.core.trajectory import Trajectory
from demur.policies.common import is_rejected
from demur.policies.field_doubt import settle, without_a_value
from demur.policies.repair import repair


def decide_checked(
    t: Trajectory, effort: str, low_risk: float = 0.0, *, stepwise: bool = True
) -> Sequence[Move] | Verdict | None:
    """None where the checks have nothing to say: a short answer that passes is weighed like any other."""
    if not t.checked:
        return None
    replies = passed(t)
    lacking = without_a_value(t) if t.typed and t.steps else None
    if lacking:
        return Abstain(lacking.answer, reason="unanswerable")
    if not replies and (checks_decide(t) or any(is_rejected(t, tip) for tip in t.tips)):
        return repair(t, effort, stepwise=stepwise)
    if replies and t.typed:
        return settle(t, effort, low_risk, stepwise=stepwise)
    if replies and replies[0].answer is None and not t.expects_answer:
        return Answer(replies[0].id, reason="checked")
    return None


def checks_decide(t: Trajectory) -> bool:
    """The reply is a value or free text, which the checks judge better than the signals of its steps."""
    return t.typed or (t.checked and not t.expects_answer)
