"""What a backend is: something that turns jobs into outcomes, and says what it can give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from demur.core.jobs import Job, Outcome
from demur.core.scorer import Need
from demur.core.trajectory import Ids, Message


@dataclass(frozen=True)
class Prompt:
    ids: Ids
    thinking: bool = False
    """The chat template left a thought open."""
    thought_format: str | None = None
    """How the model writes its thoughts, if it does: a key of `thinking.FORMATS`."""
    switchable: bool = False
    """The chat template has a switch for thinking."""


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
    constrains: bool = False
    """Whether it can hold a reply to a JSON Schema."""
    takes_noise: bool = False
    """Whether a prompt may have `noised` tokens."""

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
    """A model, wherever it runs. One that holds the weights in this process also has a `reader`."""


def reader_of(backend: Backend) -> Any:
    """The model as a whole-trace scorer sees it, or None if it is not in this process."""
    return getattr(backend, "reader", None)


def encoder_of(backend: Encoder, model: str, *, keyed: bool) -> Encoder:
    """Another model's, opened when first asked for. `keyed`: it may be sent the stronger model's key."""
    return backend.other(model, keyed)  # type: ignore[attr-defined]


def failure_of(model: str, error: object) -> str:
    return f"The other model, {model}, failed, so the result is without it. {error}"
