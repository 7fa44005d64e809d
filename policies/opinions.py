"""Second opinions: attempts that are unlike the first, so that their errors are not its errors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from demur import prompts
from demur.core.actions import ROOT, Backtrack, Continue, Move, Way
from demur.core.trajectory import Step, Trajectory
from demur.policies.retries import restate

REASONS = {
    "noise": "a second opinion, from a perturbed question",
    "prompt": "a second opinion, under another prompt",
    "restate": "a second opinion, with the question restated",
    "runner-up": "a second opinion, with the most doubtful word changed",
    "sample": "a second opinion",
}
"""By kind. A trajectory's decisions tell by these which have been asked for."""
NEED_NO_FIRST = ("noise", "prompt", "restate")
"""These can start while the first attempt is still being written."""

OTHER_PROMPT = Way("another prompt", instructions=prompts.render("other_wording"))
RESTATED = Way("restated question")
PEAKS = ("adversarial-trace", "adversarial", "committal")
"""The signals that say which word is the most doubtful. The first that was computed is used."""

Place = tuple[Step, int]


def kinds_in(opinions: str) -> list[str]:
    kinds = opinions.split("+")
    if not set(kinds) <= REASONS.keys() or len(set(kinds)) < len(kinds):
        raise ValueError(f"join any of {', '.join(REASONS)} with +, each once")
    return kinds


def not_yet_asked(t: Trajectory, kinds: Iterable[str]) -> list[str]:
    reasons = {decision.reason for decision in t.decisions}
    return [kind for kind in kinds if REASONS[kind] not in reasons]


def fresh_opinion(t: Trajectory, kind: str, noise: float) -> Continue | None:
    """None if this backend or question does not allow that kind."""
    reason = REASONS[kind]
    if kind == "noise" and t.takes_noise:
        return Continue(
            ROOT, temperature=0, reason=reason, way=Way(f"question with noise {noise:g}", noise=noise)
        )
    if kind == "prompt":
        return Continue(ROOT, temperature=0, reason=reason, way=OTHER_PROMPT)
    if kind == "restate" and not is_follow_up(t) and (again := restate(t)):
        return replace(again, reason=reason, way=RESTATED)
    return None


def opinion(
    t: Trajectory, kind: str, noise: float, first: Step, choose: Callable[[list[Step]], Place | None]
) -> Move:
    """A plain sample stands in for a kind that cannot be had."""
    place = (
        choose(t.path(first.id)) if kind == "runner-up" and not (first.retracted or first.dropped) else None
    )
    if place:
        step, token = place
        return Backtrack(first.id, step.id, reason=REASONS[kind], temperature=0, token=token)
    return fresh_opinion(t, kind, noise) or Continue(ROOT, reason=REASONS[kind])


def words(path: list[Step]) -> list[Place]:
    """Where another token could change the outcome: not at punctuation, nor where the answer is stated."""
    places = ((step, place) for step in path[:-1] for place in range(step.reused, len(step.tokens)))
    return [(step, place) for step, place in places if any(map(str.isalnum, step.tokens[place]))]


def peak(path: list[Step], signals: Iterable[str] = PEAKS) -> Place | None:
    for signal in signals:
        scored = [(step, place) for step, place in words(path) if signal in step.token_signals]
        if scored:
            return max(scored, key=lambda at: at[0].token_signals[signal][at[1]])
    return None


def is_follow_up(t: Trajectory) -> bool:
    """Its last sentence leans on the turns before, so quoted alone it would be another question."""
    return sum(message["role"] == "user" for message in t.messages) > 1
