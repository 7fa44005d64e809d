"""The default policy: little spent on a problem that looks easy, more on one that does not.

1. Decode one greedy trace, going back at once on a hard fault or a high risk.
2. If the finished trace's risk is low, answer.
3. Otherwise add branches, from the most doubtful step and from the start, until one answer leads clearly.
4. If the vote stays split, reflect on the step where the leaders part. If it is still split, abstain.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

from demur import prompts
from demur.actions import ROOT, Abstain, Answer, Backtrack, Continue, Drop, Move, Reflect, Verdict
from demur.policies.common import STRICT, without_answer
from demur.risk import trace_risk
from demur.trajectory import Step, Trajectory, last_attempt, written
from demur.voting import Candidate, lead, tally

TRACES = {"low": 1, "medium": 8, "high": 24}
"""How many traces' worth of tokens each effort allows."""
CLEAR_LEAD = {"medium": 1.6, "high": 2.6}
"""The lead that ends the search, in votes. A fresh trace of ordinary risk has about one."""
SPLIT = 0.7
"""A smaller lead than this is no lead."""
RETRIES = 2
"""Immediate backtracks for faults at one step; twice as many along one branch."""

_CHEAP = frozenset({"entropy", "committal", "profile", "arithmetic", "loop"})


@dataclass(frozen=True, config=STRICT)
class SelfCorrect:
    effort: Literal["low", "medium", "high"] = "medium"
    perturb: Literal["first", "all", "doubtful", "never"] = "first"
    low_risk: float = Field(default=0.34, ge=0, le=1)
    """A first trace below this is answered at once."""
    high_risk: float = Field(default=0.65, ge=0, le=1)
    """A step of the first trace above this is retracted at once."""

    @property
    def signals(self) -> frozenset[str]:
        return _CHEAP if self.perturb == "never" else _CHEAP | {"adversarial"}

    def wants(self, t: Trajectory, step: Step) -> bool:
        if self.perturb == "doubtful":
            return step.risk >= self.low_risk and not step.fault
        return self.perturb == "all" or _in_first_trace(t, step)

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        if not t.steps:
            return [Continue(ROOT, temperature=0)]
        if t.tokens_left:
            just_ended = [tip for tip in t.finished if tip.round == t.round - 1 and tip.fault]
            moves = [move for tip in (*t.open, *just_ended) if (move := self._next(t, tip))]
            if moves:
                return moves
        return self._weigh(t)

    def doubtful_step(self, t: Trajectory, path: list[Step]) -> Step:
        """Where to go back: the first hard fault, or else the riskiest step not yet tried.

        The last step only states the answer, so an alternative to it would be a forced change of mind.
        """
        steps = path[:-1] or path
        faults = [step for step in path if step.fault]
        tried = [decision.step for decision in t.decisions if decision.action == "backtrack"]
        return faults[0] if faults else min(steps, key=lambda step: (tried.count(step.id), -step.risk))

    def _next(self, t: Trajectory, tip: Step) -> Move | None:
        """Go on from a tip, or take its step back."""
        first = _in_first_trace(t, tip)
        retries = _retries(t, tip)
        if tip.fault:
            if retries < RETRIES and sum(_retries(t, step) for step in t.path(tip.id)) < 2 * RETRIES:
                return _redo(tip, tip, tip.fault, hint=retries > 0)
            if tip.signals.get("loop") or not first:
                return Drop(tip.id, reason=f"{tip.fault}, after {retries} retries")
        elif first and tip.replaces is None and tip.risk >= self.high_risk and _is_working(t, tip):
            return Backtrack(tip.id, tip.id, reason=f"high risk ({tip.risk:.2f})")
        return None if tip.end else Continue(tip.id, temperature=0 if first else None)

    def _weigh(self, t: Trajectory) -> Sequence[Move] | Verdict:
        """Every branch has ended: answer, or look further."""
        candidates = tally(t.finished, lambda tip: _weight(t, tip))
        if not candidates:
            return self._without_candidates(t)
        best = min(candidates[0].tips, key=lambda tip: trace_risk(t.path(tip.id)))
        path = t.path(best.id)
        if len(t.finished) == 1 and trace_risk(path) < self.low_risk:
            return Answer(best.id, reason="low-risk")
        if self.effort != "low" and lead(candidates) >= CLEAR_LEAD[self.effort]:
            return Answer(best.id, reason="agreement")
        if self._can_afford_more(t):
            return self._branch(t, path, candidates)
        if len(candidates) == 1 or lead(candidates) >= SPLIT or self.effort == "low":
            if any(step.fault for step in last_attempt(path)):
                return Abstain(best.answer, reason="fault")
            return Answer(best.id, reason="vote" if len(t.finished) > 1 else "only-trace")
        if t.tokens_left and len(path) > 1 and all(d.action != "reflect" for d in t.decisions):
            rival = candidates[1]
            step = self._parting(t, path, t.path(rival.tips[0].id))
            return [Reflect(best.id, step.id, reason=f"split between {best.answer} and {rival.answer}")]
        return Abstain(best.answer, reason="disagreement")

    def _branch(self, t: Trajectory, path: list[Step], candidates: list[Candidate]) -> list[Move]:
        why = "the attempts disagree" if len(candidates) > 1 else "a second opinion"
        if len(path) == 1:  # a bare label has no step to go back to
            return [Continue(ROOT, n=2, reason=why)]
        step = self.doubtful_step(t, path)
        rank = "most" if all(step.risk >= other.risk for other in path[:-1]) else "next most"
        reason = step.fault or f"the {rank} doubtful step (risk {step.risk:.2f})"
        return [_redo(path[-1], step, reason, hint=True), Continue(ROOT, reason=why)]

    def _parting(self, t: Trajectory, path: list[Step], rival: list[Step]) -> Step:
        """The most doubtful of the leader's steps from where the rival leaves it."""
        shared = {step.id for step in rival}
        return self.doubtful_step(t, [step for step in path if step.id not in shared])

    def _without_candidates(self, t: Trajectory) -> Sequence[Move] | Verdict:
        replies = [tip for tip in t.finished if tip.end == "stop"]
        sound = [tip for tip in replies if not tip.fault] or replies
        if sound and not (t.expects_answer and _has_digit(t.question + written(t.path(sound[0].id)))):
            return Answer(sound[0].id, reason="reply")
        ran_long = not t.expects_answer and any(tip.end == "budget" for tip in t.finished)
        if self._can_afford_more(t) and not ran_long:
            return [Continue(ROOT, n=2, reason="no answer yet")]
        dropped = [step for step in t.steps if step.dropped]
        if dropped and not t.finished and t.tokens_left:
            return Abstain(reason="loop" if dropped[-1].signals.get("loop") else "fault")
        return without_answer(t)

    def _can_afford_more(self, t: Trajectory) -> bool:
        """Whether two more branches fit in the effort, at the mean length of the traces so far."""
        ends = [step for step in t.steps if step.end or step.dropped] or t.steps
        length = max(1, sum(len(step.token_ids) for tip in ends for step in t.path(tip.id)) / len(ends))
        spent = max(t.usage.generated_tokens / length, len(ends) / 2, t.round / 1000)
        return t.tokens_left > 0 and spent + 1.5 <= TRACES[self.effort]


