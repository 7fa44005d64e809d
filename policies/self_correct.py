"""The default policy: little spent on a problem that looks easy, more on one that does not.

It goes through the phases of `Phase` in order, and answers as soon as the evidence allows. The numbers were
tuned on SVAMP rows 1-400 with SmolLM2-1.7B-Instruct: see docs/measurements/policies.md.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import ClassVar, Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

from demur.core.actions import ROOT, Abstain, Answer, Backtrack, Continue, Drop, Move, Reflect, Verdict
from demur.core.backend import ModelInfo
from demur.core.policy import Fallback
from demur.core.risk_rule import trace_risk
from demur.core.trajectory import CHECK_FAULTS, Step, Trajectory, last_attempt
from demur.policies.checked import checks_decide, decide_checked
from demur.policies.common import STRICT, TRACES, give_up, has_fault
from demur.policies.consensus import Consensus, consensus
from demur.policies.facts import decide_fact, unanswerable
from demur.policies.fallbacks import on_a_server
from demur.policies.likeliest_label import likeliest_label
from demur.policies.retries import mend, reread, restate
from demur.policies.whole_replies import WholeReplies

CLEAR_WEIGHT = {"medium": 0.9, "high": 2.5}
"""The lead in weight that ends the search, once the attempts agree."""
CLEAR_VOICES = {"medium": 3, "high": 5}
"""So does this lead in voices, however risky they look."""
SPLIT = 1.3
"""The vote is split unless the leader has this many times the runner-up's weight."""
UNIT_RISK = 0.3
"""The risk at which a branch weighs 1."""
HALVING = 0.08
"""The rise in risk that halves a branch's weight."""
LIGHTEST = 0.1
HEAVIEST = 2.5
HOPELESS = 0.5
"""A branch is dropped at a step above this risk, if two have reached an answer with no step so risky."""
RETRIES = 2
"""Immediate backtracks for faults at one step; twice as many along one branch."""

_CHEAP = frozenset({"entropy", "committal", "nll", "profile", "arithmetic", "grounding", "loop"})


class Phase(Enum):
    FIRST_ATTEMPT = auto()
    """One greedy trace, going back at once on a fault or a high risk. A low risk is answered."""
    SECOND_OPINIONS = auto()
    """More branches until the attempts agree: one that restates the question, a fork, then fresh ones."""
    REFLECTION = auto()
    """The vote is split and the effort is spent: one look at the step where the leaders part."""


def phase_of(t: Trajectory, round: int) -> Phase:
    """The phase that a round was in, by the branches that had run their course before it."""
    done = [t.path(tip.id) for tip in t.tips if tip.round < round and _ran_its_course(tip)]
    if any(len(last_attempt(path)) < len(path) for path in done):
        return Phase.REFLECTION
    return Phase.SECOND_OPINIONS if done else Phase.FIRST_ATTEMPT


