"""How far independent attempts bear an answer out.

An attempt is all that grew from one first step: its forks and reflections have read each other's work, so
together they are one voice for an answer. So are greedy traces that say the same, word for word, unless one
did so from a perturbed question.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from demur.answers.admissions import admits
from demur.core.trajectory import Step, Trajectory, reply_of, standing_fault
from demur.core.voting import Candidate, tally
from demur.policies.common import has_fault, is_rejected


@dataclass(frozen=True)
class Consensus:
    candidates: list[Candidate]
    """The answers of the sound branches. The one with the most voices is first; of equals, the heaviest."""
    voices: dict[str, int]
    silent: int
    """Attempts that ended with no sound answer. They count against every answer."""

    @property
    def leader(self) -> Candidate:
        return self.candidates[0]

    @property
    def support(self) -> int:
        return self.voices[self.leader.answer]

    @property
    def total(self) -> int:
        return sum(self.voices.values()) + self.silent

    @property
    def voice_lead(self) -> int:
        """How many voices the leader has over its nearest rival, or over the silent attempts."""
        rivals = [self.voices[rival.answer] for rival in self.candidates[1:]]
        return self.support - max([*rivals, self.silent])

    @property
    def disputed(self) -> bool:
        return self.total > self.support

    @property
    def agreed(self) -> bool:
        """Two attempts or more gave the leader, and they are most of the voices."""
        return self.support >= 2 and 2 * self.support > self.total

    @property
    def carried(self) -> bool:
        """Two attempts or more gave the leader: over a third of the voices, and no rival has more."""
        enough = self.support >= 2 and 3 * self.support > self.total
        return enough and self.voice_lead >= 0 and self.support > self.silent


def consensus(t: Trajectory, weight: Callable[[Step], float] = lambda tip: 1.0) -> Consensus:
    attempts = _attempts(t)
    candidates = tally((tip for tip in t.finished if not standing_fault(t.path(tip.id))), weight)
    heard = {each.answer: {attempts[tip.id] for tip in each.tips} for each in candidates}
    voices = {answer: len(speakers) for answer, speakers in heard.items()}
    silent = len(set(attempts.values()).difference(*heard.values()))
    candidates.sort(key=lambda each: -voices[each.answer])
    return Consensus(candidates, voices, silent)


def _attempts(t: Trajectory) -> dict[int, int]:
    """For each branch that ran its course, the first step of its attempt.

    One that failed a check, was taken back for a fault, or was dropped with none, has no say.
    """
    first_steps: dict[int, int] = {}
    same_as: dict[int, int] = {}
    greedy: dict[tuple[str, ...], int] = {}
    for tip in t.tips:
        ran = tip.fault if tip.dropped else tip.end
        if not ran or (tip.fault and tip.retracted) or is_rejected(t, tip) or _says_nothing(t, tip):
            continue
        path = t.path(tip.id)
        first_steps[tip.id] = path[0].id
        if not any(step.temperature or step.noise for step in path):
            original = greedy.setdefault(tuple(reply_of(path).split()), path[0].id)
            if original != path[0].id:
                same_as[path[0].id] = same_as.get(original, original)
    return {tip: same_as.get(first, first) for tip, first in first_steps.items()}


def _says_nothing(t: Trajectory, tip: Step) -> bool:
    """Another model that failed, or a sound reply whose answer could not be found where none is required."""
    if tip.answer is not None:
        return False
    if tip.model:
        return True
    is_sound = tip.end == "stop" and not (t.expects_answer or has_fault(t, tip))
    return is_sound and not admits(reply_of(t.path(tip.id)))
