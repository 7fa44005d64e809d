"""What a whole-trace scorer is given, the passes that it can ask for, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from demur.trajectory import Step, last_attempt

if TYPE_CHECKING:
    from torch import Tensor

Ids = tuple[int, ...]
T = TypeVar("T")


@dataclass(frozen=True)
class Trace:
    """A branch, of which the steps from `first` on are to be scored."""

    question: str
    prompt: Ids
    steps: tuple[Step, ...]
    first: int = 0
    answer: str | None = None
    labelled: bool = False
    """The reply is one of a task's labels, so it is decided at the prompt's last token."""
    samples: tuple[str, ...] = ()
    """Other replies to the question, for a scorer that asks for some."""

    @property
    def scored(self) -> tuple[Step, ...]:
        return self.steps[self.first :]

    @property
    def attempt(self) -> int:
        """Where the branch's last attempt starts, or the first scored step if that is earlier."""
        return min(self.first, len(self.steps) - len(last_attempt(list(self.steps))))

    def by_step(self, values: Sequence[T]) -> list[list[T]]:
        """Something for each scored token, grouped by step."""
        remaining = iter(values)
        return [list(islice(remaining, len(span))) for span in self.spans]

    @cached_property
    def ids(self) -> Ids:
        """Every token that the model read or wrote, in order."""
        return self.prompt + tuple(token for ids in self._parts for token in ids)

    @cached_property
    def spans(self) -> list[range]:
        """Where in `ids` each scored step's own tokens stand."""
        ends = list(accumulate(map(len, self._parts), initial=len(self.prompt)))
        return [range(start, end) for start, end in zip(ends[1::2], ends[2::2], strict=True)][self.first :]

    @property
    def _parts(self) -> list[list[int]]:
        last = self.steps[-1]
        return [ids for s in self.steps for ids in (s.preface_ids, s.token_ids if s is last else s.said_ids)]


@dataclass
class Studied:
    """What a trace scorer found, for each scored step."""

    tokens: dict[str, list[list[float]]] = field(default_factory=dict)
    """By signal, a number per token. The step's value is their mean, unless `steps` gives another."""
    steps: dict[str, list[float]] = field(default_factory=dict)
    """By signal, one number."""
    cost: int = 0
    """Tokens read by the model, over all passes."""
    reprefilled: int = 0
    seconds: float = 0.0


class Twig(NamedTuple):
    """Tokens to read after the first `at` of a sequence, and those among them whose logits are wanted."""

    at: int
    ids: Ids
    kept: list[int]


@dataclass
class Pass:
    """A reading that leaves the cache alone. `run`: [copies, tokens, width] → [copies, kept, vocabulary]."""

    ids: list[int]
    positions: list[int]
    kept: list[int]
    run: Callable[[Tensor], Tensor]