@dataclass(frozen=True, config=STRICT)
class SelfCorrect:
    effort: Literal["low", "medium", "high"] = "medium"
    perturb: Literal["first", "all", "doubtful", "never"] = "first"
    low_risk: float = Field(default=0.24, ge=0, le=1)
    """A first trace below this is answered at once."""
    high_risk: float = Field(default=0.65, ge=0, le=1)
    """A step of the first trace above this is retracted at once."""
    stepwise: ClassVar[bool] = True
    weighs_labels: ClassVar[bool] = True
    version: ClassVar[int] = 2

    @property
    def signals(self) -> frozenset[str]:
        return _CHEAP if self.perturb == "never" else _CHEAP | {"adversarial"}

    def fallback(self, name: str, info: ModelInfo) -> Fallback | None:
        return on_a_server(self, name, info, WholeReplies(self.effort))

    def wants(self, t: Trajectory, step: Step) -> bool:
        if t.probabilities:
            return False
        if self.perturb == "doubtful":
            return step.risk >= self.low_risk and not step.fault
        first = phase_of(t, step.round) is Phase.FIRST_ATTEMPT
        has_problem = t.expects_answer or t.poses_problem
        return self.perturb == "all" or (first and has_problem and not checks_decide(t))

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        if t.probabilities:
            return likeliest_label(t, self.effort)
        if not t.steps:
            return [Continue(ROOT, temperature=0)]
        by_checks = decide_checked(t, self.effort, self.low_risk)
        if by_checks:
            return by_checks
        just_failed = [tip for tip in t.finished if tip.round == t.round - 1 and tip.fault]
        tips = [*t.open, *just_failed] if t.tokens_left else []
        moves = list(filter(None, (self._next(t, tip) for tip in tips)))
        return moves or decide_fact(t, self.effort) or unanswerable(t, self.effort) or self._weigh(t)

    def doubtful_step(self, t: Trajectory, path: list[Step]) -> Step:
        """Where to go back: the first hard fault, or else the untried step at which the risk rose most.

        The last step only states the answer, so an alternative to it would be a forced change of mind.
        """
        steps = path[:-1] or path
        faults = [step for step in path if step.fault]
        tried = [decision.step for decision in t.decisions if decision.action == "backtrack"]

        def rise(step: Step) -> float:
            return step.risk - (self.low_risk if step.parent is ROOT else t.steps[step.parent].risk)

        return faults[0] if faults else min(steps, key=lambda step: (tried.count(step.id), -rise(step)))

    def _next(self, t: Trajectory, tip: Step) -> Move | None:
        """Go on from a tip, take its step back, or give its branch up."""
        first = phase_of(t, tip.round) is Phase.FIRST_ATTEMPT
        if tip.fault_kind in CHECK_FAULTS:  # another branch has passed
            return None if tip.end else Drop(tip.id, reason=tip.fault or "")
        if tip.fault:
            retries = _retries(t, tip)
            if retries < RETRIES and sum(_retries(t, step) for step in t.path(tip.id)) < 2 * RETRIES:
                return _redo(tip, tip, tip.fault)
            if tip.fault_kind == "loop" or not first:
                return Drop(tip.id, reason=f"{tip.fault}, after {retries} retries")
        elif first and tip.replaces is None and tip.risk >= self.high_risk and _is_working(t, tip):
            return Backtrack(tip.id, tip.id, reason=f"high risk ({tip.risk:.2f})")
        elif _is_hopeless(t, tip):
            return Drop(tip.id, reason=f"high risk ({tip.risk:.2f})")
        return None if tip.end else Continue(tip.id, temperature=0 if first else tip.temperature)

    def _weigh(self, t: Trajectory) -> Sequence[Move] | Verdict:
        """Every branch has ended: answer, or look further."""
        votes = consensus(t, lambda tip: _weight(t, tip))
        if not votes.candidates:
            return self._without_candidates(t)
        if self.effort == "low":
            return self._settle_cheaply(t)
        best = min(votes.leader.tips, key=lambda tip: trace_risk(t.path(tip.id)))
        alone = sum(map(_ran_its_course, t.tips)) == 1
        if alone and trace_risk(t.path(best.id)) < self.low_risk:
            return Answer(best.id, reason="low-risk")
        if votes.agreed and self._leads_clearly(votes):
            return Answer(best.id, reason="agreement")
        if phase_of(t, t.round) is not Phase.REFLECTION and self._can_afford_more(t):
            return self._second_opinion(t, best, votes)
        return self._last_word(t, best, votes)

    def _leads_clearly(self, votes: Consensus) -> bool:
        weight_lead = votes.leader.weight - votes.rival_weight
        return votes.voice_lead >= CLEAR_VOICES[self.effort] or weight_lead >= CLEAR_WEIGHT[self.effort]

    def _second_opinion(self, t: Trajectory, best: Step, votes: Consensus) -> list[Move]:
        split = len(votes.candidates) > 1
        why = "the attempts disagree" if split else "a second opinion"
        if best.parent is ROOT:  # a bare label has no step to go back to
            return [Continue(ROOT, n=2, reason=why)]
        restated = any(step.preface_kind == "hint" and step.origin == "continue" for step in t.steps)
        again = None if restated or _is_follow_up(t) else restate(t)
        if again:
            return [again]
        first = t.path(next(tip for tip in t.tips if _ran_its_course(tip)).id)
        lacks_a_voice = not split and votes.support == 1  # a fork would be the same attempt again
        if lacks_a_voice or len(first) == 1 or first[-1].retracted or first[-1].dropped:
            return [Continue(ROOT, n=2 if self.effort == "high" else 1, reason=why)]
        step = self.doubtful_step(t, first)
        return [_redo(first[-1], step, step.fault or f"the most doubtful step (risk {step.risk:.2f})")]

    def _last_word(self, t: Trajectory, best: Step, votes: Consensus) -> Sequence[Move] | Verdict:
        """The effort is spent."""
        if votes.total == 1:
            return Answer(best.id, reason="only-trace")
        outweighs = votes.leader.weight >= SPLIT * votes.rival_weight
        if votes.carried and (outweighs or votes.voice_lead >= 2):
            return Answer(best.id, reason="vote")
        may_reflect = t.tokens_left and phase_of(t, t.round) is not Phase.REFLECTION
        if may_reflect and best.parent is not ROOT and len(votes.candidates) > 1 and votes.support > 1:
            rival = votes.candidates[1]
            shared = {step.id for step in t.path(rival.tips[0].id)}
            step = self.doubtful_step(
                t, [step for step in t.path(best.id) if step.id not in shared] or [best]
            )
            return [Reflect(best.id, step.id, reason=f"split between {best.answer} and {rival.answer}")]
        return Abstain(best.answer, reason="disagreement")

    def _settle_cheaply(self, t: Trajectory) -> Sequence[Move] | Verdict:
        """No second trace: a doubtful one only concludes again, and its latest sound answer stands.

        Concluding again is for choosing among results already worked out, so a new number does not count.
        """
        first, *later = [tip for tip in t.finished if tip.answer is not None and not has_fault(t, tip)]
        sound = [first, *(tip for tip in later if not tip.signals.get("grounding"))]
        tip = next(tip for tip in sound if tip.answer == sound[-1].answer)
        if len(sound) == 1 and not tip.retracted:
            if trace_risk(t.path(tip.id)) < self.low_risk:
                return Answer(tip.id, reason="low-risk")
            again = reread(t, tip) if t.tokens_left and not _is_follow_up(t) else None
            if again:
                return [again]
        return Answer(tip.id, reason="only-trace")

    def _without_candidates(self, t: Trajectory) -> Sequence[Move] | Verdict:
        replies = [tip for tip in t.finished if tip.end == "stop" and not has_fault(t, tip)]
        worked = any(step.working for step in t.steps)
        small_talk = not (t.expects_answer and (t.poses_problem or worked))
        unanswered = all(tip.answer is None for tip in t.finished)
        if replies and small_talk and (unanswered or not t.expects_answer):
            return Answer(replies[0].id, reason="reply")
        ran_long = not t.expects_answer and any(tip.end == "budget" for tip in t.finished)
        refused = any(tip.refusal for tip in t.finished)
        if self._can_afford_more(t) and not (ran_long or refused):
            return [Continue(ROOT, n=2, reason="no answer yet")]
        return give_up(t)

    def _can_afford_more(self, t: Trajectory) -> bool:
        """Whether another branch and a reflection fit in the effort, at the traces' mean length so far."""
        ends = [tip for tip in t.tips if tip.end or tip.dropped] or t.tips
        length = max(1, sum(len(step.token_ids) for tip in ends for step in t.path(tip.id)) / len(ends))
        spent = max(t.usage.generated_tokens / length, len(ends) / 2, t.round / 1000)
        return t.tokens_left > 0 and spent + 1.5 <= TRACES[self.effort]


