"""The answers that competed in a trajectory, and how its policy counted them.

A log holds no weights, so a built-in policy's are worked out again, by its own functions. They are shown only
if they lead to the verdict that was logged.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from demur.core.defaults import LOWER_IS_RISKIER
from demur.core.trajectory import Step, Trajectory, failed_checks, standing_fault
from demur.core.voting import Candidate, tally
from demur.errors import InputError
from demur.policies import self_correct, self_correct_v1
from demur.policies.beam import Beam
from demur.policies.best_of_n import BestOfN
from demur.policies.common import doubt
from demur.policies.consensus import consensus
from demur.policies.deepconf import DeepConf
from demur.policies.registry import BUILT_IN, FROZEN, load_policy
from demur.policies.whole_replies import WholeReplies

_COUNTED = ("agreement", "vote", "disagreement", "least-risky", "low-confidence")
"""The reasons that can follow a count."""
_BY_RISK = "A branch weighs less for a higher risk, and for steps that it shares with an earlier one."
_TIES = "Of answers with as many voices, the less risky is first."
_VOICES = "Branches that grew from one first step, or say the same, are one voice."


@dataclass(frozen=True)
class Vote:
    candidates: list[Candidate]
    """The leader first."""
    rule: str = ""
    measure: str | None = None
    """What a candidate's `weight` is, if not the number of its branches."""
    weight: Callable[[Step], float] | None = None
    voices: dict[str, int] = field(default_factory=dict)


def vote_of(t: Trajectory) -> Vote:
    counted = _recount(t) if t.reason in _COUNTED and not t.typed else None
    if counted and counted.candidates and counted.candidates[0].answer == t.best_guess:
        return counted
    candidates = tally(tip for tip in t.finished if not failed_checks(t.path(tip.id)))
    return Vote(sorted(candidates, key=lambda candidate: candidate.answer != t.best_guess))


def left_out(t: Trajectory, vote: Vote) -> dict[int, str]:
    """The branches that ended or were dropped without a vote, each with the cause."""
    voters = {tip.id for candidate in vote.candidates for tip in candidate.tips}
    ended = [tip for tip in t.tips if (tip.end or tip.dropped) and tip.id not in voters]
    return {tip.id: _cause(t, tip) for tip in ended}


def _cause(t: Trajectory, tip: Step) -> str:
    path = t.path(tip.id)
    if failed_checks(path):
        return "did not pass a check"
    if tip.dropped:
        return "dropped"
    if tip.answer is None:
        return "cut off" if tip.end == "budget" else "no answer"
    return "has a fault" if standing_fault(path) else "below the bar"


def _recount(t: Trajectory) -> Vote | None:
    match _policy(t):
        case self_correct.SelfCorrect():
            votes = consensus(t, partial(self_correct.sureness, t))
            return Vote(votes.candidates, f"{_VOICES} {_TIES}", voices=votes.voices)
        case self_correct_v1.SelfCorrect():
            weight = partial(self_correct_v1._weight, t)
            return Vote(tally(t.finished, weight), _BY_RISK, "weight", weight)
        case WholeReplies():
            votes = consensus(t)
            return Vote(votes.candidates, _VOICES, voices=votes.voices)
        case DeepConf() as policy:
            return _by_confidence(t, policy)
        case BestOfN(signal=signal) | Beam(signal=signal):
            return _by_signal(t, signal)
    return None


def _policy(t: Trajectory) -> object:
    """Only a built-in one: making a page runs no one's file."""
    name = str(t.settings.get("policy"))
    base = name.partition(":")[0]
    if base == "whole-replies":
        return WholeReplies()
    if base not in BUILT_IN:
        return None
    first_release = "thinking_version" not in t.settings or "arithmetic:version=1" in t.settings.get(
        "scorers", ()
    )
    try:
        return load_policy(name, "medium", 1 if first_release and (base, 1) in FROZEN else None)
    except InputError:
        return None


def _by_confidence(t: Trajectory, policy: DeepConf) -> Vote | None:
    if not t.finished:
        return None
    weight = partial(policy._lowest, t)
    bar = np.quantile(list(map(weight, t.finished[: min(policy.warmup, policy.n)])), 1 - policy.keep)
    clear = [tip for tip in t.finished if tip.answer is not None and weight(tip) >= bar]
    voters = [tip for tip in clear or t.finished if not failed_checks(t.path(tip.id))]
    rule = f"A branch weighs its lowest confidence over {policy.window} tokens. The bar was {bar:.3g}."
    return Vote(tally(voters, weight), rule, "weight", weight)


def _by_signal(t: Trajectory, signal: str) -> Vote:
    sign = -1 if signal in LOWER_IS_RISKIER else 1

    def mean(tip: Step) -> float:
        return sign * doubt(t, tip, signal)

    voters = [tip for tip in t.finished if not failed_checks(t.path(tip.id))]
    candidates = tally(sorted(voters, key=lambda tip: doubt(t, tip, signal)), lambda tip: 0.0)
    for candidate in candidates:
        candidate.weight = mean(candidate.tips[0])
    rule = f"There is no vote: the branch with the {'lowest' if sign > 0 else 'highest'} mean {signal} wins."
    return Vote(candidates, rule, f"best {signal}", mean)
