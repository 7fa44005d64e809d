"""Checking an answer again: new attempts at its question, which are written without sight of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

from demur import prompts
from demur.answers.numerals import PLAIN_DECIMAL
from demur.core.actions import ROOT, Abstain, Answer, Backtrack, Continue, Drop, Move, Verdict
from demur.core.events import Result
from demur.core.seeds import derive_seed
from demur.core.trajectory import Step, Trajectory, reply_of
from demur.core.voting import tally
from demur.planning.plan import Plan
from demur.planning.settings import Settings
from demur.policies.common import can_answer, give_up, is_rejected
from demur.policies.failures import failures
from demur.policies.retries import mend
from demur.scorers.registry import find_scorers

ATTEMPTS = {"low": 3, "medium": 5, "high": 9}
MENDS = 4
"""Along one attempt."""
AGREES = 0.8
"""The probability of "yes" above which two replies agree. A model leans to yes, so a half is too little."""

_UNCOMPARED = "the model did not say whether the new attempts agree"


@dataclass(frozen=True)
class Claim:
    """What a reply said: its short answer if it has one, and its text."""

    answer: str | None
    text: str

    @classmethod
    def of(cls, result: Result) -> Claim | None:
        """An abstention claims only its best guess."""
        if result.status == "answered":
            return cls(result.answer, result.text)
        return None if result.best_guess is None else cls(result.best_guess, result.best_guess)

    @classmethod
    def at(cls, t: Trajectory, tip: Step) -> Claim:
        return cls(tip.answer, reply_of(t.path(tip.id)))


@dataclass
class Count:
    """How the new attempts came out."""

    sound: list[Step]
    """Those that ended with a reply, and no fault."""
    majority: list[Step] = field(default_factory=list)
    """Those that agree, if they are most of the attempts."""
    held: bool = False
    """The majority agrees with the earlier claim."""
    unasked: Sequence[Move] = ()
    """Comparisons that the model has yet to make. Until it has, the count is not final."""
    obstacle: str = ""
    """Why the attempts show nothing, for the earlier claim or against it."""


@dataclass(frozen=True)
class Recheck:
    """A policy. It samples attempts in one batch, mends their sums, and answers what most of them say.

    Short answers are compared by the task. Where either reply has none, the model is asked if they agree.
    """

    earlier: Claim | None
    attempts: int
    same: Callable[[str, str], bool]
    can_mend: bool
    signals: ClassVar[frozenset[str]] = frozenset({"arithmetic", "loop"})

    def wants(self, t: Trajectory, step: Step) -> bool:
        return False

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        if not t.steps:
            return [Continue(ROOT, n=self.attempts, reason="to check the last answer")]
        just_failed = [tip for tip in t.finished if tip.round == t.round - 1 and tip.fault]
        moves = list(filter(None, (self._next(t, tip) for tip in [*t.open, *just_failed])))
        if moves and t.tokens_left:
            return moves
        count = self.count(t)
        if count.unasked:
            return count.unasked
        if count.majority:
            return Answer(min(count.majority, key=lambda tip: tip.answer is None).id, reason="vote")
        if not count.sound:
            return give_up(t)
        return Abstain(
            self._best_guess(count.sound), reason="no-answer" if count.obstacle else "disagreement"
        )

    def count(self, t: Trajectory) -> Count:
        """Attempts are matched with the earlier claim, then the rest with the first of them, and so on."""
        sound = [tip for tip in t.finished if can_answer(t, tip) and not is_rejected(t, tip)]
        if 2 * len(sound) <= self.attempts:
            few = f"only {len(sound)}" if sound else "none"
            return Count(sound, obstacle=f"{few} of {self.attempts} new attempts reached a sound reply")
        rest = sound
        claim = self.earlier
        while 2 * len(rest) > self.attempts:
            source = None if claim else rest[0]
            claim = claim or Claim.at(t, rest[0])
            matches = {tip.id: "same" if tip is source else self._match(t, tip, claim) for tip in rest}
            asides = [Continue(tip, aside=_comparison(claim)) for tip in matches if matches[tip] == "unasked"]
            if asides:
                return Count(sound, unasked=asides, obstacle=_UNCOMPARED)
            agreeing = [tip for tip in rest if matches[tip.id] == "same"]
            if 2 * len(agreeing) > self.attempts:
                return Count(sound, agreeing, held=source is None)
            unclear = [tip for tip in rest if matches[tip.id] == "unclear"]
            if 2 * len(agreeing + unclear) > self.attempts:
                return Count(sound, obstacle=_UNCOMPARED)
            rest = [tip for tip in rest if matches[tip.id] != "same"]
            claim = None
        return Count(sound)

    def _match(
        self, t: Trajectory, tip: Step, claim: Claim
    ) -> Literal["same", "other", "unclear", "unasked"]:
        if tip.answer is not None and claim.answer is not None:
            return "same" if self.same(tip.answer, claim.answer) else "other"
        text = Claim.at(t, tip).text
        if text.split() == claim.text.split():
            return "same"
        if _end_on_other_numbers(text, claim.text):
            return "other"
        question = _comparison(claim)
        asked = next((aside for aside in t.asides(tip.id) if aside.preface == question), None)
        if asked is None:
            return "unasked"
        if asked.yes is None:
            return "unclear"
        return "same" if asked.yes > AGREES else "other"

    def _next(self, t: Trajectory, tip: Step) -> Move | None:
        if not tip.fault:
            return Continue(tip.id)
        if self.can_mend and sum(_mends_at(t, step) for step in t.path(tip.id)) < MENDS:
            if tip.correction:
                return mend(tip, tip, tip.fault)
            for failure in failures(t):
                if failure.tip is tip and failure.step is tip and failure.rewrite:
                    return Backtrack(tip.id, tip.id, reason=failure.message, mend=True)
        return None if tip.end else Drop(tip.id, reason=tip.fault)

    def _best_guess(self, sound: list[Step]) -> str | None:
        """The earlier answer has one vote, and wins a tie."""
        earlier = self.earlier.answer if self.earlier else None
        candidates = tally(sound)
        if not candidates:
            return earlier
        support = sum(each.weight for each in candidates if earlier and self.same(each.answer, earlier))
        return earlier if earlier and support + 1 >= candidates[0].weight else candidates[0].answer


def recheck_plan(plan: Plan, policy: Recheck, number: int) -> Plan:
    """The plan of a question's `number`th check. No calibration covers it, so it gives no confidence."""
    have = {scorer.name for scorer in plan.scorers}
    scorers = [*plan.scorers, *find_scorers(policy.signals - have)]
    plan = replace(plan, policy=policy, policy_name="recheck", scorers=scorers, calibration=None)
    seed = derive_seed(plan.settings.seed, "recheck", number)
    temperature = plan.settings.temperature or Settings.model_fields["temperature"].default
    return plan.changed({"seed": seed, "temperature": temperature})


def _comparison(claim: Claim) -> str:
    return prompts.render("compare", reply=claim.text)


def _end_on_other_numbers(a: str, b: str) -> bool:
    """Neither reply has the other's last number. Asked, a model can take 1917 and 1963 for one answer."""
    first, second = _numbers(a), _numbers(b)
    return bool(first and second) and first[-1] not in second and second[-1] not in first


def _numbers(text: str) -> list[float]:
    return [float(number.replace(",", "")) for number in re.findall(PLAIN_DECIMAL, text)]


def _mends_at(t: Trajectory, step: Step) -> int:
    count = 0
    while step.replaces is not None:
        step = t.steps[step.replaces]
        count += 1
    return count
