"""Particle filtering over steps, as in its_hub: after each step, resample `n` particles by their weight.

    weight = p / (1 − p)                  with `prm`, where p is its verdict on the newest step
    weight = exp(reward / temperature)    with another signal, where the reward is its mean over the branch

A finished particle keeps its weight and stays in the draw. The heaviest of the last draw is the answer.
"""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

from pydantic import PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from demur.core.actions import ROOT, Answer, Continue, Drop, Move, Verdict
from demur.core.trajectory import Step, Trajectory
from demur.policies.common import STRICT, can_answer, doubt, give_up, is_dead_end, series

_CLIP = 1e-7


@dataclass(frozen=True, config=STRICT)
class ParticleFilter:
    n: PositiveInt = 8
    signal: str = "nll"
    temperature: PositiveFloat = 0.1
    stepwise: ClassVar[bool] = True
    reads_risk: ClassVar[bool] = False

    @property
    def signals(self) -> frozenset[str]:
        return frozenset({self.signal})

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        if not t.steps:
            return [Continue(ROOT, n=self.n)]
        particles = self.particles(t)
        copies = Counter(tip.id for tip in particles if not tip.end)
        if not copies:
            return self._verdict(t, particles)
        return [
            Continue(tip.id, n=copies[tip.id]) if copies[tip.id] else Drop(tip.id, reason="not resampled")
            for tip in t.open
        ]

    def particles(self, t: Trajectory) -> list[Step]:
        """After the latest resampling. The tree does not show copies of a finished one, so draws are kept."""
        draws: list[list[Step]] = t.memo.setdefault(repr(self), [[]])
        for past in range(len(draws) - 1, t.round):
            stopped = [tip for tip in draws[-1] if tip.end]
            grown = [step for step in t.steps if step.round == past]
            draws.append(self._resample(t, stopped + grown, random.Random(f"{t.seed} {past}")))
        return draws[-1]

    def log_weight(self, t: Trajectory, tip: Step) -> float:
        if self.signal != "prm":
            return -doubt(t, tip, self.signal) / self.temperature
        p = tip.signals.get("prm", math.nan)
        if math.isnan(p):
            return -math.inf
        p = min(max(p, _CLIP), 1 - _CLIP)
        return math.log(p / (1 - p))

    def _resample(self, t: Trajectory, particles: list[Step], rng: random.Random) -> list[Step]:
        """There is nothing to draw by while some lack the signal, as with one that needs the answer."""
        alive = [tip for tip in particles if not is_dead_end(t, tip)]
        logs = [self.log_weight(t, tip) for tip in alive]
        top = max(logs, default=-math.inf)
        if not math.isfinite(top) or not all(series(t, tip, self.signal) for tip in alive):
            return alive
        return rng.choices(alive, [math.exp(log - top) for log in logs], k=self.n)

    def _verdict(self, t: Trajectory, particles: list[Step]) -> Verdict:
        """If every particle came to nothing, one that finished earlier and was not resampled will do."""
        tips = particles or [tip for tip in t.finished if can_answer(t, tip)]
        if not tips:
            return give_up(t)
        return Answer(max(tips, key=lambda tip: self.log_weight(t, tip)).id, reason="least-risky")
