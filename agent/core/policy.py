"""What a policy is: a pure function from a trajectory to moves or a verdict."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol

from demur.core.actions import Move, Verdict
from demur.core.backend import ModelInfo
from demur.core.scorer import Signal
from demur.core.trajectory import Step, Trajectory


class Policy(Protocol):
    """A pure function of the trajectory. It may also declare any of the fields of `Traits`.

    Example:
        >>> from demur.policies import ROOT, Answer, Continue
        >>> class FirstTry:
        ...     signals = frozenset()
        ...     def decide(self, t):
        ...         if t.finished:
        ...             return Answer(t.finished[0].id)
        ...         return [Continue(t.open[0].id if t.open else ROOT)]
    """

    @property
    def signals(self) -> frozenset[Signal]:
        """The scorers whose values it reads: their names, or the objects themselves."""

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        """The moves of the next round, or an `Answer` or `Abstain` that ends the search."""


@dataclass(frozen=True)
class Fallback:
    """A simpler policy for a backend that cannot run the one asked for, and what the user is told."""

    policy: Policy
    name: str
    note: str


@dataclass(frozen=True)
class Traits:
    """What a policy can declare, as attributes of its own. Each is optional."""

    signals: frozenset[Signal] = frozenset()
    wants: Callable[[Trajectory, Step], bool] | None = None
    """Asked once a step has its cheap signals. Those that cost model passes are computed only if true."""
    stepwise: bool = False
    """It acts inside a reply, so it needs a backend that can continue a prefix."""
    weighs_labels: bool = False
    """With labels, it wants `t.probabilities`. Its greedy attempts then write the labels in that order."""
    reads_risk: bool = True
    """False if it goes by its signals alone. The user is then not told that risk is unfitted."""
    version: int = 1
    """Raise it when the behaviour changes, so that calibrations made before are refused."""
    note: str | None = None
    """Given with every result."""
    fallback: Callable[[str, ModelInfo], Fallback | None] | None = None
    """Given the policy's name as it was typed, and the backend. Only built-in policies are asked."""
    fitted: Callable[[Mapping[str, Any]], Policy] | None = None
    """Gives the policy with a calibration's parameters for those left unset. The same holds."""


def traits_of(policy: object) -> Traits:
    declared: dict[str, Any] = {f.name: getattr(policy, f.name, f.default) for f in fields(Traits)}
    declared["signals"] = frozenset(declared["signals"])
    return Traits(**declared)
