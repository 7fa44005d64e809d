"""What is left of the default policy where steps cannot be scored or taken back.

One greedy reply, then samples until an answer leads clearly. If the vote stays split, one reflection on the
leader. If it is still split, abstain.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic.dataclasses import dataclass

from demur.core.actions import ROOT, Abstain, Answer, Continue, Move, Reflect, Verdict
from demur.core.trajectory import Trajectory
from demur.policies.checked import decide_checked
from demur.policies.common import STRICT, TRACES, carry_on, give_up, has_fault
from demur.policies.consensus import consensus
from demur.policies.facts import decide_fact, unanswerable

CLEAR_LEAD = {"low": 1, "medium": 2, "high": 3}
"""The lead in voices that ends the search."""


@dataclass(frozen=True, config=STRICT)
class WholeReplies:
    effort: Literal["low", "medium", "high"] = "medium"
    signals: ClassVar[frozenset[str]] = frozenset({"arithmetic", "loop"})
    version: ClassVar[int] = 2

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        by_checks = decide_checked(t, self.effort, stepwise=False)
        if by_checks:
            return by_checks
        if t.open or not t.steps:
            temperature = None if t.finished else 0
            return carry_on(t, temperature) or [Continue(ROOT, temperature=0)]
        return decide_fact(t, self.effort) or unanswerable(t, self.effort) or self._weigh(t)

    def _weigh(self, t: Trajectory) -> Sequence[Move] | Verdict:
        votes = consensus(t)
        left = TRACES[self.effort] - len(t.finished) if t.tokens_left else 0
        if not votes.candidates:
            return self._without_candidates(t, left)
        best = votes.leader.tips[0]
        short = CLEAR_LEAD[self.effort] - votes.voice_lead
        if short <= 0 and votes.agreed:
            return Answer(best.id, reason="agreement")
        if left > 0:
            why = "the attempts disagree" if len(votes.candidates) > 1 else "a second opinion"
            return [Continue(ROOT, n=min(left, max(1, short)), reason=why)]
        if votes.total == 1:
            return Answer(best.id, reason="only-trace")
        if votes.carried and votes.voice_lead:
            return Answer(best.id, reason="vote")
        reflected = any(decision.action == "reflect" for decision in t.decisions)
        if t.tokens_left and not reflected and votes.support > 1 and len(votes.candidates) > 1:
            return [Reflect(best.id, reason=f"split between {best.answer} and {votes.candidates[1].answer}")]
        return Abstain(best.answer, reason="disagreement")

    def _without_candidates(self, t: Trajectory, left: int) -> Sequence[Move] | Verdict:
        replies = [tip for tip in t.finished if tip.end == "stop" and not has_fault(t, tip)]
        if replies and not t.expects_answer:
            return Answer(replies[0].id, reason="reply")
        worth_another = t.expects_answer or any(has_fault(t, tip) for tip in t.finished)
        if left > 0 and worth_another and not any(tip.refusal for tip in t.finished):
            return [Continue(ROOT, n=min(2, left), reason="no answer yet")]
        return give_up(t)
