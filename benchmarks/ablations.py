"""`self-correct` with one signal taken away. `benchmarks/shipped.sh ablations` refits step risk to match."""

from pydantic.dataclasses import dataclass

from demur.policies.common import STRICT
from demur.policies.self_correct import SelfCorrect


@dataclass(frozen=True, config=STRICT)
class Without(SelfCorrect):
    signal: str = "profile"

    @property
    def signals(self) -> frozenset[str]:
        return super().signals - {self.signal}
