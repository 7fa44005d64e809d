"""What a controller asks of a backend, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from demur.core.scorer import InlineScorer, PassScorer, Studied, Trace, TraceScorer
from demur.core.step_rule import Span
from demur.core.trajectory import Ending, Ids

GRAMMAR_NLL = "grammar-nll"
"""A token signal under a grammar: −log p of the token among those allowed. It is 0 for a forced one."""
GRAMMAR_NULL = "grammar-null"
"""Another: the probability that the model gave to null, where the grammar forbids it."""
GRAMMAR_SIGNALS = (GRAMMAR_NLL, GRAMMAR_NULL)


@dataclass(frozen=True)
class Grammar:
    """The JSON that a step must go on with. Such a step ends after a field's comma."""

    schema: str
    """A JSON Schema, as text."""
    compiled: str
    """The same, as llguidance takes it."""
    written: str = ""
    """The JSON so far, with which the prefix ends."""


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
    grammar: Grammar | None = None
    """Given only to a backend whose info says that it `constrains`."""
    stop: str | None = None
    """A regular expression. What follows a match is thrown away, so the backend may stop there."""
    begun: Span | None = None
    """What a fork has kept of the step, with which the prefix ends."""
    model: str | None = None
    """Another model than the backend's own, as a `Way` names it."""

    def ends_before(self, text: str, tokens: int, following: str) -> bool:
        """Whether the step ends before the next token, given what has been drawn for it."""
        begun = self.begun or Span(thinking=self.thinking)
        whole = Span(begun.text + text, begun.tokens + tokens, begun.thinking)
        return tokens > 0 and whole.ends_before(following)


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
    refusal: str | None = None
    """A server's words or reason, if it refused to go on. `end` is then "empty", whatever was written."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of how it was drawn. They are added to the result's."""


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

Rounds = Generator[list[Job], list[Any], None]
"""Work without I/O: it yields each round's jobs, and is sent their outcomes in the same order."""
