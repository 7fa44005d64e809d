"""What the default policy does until a reply has passed the task's checks.

A fix is written in place. Otherwise it climbs a ladder, a rung for each failure: from redrawing the failing
place to starting afresh. Getting past a failing field or step takes it back to the first rung.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from itertools import cycle, islice, takewhile

from demur.core.actions import ROOT, Backtrack, Continue, Drop, Move, Verdict
from demur.core.trajectory import Step, Trajectory
from demur.policies.common import TRACES, give_up
from demur.policies.failures import Failure, failures
from demur.policies.forks import best_fork

MENDS = 3
"""The fixes taken in a row with no progress."""
ONWARD_MENDS = 32
"""Those taken in a row if each is further on in the reply than the one before."""


class Rung(Enum):
    PLACE = auto()
    """Redraw from the failing place, without the choice that failed."""
    BACK = auto()
    """The same, from the least sure choice before it."""
    MESSAGE = auto()
    """Start afresh, with the failed reply and the checks' messages in view."""
    AFRESH = auto()
    """Start afresh, and sample."""


_GOING_BACK = (Rung.PLACE, Rung.PLACE, Rung.BACK)
_LATER = (Rung.AFRESH, Rung.PLACE, Rung.MESSAGE, Rung.BACK)
_WHOLE_REPLIES = (Rung.MESSAGE, Rung.AFRESH)
LATER_RUNGS = {"low": 0, "medium": 3, "high": 20}
"""Those after going back. Low effort never adds an attempt."""


def ladder(effort: str, *, placed: bool, stepwise: bool) -> list[Rung]:
    """Going back to a known place rights more than showing the message. With none, the message is all the
    news that there is."""
    if not stepwise:
        return list(islice(cycle(_WHOLE_REPLIES), TRACES[effort] - 1))
    first, later = (_GOING_BACK, _LATER) if placed else ((Rung.BACK, Rung.BACK), _WHOLE_REPLIES)
    return [*first, *islice(cycle(later), LATER_RUNGS[effort])]


def repair(t: Trajectory, effort: str, *, stepwise: bool = True) -> Sequence[Move] | Verdict:
    if not t.steps:
        return [Continue(ROOT, temperature=0)]
    growing = [tip for tip in t.open if not tip.fault]
    if growing:
        return [Continue(tip.id, temperature=tip.temperature) for tip in growing]
    stuck = _since_progress(t, failures(t))
    if not t.tokens_left or not stuck or _is_futile(t):
        return give_up(t)
    rungs = ladder(effort, placed=stuck[0].step is not None, stepwise=stepwise)
    move = (_mend(t, stuck) if stepwise else None) or _next_rung(t, rungs, stuck)
    if move is None:
        return give_up(t)
    taken_back = move.tip if isinstance(move, Backtrack) else None
    return [*(Drop(tip.id, reason=tip.fault or "") for tip in t.open if tip.id != taken_back), move]


def _next_rung(t: Trajectory, rungs: Sequence[Rung], stuck: list[Failure]) -> Move | None:
    """A rung with nothing to try is passed over, and the next stands in for it."""
    since = stuck[0].tip.round
    tries = sum(move.action == "backtrack" or move.tip is ROOT for move in t.decisions if move.round > since)
    mends = sum(_is_mend(t, step) for step in t.steps if step.round > since)
    moves = (_climb(t, rung, stuck) for rung in rungs[tries - mends :])
    return next(filter(None, moves), None)


def _is_mend(t: Trajectory, step: Step) -> bool:
    return step.replaces is not None and step.rewritten != t.steps[step.replaces].rewritten


def _is_futile(t: Trajectory) -> bool:
    """A server has refused, or two replies have run past the cap on a branch."""
    return any(tip.refusal for tip in t.finished) or sum(tip.end == "budget" for tip in t.finished) >= 2


def _since_progress(t: Trajectory, failed: list[Failure]) -> list[Failure]:
    """The failures from the last one that got further than all before it. A finished text has no further."""
    start = 0
    deepest = 0
    for number, failure in enumerate(failed):
        depth = len(t.path(failure.step.id)) if failure.step else 0
        if depth > deepest and (t.typed or not failure.tip.end):
            start = number
        deepest = max(deepest, depth)
    return failed[start:]


def _mend(t: Trajectory, stuck: list[Failure]) -> Backtrack | None:
    last = stuck[-1]
    if not (last.step and last.rewrite) or last.tip.retracted or last.rewrite == last.step.rewritten:
        return None
    later = (step for step in t.steps if step.round > stuck[0].tip.round)
    tries = [step for step in later if step.replaces is not None or step.parent is ROOT]
    mends = list(takewhile(partial(_is_mend, t), reversed(tries)))
    is_onward = mends and last.tokens and mends[0] in t.path(last.step.id)
    if len(mends) >= (ONWARD_MENDS if is_onward else MENDS):
        return None
    return Backtrack(
        last.tip.id, last.step.id, reason=last.message, temperature=last.step.temperature, mend=True
    )


def _climb(t: Trajectory, rung: Rung, stuck: list[Failure]) -> Move | None:
    """None if there is nothing left to try on this rung."""
    last = stuck[-1]
    if rung is Rung.AFRESH or (rung is Rung.MESSAGE and not last.tip.fault):
        return Continue(ROOT, reason=last.message)
    if rung is Rung.MESSAGE:
        first = not any(step.retries is not None for step in t.steps)
        return Continue(ROOT, temperature=0 if first else None, reason=last.message, retry=last.tip.id)
    fork = None
    if rung is Rung.BACK and t.typed:  # first of all to a field's first token, where it could be null
        fork = best_fork(t, [replace(last, tokens=last.tokens[:1])], earlier=False)
    fork = fork or best_fork(t, stuck, earlier=rung is Rung.BACK)
    if fork is None:
        return None
    failure, step, token = fork
    return Backtrack(failure.tip.id, step.id, reason=last.message, temperature=0, token=token)
