"""The five kinds of scorer: what each is given, what it gives back, and what it needs of a backend."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from demur.core.faults import Fault
from demur.core.trajectory import Ids, Step, last_attempt

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")

Need = Literal["text", "top-log-probs", "logits", "weights", "embeddings", "gradients"]
"""What a scorer needs of a backend. "weights" is the model itself, in this process."""


When = Literal["step", "finished", "offline"]
"""After each step, once a branch has an answer, or only in `demur score`."""


class _Declarations:
    """What every scorer says of itself, where its kind has no field for it."""

    requires: tuple[str, ...] = ()
    """The signals that it builds on."""
    when: When = "step"
    samples: int = 0


class Window(Protocol):
    """Steps laid end to end, to be read again from changed embeddings, each after its own prefix."""

    embeddings: Tensor
    """[tokens, width]: for each of the steps' tokens, the embedding of the token before it."""
    positions: list[int]
    """Where each of those embeddings stands in its sequence."""
    scale: float
    """The root mean square of the model's embeddings."""

    def log_probs(self, embeddings: Tensor) -> Tensor:
        """[copies, tokens, width] → [copies, tokens]: the log-probability of each of the steps' tokens."""


@dataclass(frozen=True)
class TokenScorer(_Declarations):
    """A number for each token, from the model's raw distribution, computed as the token is written.

    Args:
        name: The signal's name: letters, digits and hyphens.
        compute: From log-probs [n, vocabulary] and the chosen ids [n] to a tensor [n].
        riskier: Which direction means doubt.
        needs: `logits`, or `top-log-probs` if the likeliest few are enough.

    Example:
        >>> TOP = TokenScorer("top", lambda log_probs, chosen: log_probs.amax(-1).exp(), riskier="lower")
    """

    name: str
    compute: Callable[[Tensor, Tensor], Tensor] = field(hash=False)
    riskier: Literal["higher", "lower"] = "higher"
    needs: Need = "logits"


class Head(Protocol):
    """The output layer, whose rows w_i turn the last hidden state h into logits."""

    @property
    def square_norms(self) -> Tensor:
        """[vocabulary]: ‖w_i‖²."""

    def rows(self, ids: Tensor) -> Tensor:
        """[…] → […, width]"""

    def mix(self, *coefficients: Tensor) -> tuple[Tensor, ...]:
        """Each [n, vocabulary] → [n, width]: Σ_i c_i w_i."""

    def slopes(self, logits: Tensor) -> Tensor:
        """The derivative of each logit by w_i · h: 1, unless logits are scaled or capped."""


@dataclass(frozen=True)
class HeadScorer(_Declarations):
    """A number per token from (logits [n, vocabulary], the output layer), with no further pass."""

    name: str
    compute: Callable[[Tensor, Head], Tensor]
    riskier: Literal["higher", "lower"] = "higher"
    needs: Need = "weights"


InlineScorer = TokenScorer | HeadScorer
"""Those computed as each token is written."""


def measure(scorers: Sequence[InlineScorer], logits: Tensor, tokens: Tensor, head: Head) -> dict[str, Any]:
    """Each scorer's values for the tokens, as lists. They leave the device only once all are queued."""
    log_probs = logits.log_softmax(-1)
    columns = {
        s.name: s.compute(logits, head) if isinstance(s, HeadScorer) else s.compute(log_probs, tokens)
        for s in scorers
    }
    return {name: column.float().tolist() for name, column in columns.items()}


@dataclass(frozen=True)
class PassScorer(_Declarations):
    """A number per token that costs `passes` more readings of the step."""

    name: str
    compute: Callable[[Window], Tensor]
    passes: int
    needs: Need
    riskier: Literal["higher", "lower"] = "higher"


@dataclass(frozen=True)
class Reading:
    """What a path scorer found.

    Args:
        values: Numbers by signal name.
        fault: Says what is certainly wrong with the step. Its branch is then never answered.
        correction: What is true instead, which the model is told when it tries again.

    Example:
        >>> Reading({"rude": 1.0}, fault="it insults the customer")
    """

    values: dict[str, float]
    fault: str | Fault | None = None
    correction: str | None = None


