"""An ablation: `self-correct`, going back to a random step. It shows whether locating the error matters."""

from __future__ import annotations

from pydantic.dataclasses import dataclass

from demur.policies.common import STRICT
from demur.policies.self_correct import SelfCorrect
from demur.trajectory import Step, Trajectory


@dataclass(frozen=True, config=STRICT)
class RandomBacktrack(SelfCorrect):
    def doubtful_step(self, t: Trajectory, path: list[Step]) -> Step:
        return t.rng().choice(path[:-1] or path)
