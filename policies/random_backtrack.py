"""An ablation: `self-correct`, going back to a random word. It shows whether locating the error matters."""

from __future__ import annotations

from pydantic.dataclasses import dataclass

from demur.core.backend import ModelInfo
from demur.core.trajectory import Step, Trajectory
from demur.policies.common import STRICT
from demur.policies.opinions import Place, words
from demur.policies.self_correct import SelfCorrect


@dataclass(frozen=True, config=STRICT)
class RandomBacktrack(SelfCorrect):
    def fallback(self, name: str, info: ModelInfo) -> None:
        """An ablation that ran as something else would show nothing."""

    def doubtful_word(self, t: Trajectory, path: list[Step]) -> Place | None:
        places = words(path)
        return t.rng().choice(places) if places else None

    @property
    def _kinds(self) -> list[str]:
        return list(dict.fromkeys([*super()._kinds, "runner-up"]))

    @property
    def signals(self) -> frozenset[str]:
        return super().signals - {"adversarial-trace"}
