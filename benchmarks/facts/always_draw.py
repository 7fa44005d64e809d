"""The policy that gives the baselines their samples: the default one's, drawn even where it is sure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from demur import Trajectory
from demur.policies import ROOT, Abstain, Continue
from demur.policies.facts import SAMPLES, TEMPERATURE
from demur.policies.recall import SHORT_ANSWER


@dataclass(frozen=True)
class AlwaysDraw:
    signals: ClassVar[frozenset[str]] = frozenset({"nll"})

    def decide(self, t: Trajectory) -> Sequence[Continue] | Abstain:
        if not t.finished:
            return [Continue(t.open[0].id if t.steps else ROOT, temperature=0)]
        if t.asides(ROOT):
            return Abstain()
        samples = Continue(ROOT, SAMPLES["medium"], TEMPERATURE, aside=SHORT_ANSWER)
        return [Continue(ROOT, aside=SHORT_ANSWER), samples]
