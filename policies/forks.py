"""Where to part from the branches that failed: at the choice with the most probability left untried."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator

from demur.core.jobs import GRAMMAR_NLL
from demur.core.trajectory import Step, Trajectory, last_attempt
from demur.policies.failures import Failure

LEAST_CHANCE = 1e-4
"""Below this, the model sees no other way to go on."""


def best_fork(t: Trajectory, failed: list[Failure], *, earlier: bool) -> tuple[Failure, Step, int] | None:
    """A failure, a step of its branch, and a token of that step: in the failing place, or else `earlier`."""
    tried = _tried(t)
    best = None
    best_chance = LEAST_CHANCE
    for failure in failed:
        for step, tokens in _stretches(t, failure, earlier):
            reached = 1.0
            for place, probability in zip(tokens, _probabilities(step)[tokens.start :], strict=False):
                taken = tried[_choice(step, place)].values()
                chance = reached * min(1 - sum(taken), *taken)  # the most that the next token can have
                if chance > best_chance and step.tokens[place].strip():
                    best, best_chance = (failure, step, place), chance
                reached *= probability
    return best


def _stretches(t: Trajectory, failure: Failure, earlier: bool) -> Iterator[tuple[Step, range]]:
    if not earlier:
        if failure.step:
            yield failure.step, failure.tokens
        return
    for step in last_attempt(t.path(failure.tip.id)):
        if step is failure.step:
            yield step, range(failure.tokens.start)
            return
        yield step, range(len(step.token_ids))


def _tried(t: Trajectory) -> dict[Hashable, dict[int, float]]:
    """At each choice, the tokens that some branch took, with their probabilities."""
    tried: dict[Hashable, dict[int, float]] = defaultdict(dict)
    for step in t.steps:
        for place, probability in enumerate(_probabilities(step)):
            tried[_choice(step, place)][step.token_ids[place]] = probability
    return tried


def _choice(step: Step, place: int) -> Hashable:
    return step.parent, step.retries, step.preface, tuple(step.token_ids[:place])


def _probabilities(step: Step) -> list[float]:
    surprises = step.token_signals.get(GRAMMAR_NLL) or step.token_signals.get("nll", [])
    return [math.exp(-surprise) for surprise in surprises]
