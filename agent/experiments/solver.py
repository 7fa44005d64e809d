"""Solving an experiment's problems on one model. The driver runs one of these, or each Ray worker does."""

from __future__ import annotations

import copy
import queue
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from demur.backends.other_models import WithOtherModels
from demur.backends.remote.signals import FORMULAS
from demur.backends.replay import Entry, Replay, Rollouts
from demur.core.backend import Backend, ModelInfo
from demur.core.scorer import TokenScorer
from demur.core.trajectory import Trajectory, Trial
from demur.datasets import Problem
from demur.errors import NotRecordedError
from demur.experiments.sweep import Arm
from demur.planning.plan import make_plan
from demur.runtime.calls import Call
from demur.runtime.run import Run
from demur.runtime.runtime import Runtime
from demur.scorers.registry import NAMES, find_scorers
from demur.tasks.conversation import as_messages

_IN_HAND = 512  # trajectories; beyond the engine's batch, they only wait


@dataclass
class Unit:
    """A problem, the arms that still have to solve it, and its rollouts so far."""

    problem: Problem
    arms: list[int]
    rollouts: list[Entry]


@dataclass
class Solved:
    problem: Problem
    trajectory: Trajectory
    rollouts: list[Entry]
    not_recorded: bool = False


class Solves(Protocol):
    info: ModelInfo

    def solve(self, units: Iterable[Unit]) -> Generator[Solved, None, None]: ...

    def close(self) -> None: ...


class Solver:
    def __init__(self, arms: Sequence[Arm], source: Callable[[], Backend] | ModelInfo) -> None:
        """`source` opens the model; for a replay with none, it says what was recorded."""
        self.arms = arms
        specs = [arm.spec() for arm in arms]
        opened = source if isinstance(source, ModelInfo) else source()
        live = None if isinstance(opened, ModelInfo) else WithOtherModels(opened)
        self.info = opened if isinstance(opened, ModelInfo) else opened.info
        self.plans = [make_plan(spec, opened) for spec in specs]
        names = NAMES if self.info.gives("logits") else FORMULAS  # the others would import torch
        found = find_scorers(names) if live else []
        cheap = [s for s in found if isinstance(s, TokenScorer) and self.info.gives(s.needs)]
        self.replay = Replay(self.info, live, cheap)
        self.runtime = Runtime(self.replay)

    def solve(self, units: Iterable[Unit]) -> Generator[Solved, None, None]:
        """Each trajectory as it ends. A failure is a trajectory too."""
        ended: queue.SimpleQueue[tuple[Run, Unit, list[Entry]]] = queue.SimpleQueue()
        units, in_hand = iter(units), 0
        while True:
            calls: list[Call] = []
            while in_hand + len(calls) < _IN_HAND and (unit := next(units, None)):
                calls += self._calls(unit, ended.put)
            if calls:
                self.replay.start()
                self.runtime.submit(*calls)
                in_hand += len(calls)
            if not in_hand:
                return
            run, unit, rollouts = ended.get()
            in_hand -= 1
            yield _solved(run, unit.problem, rollouts)

    def close(self) -> None:
        self.runtime.close()

    def _calls(self, unit: Unit, put: Callable[[tuple[Run, Unit, list[Entry]]], None]) -> list[Call]:
        problem = unit.problem
        rollouts = Rollouts(unit.rollouts)
        calls = []
        for index in unit.arms:
            arm, plan = self.arms[index], self.plans[index]
            row = copy.deepcopy(problem.row) if plan.task.checks else None
            call = self.runtime.prepare(
                plan, as_messages(problem.question), encoder=self.replay.view(rollouts), row=row
            )
            run = call.run
            run.t.trial = Trial(problem.id, arm.policy, arm.task, arm.budget, arm.seed, problem.answer)
            self.replay.rollouts[run.t.id] = rollouts
            run.future.add_done_callback(partial(_hand_over, put, run, unit, rollouts))
            calls.append(call)
        return calls


def _hand_over(put: Callable[..., None], run: Run, unit: Unit, rollouts: Rollouts, _: object) -> None:
    put((run, unit, rollouts.take_used()))  # on the worker's thread, which alone touches the rollouts


def _solved(run: Run, problem: Problem, rollouts: list[Entry]) -> Solved:
    run.t.usage.seconds = run.model_seconds  # waiting in a shared batch is no cost of the policy's
    return Solved(problem, run.t, rollouts, isinstance(run.future.exception(), NotRecordedError))