def _ran_its_course(tip: Step) -> bool:
    """It was given up, or it ended and was not taken back for a fault. One that failed a check has not."""
    if tip.fault_kind in CHECK_FAULTS:
        return False
    return tip.dropped or bool(tip.end and not (tip.fault and tip.retracted))


def _is_follow_up(t: Trajectory) -> bool:
    """Its last sentence leans on the turns before, so quoted alone it would be another question."""
    return sum(message["role"] == "user" for message in t.messages) > 1


def _is_working(t: Trajectory, step: Step) -> bool:
    """Free prose is uncertain by nature; going back pays only where something is being worked out."""
    return step.working and (t.expects_answer or t.poses_problem)


def _retries(t: Trajectory, step: Step) -> int:
    """How many faulty steps stood in this one's place before it."""
    count = 0
    while step.replaces is not None and t.steps[step.replaces].fault:
        step = t.steps[step.replaces]
        count += 1
    return count


def _redo(tip: Step, step: Step, reason: str) -> Backtrack:
    return mend(tip, step, reason) if step.correction else Backtrack(tip.id, step.id, reason=reason)


def _is_hopeless(t: Trajectory, tip: Step) -> bool:
    if tip.end or tip.risk <= HOPELESS:
        return False
    answered = (t.path(end.id) for end in t.finished if end.answer is not None)
    return sum(all(step.risk < tip.risk for step in path) for path in answered) >= 2


def _weight(t: Trajectory, tip: Step) -> float:
    """A branch's weight: less for a higher risk, and less for what it shares with an earlier one.

    A model reads its own work back with ease, so a reflection counts as no surer than what it reflects on.
    """
    path = t.path(tip.id)
    earlier = {step.id for other in t.finished if other.id < tip.id for step in t.path(other.id)}
    attempt = last_attempt(path)
    own = sum(step.id not in earlier for step in attempt) / len(attempt)
    risk = max(trace_risk(path), trace_risk(path[: -len(attempt)] or path))
    weight = min(max(2 ** ((UNIT_RISK - risk) / HALVING), LIGHTEST), HEAVIEST)
    return weight * (0.3 + 0.7 * own)