def _in_first_trace(t: Trajectory, step: Step) -> bool:
    """Until a branch has ended soundly or been given up, there is only the first trace and its retries."""
    ended = (s for s in t.steps if s.dropped or (s.end and not (s.fault and s.retracted)))
    return all(other.round >= step.round for other in ended)


def _retries(t: Trajectory, step: Step) -> int:
    """How many faulty steps stood in this one's place before it."""
    count = 0
    while step.replaces is not None and (step := t.steps[step.replaces]).fault:
        count += 1
    return count


def _redo(tip: Step, step: Step, reason: str, *, hint: bool) -> Backtrack:
    """A model that cannot do a sum gets it wrong every time, so with `hint` it is given the true value.

    The first retry goes without: the sum may have been the wrong one to do, and a hint would fix it in place.
    """
    preface = prompts.render("correction", equation=step.correction) if hint and step.correction else ""
    return Backtrack(tip.id, step.id, reason=reason, preface=preface)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _is_working(t: Trajectory, step: Step) -> bool:
    """Free prose is uncertain by nature; going back pays only where something is being worked out."""
    return _has_digit(step.text) and (t.expects_answer or _has_digit(t.question))


def _weight(t: Trajectory, tip: Step) -> float:
    """A branch's vote: less for a higher risk, and less for what it shares with an earlier voter."""
    path = t.path(tip.id)
    earlier = {s.id for other in t.finished if other.id < tip.id for s in t.path(other.id)}
    attempt = last_attempt(path)
    own = sum(step.id not in earlier for step in attempt) / len(attempt)
    return (1.35 - trace_risk(path)) * (0.3 + 0.7 * own)