@dataclass(frozen=True)
class PathScorer(_Declarations):
    """Numbers for a branch's last step, from the text and token signals of the branch so far.

    Args:
        name: The scorer's name: letters, digits and hyphens.
        compute: From the branch's steps to a `Reading`.
        requires: The names of the token signals that it reads.
        riskier: Which direction means doubt.
        needs: What it needs of the backend.

    Example:
        >>> WORDS = PathScorer("words", lambda path: Reading({"words": len(path[-1].text.split())}))
    """

    name: str
    compute: Callable[..., Reading] = field(hash=False)
    requires: tuple[str, ...] = field(default=(), hash=False)
    riskier: Literal["higher", "lower"] = "higher"
    needs: Need = "text"
    reads_question: bool = False
    """`compute` takes the branch's steps and, if this is set, the text of the conversation."""


@dataclass(frozen=True)
class Trace:
    """A branch, as a trace scorer is given it.

    Attributes:
        question: What the user asked.
        prompt: The tokens that the model read before the first step.
        steps: The branch, from its first step.
        first: The place in `steps` of the first that is to be scored.
        answer: The branch's, if it has one.

    Example:
        >>> [len(step.text) for step in trace.scored]
    """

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
        """The steps that need values: the newest while decoding, and all of them in `score`."""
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
    """What a trace scorer found, for each step of `trace.scored`. Tensors may stand for lists and numbers.

    Example:
        >>> Studied(steps={"length": [len(step.text) for step in trace.scored]})
    """

    tokens: dict[str, list[list[float]]] = field(default_factory=dict)
    """By signal, a number per token. The step's value is their mean, unless `steps` gives another."""
    steps: dict[str, list[float]] = field(default_factory=dict)
    """By signal, one number."""
    cost: int = 0
    """Tokens read, for the ledger. Those that the `Reader` read are added to it."""
    reprefilled: int = 0
    """Filled in by the backend."""
    seconds: float = 0.0
    """Filled in by the backend."""


class Reader(Protocol):
    """The local model, as a trace scorer sees it. Each call is a pass, and is counted in `scoring_tokens`.

    A pass changes nothing of the branch. Use a reader only inside the `compute` that was given it.

    Example:
        >>> [reader.log_prob(trace, step, " Yes", cue="Is that right?") for step in trace.scored]
    """

    def hidden_states(self, trace: Trace, layer: int = -1) -> list[Tensor]:
        """For each scored step, [tokens, width]: what a layer puts out at each of its tokens.

        Layers count from 0, or back from −1. The last one's output is before the final norm.
        """

    def next_token(self, trace: Trace, step: Step, cue: str = "") -> Tensor:
        """The log-probability of each token of the vocabulary, were `cue` written after `step`."""

    def log_prob(self, trace: Trace, step: Step, text: str, cue: str = "") -> float:
        """The log-probability of all of `text`, were `cue` written after `step`."""


@dataclass(frozen=True)
class TraceScorer(_Declarations):
    """Numbers from a whole branch, and from passes of the scorer's own through the model.

    Args:
        name: The scorer's name: letters, digits and hyphens.
        compute: From a `Trace` and a `Reader` to a `Studied`.
        when: After each `step`, once a branch has `finished` with an answer, or only `offline`, in `score`.
        needs: `weights`, or `text` if it can do without the reader, which is then None.
        requires: The names of the token signals that it reads.
        riskier: Which direction means doubt.

    Example:
        >>> def size(trace, reader):
        ...     return Studied(tokens={"size": [h.norm(dim=1) for h in reader.hidden_states(trace)]})
        >>> SIZE = TraceScorer("size", size)
    """

    name: str
    compute: Callable[[Trace, Any], Studied] = field(hash=False)
    when: When = "step"
    needs: Need = "weights"
    requires: tuple[str, ...] = field(default=(), hash=False)
    riskier: Literal["higher", "lower"] = "higher"
    samples: int = 0
    """How many other replies it compares the branch with."""
    check: Callable[[Any], object] | None = None
    """Given the reader before any work, it raises `InputError` if the scorer cannot run."""
    whole: bool = False
    """It scores every step of the branch's last attempt at once, and not only the newest."""


Scorer = TokenScorer | HeadScorer | PassScorer | PathScorer | TraceScorer
Signal = str | Scorer
"""How a scorer is asked for: by name, as `file.py:Name`, or as itself."""
Signals = Signal | Iterable[Signal]


def signal_of(scorer: Signal) -> str:
    """The name under which a scorer's values are stored: its own, less any parameters."""
    return (scorer if isinstance(scorer, str) else scorer.name).partition(":")[0]
