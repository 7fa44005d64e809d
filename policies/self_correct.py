"""The default policy: little is spent on a problem that looks easy, and one in doubt gets new information.

It goes through the phases of `Phase` in order, and answers as soon as the evidence allows. A parameter that
the user leaves unset comes from the calibration, and otherwise from `UNFITTED`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, PositiveInt, field_validator
from pydantic.dataclasses import dataclass

from demur.answers.conclusions import calculates
from demur.core.actions import ROOT, Abstain, Answer, Backtrack, Continue, Drop, Move, Reflect, Verdict
from demur.core.backend import ModelInfo
from demur.core.policy import Fallback
from demur.core.risk_rule import TYPICAL_RISK, trace_risk
from demur.core.trajectory import CHECK_FAULTS, Step, Trajectory, last_attempt, reply_of
from demur.policies import deliberation, opinions
from demur.policies.checked import checks_decide, decide_checked
from demur.policies.common import STRICT, TRACES, can_answer, give_up, has_fault
from demur.policies.consensus import Consensus, consensus
from demur.policies.facts import admissions, decide_fact, unanswerable
from demur.policies.fallbacks import on_a_server
from demur.policies.ill_posed import review
from demur.policies.likeliest_label import likeliest_label
from demur.policies.opinions import Place
from demur.policies.rambling import cut_rambling
from demur.policies.retries import mend, reread
from demur.policies.whole_replies import WholeReplies

RETRIES = 2
"""Immediate backtracks for faults at one step; twice as many along one branch."""

_CHEAP = frozenset({"entropy", "committal", "nll", "profile", "arithmetic", "grounding", "loop"})


class Parameters(NamedTuple):
    low_risk: float
    """A first attempt below this is answered at once."""
    early_risk: float
    """Second opinions start beside a first attempt that is at this risk so far."""
    opinions: str
    """The kinds of second opinion, joined by +."""
    noise: float
    """The size of the noise on a perturbed question."""
    lead: int
    """The lead in voices that ends the search. High effort asks for twice that."""


UNFITTED = Parameters(low_risk=TYPICAL_RISK, early_risk=0.5, opinions="noise+prompt", noise=0.5, lead=2)
"""Doubt what is riskier than a typical step, and then trust only what unlike attempts agree on."""


class Phase(Enum):
    FIRST_ATTEMPT = auto()
    """One greedy trace, going back at once on a fault. A low risk is answered."""
    SECOND_OPINIONS = auto()
    """Unlike attempts in one batch. If they are split: a stronger model, thought, or else more samples."""
    REFLECTION = auto()
    """The vote is tied and the effort is spent: one look at the step where the leaders part."""


def phase_of(t: Trajectory, round: int) -> Phase:
    """The phase that a round was in, by the branches that had run their course before it."""
    done = [t.path(tip.id) for tip in t.tips if tip.round < round and _ran_its_course(tip)]
    if any(len(last_attempt(path)) < len(path) for path in done):
        return Phase.REFLECTION
    return Phase.SECOND_OPINIONS if any(path[0].way is None for path in done) else Phase.FIRST_ATTEMPT


@dataclass(frozen=True, config=STRICT)
class SelfCorrect:
    effort: Literal["low", "medium", "high"] = "medium"
    perturb: Literal["first", "all", "doubtful", "never"] = "doubtful"
    low_risk: float | None = Field(default=None, ge=0, le=1)
    high_risk: float | None = Field(default=None, ge=0, le=1)
    """If set, a step of the first attempt above this is taken back at once."""
    early_risk: float | None = Field(default=None, ge=0, le=1)
    opinions: str | None = None
    noise: float | None = Field(default=None, gt=0, le=10)
    lead: PositiveInt | None = None
    stepwise: ClassVar[bool] = True
    weighs_labels: ClassVar[bool] = True
    version: ClassVar[int] = 2

    @field_validator("opinions")
    @classmethod
    def _known(cls, kinds: str | None) -> str | None:
        return kinds if kinds is None else "+".join(opinions.kinds_in(kinds))

    @cached_property
    def parameters(self) -> Parameters:
        return UNFITTED._replace(**self.given)

    @property
    def signals(self) -> frozenset[str]:
        if self.perturb in ("first", "all"):
            return _CHEAP | {"adversarial"}
        forks = self.perturb == "doubtful" and self.effort != "low" and "runner-up" in self._kinds
        return _CHEAP | {"adversarial-trace"} if forks else _CHEAP

    def fitted(self, parameters: Mapping[str, Any]) -> Self:
        return replace(self, **{**parameters, **self.given})

    def fallback(self, name: str, info: ModelInfo) -> Fallback | None:
        return on_a_server(self, name, info, WholeReplies(self.effort))

    def wants(self, t: Trajectory, step: Step) -> bool:
        if t.probabilities:
            return False
        if self.perturb == "all":
            return True
        if checks_decide(t) or not _is_first(t, step):
            return False
        if self.perturb == "first":
            return t.expects_answer or t.poses_problem
        return step.parent is not ROOT and not (has_fault(t, step) or self._is_calm(t, step))

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        if t.probabilities:
            return likeliest_label(t, self.effort)
        if not t.steps:
            return [Continue(ROOT, temperature=0)]
        by_checks = decide_checked(t, self.effort, self.parameters.low_risk)
        if by_checks:
            return by_checks
        just_failed = [tip for tip in t.finished if tip.round == t.round - 1 and tip.fault]
        tips = [*t.open, *just_failed] if t.tokens_left else []
        moves = list(filter(None, (cut_rambling(t, tip) or self._next(t, tip) for tip in tips)))
        first = first_attempt(t)
        reviewed = review(t, first) if first and self.effort != "low" else []
        if isinstance(reviewed, Abstain):
            return reviewed
        if reviewed:
            return moves + reviewed
        if moves:
            return self._beside(t, moves)
        return decide_fact(t, self.effort) or unanswerable(t, self.effort) or self._weigh(t)

    def doubtful_word(self, t: Trajectory, path: list[Step]) -> Place | None:
        return opinions.peak(path)

    @property
    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Parameters._fields if getattr(self, name) is not None}

    @property
    def _kinds(self) -> list[str]:
        kinds = opinions.kinds_in(self.parameters.opinions)
        if self.effort == "high":
            kinds = list(dict.fromkeys([*kinds, *opinions.NEED_NO_FIRST]))
        if self.perturb == "never" and "noise" in kinds:
            spare = [kind for kind in ("restate", "sample") if kind not in kinds]
            kinds = [kind for kind in kinds if kind != "noise"] + spare[:1]
        return kinds

    def _is_calm(self, t: Trajectory, tip: Step) -> bool:
        return trace_risk(t.path(tip.id)) < self.parameters.low_risk

    def _stands_alone(self, t: Trajectory, first: Step) -> bool:
        """It is calm, and no opinion that started early has ended otherwise."""
        undisputed = all(tip.answer == first.answer for tip in t.finished if _ran_its_course(tip))
        return first.answer is not None and can_answer(t, first) and self._is_calm(t, first) and undisputed

    def _next(self, t: Trajectory, tip: Step) -> Move | None:
        """Go on from a tip, take its step back, or give its branch up."""
        first = _is_first(t, tip)
        if tip.fault_kind in CHECK_FAULTS:  # another branch has passed
            return None if tip.end else Drop(tip.id, reason=tip.fault or "")
        if tip.fault and tip.model is None:
            retries = sum(_retries(t, step) for step in t.path(tip.id))
            if _retries(t, tip) < RETRIES and retries < 2 * RETRIES:
                return _redo(tip, tip, tip.fault)
            if tip.fault_kind == "loop" or not first:
                return Drop(tip.id, reason=f"{tip.fault}, after {retries} retries")
        elif tip.fault:
            return None if tip.end else Drop(tip.id, reason=tip.fault)
        elif first and self._is_too_risky(t, tip):
            return Backtrack(tip.id, tip.id, reason=f"high risk ({tip.risk:.2f})")
        if tip.end:
            return None
        if tip.way == deliberation.THINKING:
            return deliberation.think_on(t, tip, self.effort)
        return Continue(tip.id, temperature=0 if first else tip.temperature)

    def _is_too_risky(self, t: Trajectory, step: Step) -> bool:
        """Free prose is uncertain by nature; going back pays only where something is being worked out."""
        is_working = step.working and (t.expects_answer or t.poses_problem)
        return (
            self.high_risk is not None
            and step.risk >= self.high_risk
            and is_working
            and step.replaces is None
        )

    def _beside(self, t: Trajectory, moves: list[Move]) -> Sequence[Move] | Verdict:
        """Branches are still growing. Second opinions may join them, or turn out not to be needed."""
        if self.effort == "low" or t.checked:
            return moves
        first = first_attempt(t)
        if first is None:
            return moves + self._early_opinions(t)
        if first.round < t.round - 1 or first.answer is None:
            return moves
        if self._stands_alone(t, first):
            return Answer(first.id, reason="low-risk")
        return moves + self._second_opinions(t, first)

    def _early_opinions(self, t: Trajectory) -> list[Move]:
        paths = [t.path(tip.id) for tip in t.open if tip.way is None and not (tip.fault or tip.thinking)]
        if not paths or trace_risk(paths[0]) < self.parameters.early_risk:
            return []
        if not (t.expects_answer or (t.poses_problem and calculates(reply_of(paths[0])))):
            return []
        kinds = opinions.not_yet_asked(t, self._kinds)
        return list(filter(None, (opinions.fresh_opinion(t, kind, self.parameters.noise) for kind in kinds)))

    def _second_opinions(self, t: Trajectory, first: Step) -> list[Move]:
        kinds = opinions.not_yet_asked(t, self._kinds) if t.tokens_left else []
        choose = partial(self.doubtful_word, t)
        return [opinions.opinion(t, kind, self.parameters.noise, first, choose) for kind in kinds]

    def _weigh(self, t: Trajectory) -> Sequence[Move] | Verdict:
        """Every branch has ended: answer, or look further."""
        votes = consensus(t, partial(sureness, t))
        if not votes.candidates:
            return self._without_candidates(t)
        if self.effort == "low":
            return self._settle_cheaply(t)
        best = max(votes.leader.tips, key=partial(sureness, t))
        first = first_attempt(t) or best
        if self._stands_alone(t, first):
            return Answer(first.id, reason="low-risk")
        asked = self._second_opinions(t, first)
        if asked:
            return asked
        short = self.parameters.lead * (2 if self.effort == "high" else 1) - votes.voice_lead
        deliberated = any(tip.way in deliberation.WAYS for tip in t.tips)
        if not deliberated and votes.agreed and short <= 0:
            return Answer(best.id, reason="agreement")
        settled = deliberation.deliberate(t, self.effort) if deliberated or votes.disputed else None
        if settled:
            return settled
        if votes.agreed and short <= 0:
            return Answer(best.id, reason="agreement")
        room = 0 if phase_of(t, t.round) is Phase.REFLECTION else self._room(t)
        if room:
            why = "the attempts disagree" if votes.disputed else "one more voice"
            return [Continue(ROOT, n=min(room, max(1, short)), reason=why)]
        return self._last_word(t, best, votes)

    def _last_word(self, t: Trajectory, best: Step, votes: Consensus) -> Sequence[Move] | Verdict:
        """The effort is spent."""
        if votes.total == 1:
            return Answer(best.id, reason="only-trace")
        if votes.carried and votes.voice_lead:
            return Answer(best.id, reason="vote")
        may_reflect = t.tokens_left and phase_of(t, t.round) is not Phase.REFLECTION
        if may_reflect and best.parent is not ROOT and len(votes.candidates) > 1 and votes.support > 1:
            rival = votes.candidates[1]
            shared = {step.id for step in t.path(rival.tips[0].id)}
            own = [step for step in t.path(best.id) if step.id not in shared and not step.thinking]
            step = max(own[:-1] or [best], key=lambda step: step.risk)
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
            if self._is_calm(t, tip):
                return Answer(tip.id, reason="low-risk")
            again = reread(t, tip) if t.tokens_left and not opinions.is_follow_up(t) else None
            if again:
                return [again]
        return Answer(tip.id, reason="only-trace")

    def _without_candidates(self, t: Trajectory) -> Sequence[Move] | Verdict:
        replies = [tip for tip in t.finished if tip.end == "stop" and not has_fault(t, tip)]
        worked = any(step.working for step in t.steps)
        small_talk = not (t.expects_answer and (t.poses_problem or worked))
        unanswered = all(tip.answer is None for tip in t.finished)
        if replies and small_talk and (unanswered or not t.expects_answer) and not admissions(t):
            return Answer(replies[0].id, reason="reply")
        ran_long = not t.expects_answer and any(tip.end == "budget" for tip in t.finished)
        refused = any(tip.refusal for tip in t.finished)
        if self._room(t) and not (ran_long or refused):
            return [Continue(ROOT, n=2, reason="no answer yet")]
        return give_up(t)

    def _room(self, t: Trajectory) -> int:
        """How many more branches fit in the effort beside a reflection, at the quick traces' mean length."""
        quick = [tip for tip in t.tips if tip.way not in deliberation.WAYS]
        ends = [tip for tip in quick if tip.end or tip.dropped] or quick
        length = max(1, sum(len(step.token_ids) for tip in ends for step in t.path(tip.id)) / len(ends))
        spent = max(t.usage.generated_tokens / length, len(ends) / 2, t.round / 1000)
        return max(0, int(TRACES[self.effort] - spent - 0.5)) if t.tokens_left else 0


def sureness(t: Trajectory, tip: Step) -> float:
    """It orders answers that have as many voices, and picks the branch that gives the reply."""
    return 1 - trace_risk(t.path(tip.id))


def _is_first(t: Trajectory, step: Step) -> bool:
    return step.way is None and phase_of(t, step.round) is Phase.FIRST_ATTEMPT


def first_attempt(t: Trajectory) -> Step | None:
    """Its last step, once it has run its course."""
    return next((tip for tip in t.tips if tip.way is None and _ran_its_course(tip)), None)


def _ran_its_course(tip: Step) -> bool:
    """It was given up, or it ended and was not taken back for a fault. One that failed a check has not."""
    if tip.fault_kind in CHECK_FAULTS:
        return False
    return tip.dropped or bool(tip.end and not (tip.fault and tip.retracted))


def _retries(t: Trajectory, step: Step) -> int:
    """How many faulty steps stood in this one's place before it."""
    count = 0
    while step.replaces is not None and t.steps[step.replaces].fault:
        step = t.steps[step.replaces]
        count += 1
    return count


def _redo(tip: Step, step: Step, reason: str) -> Backtrack:
    return mend(tip, step, reason) if step.correction else Backtrack(tip.id, step.id, reason=reason)
