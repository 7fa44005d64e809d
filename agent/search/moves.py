"""Checking a policy's moves against the tree, and applying them to it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal

from demur.core.actions import ROOT, Backtrack, Continue, Drop, Move, Reflect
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


def step_at(t: Trajectory, step: object, move: object) -> Step:
    if isinstance(step, bool) or not isinstance(step, int) or not 0 <= step < len(t.steps):
        hint = "Pass the step's .id." if isinstance(step, Step) else "Use the id of a step in the trajectory."
        shown = "a Step" if isinstance(step, Step) else repr(step)
        raise PolicyError(f"The policy gave {type(move).__name__} {shown}, which is no step id. {hint}")
    return t.steps[step]


def apply(t: Trajectory, move: Move) -> tuple[Decision, list[StepRequest]]:
    """Mark the tree as the move says, and return its record and the steps that it asks for."""
    match move:
        case Continue():
            return _continue(t, move)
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
    if move.retry is not None:
        if move.tip is not ROOT:
            raise PolicyError(f"{move}: a retry starts at ROOT.")
        request.retries = step_at(t, move.retry, move).id
    requests = [request] * _count(t, move)
    return Decision("continue", move.tip, str(move.reason), move.tip, move.n, t.round), requests


def _backtrack(t: Trajectory, move: Backtrack) -> tuple[Decision, list[StepRequest]]:
    retracted = _from(t, move.step, move)
    for gone in retracted:
        gone.retracted = True
    replaced = retracted[0]
    request = _request(replaced.parent, move)
    request.origin = "backtrack"
    request.replaces = replaced.id
    request.rejected = [step for step in t.steps if step.parent == replaced.parent and step.retracted]
    request.retries = replaced.retries
    if move.mend:
        _mend(request, replaced, t.steps[move.tip], move)
    elif move.token is not None:
        _fork(request, replaced, move)
        request.rejected = [step for step in t.steps if step.parent == replaced.parent]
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
    return decision, [StepRequest(tip.id, "reflect", doubted=doubted, preface_kind="reflection")]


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
