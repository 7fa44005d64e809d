"""The seams between the controller and its three kinds of part: policies, scorers and backends."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from demur.actions import Move, Verdict
from demur.step_rule import Span
from demur.traces import Ids, Studied, Trace
from demur.trajectory import Ending, Message, Trajectory

if TYPE_CHECKING:
    from torch import Tensor

Need = Literal["text", "top-log-probs", "logits", "weights", "embeddings", "gradients"]
"""What a scorer needs of a backend. "weights" is the model itself, in this process."""


class Policy(Protocol):
    """A pure function of the trajectory.

    It may also define `wants(t, step) -> bool`, which is asked once a step has its cheap signals: the
    signals that cost model passes are computed only where it is true.
    """

    @property
    def signals(self) -> frozenset[str]: ...

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict: ...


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
class TokenScorer:
    """A number per token from the raw distribution: (log-probs [n, vocabulary], chosen ids [n]) → [n]."""

    name: str
    compute: Callable[[Tensor, Tensor], Tensor]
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
class HeadScorer:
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
class PassScorer:
    """A number per token that costs `passes` more readings of the step."""

    name: str
    compute: Callable[[Window], Tensor]
    passes: int
    needs: Need
    riskier: Literal["higher", "lower"] = "higher"


@dataclass(frozen=True)
class Reading:
    """What a path scorer found."""

    values: dict[str, float]
    fault: str | None = None
    correction: str | None = None


@dataclass(frozen=True)
class PathScorer:
    """Numbers for a branch's last step, from the text and token signals of the branch so far."""

    name: str
    compute: Callable[..., Reading]
    requires: tuple[str, ...] = ()
    riskier: Literal["higher", "lower"] = "higher"
    needs: Need = "text"
    reads_question: bool = False
    """`compute` takes the branch's steps and, if this is set, the text of the conversation."""


@dataclass(frozen=True)
class TraceScorer:
    """Numbers from a whole branch: `compute(trace, reader)`.

    The reader is the local model, `demur.backends.local.reader.Reader`. It is None if `needs` is "text".
    """

    name: str
    compute: Callable[[Trace, Any], Studied]
    when: Literal["step", "finished", "offline"] = "step"
    needs: Need = "weights"
    requires: tuple[str, ...] = ()
    riskier: Literal["higher", "lower"] = "higher"
    samples: int = 0
    """How many other replies it compares the branch with."""
    check: Callable[[Any], object] | None = None
    """Given the reader before any work, it raises `InputError` if the scorer cannot run."""


Scorer = TokenScorer | HeadScorer | PassScorer | PathScorer | TraceScorer


def signal_of(scorer: Scorer) -> str:
    """The name under which a scorer's values are stored: its own, less any parameters."""
    return scorer.name.partition(":")[0]


@dataclass(frozen=True, eq=False)
class Decode:
    """A request for one step after `prefix`."""

    problem: str
    prefix: Ids
    limit: int
    seen: int = 0
    """How much of the prefix the model has read for this problem; reading that again is a re-prefill."""
    seed: int = 0
    temperature: float = 0.0
    top_p: float = 1.0
    thinking: bool = False
    previous: Span | None = None
    """The step before, whose boundary the first token must keep."""
    banned: tuple[Ids, ...] = ()
    """Openings that the step may not have."""
    options: tuple[Ids, ...] = ()
    """If any, the reply is one of these and nothing else."""
    scorers: tuple[InlineScorer, ...] = ()
    on_text: Callable[[str], None] | None = None


@dataclass
class Decoded:
    """One step. `end` is "budget" when it reached the request's limit."""

    token_ids: list[int] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    signals: dict[str, list[float]] = field(default_factory=dict)
    end: Ending | None = None
    reprefilled: int = 0
    seconds: float = 0.0
    """Its share, by tokens, of the time of the passes that it was in."""


@dataclass(frozen=True, eq=False)
class Probe:
    """A request to score `ids[start:]` with further passes."""

    problem: str
    ids: Ids
    start: int
    scorer: PassScorer


@dataclass
class Probed:
    values: list[float]
    cost: int
    """Tokens read, over all passes."""
    reprefilled: int = 0
    seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Study:
    """A request to run a trace scorer on the local model."""

    problem: str
    trace: Trace
    scorer: TraceScorer


Job = Decode | Probe | Study
Outcome = Decoded | Probed | Studied


@dataclass(frozen=True)
class Prompt:
    ids: Ids
    thinking: bool = False
    """The chat template left a thought open."""


@dataclass(frozen=True)
class ModelInfo:
    """What a backend runs, and what it can give to scorers."""

    model: str
    revision: str | None
    backend: str
    dtype: str
    context: int
    provides: frozenset[Need]
    cache_tokens: int | None = None
    """The longest sequence that the cache can hold, where that is a limit."""
    engine: str = ""
    """The path, kernel and device, in words."""
    continues: bool = True
    """Whether it can go on from a given prefix. One that cannot writes only whole replies."""

    @property
    def longest(self) -> int:
        """The most tokens that one sequence can have."""
        return min(self.context, self.cache_tokens or self.context)

    def gives(self, need: Need) -> bool:
        return need in self.provides or (need == "top-log-probs" and "logits" in self.provides)


class Encoder(Protocol):
    """The side of a backend that a controller sees."""

    info: ModelInfo

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        """Apply the chat template. Control tokens inside the messages stay text."""

    def encode(self, text: str, *, control: bool = False) -> Ids:
        """Tokenise text to put inside a reply; with `control`, control tokens in it are real."""


class Executor(Protocol):
    """The side that the worker sees: it turns jobs into outcomes, on the worker's thread alone."""

    def start(self) -> None:
        """Do the slow part of loading, if it has not been done."""

    def has_room(self) -> bool:
        """Whether another problem should begin now."""

    def submit(self, job: Job) -> None: ...

    def advance(self) -> list[tuple[Job, Outcome | Exception]]:
        """Do one batch of work, and return the jobs that it completed."""

    def release(self, problem: str) -> int:
        """Cancel a problem's jobs and let go of its cache. Returns the tokens that those jobs had drawn."""

    def close(self) -> None: ...


class Backend(Encoder, Executor, Protocol):
    """A model, wherever it runs."""
