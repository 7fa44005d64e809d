"""Monte Carlo tree search over steps, as in LLM Reasoners.

Each of `n` iterations walks from the root to a finished branch, and gives `k` next steps to any step on its
way that has none. It goes to the child with the highest

    Q + exploration · √(ln N(parent) / max(1, N(child)))

where N counts visits. Q is the mean of the child's returns, or its own reward if it was never visited, so
a walk through new steps is greedy. A step's return is the mean or sum of the rewards from it to the end.
The answer is the visited branch with the highest return.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, PositiveInt
from pydantic.dataclasses import dataclass

from demur.core.actions import ROOT, Answer, Continue, Move, Verdict
from demur.core.trajectory import Step, Trajectory
from demur.policies.common import STRICT, can_answer, give_up, higher_is_better, is_dead_end, signal_key


@dataclass(frozen=True, config=STRICT)
class Mcts:
    n: PositiveInt = 10
    k: PositiveInt = 3
    signal: str = "nll"
    exploration: NonNegativeFloat = 1.0
    total: Literal["mean", "sum"] = "mean"
    stepwise: ClassVar[bool] = True
    reads_risk: ClassVar[bool] = False

    @property
    def signals(self) -> frozenset[str]:
        return frozenset({self.signal})

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        """The iterations so far are walked again, up to the first step that is still to be expanded."""
        search = _Search(self, t)
        for _ in range(self.n):
            path = search.walk()
            tip = path[-1].id if path else ROOT
            if path and path[-1].end:
                search.back_up(path)
            elif tip in search.children:
                search.dead_ends.add(tip)
            elif t.tokens_left:
                return [Continue(tip, n=self.k)]
        return search.verdict()


class _Search:
    def __init__(self, policy: Mcts, t: Trajectory) -> None:
        self.policy = policy
        self.t = t
        self.children: dict[int | None, dict[tuple[str, bool], Step]] = {}
        """By parent. Two draws that say the same are one child."""
        for step in t.steps:
            self.children.setdefault(step.parent, {}).setdefault((step.text, step.end == "stop"), step)
        self.returns: dict[int | None, list[float]] = defaultdict(list)
        self.dead_ends: set[int | None] = set()

    def walk(self) -> list[Step]:
        """From the root, for as long as there is a child to go to."""
        path: list[Step] = []
        choices = self._choices(ROOT)
        while choices:
            path.append(max(choices, key=self._uct))
            choices = self._choices(path[-1].id)
        return path

    def back_up(self, path: list[Step]) -> None:
        self.returns[ROOT].append(self._return(path))
        for depth, step in enumerate(path):
            self.returns[step.id].append(self._return(path[depth:]))

    def verdict(self) -> Verdict:
        """If no walk reached an answer, a finished step that none of them chose will do."""
        t = self.t
        sound = [tip for tip in t.finished if can_answer(t, tip)]
        tips = [tip for tip in sound if self.returns[tip.id]] or sound
        if not tips:
            return give_up(t)
        return Answer(max(tips, key=lambda tip: self._return(t.path(tip.id))).id, reason="least-risky")

    def _choices(self, parent: int | None) -> list[Step]:
        children = self.children.get(parent, {}).values()
        return [step for step in children if step.id not in self.dead_ends and not self._is_dead_end(step)]

    def _is_dead_end(self, step: Step) -> bool:
        """A walk has passed no fault above it, so only a step with an end or a fault needs a look."""
        undefined = not all(map(math.isfinite, self._rewards([step])))
        return undefined or (bool(step.end or step.fault) and is_dead_end(self.t, step))

    def _uct(self, step: Step) -> float:
        returns = self.returns[step.id]
        value = fmean(returns) if returns else self._return([step])
        parent_visits = max(1, len(self.returns[step.parent]))
        return value + self.policy.exploration * math.sqrt(math.log(parent_visits) / max(1, len(returns)))

    def _return(self, steps: list[Step]) -> float:
        rewards = self._rewards(steps)
        return fmean(rewards) if rewards and self.policy.total == "mean" else sum(rewards)

    def _rewards(self, steps: list[Step]) -> list[float]:
        """A step may lack the signal, as it does one that needs the answer."""
        key = signal_key(self.policy.signal)
        sign = 1 if higher_is_better(self.t, key) else -1
        return [sign * step.signals[key] for step in steps if key in step.signals]
