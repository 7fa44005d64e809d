"""Checking a policy's moves against the tree, and applying them to it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from demur.core.actions import ROOT, Backtrack, Continue, Drop, Move, Reflect, Way
from demur.core.trajectory import Decision, PrefaceKind, Step, Trajectory
from demur.errors import PolicyError


@dataclass
class StepRequest:
    """A step that has been asked for and not yet drawn."""

    parent: int | None
    origin: Literal["continue", "backtrack", "reflect"] = "continue"
    temperature: float | None = None
    doubted: Step | None = None
    """For a reflection, the step to show."""
    rejected: list[Step] = field(default_factory=list)
    """Siblings that it must differ from."""
    replaces: int | None = None
    preface: str = ""
    preface_kind: PrefaceKind = "text"
    rewritten: str = ""
    """The end of the preface that mends the step replaced."""
    fork: int | None = None
    """The token at which it must part from the step replaced."""
    retries: int | None = None
    way: str | None = None
    conclude: bool = False


@dataclass
class AsideRequest:
    """A side question that has not yet been put."""

    parent: int | None
    question: str
    temperature: float | None
    way: str | None


Request = StepRequest | AsideRequest


def step_at(t: Trajectory, step: object, move: object) -> Step:
    if isinstance(step, bool) or not isinstance(step, int) or not 0 <= step < len(t.steps):
        hint = "Pass the step's .id." if isinstance(step, Step) else "Use the id of a step in the trajectory."
        shown = "a Step" if isinstance(step, Step) else repr(step)
        raise PolicyError(f"The policy gave {type(move).__name__} {shown}, which is no step id. {hint}")
    if t.steps[step].aside:
        raise PolicyError(
            f"The policy gave {type(move).__name__} step {step}, which is an aside. Use its .parent, the "
            "step that it is about."
        )
    return t.steps[step]


def apply(t: Trajectory, move: Move) -> tuple[Decision, Sequence[Request]]:
    """Mark the tree as the move says, and return its record and the steps that it asks for."""
    match move:
        case Continue(aside=None):
            return _continue(t, move)
        case Continue():
            return _aside(t, move)
        case Backtrack():
            return _backtrack(t, move)
        case Reflect():
            return _reflect(t, move)
        case Drop():
            return _drop(t, move)
    raise PolicyError(
        f"The policy listed {move!r} as a move. Return a list of Continue, Backtrack, Reflect and Drop, or "
        "one Answer or Abstain on its own."
    )


def _continue(t: Trajectory, move: Continue) -> tuple[Decision, list[StepRequest]]:
    if move.tip is not ROOT and step_at(t, move.tip, move).end:
        raise PolicyError(f"{move}: that branch has finished. Backtrack, reflect or start at ROOT.")
    request = _request(move.tip, move)
    request.conclude = bool(move.conclude)
    request.way = _way_name(move) if move.tip is ROOT else t.steps[move.tip].way
    if _way_name(move) not in (None, request.way):
        raise PolicyError(f"The policy asked to change way at step {move.tip}. A way starts at ROOT.")
    if move.retry is not None:
        if move.tip is not ROOT:
            raise PolicyError(f"{move}: a retry starts at ROOT.")
        request.retries = step_at(t, move.retry, move).id
    requests = [request] * _count(t, move)
    return Decision("continue", move.tip, str(move.reason), move.tip, move.n, t.round), requests


def _aside(t: Trajectory, move: Continue) -> tuple[Decision, list[AsideRequest]]:
    if move.tip is not ROOT:
        step_at(t, move.tip, move)
    way = _way_name(move)
    if not (isinstance(move.aside, str) and move.aside.strip()):
        raise PolicyError(f"{move}: aside is the text of a question.")
    if move.preface or move.conclude or move.retry is not None or (move.way and move.way.thinking):
        raise PolicyError(f"{move}: an aside takes no preface, retry, conclude or thinking.")
    if move.way and (move.way.model or move.way.noise):
        raise PolicyError(f"{move}: an aside goes to the agent's own model, and takes no noise.")
    requests = [AsideRequest(move.tip, move.aside, _temperature(move), way)] * _count(t, move)
    return Decision("continue", move.tip, str(move.reason), move.tip, move.n, t.round), requests


def _way_name(move: Continue) -> str | None:
    if not isinstance(move.way, Way | None):
        raise PolicyError(f"The policy gave {move.way!r:.60} as a way. Give a Way of demur.policies.")
    return move.way.name if move.way else None


def _backtrack(t: Trajectory, move: Backtrack) -> tuple[Decision, list[StepRequest]]:
    retracted = _from(t, move.step, move)
    for gone in retracted:
        gone.retracted = True
    replaced = retracted[0]
    request = _request(replaced.parent, move)
    request.origin = "backtrack"
    request.replaces = replaced.id
    request.way = replaced.way
    siblings = [s for s in t.steps if (s.parent, s.way) == (replaced.parent, replaced.way) and not s.aside]
    request.rejected = [step for step in siblings if step.retracted]
    request.retries = replaced.retries
    if move.mend:
        _mend(request, replaced, t.steps[move.tip], move)
    elif move.token is not None:
        _fork(request, replaced, move)
        request.rejected = siblings
    requests = [request] * _count(t, move)
    return Decision("backtrack", move.step, str(move.reason), move.tip, move.n, t.round), requests


def _mend(request: StepRequest, replaced: Step, tip: Step, move: Backtrack) -> None:
    fixes = (result.rewrite for result in tip.checks if result.step == replaced.id)
    rewrite = next(filter(None, fixes), replaced.rewrite)
    if not rewrite or move.preface:
        raise PolicyError(f"{move}: mend takes a step that has a rewrite, and no preface.")
    request.preface = replaced.preface.removesuffix(replaced.rewritten) + rewrite
    request.preface_kind = replaced.preface_kind
    request.rewritten = rewrite


def _fork(request: StepRequest, replaced: Step, move: Backtrack) -> None:
    if move.preface or move.token not in range(len(replaced.token_ids)):
        raise PolicyError(f"{move}: token is the place of one of the step's tokens, and takes no preface.")
    request.fork = move.token


def _reflect(t: Trajectory, move: Reflect) -> tuple[Decision, list[StepRequest]]:
    tip = step_at(t, move.tip, move)
    doubted = None if move.step is None else _from(t, move.step, move)[0]
    decision = Decision("reflect", (doubted or tip).id, str(move.reason), tip.id, 1, t.round)
    return decision, [StepRequest(tip.id, "reflect", doubted=doubted, preface_kind="reflection", way=tip.way)]


def _drop(t: Trajectory, move: Drop) -> tuple[Decision, list[StepRequest]]:
    tip = step_at(t, move.tip, move)
    if tip.dropped:
        raise PolicyError(f"{move}: that branch was dropped already.")
    tip.dropped = True
    return Decision("drop", tip.id, str(move.reason), tip.id, 1, t.round), []


def _request(parent: int | None, move: Continue | Backtrack) -> StepRequest:
    kind: PrefaceKind = "hint" if move.hint else "text"
    return StepRequest(parent, temperature=_temperature(move), preface=str(move.preface), preface_kind=kind)


def _temperature(move: Continue | Backtrack) -> float | None:
    temperature = move.temperature
    if not (temperature is None or (isinstance(temperature, int | float) and 0 <= temperature < math.inf)):
        raise PolicyError(f"{move}: the temperature must be 0 or more.")
    return temperature


def _count(t: Trajectory, move: Continue | Backtrack) -> int:
    if not isinstance(move.n, int) or move.n < 1:
        raise PolicyError(f"{move}: n must be a whole number, 1 or more.")
    return min(move.n, max(1, t.tokens_left))  # every step costs a token at least


def _from(t: Trajectory, step: int, move: Backtrack | Reflect) -> list[Step]:
    """The steps from `step` to the move's tip."""
    path = t.path(step_at(t, move.tip, move).id)
    depth = len(t.path(step_at(t, step, move).id)) - 1
    if depth >= len(path) or path[depth].id != step:
        raise PolicyError(f"{move}: step {step} is not on the path to that tip.")
    return path[depth:]
